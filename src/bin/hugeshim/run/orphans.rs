//! The CPU time of descendants that the command did not wait for, which its own usage leaves out.
//!
//! bubblewrap, for one, exits without waiting for the first process of its PID namespace, and so for the whole sandbox.

use std::time::Duration;

use procfs::process::Process;

use crate::host::select::Family;

/// Their time, and the names of those that are still at work. The launcher must be a subreaper, so that an orphan stays
/// its descendant.
pub fn leftovers() -> (Duration, Vec<String>) {
    let pids = Family::default().descendants(vec![std::process::id().cast_signed()]);
    let (mut ticks, mut running) = (0, Vec::new());
    for stat in pids.into_iter().filter_map(|pid| Process::new(pid).ok()?.stat().ok()) {
        let own = stat.utime + stat.stime;
        ticks += own + (stat.cutime + stat.cstime).unsigned_abs();
        if own > 0 && stat.state != 'Z' && !running.contains(&stat.comm) {
            running.push(stat.comm);
        }
    }
    (Duration::from_secs_f64(ticks as f64 / procfs::ticks_per_second() as f64), running)
}
