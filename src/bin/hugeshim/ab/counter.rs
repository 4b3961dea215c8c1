//! Counts TLB misses, where the CPU has counters and the user may read them.

use perf_event::Builder;
use perf_event::events::{Cache, CacheId, CacheOp, CacheResult, Event};

/// Counts an event, in user mode, in the programs that this thread goes on to start, and in their descendants.
pub struct Counter(perf_event::Counter);

impl Counter {
    pub fn tlb_misses() -> Option<Self> {
        Self::open(Cache { which: CacheId::DTLB, operation: CacheOp::READ, result: CacheResult::MISS })
    }

    fn open(event: impl Event) -> Option<Self> {
        Builder::new(event).inherit(true).enable_on_exec(true).build().ok().map(Self)
    }

    /// The count, scaled up if the counter had to take turns with others.
    pub fn read(mut self) -> Option<u64> {
        let reading = self.0.read_count_and_time().ok().filter(|reading| reading.time_running > 0)?;
        Some((reading.count as f64 * reading.time_enabled as f64 / reading.time_running as f64) as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::Command;

    use perf_event::events::Software;

    use super::*;

    /// Most VMs have no TLB counter, so page faults stand in for it.
    #[test]
    #[allow(clippy::explicit_write, reason = "the harness would hide eprintln!")]
    fn counts_grandchildren() {
        let faults = |script: &'static str| {
            let start = move || (Counter::open(Software::PAGE_FAULTS), Command::new("sh").args(["-c", script]).spawn());
            let (counter, child) = std::thread::spawn(start).join().unwrap();
            assert!(child.unwrap().wait().unwrap().success());
            Some(counter?.read().unwrap())
        };
        match (faults("true"), faults("for n in 1 2 3 4 5 6 7 8; do sh -c true; done")) {
            (Some(one), Some(nine)) => assert!(nine > 4 * one && one > 0, "{one} and {nine}"),
            _ => writeln!(std::io::stderr(), "SKIPPED counts_grandchildren: perf events are not allowed").unwrap(),
        }
    }
}
