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
fn a_full_disk_is_named_as_the_reason_for_missing_records() {
    let script = r#"mount -t tmpfs -o size=4k none "$TMPDIR"; head -c 4096 /dev/zero >"$TMPDIR/full"
        exec "$0" --summary sh -c 'exit 7'"#;
    let folder = tempfile::tempdir().unwrap();
    if let Some(mut shell) = crate::private_mounts(script) {
        let said = crate::failure(shell.env("TMPDIR", folder.path()), 7);
        assert!(said.contains("No space left") && said.contains(folder.path().to_str().unwrap()), "{said}");
        assert!(!said.contains("static"), "{said}");
    }
}

#[test]
fn a_launcher_that_outlives_an_outer_summary_still_runs() {
    let gone = crate::variable(launcher().arg("--summary"), "HUGESHIM_REPORT");
    succeed(launcher().args(["--", "env", &format!("HUGESHIM_REPORT={gone}"), LAUNCHER, "true"]));
    assert!(!Path::new(&gone).exists());
}

#[test]
fn the_summary_comes_as_json_and_is_appended_as_markdown() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    fs::write(folder.path().join("page.md"), "Earlier step").unwrap();
    fs::write(folder.path().join("out.json"), "old ".repeat(9999)).unwrap();
    let forms = ["--summary-json", "out.json", "--summary-markdown", "page.md"];
    let said = crate::failure(launcher().current_dir(&folder).args(forms).args(["sh", "-c", "uname >&-; exit 7"]), 7);
    assert!(!said.contains("hugeshim"), "{said}");
    let summary: serde_json::Value = serde_json::from_str(&read("out.json")).unwrap();
    assert!(summary["version"] == 1 && summary["command"] == "sh" && summary["processes"] == 2, "{summary:#}");
    assert!(summary["tree_cpu_seconds"].as_f64() > summary["unseen_cpu_seconds"].as_f64());
    let page = read("page.md");
    assert!(page.starts_with("Earlier step\n### Huge pages in sh\n\n") && page.contains("\n| uname | 1 |"), "{page}");
}

#[test]
fn the_json_summary_can_follow_the_commands_output_and_names_what_was_unseen() {
    let output = launcher().args(["--summary-json", "-", "sh", "-c", "echo first; kill -KILL $$"]).output().unwrap();
    let summary: serde_json::Value = serde_json::from_slice(output.stdout.strip_prefix(b"first\n").unwrap()).unwrap();
    assert_eq!(summary["unseen_causes"][0]["cause"], "killed");
}

#[test]
fn a_summary_with_nowhere_to_go_is_refused_before_the_command_runs() {
    let folder = tempfile::tempdir().unwrap();
    for (options, phrase) in [
        (&["--summary-json", "absent/out"][..], "cannot write"),
        (&["--summary-json", "-", "--summary-markdown", "-"], "two outputs"),
        (&["--summary-json", "same", "--report", "./same"], "two outputs"),
    ] {
        crate::assert_refused(launcher().current_dir(&folder).args(options).args(["echo", "ran"]), &[phrase]);
    }
}
