//! A tiny project that make, CMake and cargo can each build.

use std::process::Command;

use serde_json::Value;

use crate::common::manual::User;
use crate::common::succeed;

const FILES: [(&str, &str); 6] = [
    ("one.c", "int two(void);\nint main(void) { return two() - 2; }\n"),
    ("two.cpp", "extern \"C\" int two() { return 2; }\n"),
    ("Makefile", "program: one.o two.o\n\t$(CXX) $^ -o $@\n"),
    (
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.21)\nproject(program C CXX)\nadd_executable(program one.c two.cpp)\n",
    ),
    ("Cargo.toml", "[package]\nname = \"two\"\nedition = \"2021\"\n[workspace]\n"),
    ("src/lib.rs", "pub const TWO: u8 = 2;\n"),
];

pub struct Project {
    pub user: User,
}

impl Project {
    pub fn new() -> Self {
        let user = User::with_package();
        FILES.into_iter().for_each(|(file, text)| user.write(file, text));
        Self { user }
    }

    /// Every tool keeps its files in the project.
    pub fn shell(&self, script: &str) -> Command {
        let (mut shell, folder) = (self.user.shell(script), self.user.folder());
        let places = ["CARGO_TARGET_DIR", "CCACHE_DIR", "SCCACHE_DIR"];
        shell.envs(places.map(|name| (name, folder.join(name)))).env("DISTCC_DIR", folder).env_remove("TMPDIR");
        shell
    }

    pub fn assert_reaches(&self, programs: &[&str], script: &str) {
        succeed(self.shell(script).env("HUGESHIM_REPORT", self.user.folder().join("records")));
        let records = self.user.read("records");
        assert!(programs.iter().all(|program| is_under_shim(program, &records)), "{script}\n{records}");
    }

    pub fn assert_summarises(&self, program: &str, script: &str) {
        let summary = String::from_utf8(succeed(&mut self.shell(script)).stderr).unwrap();
        assert!(summary.lines().any(|row| row.split_whitespace().next() == Some(program)), "{script}\n{summary}");
    }
}

pub fn is_under_shim(program: &str, report: &str) -> bool {
    let is_live = |record: &Value| record["state"] == "active" || !crate::common::host_has_thp();
    report.lines().map(|line| line.parse::<Value>().unwrap()).any(|it| it["program"] == program && is_live(&it))
}
