//! Each invalid experiment is refused, with its cause named.

use std::process::Command;

use crate::{ab, allocator, common, json, need_thp, text, work};

#[track_caller]
fn refused(command: &mut Command, phrases: &[&str]) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{message}");
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{phrases:?} are not all in: {message}");
    assert!(output.stdout.is_empty());
}

#[test]
fn a_failing_command() {
    need_thp!();
    let fail = ["sh", "-c", "[ -z \"$FAIL\" ] || { echo 'out of cheese' >&2; exit 7; }"];
    refused(&mut ab(&["--b", "FAIL=1"], &fail), &["the command failed in the arm 'FAIL=1'", "7", "out of cheese"]);
    refused(&mut ab(&[], &["sh", "-c", "kill -TERM $$"]), &["'stock'", "SIGTERM"]);
    refused(&mut ab(&[], &["mkdir", "{tmp}/only-once"]), &["the command failed"]);
    refused(&mut ab(&[], &["no-such-program"]), &["cannot run \"no-such-program\""]);
    refused(&mut ab(&[], &["sleep 1"]), &["cannot run", "leave out the quotes"]);
    refused(&mut ab(&["--prepare", "exit 3"], &["true"]), &["--prepare failed", "3"]);
}

#[test]
fn a_shim_that_does_not_load() {
    need_thp!();
    let fixed = text(common::compile_with("cc", "ab/work", &["-static"]));
    refused(&mut ab(&[], &[&fixed]), &["the shim did not load", "statically linked", "--peer glibc"]);
    refused(&mut ab(&["--b", "", "--peer", "glibc"], &[&fixed]), &["the shim did not load"]);
    refused(&mut ab(&[], &["env", "WORK_MS=500", &fixed]), &["the shim did not load", "most of the work", "static"]);
    refused(&mut ab(&[], &["env", "-i", "WORK_MS=500", &work()]), &["the shim did not load", "cleared LD_PRELOAD"]);
}

#[test]
fn a_preload_that_does_not_load() {
    need_thp!();
    for option in ["--b", "--plain"] {
        refused(&mut ab(&[option, "LD_PRELOAD=/mistyped/lib.so"], &["true"]), &["did not load", "/mistyped/lib.so"]);
    }
    refused(&mut ab(&["--peer", "tcmaloc"], &["true"]), &["tcmaloc", "glibc, mimalloc, jemalloc or a path"]);
}

#[test]
fn a_peer_that_does_not_provide_malloc() {
    need_thp!();
    let prefixed = text(common::compile_with("cc", "ab/allocator", &["-shared", "-fPIC", "-DNO_MALLOC"]));
    refused(&mut ab(&["--peer", &prefixed], &["true"]), &["does not export malloc"]);
    let own = text(common::compile("ab/own_malloc"));
    refused(&mut ab(&["--peer", &allocator()], &[&own]), &["does not provide malloc", "own_malloc"]);
}

#[test]
fn a_preload_that_leaks_into_the_stock_arm() {
    need_thp!();
    refused(ab(&[], &["true"]).env("LD_PRELOAD", common::LIBRARY), &["LD_PRELOAD", "leak into the stock arm"]);
    refused(ab(&[], &["true"]).env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"), &["GLIBC_TUNABLES", "leak"]);
    let wrapped = ["env", &format!("LD_PRELOAD={}", common::LIBRARY), "true"];
    refused(&mut ab(&[], &wrapped), &["leaked into the stock arm", "loads the shim"]);
    let cleared = ["env", "-i", "WORK_HOLD_MS=500", common::LAUNCHER, "--ledger=off", &work()];
    refused(&mut ab(&[], &cleared), &["leaked into the stock arm", "pass _HUGESHIM_ARM on"]);
    let wrapped = ["env", &format!("LD_PRELOAD={}", allocator()), "WORK_MS=300", &work()];
    refused(&mut ab(&["--peer", &allocator()], &wrapped), &["leaked into the stock arm", "allocator"]);
}

#[test]
fn a_shim_that_stands_aside_is_measured_with_a_warning() {
    need_thp!();
    let warnings = |arm| json(&["--b", arm], &["true"])["warnings"].to_string();
    assert!(warnings("HUGESHIM_SKIP=true").contains("the shim did nothing in true. HUGESHIM_ONLY or HUGESHIM_SKIP"));
    assert!(!warnings("HUGESHIM=off").contains("did nothing"));
}

#[test]
fn thp_unavailable() {
    need_thp!();
    let launch = ab(&[], &["true"]);
    let mut command = common::stock(common::compile("ab/without_thp"));
    command.arg(launch.get_program()).args(launch.get_args());
    refused(&mut command, &["huge pages are unavailable", "PR_SET_THP_DISABLE"]);
}

#[test]
fn artifacts_that_differ() {
    need_thp!();
    let build = ["sh", "-c", "mkdir -p {tmp}/out/deep && echo \"$WORD\" >{tmp}/out/deep/file"];
    assert_eq!(json(&["--duet", "--same", "{tmp}/out"], &build)["comparisons"][0]["pairs"], 2);
    refused(&mut ab(&["--b", "WORD=x", "--same", "{tmp}/out"], &build), &["differs between 'stock' and 'WORD=x'"]);
    refused(&mut ab(&["--same", "{tmp}/log"], &["sh", "-c", "echo >>{tmp}/log"]), &["differs between"]);
    refused(&mut ab(&["--same", "{tmp}/absent"], &["true"]), &["--same {tmp}/absent cannot be read"]);
    refused(&mut ab(&["--duet", "--same", "a.o"], &["true"]), &["would both write", "{tmp}"]);
}

#[test]
fn arms_that_would_write_one_file_at_once() {
    need_thp!();
    let folder = tempfile::tempdir().unwrap();
    let output = format!("echo built >{}/out", folder.path().display());
    refused(&mut ab(&["--together"], &["sh", "-c", &output]), &["would both write", "/out", "{tmp}"]);
    common::succeed(ab(&["--duet"], &["sh", "-c", "echo built >>log"]).current_dir(&folder));
}

#[test]
fn bad_options() {
    need_thp!();
    for (options, phrase) in [
        (["--b", "HUGESHIM=sometimes"], "auto, always, off"),
        (["--b", "hugeshim_heap=off"], "is not a setting"),
        (["--b", "always"], "NAME=VALUE"),
        (["--plain", "HUGESHIM=always"], "has no shim"),
        (["--plain", "--policy always"], "has no shim"),
        (["--policy", "sometimes"], "auto, always, off"),
        (["--b", "--summary"], "options of `run`"),
        (["--width", "2"], "such as 2% or 0.02"),
        (["--time-limit", "soon"], "such as 90s"),
        (["--time-limit", "1us"], "too short for one pair"),
        (["--baseline", "glibc"], "the arms are [\"stock\", \"hugeshim\"]"),
        (["--runs", "1"], "2..=10000"),
        (["--runs", "10001"], "2..=10000"),
        (["--json", "/no/such/folder/out.json"], "cannot write"),
        (["--json=-", "--svg=-"], "two outputs"),
        (["--load", " "], "use {port} or {tmp}"),
        (["--load", "echo ${port}"], "use {port} or {tmp}"),
        (["--load", "ls {tmp}"], "needs --ready"),
        (["--load={port}", "--ready= "], "--ready is empty"),
        (["--load={port}", "--summary"], "cannot be used with"),
        (["--load={port}", "--report=file"], "cannot be used with"),
        (["--ready", "true"], "--load"),
    ] {
        refused(&mut ab(&options, &["true"]), &[phrase]);
    }
}
