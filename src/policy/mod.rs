//! The policy: huge pages are earned. It makes no system calls; the promoter brings it the facts.

pub mod bucket;
pub mod pace;

use bucket::GRANT;

use crate::sys::room::Limit;
use crate::units::{MIB, MILLISECOND, Nanos};

/// Memory that huge pages may hold unused. With the heap's padding and unsplit holes, it stays under the promised
/// 32 MiB or 8%.
const LEAST_ALLOWANCE: usize = 22 * MIB;
const ALLOWANCE_PERCENT: usize = 6;
/// The part of a memory limit that all the processes under it may hold unused. A job with 10% to spare still fits.
const LIMIT_ALLOWANCE_PERCENT: usize = 4;
/// Nothing is promoted in the last eighth of a limit, or the last 1 GiB of a large one.
const MARGIN_SHARE: usize = 8;
const MOST_MARGIN: usize = 1024 * MIB;
/// Scanning stops at a balance of zero. This lets a run of warm huge pages, which soon pay for themselves, go ahead
/// even then.
pub const OVERDRAFT: Nanos = 3 * MILLISECOND;
/// Work that may well not pay leaves this much in the bucket for work that does.
pub const RESERVE: Nanos = 2 * MILLISECOND;
/// A balance that is clearly more than the process was given.
pub const EARNED: Nanos = GRANT + MILLISECOND;

/// The four tests, in the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    Floor,
    Density,
    Headroom,
    Cost,
}

/// A block that could go huge.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// It is dense, or lies just ahead of memory that has been filling densely.
    pub promising: bool,
    /// The bytes that a huge page would add now.
    pub untouched: usize,
    /// What the last huge page of this sort cost. Cold pages come in runs, so that is the best guess.
    pub cost: Nanos,
    /// The time that it should save, less that cost.
    pub saving: Nanos,
    /// It saves no faults and nobody asked for it, so only earnings pay for it and a short job loses nothing.
    pub is_optional: bool,
}

/// The state of the process.
#[derive(Clone, Copy, Debug)]
pub struct Standing {
    pub past_floor: bool,
    pub balance: Nanos,
    /// Bytes of our huge pages that have not been seen in use.
    pub unused: usize,
    pub room: Room,
}

pub fn judge(candidate: Candidate, standing: Standing) -> Result<(), Test> {
    let unused = standing.unused + candidate.untouched;
    let exceeds = |allowance| candidate.untouched > 0 && unused > allowance;
    if !standing.past_floor {
        Err(Test::Floor)
    } else if !candidate.promising || exceeds(standing.room.allowance) {
        Err(Test::Density)
    } else if standing.room.free == 0 || exceeds(standing.room.limit_allowance) {
        Err(Test::Headroom)
    } else if !affords(candidate, standing.balance) {
        Err(Test::Cost)
    } else {
        Ok(())
    }
}

/// The part of a memory limit in which nothing is promoted.
pub fn margin(limit: usize) -> usize {
    (limit / MARGIN_SHARE).min(MOST_MARGIN)
}

/// The cost test.
pub fn affords(candidate: Candidate, balance: Nanos) -> bool {
    let least = match candidate {
        Candidate { is_optional: true, .. } => EARNED,
        Candidate { saving: ..0, .. } => RESERVE,
        _ => -OVERDRAFT,
    };
    balance - candidate.cost >= least
}

/// What the size of the process and its memory limits allow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The most unused bytes that the memory promise allows.
    pub allowance: usize,
    /// The most unused bytes that the limits allow.
    pub limit_allowance: usize,
    /// Bytes left before the margin of the nearest limit.
    pub free: usize,
}

impl Room {
    pub fn unlimited(anonymous: usize) -> Self {
        let allowance = LEAST_ALLOWANCE.max(anonymous / 100 * ALLOWANCE_PERCENT);
        Self { allowance, limit_allowance: usize::MAX, free: usize::MAX }
    }

    /// The processes under a limit share its allowance by their size, so that together they stay within it.
    pub fn under(self, limit: Limit, resident: usize) -> Self {
        const WHOLE: usize = 1 << 16;
        let share = resident.saturating_mul(WHOLE).checked_div(limit.used).unwrap_or(WHOLE).min(WHOLE);
        // While most of the limit is free, a fair share of what is in use would be needlessly small.
        let spare = limit.size.saturating_sub(limit.used.saturating_mul(2)) / 256;
        let allowed = (limit.size / 100 * LIMIT_ALLOWANCE_PERCENT / WHOLE * share).max(spare);
        Self {
            allowance: self.allowance,
            limit_allowance: self.limit_allowance.min(allowed),
            free: self.free.min(limit.size.saturating_sub(limit.used).saturating_sub(margin(limit.size))),
        }
    }
}

#[cfg(test)]
mod tests;
