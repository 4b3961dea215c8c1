//! What the limits on memory leave for us.

use super::params::{LIMIT_SHARE, WHOLE};
use crate::sys::room::Limit;
use crate::units::GIB;

/// The part of a memory limit in which nothing is made: its last eighth, or the last 1 GiB of a large one.
pub fn margin(limit: usize) -> usize {
    (limit / 8).min(GIB)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The most unused bytes that the limits allow.
    pub allowance: usize,
    /// Bytes left before the margin of the nearest limit.
    pub free: usize,
}

impl Room {
    pub const UNLIMITED: Self = Self { allowance: usize::MAX, free: usize::MAX };

    /// The processes under a limit share its allowance by their size, so that together they stay within it.
    pub fn under(self, limit: Limit, resident: usize) -> Self {
        const PARTS: usize = 1 << 16;
        let share = resident.saturating_mul(PARTS).checked_div(limit.used).unwrap_or(PARTS).min(PARTS);
        // While most of the limit is free, a fair share of what is in use would be needlessly small.
        let spare = limit.size.saturating_sub(limit.used.saturating_mul(2)) / 256;
        let allowed = (limit.size / WHOLE * LIMIT_SHARE / PARTS * share).max(spare);
        Self {
            allowance: self.allowance.min(allowed),
            free: self.free.min(limit.size.saturating_sub(limit.used).saturating_sub(margin(limit.size))),
        }
    }
}
