//! Builds in a sandbox, or with a cleared environment, get their huge pages and their summary.

#[path = "../common/mod.rs"]
mod common;

mod cleared;
mod mounts;

use std::process::Command;

use common::manual::User;
use common::succeed;

/// The compiler is the largest part of any tree that runs this.
const COMPILE: &str = "g++ -c words.cpp -o /dev/null";

fn user() -> User {
    let user = User::with_package();
    user.copy("c-tests/toolchain");
    user
}

fn summary(command: &mut Command) -> String {
    String::from_utf8(succeed(command).stderr).unwrap()
}

fn percent(word: &str) -> u32 {
    word.trim_matches(|c: char| !c.is_ascii_digit()).parse().unwrap()
}

fn unseen_percent(summary: &str) -> u32 {
    let line = summary.lines().find(|line| line.contains("never saw")).unwrap_or_else(|| panic!("{summary}"));
    percent(line.split(['(', ')']).nth(1).unwrap())
}

/// `always` does not depend on the price of huge pages, so coverage shows that the shim was at work.
#[track_caller]
fn assert_compiler_is_covered(command: &mut Command) -> String {
    let summary = summary(command.env("HUGESHIM", "always"));
    let row = summary.lines().find(|line| line.trim_start().starts_with("cc1plus "));
    let huge = row.and_then(|row| row.split(' ').find(|word| word.ends_with('%'))).map(percent);
    assert!(huge >= Some(if common::host_has_thp() { 50 } else { 0 }), "{summary}");
    assert!(unseen_percent(&summary) < 50, "{summary}");
    summary
}

#[track_caller]
fn assert_missed(summary: &str, words: &str) {
    assert!(unseen_percent(summary) > 50 && summary.contains(words), "{summary}");
    assert!(!summary.contains("HUGESHIM_FLOOR") && !summary.contains("--floor"), "{summary}");
}
