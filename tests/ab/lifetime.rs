//! No process outlives the experiment.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;

use crate::{ab, common, need_thp};

/// Starts a daemon that ignores polite signals and is in a session of its own, and adds its ID to the file `$PIDS`.
const DAEMON: &str = "(trap '' INT TERM HUP; setsid sleep 600 & echo $! >>\"$PIDS\")";

fn pids(file: &Path) -> Vec<String> {
    std::fs::read_to_string(file).unwrap().lines().map(String::from).collect()
}

fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(10))).any(|_| condition())
}

#[track_caller]
fn assert_all_gone(file: &Path) {
    let alive: Vec<_> = pids(file).into_iter().filter(|pid| Path::new("/proc").join(pid).exists()).collect();
    assert!(alive.is_empty(), "{alive:?} are still there");
}

#[test]
fn an_interrupt_gives_the_partial_result_and_leaves_no_children() {
    need_thp!();
    for (signal, status, method) in [("-INT", 130, "--duet"), ("-TERM", 143, "--pages=as-is")] {
        let file = tempfile::NamedTempFile::new().unwrap();
        // The checking run and three rounds pass, and the fourth hangs.
        let script = format!(
            "echo >>{{tmp}}/runs; [ $(wc -l <{{tmp}}/runs) -gt 4 ] || exit 0; {DAEMON}; echo $$ >>\"$PIDS\"; exec sleep 600"
        );
        let mut command = ab(&["--runs", "50", method, "--json", "-"], &["sh", "-c", &script]);
        let child = command.env("PIDS", file.path()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let hung = eventually(|| pids(file.path()).len() >= 2);
        common::succeed(common::stock("sh").args(["-c", &format!("kill {signal} {}", child.id())]));

        let output = child.wait_with_output().unwrap();
        assert!(hung);
        assert_eq!(output.status.code(), Some(status));
        let results: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((&results["interrupted"], &results["comparisons"][0]["pairs"]), (&true.into(), &3.into()));
        assert_all_gone(file.path());
    }
}

#[test]
fn sigkill_takes_the_run_and_a_server_from_prepare_with_it() {
    need_thp!();
    let (file, folder) = (tempfile::NamedTempFile::new().unwrap(), tempfile::tempdir().unwrap());
    // The run is under guard by the time that the thread which follows it has slept ten times.
    let script = "sleep 600 & until grep -qE '^voluntary_ctxt_switches:.[0-9]{2}' /dev/null \
                  $(ls -d /proc/$PPID/task/*/status | grep -v /task/$PPID/); do sleep 0.01; done; \
                  printf '%s\\n' $$ $! >>\"$PIDS\"; wait";
    let mut command = ab(&["--prepare", DAEMON], &["sh", "-c", script]);
    let mut child = command.env("PIDS", file.path()).env("TMPDIR", folder.path()).process_group(0).spawn().unwrap();
    let hung = eventually(|| pids(file.path()).len() >= 3);
    common::succeed(common::stock("sh").args(["-c", &format!("kill -KILL -{}", child.id())]));
    child.wait().unwrap();
    assert!(hung);
    // Reaping them is now up to init, and a container's may never do it.
    let is_dead = |pid: &String| {
        std::fs::read_to_string(format!("/proc/{pid}/stat")).ok().is_none_or(|stat| stat.contains(") Z "))
    };
    assert!(eventually(|| pids(file.path()).iter().all(is_dead)));
}

#[test]
fn a_daemon_does_not_carry_one_arms_settings_into_the_next_run() {
    need_thp!();
    let file = tempfile::NamedTempFile::new().unwrap();
    let script = format!("for pid in $(cat \"$PIDS\"); do [ ! -e /proc/$pid ] || exit 1; done; {DAEMON}");
    let output = common::succeed(ab(&[], &["sh", "-c", &script]).env("PIDS", file.path()));
    assert!(String::from_utf8_lossy(&output.stderr).contains("running. It was killed"));
    assert_all_gone(file.path());
}

#[test]
fn a_server_from_prepare_lasts_until_the_end_even_of_a_refused_experiment() {
    need_thp!();
    for (last, status) in [("true", 0), ("false", 2)] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let script = format!("kill -0 $(cat \"$PIDS\") && {last}");
        let mut command = ab(&["--prepare", DAEMON], &["sh", "-c", &script]);
        assert_eq!(command.env("PIDS", file.path()).output().unwrap().status.code(), Some(status));
        assert_all_gone(file.path());
    }
}
