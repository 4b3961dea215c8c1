//! Runs the programs in `c-tests/shapes`, and reads what they print.

use std::collections::BTreeMap;
use std::fmt;
use std::process::{Command, Output};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::Value;

use super::{MIB, SKIPPED, compile, report_file, shimmed, stock, succeed};

pub const POLICIES: [&str; 2] = ["auto", "always"];

/// What a program printed, and the shim's record of it.
pub struct Outcome {
    figures: BTreeMap<String, u64>,
    pub record: Value,
}

impl fmt::Debug for Outcome {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:?} {}", self.figures, self.record)
    }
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

    /// The memory on small pages.
    pub fn small(&self) -> u64 {
        self.memory() - self.huge()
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

/// The most memory that the default policy may use, where stock uses `stock` bytes.
pub fn promised(stock: u64) -> u64 {
    stock + (32 * MIB).max(stock * 8 / 100)
}

/// Leaves freshly freed huge pages for the next process. In a VM, others can be too dear for the default policy.
pub fn warm_pages(mebibytes: u64) {
    succeed(&mut shape("warms_pages", "stock", mebibytes));
}

/// Runs a command on warm pages until its outcome is good, and fails if it never is. On a loaded machine the default
/// policy may rightly find huge pages too dear for a while.
#[track_caller]
pub fn expect_when_warm(command: &mut Command, is_good: impl Fn(&Outcome) -> bool) -> Outcome {
    let mut outcomes = Vec::new();
    for _ in 0..5 {
        warm_pages(384);
        match run(command) {
            outcome if is_good(&outcome) => return outcome,
            outcome => outcomes.push(format!("{outcome:?}")),
        }
    }
    panic!("{command:?} fell short each time:\n{}", outcomes.join("\n"));
}

/// Runs a command that has no shim. If it says that this host cannot run it, the test is reported as skipped.
/// Only stock may say so: under the shim, that exit status is a failure like any other.
pub fn oracle(command: &mut Command) -> Option<Outcome> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    if output.status.code() == Some(SKIPPED) {
        super::skip(String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default());
        return None;
    }
    Some(read(command, output, ""))
}

pub fn run(command: &mut Command) -> Outcome {
    let report = report_file();
    let output = succeed(command.env("HUGESHIM_REPORT", report.path()));
    read(command, output, &std::fs::read_to_string(report.path()).unwrap())
}

fn read(command: &Command, output: Output, records: &str) -> Outcome {
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command:?}");
    assert!(output.status.success(), "{command:?}: {}", output.status);
    let stdout = String::from_utf8(output.stdout).unwrap();
    let pairs = stdout.lines().map(|line| line.split_once(' ').unwrap());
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

pub fn kernel_is_at_least(least: [u32; 2]) -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version: Vec<u32> = release.split(['.', '-']).map_while(|part| part.trim().parse().ok()).collect();
    version[..] >= least[..]
}

/// Whether the kernel has MADV_COLLAPSE. If not, the test is reported as skipped.
pub fn have_collapse() -> bool {
    let is_new = kernel_is_at_least([6, 1]);
    if !is_new {
        super::skip("this kernel has no MADV_COLLAPSE");
    }
    is_new && super::have_thp()
}

/// Whether memory is on small pages unless someone asks, so that a test can tell the shim's work from the kernel's.
pub fn have_madvise_mode() -> bool {
    let is_madvise = super::thp_mode_is("madvise");
    if !is_madvise {
        super::skip("the THP mode is not madvise");
    }
    is_madvise && have_collapse()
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

/// Runs `command` through the program `c-tests/NAME.c`, which sets something up and execs its arguments.
pub fn under(name: &str, command: &Command) -> Command {
    wrapped(stock(compile(name)), command)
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
