//! The command starts, gets signals and ends as it would without the launcher.

use std::fs;
use std::io::{BufRead, BufReader, Lines, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use libc::{
    SIGALRM, SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGQUIT, SIGSEGV, SIGTERM, SIGTSTP, SIGUSR1, SIGXFSZ,
};

use crate::common::{self, LAUNCHER, compile, launcher, stock, succeed};
use crate::{BOTH_WAYS, failure};

/// `print_signals` under a launcher that stays as its parent.
struct Supervised {
    launcher: Child,
    command: u32,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Supervised {
    fn start() -> Self {
        let mut command = launcher();
        // A launcher that is killed cannot remove its temporary folder.
        command.env("TMPDIR", env!("CARGO_TARGET_TMPDIR"));
        command.arg("--summary").arg(compile("launcher/print_signals")).process_group(0);
        let mut launcher = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(launcher.stdout.take().unwrap()).lines();
        let command = lines.next().unwrap().unwrap().parse().unwrap();
        Self { launcher, command, lines }
    }

    fn assert_forwards(&mut self, signal: i32) {
        send(self.launcher.id(), signal);
        assert_eq!(self.lines.next().unwrap().unwrap(), signal.to_string());
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.launcher.kill().unwrap();
        self.launcher.wait().unwrap();
    }
}

fn send(pid: u32, signal: i32) {
    succeed(Command::new("sh").args(["-c", &format!("kill -{signal} {pid}")]));
}

fn wait_until_stopped(pid: u32) {
    let stopped = || fs::read_to_string(format!("/proc/{pid}/status")).unwrap().contains("State:\tT");
    let mut tries = (0..6000).inspect(|_| std::thread::sleep(Duration::from_millis(5)));
    assert!(tries.any(|_| stopped()), "process {pid} did not stop");
}

#[test]
fn without_summary_the_command_is_the_launchers_own_process() {
    let child = launcher().args(["sh", "-c", "echo $$"]).stdout(Stdio::piped()).spawn().unwrap();
    let pid = child.id();
    assert_eq!(child.wait_with_output().unwrap().stdout, format!("{pid}\n").as_bytes());
}

#[test]
fn the_exit_status_or_fatal_signal_is_the_commands() {
    for way in BOTH_WAYS {
        for status in [0, 1, 2, 130, 255] {
            failure(launcher().args(way).args(["sh", "-c", &format!("exit {status}")]), status);
        }
        for signal in [SIGTERM, SIGKILL, SIGSEGV, SIGPIPE, libc::SIGRTMIN()] {
            let script = format!("ulimit -c 0; kill -{signal} $$");
            assert_eq!(
                launcher().args(way).args(["sh", "-c", &script]).output().unwrap().status.signal(),
                Some(signal)
            );
        }
    }
}

#[test]
fn descriptors_dispositions_and_the_mask_are_inherited() {
    let (start_with, start_state) = (compile("launcher/start_with"), compile("launcher/start_state"));
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut steps = vec![("close", 0), ("close", 1), ("close", 2), ("open", 7)];
    steps.extend(
        [SIGPIPE, SIGCHLD, SIGHUP, SIGSEGV, SIGXFSZ]
            .into_iter()
            .flat_map(|signal| [("ignore", signal), ("block", signal)]),
    );
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..20 {
        let chosen = steps.iter().filter(|_| random.bool());
        let setup: Vec<_> = chosen.flat_map(|(step, number)| [step.to_string(), number.to_string()]).collect();
        let state = |through: &[&str]| {
            succeed(stock(&start_with).args(&setup).arg("--").args(through).arg(&start_state).arg(file.path()));
            fs::read_to_string(&file).unwrap()
        };
        let stock = state(&[]);
        assert_eq!(state(&[LAUNCHER]), stock, "{setup:?}");
        assert_eq!(state(&[LAUNCHER, "--summary"]), stock, "{setup:?}");
    }
}

#[test]
fn a_low_limit_on_file_sizes_does_not_stop_the_command() {
    let folder = tempfile::tempdir().unwrap();
    let limited = |options: &str| {
        let script = format!("ulimit -f 1; exec \"$0\" {options} echo ran");
        let output = succeed(stock("sh").args(["-c", &script, LAUNCHER]).current_dir(&folder));
        assert_eq!(output.stdout, b"ran\n");
        String::from_utf8(output.stderr).unwrap()
    };
    succeed(launcher().arg("lib"));
    assert_eq!(limited("--ledger new"), "");
    assert!(!folder.path().join("new").exists());
    assert!(limited("--lib-dir empty").contains("without the shim: `ulimit -f`"));
    let summary = limited("--summary");
    assert!(summary.contains("ulimit -f") && !summary.contains("static"), "{summary}");
}

#[test]
fn a_pipe_that_the_command_closes_is_closed() {
    let mut command = stock("sh");
    command.args(["-c", r#"exec "$0" --summary sh -c 'exec >&- 5>&-; read line' 5>&1"#, LAUNCHER]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().unwrap();
    assert_eq!(child.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    assert!(child.try_wait().unwrap().is_none());
    child.wait().unwrap();
}

#[test]
fn signals_are_forwarded() {
    let mut tree = Supervised::start();
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGALRM, SIGPIPE, libc::SIGRTMIN(), libc::SIGRTMAX()] {
        tree.assert_forwards(signal);
    }
    assert!(tree.launcher.wait().unwrap().success());
}

#[test]
fn killing_the_launcher_kills_the_command() {
    let mut tree = Supervised::start();
    send(tree.launcher.id(), SIGKILL);
    assert!(tree.lines.next().is_none());
}

#[test]
fn the_launcher_stops_and_continues_with_the_command() {
    let mut tree = Supervised::start();
    send(tree.launcher.id(), SIGTSTP);
    wait_until_stopped(tree.command);
    wait_until_stopped(tree.launcher.id());
    send(tree.launcher.id(), SIGCONT);
    tree.assert_forwards(SIGUSR1);

    send(tree.command, SIGTSTP);
    wait_until_stopped(tree.command);
    send(tree.command, SIGCONT);
    tree.assert_forwards(SIGUSR1);
}

/// Types into an interactive shell, which must then run one more command.
fn assert_shell_comes_back(command: &str, keys: &str) {
    let mut shell = stock(common::compile_with("cc", "launcher/at_a_prompt", &["-lutil"]));
    let output = shell.args([&format!("{LAUNCHER} --summary {command}"), keys]).output().unwrap();
    match output.status.code() {
        Some(common::SKIPPED) => common::skip(&String::from_utf8_lossy(&output.stdout)),
        _ => assert!(output.status.success(), "{output:?}"),
    }
}

#[test]
fn ctrl_c_reaches_a_command_that_makes_its_own_group() {
    assert_shell_comes_back("timeout 300 sh -c 'echo $((6 * 7))ready; exec sleep 300'", "\x03");
}

#[test]
fn a_command_that_suspends_itself_returns_to_the_shell() {
    assert_shell_comes_back("sh -c 'echo $((6 * 7))ready; kill -TSTP $$'", "");
}

#[test]
fn ctrl_c_reaches_the_command_once() {
    let mut command = stock(common::compile_with("cc", "launcher/in_terminal", &["-lutil"]));
    let output = command.args([LAUNCHER, "--summary"]).arg(compile("launcher/print_signals")).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    if output.status.code() == Some(common::SKIPPED) {
        return common::skip(&printed);
    }
    assert_eq!((output.status.code(), &*printed), (Some(0), "2\n"));
}
