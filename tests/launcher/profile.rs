//! `--profile`

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{self, LAUNCHER, compile, compile_with, install, launcher, stdout, stock};
use crate::mixed::{build, silent_stdout};
use crate::{assert_refused, variable};

const ALL_ON_MIMALLOC: &str = "[defaults]\nallocator = 'mimalloc'";

/// A folder with `hugeshim.toml` in it.
struct Project(TempDir);

impl Project {
    fn new(profile: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("hugeshim.toml"), format!("version = 1\n{profile}")).unwrap();
        Self(folder)
    }

    fn launcher(&self, job: &str) -> Command {
        let mut command = launcher();
        command.current_dir(&self.0).args([job, "--profile", "hugeshim.toml"]);
        command
    }

    /// The last record of a program that must succeed in silence.
    fn record(&self, flags: &[&str], command: &[&Path]) -> Value {
        silent_stdout(self.launcher("run").args(["--report", "report"]).args(flags).args(command));
        let records = fs::read_to_string(self.0.path().join("report")).unwrap();
        serde_json::from_str(records.lines().last().unwrap()).unwrap()
    }
}

fn whose_malloc() -> PathBuf {
    compile("launcher/whose_malloc")
}

#[test]
fn each_program_in_a_tree_gets_its_own_settings_and_allocator() {
    let project = Project::new(
        "[defaults]\npolicy = 'always'\n[[program]]\nname = 'link*'\nallocator = 'mimalloc'\n\
         [[program]]\nname = ['tests', 'linker2']\npolicy = 'off'",
    );
    let names = ["linker", "tests", "linker2", "compiler"];
    names.iter().for_each(|name| install(whose_malloc(), &project.0.path().join(name)));
    let script = format!("./linker; ./tests; ./linker2; {LAUNCHER} ./compiler; {LAUNCHER} ./linker; exit");
    let exports = stdout(project.launcher("env").args(["--report", "report"]));
    let mut by_run = project.launcher("run");
    by_run.args(["--report", "report", "sh", "-c", &script]);
    let mut by_env = stock("sh");
    by_env.current_dir(&project.0).args(["-c", &format!("{exports}{script}")]);

    for mut command in [by_run, by_env] {
        assert_eq!(silent_stdout(&mut command), "other\nglibc\nother\nglibc\nother\n");
        let report = project.0.path().join("report");
        let text = fs::read_to_string(&report).unwrap();
        fs::remove_file(report).unwrap();
        let records = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let ours = records.filter(|record| names.iter().any(|name| record["program"] == *name));
        let seen: Vec<_> = ours.map(|it| format!("{} {}", it["policy"], it["allocator"]).replace('"', "")).collect();
        assert_eq!(seen, ["always other", "off glibc", "off other", "always glibc", "always other"]);
    }
}

#[test]
fn mimalloc_does_nothing_where_it_is_not_wanted() {
    let project = Project::new("[[program]]\nname = 'true'\nallocator = 'mimalloc'");
    let chatter =
        |flags: &[&str]| common::succeed(project.launcher("run").env("MIMALLOC_VERBOSE", "1").args(flags)).stderr.len();
    assert!(chatter(&["true"]) > 0);
    assert_eq!([chatter(&["echo"]), chatter(&["--skip", "true", "true"])], [0, 0]);
    let plain = variable(&mut launcher(), "LD_PRELOAD");
    assert_eq!(variable(&mut Project::new("[defaults]\nheap = false").launcher("run"), "LD_PRELOAD"), plain);
    for program in [build("cc", &["-m32"]), build("musl-gcc", &[])].into_iter().flatten() {
        silent_stdout(Project::new(ALL_ON_MIMALLOC).launcher("run").arg(program));
    }
}

#[test]
fn every_block_goes_back_to_the_allocator_that_made_it() {
    let project = Project::new(ALL_ON_MIMALLOC);
    let plugin = compile_with("cc", "preload/libraries/plugin", &["-shared", "-fPIC"]);
    let programs = [
        compile("preload/every_allocation_and_release"),
        compile_with("cc", "preload/every_allocation_and_release", &["-Wl,-z,now", "-no-pie", "-fno-pie"]),
        compile("preload/churns_in_threads"),
        compile("preload/fork_under_churn"),
        compile_with("cc", "preload/deepbind_plugin_frees", &["-ldl"]),
        compile_with("cc", "launcher/trades_with_glibc", &["-ldl"]),
        compile_with("g++", "launcher/new_and_delete", &["-std=c++17"]),
    ];
    for program in &programs {
        assert_eq!(project.record(&[], &[program, &plugin])["allocator"], "other", "{program:?}");
        silent_stdout(launcher().args(["--allocator", "mimalloc"]).args([program, &plugin]));
    }
}

#[test]
fn the_allocator_flag_beats_the_defaults_and_yields_to_a_programs_rule() {
    let flag = ["--allocator", "mimalloc"];
    let whose = |profile| silent_stdout(Project::new(profile).launcher("run").args(flag).arg(whose_malloc()));
    assert_eq!(whose("[defaults]\nallocator = 'system'"), "other\n");
    assert_eq!(whose("[[program]]\nname = 'whose*'\nallocator = 'system'"), "glibc\n");
    let once = variable(launcher().args(flag), "HUGESHIM_RULES");
    assert_eq!(variable(launcher().args(flag).arg(LAUNCHER).args(flag), "HUGESHIM_RULES"), once);
}

#[test]
fn a_program_that_has_an_allocator_already_keeps_it() {
    let project = Project::new(ALL_ON_MIMALLOC);
    let run = || {
        let mut command = project.launcher("run");
        command.env("MIMALLOC_VERBOSE", "1");
        command
    };
    assert_eq!(silent_stdout(run().arg(compile_with("cc", "launcher/whose_malloc", &["-DEARLY"]))), "glibc\n");
    silent_stdout(run().arg(compile("preload/own_malloc")));
    let other = compile_with("cc", "preload/libraries/locking_allocator", &["-shared", "-fPIC"]);
    silent_stdout(run().env("LD_PRELOAD", "").arg("--allocator").arg(other).arg(compile("preload/churns")));
    if build("cc", &["-fsanitize=address"]).is_some() {
        silent_stdout(run().arg(compile_with("cc", "launcher/whose_malloc", &["-fsanitize=address"])));
    }
}

#[test]
fn a_bad_profile_is_refused_before_anything_runs() {
    let project = Project::new("[defaults]\npolcy = 'off'");
    let words = ["hugeshim.toml, line 3", "Did you mean 'policy'?"];
    assert_refused(project.launcher("run").args(["echo", "ran"]), &words);
    assert_refused(&mut project.launcher("env"), &words);
    assert_refused(launcher().current_dir(&project.0).env("HUGESHIM_PROFILE", "hugeshim.toml").arg("echo"), &words);
    for (path, cause) in [("/no/such.toml", "No such file"), ("/", "directory"), ("/dev/zero", "too large")] {
        assert_refused(launcher().args(["--profile", path, "echo"]), &[path, cause]);
    }
    assert_refused(launcher().args(["--profile", common::LIBRARY, "echo"]), &["profile"]);
}
