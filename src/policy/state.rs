//! What the policy knows, and the bounds that follow from it.

use super::kernel::{Kernel, Usage};
use super::params::{BREAK_PERIOD, BRIEF_SIZE, BRIEF_TIME, FREE_BREAKS, LARGE, LEAST_TOLERANCE, Params};
use super::region::Advice;
use super::room::Room;
use super::table::Regions;
use crate::units::{LEAST_HUGE, Nanos, Sizes, Span};

/// The call sites that are remembered.
pub const SITES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    Small,
    /// Small pages, faulted in by one call.
    Batch,
    Huge,
}

/// What the ledger says of this executable.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    pub peak: usize,
    /// It has run before, in a tree that is still at work. The huge pages that it warms will serve the next process.
    pub is_series: bool,
}

/// The record of one call site.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub address: usize,
    pub latest: Span,
    /// Its mappings that were found filled, which each other one halves, and how many it takes to be trusted.
    pub filled: u8,
    pub needed: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Costs {
    /// Time that stood in for the program's own faults, or made huge pages of memory in use.
    pub useful: Nanos,
    pub batched: usize,
    /// The bytes that came as huge pages and were then seen in use, and those that were split unused.
    pub served: usize,
    pub undone: usize,
    /// The huge pages of which the program gave back a part.
    pub broken: usize,
    /// The part of `undone` that was in heaps.
    pub undone_in_heaps: usize,
}

/// It starts as all zeroes, so that a process which never wakes does not touch it.
pub struct Policy {
    pub params: Params,
    pub regions: Regions,
    pub history: History,
    pub costs: Costs,
    pub is_watched: bool,
    pub peak: usize,
    /// The advice that a mapping placed by the program is likely to need, to merge with its surroundings.
    pub placed_advice: Advice,
    /// Unknown below the floor.
    pub(super) room: Room,
    /// The size at which the room is asked for again.
    pub(super) next_survey: usize,
    pub(super) sites: [Site; SITES],
    pub(super) last_mapping: u8,
    /// The program asks for huge pages by itself, so no block is kept small.
    pub(super) wants_huge: bool,
    /// For each size class, the mappings in a row that went unused.
    pub(super) strikes: [u8; 128],

    /// The timed huge pages that were warm and cold, and the latest cold one's price and the process's size then.
    pub(super) warm: usize,
    pub(super) cold: usize,
    pub(super) cold_price: Nanos,
    pub(super) cold_size: usize,

    /// As of the latest round.
    pub(super) usage: Usage,
    pub(super) nap: Nanos,
    pub(super) is_asleep: bool,
    pub(super) is_collapsing: bool,
    /// When advice last brought a huge page, and when the program last ran.
    pub(super) fruitful_at: u32,
    pub(super) busy_at: u32,
    /// Since when more than the allowance has been unused.
    pub(super) over_since: u32,
    pub(super) is_over: bool,
    /// The bytes mapped since a hook last did a round.
    pub(super) growth: usize,
    /// Where the looks at small pages go on.
    pub(super) cursor: usize,
    pub(super) sweeps: usize,
    pub(super) next_sweep: Nanos,
    /// The time that collapses have taken, beyond what they are sure to earn back.
    pub(super) copying: Nanos,
    /// The same for one block, at the latest collapse.
    pub(super) copy_price: Nanos,
    /// A region has filled evenly, so the program is one that misses the TLB often.
    pub(super) fills_at_random: bool,

    /// Pages may be shared with a child, or are with a parent.
    pub(super) has_forked: bool,
    pub(super) is_child: bool,
    pub(super) faults_at_fork: usize,
    pub(super) reaped: usize,
}

impl Policy {
    pub const fn new() -> Self {
        Self {
            params: Params {
                sizes: Sizes { page: 0, huge: 0 },
                is_eager: false,
                huge: false,
                collapse: false,
                batch: false,
                is_unasked: false,
                frees_zeroes: false,
                copies_text: false,
                is_filtered: false,
                floor: 0,
                risk: 0,
            },
            regions: Regions::new(),
            history: History { peak: 0, is_series: false },
            costs: Costs { useful: 0, batched: 0, served: 0, undone: 0, broken: 0, undone_in_heaps: 0 },
            is_watched: false,
            peak: 0,
            placed_advice: Advice::None,
            room: Room { allowance: 0, tolerance: 0, risk: 0, free: 0 },
            next_survey: 0,
            sites: [Site { address: 0, latest: Span { start: 0, end: 0 }, filled: 0, needed: 0 }; _],
            last_mapping: 0,
            wants_huge: false,
            strikes: [0; _],
            warm: 0,
            cold: 0,
            cold_price: 0,
            cold_size: 0,
            usage: Usage { cpu: 0, faults: 0 },
            nap: 0,
            is_asleep: false,
            is_collapsing: false,
            fruitful_at: 0,
            busy_at: 0,
            over_since: 0,
            is_over: false,
            growth: 0,
            cursor: 0,
            sweeps: 0,
            next_sweep: 0,
            copying: 0,
            copy_price: 0,
            fills_at_random: false,
            has_forked: false,
            is_child: false,
            faults_at_fork: 0,
            reaped: 0,
        }
    }

    /// Asks what the limits leave, once the process could have huge pages and then whenever its size has changed much.
    pub(super) fn survey(&mut self, kernel: &mut dyn Kernel, is_urgent: bool) {
        let size = self.regions.totals.touched;
        self.peak = self.peak.max(size);
        let is_due = is_urgent || size >= self.next_survey || size + 2 * LARGE < self.next_survey;
        if is_due && !self.params.is_eager && self.reaches_floor(self.regions.totals.mapped) {
            self.room = kernel.room(size);
            self.next_survey = size + (self.room.free / 8).clamp(LEAST_HUGE / 2, LARGE);
        }
    }

    fn room(&self) -> Room {
        if self.next_survey == 0 { Room::UNLIMITED } else { self.room }
    }

    pub fn has_headroom(&self) -> bool {
        self.room().free > 0
    }

    pub(super) fn reaches_floor(&self, size: usize) -> bool {
        self.params.is_eager || size.max(self.history.peak) >= self.params.floor
    }

    pub fn is_past_floor(&self) -> bool {
        self.reaches_floor(self.peak)
    }

    pub fn allows_huge(&self) -> bool {
        self.params.huge && self.has_headroom() && self.reaches_floor(self.regions.totals.mapped)
    }

    /// Whether a fault may bring a huge page. One of the next size, 32 MiB, is more than the allowance.
    pub(super) fn allows_advice(&self) -> bool {
        self.allows_huge() && (self.params.sizes.huge == LEAST_HUGE || self.params.is_eager)
    }

    /// The most that may stay unused.
    pub(super) fn allowance(&self) -> usize {
        self.room().allowance_for(self.regions.totals.proven)
    }

    /// The most that may be advised and unproven while there is a watcher.
    pub(super) fn risk(&self) -> usize {
        let is_possible = self.params.frees_zeroes && !self.params.is_eager;
        if is_possible { self.room().risk.min(self.params.risk) } else { 0 }
    }

    /// The most that may be advised and unproven now.
    pub(super) fn budget(&self) -> usize {
        self.allowance().max(if self.is_watched { self.risk() } else { 0 })
    }

    /// The most that may be unused for a moment. Memory in use earns more, and each page made in vain costs some.
    pub(super) fn tolerance(&self) -> usize {
        self.tolerance_beyond(LEAST_TOLERANCE)
    }

    pub(super) fn tolerance_beyond(&self, least: usize) -> usize {
        let earned = self.regions.totals.proven.saturating_sub(self.costs.undone.saturating_mul(4));
        (least + earned).min(self.room().tolerance).min(self.budget()).max(self.allowance())
    }

    /// How much more may be advised.
    pub fn spare(&self) -> usize {
        let totals = self.regions.totals;
        if !self.allows_advice() {
            0
        } else if self.params.is_eager {
            usize::MAX
        } else if totals.unused > self.tolerance() {
            0
        } else {
            self.budget().saturating_sub(totals.unused + totals.exposed)
        }
    }

    /// Whether the process is one that cold huge pages could slow.
    pub(super) fn is_brief(&self) -> bool {
        let is_long = self.peak >= BRIEF_SIZE || self.usage.cpu >= BRIEF_TIME;
        !(is_long || self.history.is_series || self.params.is_eager)
    }

    /// A huge page that is broken up does not come back warm, so a program that breaks many for its size pays for cold ones.
    pub(super) fn is_churning(&self) -> bool {
        let earned = self.regions.totals.touched / (2 * LEAST_HUGE) + (self.usage.cpu / BREAK_PERIOD) as usize;
        self.costs.broken > FREE_BREAKS + earned && !self.params.is_eager
    }

    /// Warm pages that it has found pay for as many cold ones. Otherwise it tries again at four times the size.
    pub(super) fn is_worth_its_price(&self) -> bool {
        !self.is_churning() && (!self.is_brief() || self.cold <= self.warm || self.peak >= 4 * self.cold_size)
    }

    /// A batch cannot be taken back, so it must fit the allowance.
    pub(super) fn may_batch(&self, len: usize) -> bool {
        let totals = self.regions.totals;
        let at_stake = totals.unused + if self.budget() > self.allowance() { 0 } else { totals.exposed };
        self.params.batch && self.has_headroom() && at_stake + len <= self.allowance()
    }

    /// What the next block of a heap, or of small mappings, is to have.
    pub fn backing(&self) -> Backing {
        let fits = self.spare() >= self.params.sizes.huge && self.params.sizes.huge <= 2 * LARGE;
        // `calloc` clears padding, so even a split does not get all of it back.
        let is_sparse = self.costs.undone_in_heaps > self.allowance() / 4 && !self.params.is_eager;
        if fits && !is_sparse && self.is_past_floor() && self.is_worth_its_price() {
            Backing::Huge
        } else if self.may_batch(LEAST_HUGE) {
            Backing::Batch
        } else {
            Backing::Small
        }
    }
}
