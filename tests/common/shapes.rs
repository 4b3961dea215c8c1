//! Runs the programs in `c-tests/shapes`, and reads what they print.

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{compile, shimmed, stock, succeed};

/// What a program printed, and the shim's record of it.
#[derive(Debug)]
pub struct Outcome {
    figures: HashMap<String, u64>,
    pub record: Value,
}

impl Outcome {
    pub fn get(&self, name: &str) -> u64 {
        self.figures.get(name).copied().unwrap_or(0)
    }

    pub fn memory(&self) -> u64 {
        self.get("anon") + self.get("shared")
    }

    pub fn huge(&self) -> u64 {
        self.get("huge") + self.get("shared_huge")
    }

    pub fn huge_percent(&self) -> u64 {
        100 * self.huge() / self.memory()
    }

    /// A number in the record, such as `/held_back/cost`.
    pub fn reported(&self, pointer: &str) -> u64 {
        self.record.pointer(pointer).and_then(Value::as_u64).unwrap_or_else(|| panic!("no {pointer} in {self:?}"))
    }
}

/// A shape under `policy`, or with no shim for `"stock"`.
pub fn shape(name: &str, policy: &str, mebibytes: u64) -> Command {
    let program = compile(&format!("shapes/{name}"));
    let mut command = if policy == "stock" { stock(program) } else { shimmed(program, policy) };
    command.arg(mebibytes.to_string());
    command
}

pub fn run(command: &mut Command) -> Outcome {
    let report = tempfile::NamedTempFile::new().unwrap();
    let output = succeed(command.env("HUGESHIM_REPORT", report.path()));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command:?}");
    let stdout = String::from_utf8(output.stdout).unwrap();
    let pairs = stdout.lines().map(|line| line.split_once(' ').unwrap());
    let records = std::fs::read_to_string(report.path()).unwrap();
    Outcome {
        figures: pairs.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect(),
        record: records.lines().last().map_or(Value::Null, |line| serde_json::from_str(line).unwrap()),
    }
}

/// For tests that must not share the machine's memory or cores with the other tests of their file.
pub fn alone() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the kernel has MADV_COLLAPSE. If not, the test is reported as skipped.
pub fn have_collapse() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.parse().ok()).collect();
    let is_new = version[..] >= [6, 1][..];
    if !is_new {
        super::skip("this kernel has no MADV_COLLAPSE");
    }
    is_new && super::have_thp()
}

/// Whether memory is on small pages unless someone asks, so that a test can tell the shim's work from the kernel's.
pub fn have_madvise_mode() -> bool {
    let mode = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    if !mode.contains("[madvise]") {
        super::skip("the THP mode is not madvise");
    }
    mode.contains("[madvise]") && have_collapse()
}

/// Runs `command` through `sh -c script`, where `"$@"` is the command, in a mount namespace of its own.
/// Only the command gets the shim. If namespaces are not allowed, the test is reported as skipped.
pub fn with_mounts(script: &str, command: &Command) -> Option<Command> {
    let mut unshare = stock("unshare");
    unshare.args(["--map-root-user", "--mount"]);
    if !stock("unshare").args(unshare.get_args()).arg("true").output().is_ok_and(|output| output.status.success()) {
        super::skip("mount namespaces are not available");
        return None;
    }
    unshare.args(["sh", "-ec", script, "sh"]);
    Some(wrapped(unshare, command))
}

/// Appends `command` and its environment to a wrapper that execs its arguments.
pub fn wrapped(mut wrapper: Command, command: &Command) -> Command {
    wrapper.arg("env");
    for (name, value) in command.get_envs().filter_map(|(name, value)| Some((name, value?))) {
        wrapper.arg(format!("{}={}", name.display(), value.display()));
    }
    wrapper.arg(command.get_program()).args(command.get_args());
    wrapper
}
