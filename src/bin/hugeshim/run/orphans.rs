//! The CPU time of descendants that the command did not wait for, which its own usage leaves out.
//!
//! bubblewrap, for one, exits without waiting for the first process of its PID namespace, and so for the whole sandbox.

use std::time::Duration;

use procfs::process::Process;

use crate::host::select::Family;
use crate::usage::Usage;

/// Their time, and the names of those that are still at work. The launcher must be a subreaper, so that an orphan stays
/// its descendant.
pub fn leftovers() -> (Duration, Vec<String>) {
    let pids = Family::default().descendants(vec![std::process::id().cast_signed()]);
    let (mut cpu, mut running) = (Duration::ZERO, Vec::new());
    for stat in pids.into_iter().filter_map(|pid| Process::new(pid).ok()?.stat().ok()) {
        cpu += Usage::of_live(&stat).unwrap_or_default().cpu;
        if stat.utime + stat.stime > 0 && stat.state != 'Z' && !running.contains(&stat.comm) {
            running.push(stat.comm);
        }
    }
    (cpu, running)
}
