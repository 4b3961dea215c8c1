//! The bare library's own interface: its variables and its records.

mod common;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use common::shapes::{have_madvise_mode, run, shape};
use common::{MIB, compile, have_thp, shimmed, succeed};
use serde_json::Value;

fn records(command: &mut Command) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    succeed(command.current_dir(&folder).env("HUGESHIM_REPORT", "relative.jsonl"));
    let text = std::fs::read_to_string(folder.path().join("relative.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn ending(how: &str) -> Vec<Value> {
    records(shimmed(compile("record/endings"), "always").arg(how))
}

#[test]
fn a_bad_setting_gets_one_line_and_the_default() {
    for (name, value, named) in [("HUGESHIM_HEAP", "maybe", "on, off"), ("HUGESHIM_HAEP", "off", "HUGESHIM_HEAP")] {
        let output = succeed(shape("heap_step", "always", 8).env(name, value));
        let (stdout, stderr) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
        assert!(stderr.lines().count() == 1 && stderr.contains(name) && stderr.contains(named), "{stderr}");
        assert!(!have_thp() || stdout.contains("past_boundary 0\n"), "{stdout}");
    }
}

#[test]
fn only_and_skip_choose_the_programs() {
    let cases = [("ONLY", "cc1*, small_*", true), ("ONLY", "cc1*", false), ("SKIP", "SMALL_?allocs", false)];
    for (name, globs, works) in cases.into_iter().filter(|_| have_madvise_mode()) {
        let outcome = run(shape("small_mallocs", "always", 16).env(format!("HUGESHIM_{name}"), globs));
        assert_eq!((outcome.huge() > 0, outcome.record["state"] != "skipped"), (works, works), "{name}={globs}");
    }
}

#[test]
fn a_record_gives_the_kernels_figures() {
    let outcome = run(&mut shape("small_mallocs", "always", 32));
    assert_eq!((&outcome.record["version"], &outcome.record["program"]), (&1.into(), &"small_mallocs".into()));
    assert!(outcome.reported("/anon_bytes").abs_diff(outcome.get("anon")) <= 2 * MIB, "{outcome:?}");
    assert!(outcome.reported("/huge_bytes").abs_diff(outcome.get("huge")) <= 2 * MIB, "{outcome:?}");
    assert!(outcome.reported("/minor_faults").abs_diff(outcome.get("faults")) < 200, "{outcome:?}");
    assert!(outcome.record["cpu_seconds"].as_f64() > outcome.record["shim_seconds"].as_f64());
}

#[test]
fn a_record_survives_each_ending_and_shows_memory_that_was_freed() {
    for how in ["return", "_exit", "quick_exit"] {
        let [record] = &ending(how)[..] else { panic!("{how} must leave one record") };
        assert!(!have_thp() || record["anon_bytes"].as_u64() >= Some(16 * MIB), "{record}");
    }
    let [first, second] = &ending("exec")[..] else { panic!("each program must leave one record") };
    assert_eq!([&first["end"], &second["end"], &second["program"]], ["exec", "exit", "true"]);
    assert!(
        first["pid"] == second["pid"] && first["started"] == second["started"] && first["image"] != second["image"]
    );
}

#[test]
fn concurrent_children_write_one_whole_line_each() {
    let records = ending("children");
    let count = |program: &str| records.iter().filter(|record| record["program"] == program).count();
    assert_eq!((count("endings"), count("true"), records.len()), (21, 20, 41));
}

#[test]
fn odd_bytes_in_a_name_stay_text() {
    let records = records(shimmed("true", "auto").arg0(OsStr::from_bytes(b"/bin/a\"\\\n\xff\xc3\xa9")));
    assert_eq!(records[0]["program"], "a\"\\\n\u{fffd}é");
}
