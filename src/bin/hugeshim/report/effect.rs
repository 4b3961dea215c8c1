//! What the shim has added, apart from what it has cost.

use serde::Serialize;

use super::sample::Sample;
use crate::text::{self, percent, seconds, size};

/// Records of release 0.1.0 do not have it, nor does a process whose card cannot be read.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Effect {
    pub added_huge_bytes: u64,
    pub saved_faults: u64,
    pub wasted_seconds: f64,
}

/// The sum over the processes that have an effect, and what it is to be compared with in those same processes.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Effects {
    #[serde(flatten)]
    pub sum: Effect,
    measured_processes: usize,
    #[serde(skip)]
    huge_bytes: u64,
    #[serde(skip)]
    cpu_seconds: f64,
    #[serde(skip)]
    useful_seconds: f64,
}

impl Effects {
    pub fn add(&mut self, effect: Effect, sample: &Sample) {
        let huge_bytes = sample.kinds.iter().fold(0_u64, |sum, (_, kind)| sum.saturating_add(kind.huge_bytes));
        self.sum.added_huge_bytes = self.sum.added_huge_bytes.saturating_add(effect.added_huge_bytes);
        self.sum.saved_faults = self.sum.saved_faults.saturating_add(effect.saved_faults);
        self.sum.wasted_seconds += effect.wasted_seconds;
        self.measured_processes += 1;
        self.huge_bytes = self.huge_bytes.saturating_add(huge_bytes.max(effect.added_huge_bytes));
        self.cpu_seconds += sample.cpu_seconds;
        self.useful_seconds += (sample.shim_seconds - effect.wasted_seconds).max(0.0);
    }

    /// `processes` counts those without an effect too.
    pub fn describe(&self, processes: usize) -> String {
        let Effect { added_huge_bytes, saved_faults, wasted_seconds } = self.sum;
        let part = text::processes(self.measured_processes);
        let scope =
            if self.measured_processes < processes { format!(", as far as {part} can tell") } else { String::new() };
        let [added, huge] = [added_huge_bytes, self.huge_bytes].map(size);
        let [wasted, useful] = [wasted_seconds, self.useful_seconds].map(seconds);
        // The kernel counts a live process's time in ticks, so a young one shows none.
        let share = percent(wasted_seconds / self.cpu_seconds.max(wasted_seconds).max(f64::MIN_POSITIVE));
        format!(
            "The shim added {added} of the {huge} on huge pages, and saved {saved_faults} page faults{scope}.\n\
             It spent {useful} making pages for the program, and {wasted} ({share} of CPU time) bought nothing.\n"
        )
    }
}
