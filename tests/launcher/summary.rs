//! `--summary` and `--report`

use std::fs;
use std::path::Path;

use crate::common::{LAUNCHER, launcher, succeed};

fn programs(report: &Path) -> Vec<String> {
    let program = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["program"].as_str().unwrap().into();
    fs::read_to_string(report).unwrap().lines().map(program).collect()
}

#[test]
fn the_summary_goes_to_stderr_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let output = succeed(launcher().env("TMPDIR", folder.path()).args(["--summary", "expr", "1", "+", "2"]));
    let summary = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.stdout, b"3\n");
    assert!(summary.contains("expr") && summary.contains("CPU"), "{summary}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn the_users_report_gets_the_records_and_its_old_ones_are_not_summarised() {
    let folder = tempfile::tempdir().unwrap();
    let here = || {
        let mut command = launcher();
        command.current_dir(&folder);
        command
    };
    succeed(here().args(["--report", "report", "sh", "-c", "cd /; exec uname"]));
    let output = succeed(here().env("HUGESHIM_REPORT", "report").args(["--summary", "expr", "1"]));
    let summary = String::from_utf8(output.stderr).unwrap();
    assert!(summary.contains("expr") && !summary.contains("uname"), "{summary}");
    assert_eq!(programs(&folder.path().join("report")), ["sh", "uname", "expr"]);
}

#[test]
fn an_outer_summary_includes_an_inner_one() {
    let report = tempfile::NamedTempFile::new().unwrap();
    succeed(launcher().arg("--report").arg(report.path()).args(["--summary", LAUNCHER, "--summary", "expr", "1"]));
    assert_eq!(programs(report.path()).iter().filter(|program| *program == "expr").count(), 1);
}

#[test]
fn a_report_that_cannot_be_written_does_not_change_the_status() {
    let message = crate::failure(launcher().args(["--summary", "--report", "/dev/full", "sh", "-c", "exit 7"]), 7);
    assert!(message.contains("cannot write the report"), "{message}");
}

#[test]
fn a_launcher_that_outlives_an_outer_summary_still_runs() {
    let gone = crate::variable(launcher().arg("--summary"), "HUGESHIM_REPORT");
    succeed(launcher().args(["--", "env", &format!("HUGESHIM_REPORT={gone}"), LAUNCHER, "true"]));
    assert!(!Path::new(&gone).exists());
}
