//! `run --attach`, and the commands that know of it.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use serde_json::Value;

use crate::common::{self, MIB, launcher, stdout, stock, succeed};
use crate::{Running, bytes, can_attach, static_target};

/// The records of a command that is run with `--attach` and these options.
fn records(arguments: impl FnOnce(&mut Command) -> &mut Command) -> Vec<Value> {
    let report = common::report_file();
    succeed(arguments(launcher().args(["--attach", "--report"]).arg(report.path())));
    std::fs::read_to_string(report).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn reaches_static_children_orphans_and_cleared_environments_but_not_the_shims_processes() {
    if !can_attach() {
        return;
    }
    let script = r#""$0" 'dense 32' 'await 32' &
        ("$0" 'dense 32' 'await 32' &) | cat
        env -i "$1" 'dense 32' 'await 32'
        sleep 0.5 | "$1" 'dense 32'
        wait"#;
    let programs = [static_target(), common::compile("attach/target")];
    let records = records(|run| run.args(["sh", "-c", script]).args(programs));
    let (attached, own): (Vec<_>, Vec<_>) =
        records.iter().filter(|it| it["program"] == "target").partition(|it| it["attached"] == true);
    assert_eq!((attached.len(), own.len()), (3, 1), "{records:?}");
    assert!(attached.iter().all(|record| bytes(record, "/huge_bytes") >= 30 * MIB), "{attached:?}");
}

#[test]
fn summary_counts_an_attached_program() {
    if can_attach() {
        let output =
            succeed(launcher().args(["--attach", "--summary"]).arg(static_target()).args(["dense 64", "await 64"]));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(said.contains("target") && said.contains("100%") && !said.contains("static"), "{said}");
    }
}

#[test]
fn busy_program_keeps_to_its_time_account() {
    if can_attach() {
        let program = r#"sleep 0.7 | "$0" spin 'dense 1024'"#;
        let records = records(|run| run.args(["sh", "-c", program]).arg(static_target()));
        let record = records.iter().find(|record| record["attached"] == true).unwrap();
        assert!(bytes(record, "/held_back/cost") >= 128 * MIB, "{record}");
    }
}

#[test]
fn go_program() {
    if can_attach() && common::have("go") {
        let folder = tempfile::tempdir().unwrap();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/bench/workloads/table.go");
        let cache = concat!(env!("CARGO_TARGET_TMPDIR"), "/go-cache");
        succeed(stock("go").args(["build", source]).env("GOCACHE", cache).current_dir(&folder));
        let (program, sizes) = (folder.path().join("table"), ["2000000", "10000000"]);
        let records = records(|run| run.args(["--policy", "always"]).arg(&program).args(sizes));
        let [record] = &records[..] else { panic!("{records:?}") };
        assert!(record["attached"] == true && bytes(record, "/huge_bytes") >= 32 * MIB, "{record}");
    }
}

#[test]
fn exit_status_and_signals_are_the_commands() {
    if can_attach() {
        assert_eq!(launcher().args(["--attach", "sh", "-c", "exit 7"]).status().unwrap().code(), Some(7));
        let mut run = Running::start(launcher().arg("--attach").arg(static_target())).after(&["dense 16"]);
        let _input = run.0.stdin.take();
        succeed(stock("kill").args(["-USR1", &run.pid()]));
        assert_eq!(run.0.wait().unwrap().signal(), Some(libc::SIGUSR1));
    }
}

#[test]
fn ab_measures_a_static_program_only_with_it() {
    if can_attach() {
        let ab = |flags: &[&str]| {
            let mut command = launcher();
            command.args(["ab", "--runs", "3"]).args(flags).arg("--").arg(static_target()).arg("dense 16");
            command
        };
        assert!(String::from_utf8_lossy(&ab(&[]).output().unwrap().stderr).contains("--attach"));
        succeed(&mut ab(&["--attach"]));
    }
}

#[test]
fn doctor_points_to_it() {
    if can_attach() {
        assert!(stdout(launcher().arg("doctor").arg(static_target())).contains("`hugeshim run --attach` can reach"));
    }
}
