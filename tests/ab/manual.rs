//! The manual's commands, with an installed package.

use serde_json::Value;

use crate::common::manual::{User, blocks};
use crate::common::{have, have_thp, stdout, succeed};

/// Stands in for the compiler's work: it notes whether it has the shim, and then runs the compiler.
const WITNESS: &str = "#!/bin/sh\ngrep -c libhugeshim /proc/$$/maps >>\"${0%/*}/loaded\"\nexec gcc \"$@\"\n";

fn project() -> User {
    let user = User::with_package();
    user.write("main.c", "int main(void) { return 0; }\n");
    user.write("Makefile", "main.o: main.c\n");
    let lists = "cmake_minimum_required(VERSION 3.21)\nproject(one C)\nadd_library(one OBJECT main.c)\n";
    user.write("CMakeLists.txt", lists);
    user.write("witness", WITNESS);
    succeed(&mut user.shell("install witness compiler"));
    user
}

/// How many compiles since the last call ran without the shim, and how many with it.
fn compiles(user: &User) -> [usize; 2] {
    let log = user.read("loaded");
    user.write("loaded", "");
    [true, false].map(|without| log.lines().filter(|count| (*count == "0") == without).count())
}

#[test]
fn a_build_engineer_proves_a_gain_and_keeps_it() {
    if !(have_thp() && have("cmake") && have("ninja")) {
        return;
    }
    let user = project();
    succeed(user.shell(&blocks("docs/recipes.md", "CMake", "sh").concat()).env("CC", user.folder().join("compiler")));
    assert!(compiles(&user)[1] > 0);

    // Only limits are added, since a noisy machine would never reach the width.
    let steps = blocks("docs/ab.md", "Prove a gain and keep it", "sh").concat();
    let steps = steps
        .replace("hugeshim ab ", "hugeshim ab --runs 2 ")
        .replace("hugeshim tune ", "hugeshim tune --time-limit 12s ");
    let said = stdout(user.shell(&steps).env("GITHUB_STEP_SUMMARY", "page.md"));
    assert!(said.contains("hugeshim against stock") && said.contains(", 2 pairs)"), "{said}");
    assert!(said.contains("Wrote hugeshim.toml") || said.contains("Nothing wins"), "{said}");
    assert!(said.contains("Causes that no longer matter: skipped"), "{said}");
    assert!(user.read("page.md").contains("\n| cc1 | 1 |"));
    // Stock runs once untimed and at least twice timed, in `ab` and again in `tune`.
    assert!(compiles(&user)[0] >= 6);
}

#[test]
fn the_stock_arm_is_stock_with_the_launcher_behind_make_or_ccache() {
    if !(have_thp() && have("make") && have("ccache")) {
        return;
    }
    let user = project();
    for build in [
        r#"make CC="hugeshim --floor 1M ./compiler""#,
        r#"make CC="hugeshim ccache ./compiler""#,
        r#"env CCACHE_PREFIX=hugeshim make CC="ccache ./compiler""#,
    ] {
        let mut ab = user.shell(&format!("hugeshim ab --runs 2 --json - --prepare 'rm -rf main.o cache' -- {build}"));
        // In this mode ccache runs the compiler once.
        ab.env("CCACHE_DIR", user.folder().join("cache")).env("CCACHE_DEPEND", "1").env("CFLAGS", "-MD");
        let results: Value = stdout(&mut ab).parse().unwrap();
        assert!(results["comparisons"][0]["pairs"] == 2 && compiles(&user) == [3, 3], "{build}");
    }
}
