//! What the limits on memory leave for us.

use super::params::{ALLOWANCE_SHARE, LEAST_ALLOWANCE, WHOLE};
use crate::sys::room::Limit;
use crate::units::{GIB, MIB};

/// The watcher can be about this far behind a sparse program, so a smaller risk is not taken at all.
const LEAST_RISK: usize = 128 * MIB;

/// The part of a memory limit in which nothing is made: its last eighth, or the last 1 GiB of a large one.
pub fn margin(limit: usize) -> usize {
    (limit / 8).min(GIB)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The most that may stay unused for good, and for a moment.
    pub allowance: usize,
    pub tolerance: usize,
    /// The most that may be advised and not yet seen in use.
    pub risk: usize,
    /// Bytes left before the margin of the nearest limit.
    pub free: usize,
}

impl Room {
    pub const UNLIMITED: Self =
        Self { allowance: usize::MAX, tolerance: usize::MAX, risk: usize::MAX, free: usize::MAX };

    /// The most that may stay unused in a process that uses this much.
    pub fn allowance_for(self, used: usize) -> usize {
        self.allowance.min(LEAST_ALLOWANCE.max(used / WHOLE * ALLOWANCE_SHARE))
    }

    /// The processes under a limit share 4% of it by their size, so that a job with 10% to spare still fits.
    pub fn under(self, limit: Limit, resident: usize) -> Self {
        const PARTS: usize = 1 << 16;
        let share = resident.saturating_mul(PARTS).checked_div(limit.used).unwrap_or(PARTS).min(PARTS);
        let own = limit.size / 25 / PARTS * share;
        // While most of the limit is free, a fair share of what is in use would be needlessly small.
        let spare = limit.size.saturating_sub(limit.used.saturating_mul(2));
        let free = limit.size.saturating_sub(limit.used);
        Self {
            allowance: self.allowance.min(own.max(spare / 256)),
            tolerance: self.tolerance.min(own.max(spare / 64)),
            risk: self.risk.min(if free / 8 < LEAST_RISK { 0 } else { free / 8 }),
            free: self.free.min(free.saturating_sub(margin(limit.size))),
        }
    }
}
