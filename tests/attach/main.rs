//! `hugeshim attach` and `run --attach`, on processes that the tests start.

#[path = "../common/mod.rs"]
mod common;

mod following;
mod promises;
mod refusals;
mod run;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use common::{MIB, launcher, stock};
use serde_json::Value;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

fn static_target() -> PathBuf {
    common::compile_with("cc", "attach/target", &["-static"])
}

/// Whether this user may attach, on this host. If not, the test is reported as skipped.
fn can_attach() -> bool {
    const CAP_SYS_NICE: u32 = 23;
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let capabilities = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap();
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    let can = u64::from_str_radix(capabilities.trim(), 16).unwrap() >> CAP_SYS_NICE & 1 == 1 && version >= vec![6, 1];
    if !can {
        common::skip("attaching needs CAP_SYS_NICE and Linux 6.1");
    }
    can && common::have_thp()
}

/// A process that is killed when its test ends.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    /// The static target, once it has taken these steps.
    fn target(steps: &[&str]) -> Self {
        Self::start(&mut stock(static_target())).after(steps)
    }

    fn after(mut self, steps: &[&str]) -> Self {
        steps.iter().for_each(|step| self.take(step));
        self
    }

    fn take(&mut self, step: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{step}").unwrap();
        assert_eq!(self.line(), "ok", "{step}");
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        BufReader::with_capacity(1, self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().into()
    }

    fn pid(&self) -> String {
        self.0.id().to_string()
    }

    fn size(&self, field: &str) -> u64 {
        size_of_process(&self.pid(), field)
    }

    fn huge(&self) -> u64 {
        self.size("AnonHugePages")
    }

    /// Ends the target's input, on which it checks its memory.
    fn finish(mut self) {
        assert!(self.0.wait().unwrap().success());
    }

    /// What a following `attach --json` prints at its end.
    fn result(mut self) -> Value {
        let result = serde_json::from_str(&self.line()).unwrap();
        self.finish();
        result
    }
}

fn size_of_process(pid: &str, field: &str) -> u64 {
    let rollup = fs::read_to_string(Path::new("/proc").join(pid).join("smaps_rollup")).unwrap();
    let line = rollup.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    1024 * line.trim_end_matches("kB").trim().parse::<u64>().unwrap()
}

fn attach(arguments: &[&str]) -> Command {
    let mut command = launcher();
    command.arg("attach").args(arguments);
    command
}

fn json(command: &mut Command) -> Value {
    serde_json::from_slice(&command.arg("--json").output().unwrap().stdout).unwrap()
}

fn once(target: &Running) -> Value {
    json(&mut attach(&["--once", &target.pid()]))
}

/// It returns once the first pass is over.
fn follow(arguments: &[&str]) -> Running {
    let mut follower = Running::start(attach(arguments).arg("--json").stderr(Stdio::piped()));
    let mut line = String::new();
    BufReader::new(follower.0.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.contains("following"), "{line}");
    follower
}

/// The launcher, with `ioctl` or `process_madvise` failing as on an older kernel.
fn with_failing(call: libc::c_long, errno: i32) -> Command {
    let mut command = stock(common::compile("attach/failing_call"));
    command.args([&call.to_string(), &errno.to_string(), common::LAUNCHER]);
    command
}

/// The launcher, with other text in one of the kernel's files. Without a mount namespace the test is skipped.
fn with_file(path: &str, text: &str) -> Option<Command> {
    if !stock("unshare").args(["-m", "true"]).status().is_ok_and(|status| status.success()) {
        common::skip("mount namespaces are not available");
        return None;
    }
    let script = r#"f=$(mktemp); printf %s "$1" >"$f"; mount --bind "$f" "$0"; rm "$f"; shift; exec "$@""#;
    let mut command = stock("unshare");
    command.args(["-m", "sh", "-ec", script, path, text, common::LAUNCHER]);
    Some(command)
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Nine tenths of this many MiB.
fn most_of(mebibytes: u64) -> u64 {
    mebibytes * MIB / 10 * 9
}

fn bytes(result: &Value, pointer: &str) -> u64 {
    result.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("no {pointer} in {result}"))
}
