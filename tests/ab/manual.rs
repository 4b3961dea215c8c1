//! The manual's commands, with an installed package.

use std::process::Command;

use serde_json::Value;

use crate::common::manual::{User, blocks};
use crate::common::{compile_with, have, have_thp, stdout, succeed};

const PAGE: &str = "docs/ab.md";

/// Stands in for the compiler's work: it notes whether it has the shim, and then runs the compiler.
const WITNESS: &str = "#!/bin/sh\ngrep -c libhugeshim /proc/$$/maps >>\"${0%/*}/loaded\"\nexec gcc \"$@\"\n";

fn project() -> User {
    let user = User::with_package();
    user.write("main.c", "int main(void) { return 0; }\n");
    user.write("Makefile", "main.o: main.c\n");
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

/// The user's shell, with only limits added, and with the tools' files in the project.
fn briefly(user: &User, steps: &str) -> Command {
    let steps = steps.replace("hugeshim ab ", "hugeshim ab --runs 2 ");
    let mut shell = user.shell(&format!("exec 2>&1; {}", steps.replace("hugeshim tune ", "hugeshim tune --runs 3 ")));
    shell.env("CCACHE_DIR", user.folder().join("cache"));
    shell
}

#[test]
fn a_build_engineer_proves_a_gain_and_keeps_it() {
    if !(have_thp() && ["cmake", "ninja", "ccache", "mold"].into_iter().all(have)) {
        return;
    }
    let user = User::with_package();
    user.write("main.cpp", "int main() {}\n");
    // The gain is planted: the link is followed by a program that is far faster on mimalloc.
    let lists = format!(
        "cmake_minimum_required(VERSION 3.21)\nproject(one CXX)\nadd_executable(one main.cpp)\n\
         add_custom_command(TARGET one POST_BUILD COMMAND {} COMMAND grep -q mold one)\n",
        compile_with("cc", "tune/fussy", &["-DSLOW_MS=400"]).display()
    );
    user.write("CMakeLists.txt", &lists);
    let steps = blocks(PAGE, "Prove a gain and keep it", "sh");
    let said = stdout(&mut briefly(&user, &steps.concat()));
    assert!(said.contains("hugeshim against stock") && !said.contains("did not"), "{said}");
    assert!(said.contains("Wrote hugeshim.toml") && user.read("hugeshim.toml").contains("mimalloc"), "{said}");
    let ran_on_both_sides =
        |program| said.lines().any(|row| row.split_whitespace().take(4).eq([program, "1", "to", "1"]));
    assert!(ran_on_both_sides("as") && ran_on_both_sides("fussy"), "{said}");
    let record =
        user.read("after.jsonl").lines().map(|line| line.parse::<Value>().unwrap()).find(|it| it["program"] == "fussy");
    assert_ne!(record.unwrap()["allocator"], "glibc");
}

#[test]
fn a_warm_ccache_is_pointed_out_and_a_shared_build_folder_is_refused() {
    if !(have_thp() && have("make") && have("ccache")) {
        return;
    }
    let user = project();
    let ab = |options: &str| {
        let output = briefly(&user, &format!("hugeshim ab {options} -- make CC='ccache gcc'")).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
    };
    succeed(&mut briefly(&user, "make CC='ccache gcc'"));
    for (options, status, phrase) in [
        ("", 0, "little but the build tool ran"),
        ("--prepare 'rm main.o'", 0, "ccache answered from its cache"),
        ("--duet --prepare 'rm main.o'", 2, "main.o\". Give each its own build folder"),
    ] {
        let (found, said) = ab(options);
        assert!(found == status && said.contains(phrase), "{options}: {said}");
    }
}

#[test]
fn each_run_of_the_cargo_recipe_compiles() {
    if !have_thp() {
        return;
    }
    let user = User::with_package();
    user.write("Cargo.toml", "[package]\nname = \"one\"\nedition = \"2021\"\n[workspace]\n");
    user.write("src/lib.rs", "");
    user.write("wrapper", "#!/bin/sh\necho \"$@\" >>\"$0.log\"\nexec \"$@\"\n");
    succeed(&mut user.shell("install wrapper counter"));
    let mut ab = briefly(&user, &blocks(PAGE, "cargo", "sh").concat());
    let said = stdout(ab.env("RUSTC_WRAPPER", user.folder().join("counter")));
    assert_eq!(user.read("counter.log").matches("src/lib.rs").count(), 6, "{said}");
}

/// Follows one of the recipes for a service, with fewer requests.
fn load(user: &User, recipe: usize) -> Value {
    let steps = &blocks(PAGE, "A service", "sh")[recipe];
    let steps = steps.replace("hugeshim ab ", "hugeshim ab --runs 2 --json - ").replace("-t set", "-n 2000 -t set");
    let results: Value = stdout(&mut user.shell(&steps.replace("2000]", "50]"))).parse().unwrap();
    assert!(results["measures"] == "cpu_seconds" && results["comparisons"][0]["pairs"] == 2, "{results:#}");
    assert!(results["samples"][0][0]["peak_bytes"].as_u64().unwrap() > 1 << 20, "{results:#}");
    results
}

#[test]
fn redis_is_tested_under_load() {
    if have_thp() && have("redis-server") && have("redis-benchmark") {
        assert_eq!(load(&User::with_package(), 0)["method"], "duet");
    }
}

#[test]
fn a_node_server_is_tested_under_load() {
    if !(have_thp() && have("node") && have("curl")) {
        return;
    }
    let user = User::with_package();
    let server = "const fs = require('fs'), shim = fs.readFileSync('/proc/self/maps').includes('libhugeshim');
        const answer = (_, response) => { fs.appendFileSync('log', `${shim}\\n`); response.end('hello'); };
        require('http').createServer(answer).listen(process.env.PORT, '127.0.0.1');";
    user.write("server.js", server);
    load(&user, 1);
    assert_eq!(["false", "true"].map(|shim| user.read("log").matches(shim).count()), [150, 150]);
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
