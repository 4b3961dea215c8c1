//! What fresh memory costs by each backing, and how much of it each kind of memory uses.

use super::params::{BEST_HUGE, DENSITY_MEMORY, PRICED, RETRY_STEP, WHOLE};
use crate::units::Nanos;

/// `value` scaled by `part / whole`.
pub fn scaled(value: Nanos, part: usize, whole: usize) -> Nanos {
    (value as f64 * part as f64 / whole.max(1) as f64) as Nanos
}

/// The price of one backing, for `PRICED` bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Price {
    /// What it cost lately, or 0.
    pub last: Nanos,
    /// What it costs when pages are warm.
    pub best: Nanos,
    /// The growth since it was last chosen.
    pub passed: usize,
    /// The retries in a row that found it dear.
    pub misses: u32,
}

impl Price {
    const UNKNOWN: Self = Self { last: 0, best: 0, passed: 0, misses: 0 };

    fn is_stale(self) -> bool {
        self.last == 0 || self.passed >= RETRY_STEP << (2 * self.misses.min(3))
    }

    /// A stale price is taken to be at its best, which gets it tried again if that would win.
    pub fn hoped(self) -> Nanos {
        if self.is_stale() { self.best } else { self.last }
    }

    pub fn is_warm(self) -> bool {
        self.last <= 4 * self.best.max(BEST_HUGE)
    }

    /// Takes in that `bytes` cost `cost`.
    pub fn observe(&mut self, cost: Nanos, bytes: usize) {
        let (sample, was_stale) = (scaled(cost, PRICED, bytes).max(1), self.is_stale());
        // One slow sample may be an interrupt, and cold pages come mixed with warm ones. A small one counts for little.
        let old = self.hoped();
        self.last = old + scaled(sample - old, bytes.min(PRICED), if was_stale { PRICED } else { 2 * PRICED });
        (self.best, self.passed) = (self.best.min(self.last), 0);
        self.misses = if self.is_warm() { 0 } else { self.misses.saturating_add(was_stale.into()) };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Prices {
    pub huge: Price,
    pub batch: Price,
    /// What separate faults cost beyond a batch. Only batches can be timed on the program's own memory, and they show
    /// whether small pages are cold.
    pub per_fault: Nanos,
}

impl Prices {
    pub const UNKNOWN: Self = Self { huge: Price::UNKNOWN, batch: Price::UNKNOWN, per_fault: 0 };

    pub fn small(&self) -> Nanos {
        self.batch.hoped().max(self.batch.best) + self.per_fault
    }

    /// Takes in a timing on warm pages of our own.
    pub fn calibrate(&mut self, small: Nanos, batch: Nanos) {
        let is_first = self.batch.best == 0;
        self.per_fault += (small - batch - self.per_fault) / if self.per_fault <= 0 { 1 } else { 4 };
        self.batch.best = batch.max(1);
        if is_first {
            self.huge.best = BEST_HUGE;
        }
    }

    /// Notes growth, for which at most one backing was chosen.
    pub fn pass(&mut self, bytes: usize) {
        self.huge.passed = self.huge.passed.saturating_add(bytes);
        self.batch.passed = self.batch.passed.saturating_add(bytes);
    }

    /// A freed huge page is the next that the kernel gives out, so it is a reason to try again sooner.
    pub fn note_freed_huge(&mut self, bytes: usize) {
        self.huge.passed = self.huge.passed.saturating_add(bytes.min(2 * PRICED) * (RETRY_STEP / PRICED));
    }
}

/// The record of one kind of memory.
#[derive(Clone, Copy, Debug, Default)]
pub struct Habit {
    /// The share of its recent memory that was used.
    pub density: usize,
    /// How far ahead of use it is served. It grows as TCP's window does.
    pub lead: usize,
    /// Its newest memory, which may be filling still.
    pub newest: usize,
    /// All the bytes that were seen in use, and all that were judged.
    totals: [usize; 2],
}

impl Habit {
    pub const NONE: Self = Self { density: 0, lead: 0, newest: 0, totals: [0; 2] };

    /// Starts from the density of earlier runs.
    pub fn recall(&mut self, density: usize) {
        (self.density, self.totals) = (density, [DENSITY_MEMORY / WHOLE * density, DENSITY_MEMORY]);
    }

    /// 0 if nothing was seen.
    pub fn overall_density(&self) -> usize {
        let [used, len] = self.totals;
        if len == 0 { 0 } else { scaled(WHOLE as Nanos, used, len).max(1) as usize }
    }

    pub fn observe(&mut self, used: usize, len: usize) {
        let (share, weight) = (used.min(len) * WHOLE / len.max(1), len.min(DENSITY_MEMORY / 2));
        // The first guess counts for little.
        let memory = self.totals[1].saturating_add(weight + DENSITY_MEMORY / 8).min(DENSITY_MEMORY);
        self.density = (self.density * (memory - weight) + share * weight).div_ceil(memory);
        self.totals = [self.totals[0].saturating_add(used.min(len)), self.totals[1].saturating_add(len)];
        self.lead = if 2 * used >= len { self.lead.saturating_add(2 * used) } else { self.lead / 4 };
    }
}
