//! docs/recipes.md, run as it is written.

#[path = "../common/mod.rs"]
mod common;

mod daemons;
mod project;

use common::manual::{blocks, sections};
use common::{have, have_bwrap, have_sudo, stdout, succeed};
use daemons::{distcc, sccache};
use project::Project;

const PAGE: &str = "docs/recipes.md";

/// Makes a test of each function, which gets the shell blocks under its heading.
macro_rules! recipes {
    ($($(#[$attribute:meta])* $name:ident: $heading:literal,)*) => {
        const TESTED: &[&str] = &[$($heading),*];
        mod recipe {$(
            #[test]
            $(#[$attribute])*
            fn $name() {
                super::$name(&super::blocks(super::PAGE, $heading, "sh"));
            }
        )*}
    };
}

recipes! {
    make: "make",
    cmake: "CMake",
    cargo: "cargo",
    ccache: "ccache",
    sccache: "sccache",
    distcc: "distcc",
    cleared_environment: "A cleared environment",
    #[ignore = "it needs Bazel and a JDK, which scripts/test does not install"]
    bazel: "Bazel",
    sandbox: "A sandbox",
    ci_job: "A CI job",
}

#[test]
fn each_recipe_is_run_or_says_that_it_is_untested() {
    for section in sections(PAGE).iter().skip(1) {
        let is_run = TESTED.contains(&&*section.heading) && section.blocks.iter().all(|(language, _)| language == "sh");
        assert_ne!(is_run, section.prose.trim_start().starts_with("Untested"), "{}", section.heading);
    }
}

/// Each block is a way of its own to build the project.
fn assert_each_reaches(programs: &[&str], ways: &[String]) {
    for way in ways {
        Project::new().assert_reaches(programs, way);
    }
}

fn make(ways: &[String]) {
    if have("make") {
        assert_each_reaches(&["cc1", "cc1plus", "ld"], ways);
    }
}

fn cmake(ways: &[String]) {
    if have("cmake") && have("ninja") {
        assert_each_reaches(&["cc1", "cc1plus", "ld"], ways);
    }
}

fn cargo(ways: &[String]) {
    assert_each_reaches(&["rustc"], ways);
}

fn ccache(ways: &[String]) {
    for way in ways.iter().filter(|_| have("make") && have("ccache")) {
        let project = Project::new();
        project.assert_reaches(&["cc1", "cc1plus"], way);
        let stock = way.replace("CCACHE_PREFIX=hugeshim", "");
        let counters = stdout(&mut project.shell(&format!("rm *.o; {stock} ccache --print-stats")));
        assert!(counters.lines().any(|line| line == "direct_cache_hit\t2"), "{counters}");
    }
}

fn cleared_environment(blocks: &[String]) {
    let [with_env, with_sudo] = blocks else { panic!("{blocks:?}") };
    if have("make") {
        Project::new().assert_summarises("cc1plus", with_env);
        have_sudo().then(|| Project::new().assert_summarises("cc1plus", with_sudo));
    }
}

fn bazel(ways: &[String]) {
    for way in ways.iter().filter(|_| have("bazel")) {
        let project = Project::new();
        let root = project.user.folder().with_file_name("bazel");
        let options = "build --experimental_repository_disable_download";
        project.user.write(".bazelrc", &format!("startup --output_user_root={}\n{options}\n", root.display()));
        project.user.write("WORKSPACE", "");
        project.user.write("BUILD", "genrule(name='o', srcs=['two.cpp'], outs=['two.o'], cmd='g++ -c $< -o $@')");
        project.assert_summarises("cc1plus", way);
        let again = succeed(&mut project.shell("bazel --batch build //...")).stderr;
        assert!(String::from_utf8_lossy(&again).contains("1 process: 1 internal"), "the action was run again");
    }
}

fn sandbox(ways: &[String]) {
    for way in ways.iter().filter(|_| have("make") && have_bwrap()) {
        Project::new().assert_summarises("cc1plus", way);
    }
}

fn ci_job(blocks: &[String]) {
    let [shard, merge] = blocks else { panic!("{blocks:?}") };
    if have("make") {
        let project = Project::new();
        let compiles = |script: &str, job: &str| {
            let mut shell = project.shell(&format!("rm -f *.o; {script}"));
            succeed(shell.env("SHARD", job).env("GITHUB_STEP_SUMMARY", format!("{job}.md")));
            let page = project.user.read(&format!("{job}.md"));
            let row = page.lines().find(|row| row.starts_with('|') && row.contains("cc1plus"));
            row.unwrap_or_else(|| panic!("{page}")).split('|').nth(2).unwrap().trim().to_owned()
        };
        assert_eq!([compiles(shard, "1"), compiles(shard, "2"), compiles(merge, "last")], ["1", "1", "2"]);
    }
}
