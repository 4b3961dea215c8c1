//! The policy: one pure function, [`Policy::step`], from an event to the next action.
//!
//! It has no globals, and no access to the kernel or a clock. `learn` takes an event into the table, the prices and
//! the accounts, and `plan` chooses what to do.

mod events;
mod learn;
pub mod params;
mod plan;
mod prices;
mod regions;
mod room;

use arrayvec::ArrayVec;
pub use events::{Action, Change, Event, Job, Look, Method, Order};
pub use params::Params;
use params::{ALLOWANCE_SHARE, HOLE_ALLOWANCE, IDLE_GRANT, LEAST_WATCHED, MOST_SAVED, MOST_WARMING, TLB_SHARE, WHOLE};
use prices::{Habit, scaled};
pub use prices::{Price, Prices};
pub use regions::{Backing, Kind, Refusal, Region, Regions, Stage};
pub use room::{Room, margin};

use crate::units::{Nanos, Span};

/// What earlier processes have learned. The default is to know nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// There is a ledger, so earlier runs would be known.
    pub is_kept: bool,
    pub prices: Prices,
    /// What they have added to the time account.
    pub savings: Nanos,
    /// Of this executable: its peak size, its CPU time, and the density of each kind, or 0.
    pub peak: usize,
    pub cpu: Nanos,
    pub densities: [usize; Kind::ALL.len()],
}

/// A huge page that has lost `bytes` of its pages, which the kernel keeps until it is split.
#[derive(Clone, Copy)]
struct Hole {
    block: Span,
    bytes: usize,
}

/// It is all zeroes until [`Policy::begin`], so that a process which never wakes does not touch it.
pub struct Policy {
    pub regions: Regions,
    holes: ArrayVec<Hole, 64>,
    prices: Prices,
    /// The price of the backing that was chosen last.
    last_paid: Nanos,
    habits: [Habit; Kind::ALL.len()],
    /// The jobs begun. Looks are scheduled by it.
    tick: usize,

    // The time account.
    balance: Nanos,
    opening: Nanos,
    /// The most by which a huge page has cost more than was feared.
    overrun: Nanos,
    idle_grant: Nanos,
    /// What may be lost on cold huge pages, which come back warm to the next process.
    warming: Nanos,
    /// The ledger shows that this program has not just run, so warm pages are no sign of a series.
    is_single: bool,
    cpu: Nanos,
    earlier_cpu: Nanos,
    spent: Nanos,

    // The memory account. The charges are in `regions` and `holes`.
    anonymous: usize,
    shared: usize,
    peak: usize,
    /// A size that the process is known to be heading for.
    expected_size: usize,
    past_floor: bool,
    room: Option<Room>,
    /// The growth after which the size is read again, and the limits.
    until_survey: usize,
    until_limits: usize,
    needs_timing: bool,
    /// The size of the process when faults were last timed.
    timed_at: usize,
    /// Holes that could not be split.
    stuck: usize,
    /// The allowance is all but used up.
    starved: bool,
    splits_keep_zeroes: bool,
    /// Pages that may have been copied out of huge pages since a fork. The kernel keeps the originals.
    copied: usize,

    /// Where the sweep over waiting regions has got to, or 0 between sweeps.
    cursor: usize,
    /// The CPU time at the last sweep that took in the text.
    text_swept: Nanos,
    /// Bytes of the program's page faults that no look has found since the last sweep began.
    unexplained: usize,
    /// The jobs in a row that came to nothing.
    fruitless: u32,
    batched: usize,
}

impl Policy {
    pub const fn new() -> Self {
        Self {
            regions: Regions::new(),
            holes: ArrayVec::new_const(),
            prices: Prices::UNKNOWN,
            last_paid: 0,
            habits: [Habit::NONE; _],
            tick: 0,
            balance: 0,
            opening: 0,
            overrun: 0,
            idle_grant: 0,
            warming: 0,
            is_single: false,
            cpu: 0,
            earlier_cpu: 0,
            spent: 0,
            anonymous: 0,
            shared: 0,
            peak: 0,
            expected_size: 0,
            past_floor: false,
            room: None,
            until_survey: 0,
            until_limits: 0,
            needs_timing: false,
            timed_at: 0,
            stuck: 0,
            starved: false,
            splits_keep_zeroes: false,
            copied: 0,
            cursor: 0,
            text_swept: 0,
            unexplained: 0,
            fruitless: 0,
            batched: 0,
        }
    }

    pub fn begin(&mut self, params: &Params, history: &History) {
        self.prices = history.prices;
        self.needs_timing = history.prices.batch.best == 0;
        // A program that has run before, in a tree that is still at work, is expected to run as much again.
        let series = if self.needs_timing { 0 } else { history.cpu };
        self.is_single = history.is_kept && series == 0;
        let loan = scaled(series, TLB_SHARE, WHOLE).min(MOST_WARMING);
        self.balance = (params.grant + loan + history.savings).clamp(-params.grant / 2, MOST_SAVED.max(params.grant));
        (self.opening, self.warming) = (self.balance, if series > 0 { MOST_WARMING } else { 0 });
        (self.idle_grant, self.expected_size, self.earlier_cpu) = (IDLE_GRANT, history.peak, history.cpu);
        for ((habit, kind), known) in self.habits.iter_mut().zip(Kind::ALL).zip(history.densities) {
            // A heap grows only once it is full. Of a mapping, nothing is known.
            habit.density = if kind == Kind::Heap { WHOLE } else { WHOLE / 2 };
            if known > 0 {
                habit.recall(known.min(WHOLE));
            }
        }
    }

    /// Takes in `event`, and returns what the caller is to do next. The outcome of that is the next event.
    pub fn step(&mut self, params: &Params, job: &mut Job, event: Event) -> Option<Action> {
        self.learn(params, job, event);
        self.plan(params, job)
    }

    /// What this process has to pass on as it ends.
    pub fn history(&self) -> History {
        let mut prices = self.prices;
        prices
            .note_freed_huge(self.regions.bytes(Span::ALL, |it| it.backing == Backing::Huge && it.kind != Kind::Text));
        let peak = self.peak.max(self.anonymous);
        let densities = self.habits.map(|habit| habit.overall_density());
        History { is_kept: false, prices, savings: self.balance - self.opening, peak, cpu: self.cpu, densities }
    }

    /// A child's CPU clock starts again, and it does not scan its parent's shared memory.
    pub fn become_child(&mut self, params: &Params) {
        (self.cpu, self.spent, self.batched, self.balance) = (0, 0, 0, self.balance.min(params.grant));
        self.regions.edit(Span::ALL, &mut |region| {
            if region.kind == Kind::Shm {
                region.remove();
            }
        });
    }

    fn habit(&self, kind: Kind) -> Habit {
        self.habits.get(kind as usize).copied().unwrap_or_default()
    }

    fn hole_bytes(&self) -> usize {
        self.holes.iter().map(|hole| hole.bytes).sum()
    }

    /// The most that may be made ahead and not seen in use.
    fn allowance(&self, params: &Params) -> usize {
        let used = (self.anonymous + self.shared).saturating_sub(self.regions.unused());
        let own = params.least_allowance.max(used / WHOLE * ALLOWANCE_SHARE);
        self.room(params).allowance.min(own).saturating_sub(self.stuck)
    }

    /// What is left of the allowance.
    pub fn spare(&self, params: &Params) -> usize {
        self.allowance(params).saturating_sub(self.regions.unused())
    }

    fn room(&self, params: &Params) -> Room {
        self.room.filter(|_| params.heeds_limits).unwrap_or(Room::UNLIMITED)
    }

    fn hole_allowance(&self, params: &Params) -> usize {
        if self.stuck > 0 { 0 } else { HOLE_ALLOWANCE.min(self.room(params).allowance / 4) }
    }

    pub fn has_headroom(&self, params: &Params) -> bool {
        self.room(params).free > 0
    }

    pub fn is_past_floor(&self, params: &Params) -> bool {
        self.past_floor || params.floor == 0
    }

    /// Work that is expected to save time may overdraw the account by its grant. Nothing is done beyond that, but
    /// one surprisingly dear page does not stop the batches that will pay for it.
    pub fn is_solvent(&self, params: &Params) -> bool {
        self.balance > -params.grant - self.overrun
    }

    /// Whether there is work that no hook may come for.
    pub fn wants_watcher(&self, params: &Params) -> bool {
        let huge = params.sizes.huge;
        let could_be_dense = huge / 8 <= self.allowance(params) && self.regions.bytes(Span::ALL, |_| true) >= huge;
        let may_catch_up = params.huge && params.collapse && could_be_dense;
        let can_be_paid = self.huge_costs(params, 0)[1] < MOST_SAVED.max(params.grant);
        let watched = |region: &Region| match region.stage {
            _ if region.kind == Kind::Text => false,
            Stage::Used if region.backing == Backing::Huge => region.forked && region.refusal.is_none() && may_catch_up,
            Stage::Used => {
                let is_cheap = can_be_paid && self.prices.huge.is_warm();
                region.refusal.is_none() && may_catch_up && self.allows_huge(params) && is_cheap
            }
            Stage::Ahead => false,
            _ => region.is_waiting() && (may_catch_up || params.batch) && region.span.len() >= params.stride,
        };
        self.regions.bytes(Span::ALL, watched) >= LEAST_WATCHED
    }

    /// How many of the next notices need no visit. The count is even, so that it keeps step with no loop of two calls.
    pub fn rest(&self) -> u32 {
        (1 << (self.fruitless / 4).clamp(1, 8)) - 2
    }

    /// All the time that was charged, and all the bytes that were faulted in batches.
    pub fn totals(&self) -> (Nanos, usize) {
        (self.spent, self.batched)
    }
}

#[cfg(test)]
mod tests;
