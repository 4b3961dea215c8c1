//! `hugeshim tune`, from the outside. The workloads' differences are deliberate, and far beyond any noise.

mod common;

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use common::{compile, have_thp, launcher, stdout};
use tempfile::TempDir;

struct Tuned {
    folder: TempDir,
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Tuned {
    fn profile(&self) -> String {
        fs::read_to_string(self.folder.path().join("hugeshim.toml")).unwrap_or_default()
    }
}

fn command(folder: &TempDir, options: &[&str], words: &[&str]) -> Command {
    let mut tune = launcher();
    tune.current_dir(folder).args(["tune", "--runs", "9"]).args(options).arg("--").args(words);
    tune
}

fn tune_in(folder: TempDir, options: &[&str], words: &[&str]) -> Tuned {
    let output = command(&folder, options, words).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    println!("{stderr}{stdout}");
    Tuned { folder, status: output.status.code(), stdout, stderr }
}

fn tune(options: &[&str], words: &[&str]) -> Tuned {
    tune_in(tempfile::tempdir().unwrap(), options, words)
}

fn fussy() -> String {
    compile("tune/fussy").to_str().unwrap().into()
}

#[test]
fn the_winner_is_written_as_a_profile_that_works() {
    for method in [&[][..], &["--together"]].into_iter().filter(|_| have_thp()) {
        let options = [method, &["--same", "{tmp}/out", "--prepare", "rm -f {tmp}/out"]].concat();
        let tuned = tune(&options, &[&fussy(), "fine", "{tmp}/out", "odd\n\"'#\u{7f}"]);
        assert_eq!(tuned.status, Some(0));
        assert!(tuned.stderr.contains("dropped fussy: policy=always") && tuned.stdout.contains("95% interval"));
        assert!(tuned.profile().contains("name = \"fussy\"\nallocator = \"mimalloc\""), "{}", tuned.profile());
        let mut run = launcher();
        run.current_dir(&tuned.folder).args(["--profile", "hugeshim.toml", &fussy(), "differs"]);
        assert_eq!(stdout(&mut run), "wrong");

        let profile = tuned.profile();
        let again = tune_in(tuned.folder, &[], &["sleep", "0.2"]);
        assert!(again.stdout.contains("hugeshim.toml is unchanged") && again.profile() == profile);
    }
}

#[test]
fn a_default_that_loses_is_turned_off_and_the_log_agrees() {
    if !have_thp() {
        return;
    }
    let work = compile("ab/work");
    let script = r#"case ${HUGESHIM_RULES-off} in *off*) ms=15 ;; *) ms=35 ;; esac; WORK_MS=$ms exec "$0""#;
    // Only stock is as fast as `off` can be, so no setting wins.
    let script = format!("[ \"$LD_PRELOAD\" ] || WORK_MS=0 exec \"$0\"; {script}");
    let tuned = tune(&["--together", "--runs", "3"], &["sh", "-c", &script, work.to_str().unwrap()]);
    assert!(tuned.stdout.starts_with("Nothing wins") && tuned.stdout.contains("turns the shim off"));
    assert!(!tuned.stderr.contains("dropped the default"));
    let mut run = launcher();
    run.current_dir(&tuned.folder).args(["--profile", "hugeshim.toml", "--report", "report"]).arg(work);
    common::succeed(&mut run);
    assert!(fs::read_to_string(tuned.folder.path().join("report")).unwrap().contains(r#""state":"off""#));
}

#[test]
fn a_service_is_tuned_under_load() {
    if !have_thp() {
        return;
    }
    let server = compile("ab/server");
    let server = server.to_str().unwrap();
    let words = ["env", "SERVER_MS=2", "SERVER_SHUNS=1", server, "serve", "{port}"];
    let tuned = tune(&["--together", "--runs", "3", "--load", &format!("'{server}' ask {{port}}")], &words);
    assert!(tuned.stderr.contains("dropped *: policy=always"));
    assert!(tuned.profile().contains("name = \"*\"") && tuned.profile().contains("policy = \"off\""));
}

#[test]
fn a_command_that_only_waits_has_no_gain() {
    if have_thp() {
        let tuned = tune(&[], &["sleep", "0.2"]);
        assert!(tuned.status == Some(0) && tuned.stdout.starts_with("Nothing wins: there is no gain"));
        assert_eq!(fs::read_dir(&tuned.folder).unwrap().count(), 0);
    }
}

#[test]
fn settings_that_change_the_result_or_pass_the_memory_limit_are_rejected() {
    let habits = [("fails", "exit status: 3"), ("differs", "--same out differs"), ("grows", "--max-memory is 32")];
    for (habit, cause) in habits.into_iter().filter(|_| have_thp()) {
        let tuned = tune(&["--same", "out", "--max-memory", "32 MiB", "--runs", "2"], &[&fussy(), habit, "out"]);
        let rejection = tuned.stderr.lines().find(|line| line.contains("rejected fussy: allocator=mimalloc,"));
        assert!(tuned.status == Some(0) && rejection.unwrap().contains(cause) && !tuned.profile().contains("mimalloc"));
    }
}

#[test]
fn the_time_limit_ends_even_a_run_that_hangs() {
    let fussy = fussy();
    let cases: [(&[&str], &[&str]); 3] =
        [(&[], &["sleep", "600"]), (&["--prepare", "sleep 600"], &["true"]), (&[], &[&fussy, "hangs"])];
    for (options, words) in cases.into_iter().filter(|_| have_thp()) {
        let start = Instant::now();
        let tuned = tune(&[options, &["--time-limit", "2"]].concat(), words);
        assert!(start.elapsed() < Duration::from_secs(60) && !tuned.profile().contains("mimalloc"));
        assert!(tuned.stderr.contains("--time-limit"));
    }
}

#[test]
fn what_cannot_be_tuned_is_refused() {
    let cases: [(&[&str], &str, &str); 6] = [
        (&[], "false", "failed in the arm 'stock'"),
        (&["--prepare", "false"], "true", "--prepare failed"),
        (&["--output", "/no/such/folder/x"], "true", "cannot write"),
        (&["--time-limit", "soon"], "true", "90s"),
        (&["--max-memory", "lots"], "true", "512M"),
        (&["--together", "--same", "out"], "true", "{tmp}"),
    ];
    for (options, program, cause) in cases.into_iter().filter(|_| have_thp()) {
        let tuned = tune(options, &[program]);
        assert!(tuned.status == Some(2) && tuned.stderr.contains(cause), "{cause}");
    }
}

#[test]
fn a_profile_written_by_hand_is_not_replaced_unasked() {
    if have_thp() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("hugeshim.toml"), "version = 1").unwrap();
        let tuned = tune_in(folder, &[], &["true"]);
        assert!(tuned.status == Some(2) && tuned.stderr.contains("--output") && tuned.profile() == "version = 1");
    }
}

#[test]
fn an_interruption_writes_nothing() {
    if have_thp() {
        let tuned = tune(&[], &["sh", "-c", "kill -INT $PPID; sleep 600"]);
        assert_eq!((tuned.status, &*tuned.profile()), (Some(130), ""));
    }
}

#[test]
fn the_options_of_run_hold_for_every_candidate_and_a_profile_is_added_to() {
    if !have_thp() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("start.toml"), "version = 1\n[defaults]\nshm = 'off'\n").unwrap();
    let script = r#"[ -z "$LD_PRELOAD" ] || [ $HUGESHIM_FLOOR = 7M ] || exit 1; exec "$@""#;
    let inner = [common::LAUNCHER, "--profile", "start.toml", &fussy(), "fine", "{tmp}/out"];
    let words = [&["sh", "-c", script, "sh"][..], &inner].concat();
    let tuned = tune_in(folder, &["--floor", "7M", "--profile", "start.toml", "--together"], &words);
    assert!(tuned.stdout.contains("hugeshim run --floor 7M --profile hugeshim.toml"));
    let profile = tuned.profile();
    assert!(profile.contains("shm = \"off\"") && profile.contains("name = \"fussy\""), "{profile}");
}
