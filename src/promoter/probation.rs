//! The scan: which blocks to look at, and how many the bucket can pay for.

use core::sync::atomic::Ordering::Relaxed;

use super::table::SLOTS;
use super::{Entry, Kernel, Promoter, Reason, Source, Status};
use crate::policy::bucket::CAPACITY;
use crate::policy::pace::MOST_LEAD;
use crate::policy::{self, OVERDRAFT};

/// A look at a block that is not dense costs a quarter of a fault, so a search adds 3% to the time spent in faults.
const FAULTS_PER_LOOK: usize = 8;
/// Reading the clock costs as much as such a look.
const LOOKS_PER_CHARGE: usize = 8;
const LAPS_PER_RESAMPLE: usize = 8;

/// How much a tick does beyond the blocks in focus.
#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// From a hook: the program is waiting.
    InPassing,
    /// From the watcher, which keeps ahead of the program first and catches up afterwards. It gives the
    /// faults since its last tick.
    Thorough { faults: usize },
}

pub struct Scan {
    /// The slot at which the sweep goes on.
    cursor: usize,
    /// The slots that the sweep has passed, over all its laps.
    swept: usize,
    /// The slot at which the collection of earnings goes on.
    collected: usize,
}

impl Scan {
    pub const fn new() -> Self {
        Self { cursor: 0, swept: 0, collected: 0 }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// Blocks newly found dense.
    pub filled: usize,
    /// Blocks that the sweep made huge, having been dense for a while.
    pub caught_up: usize,
    /// Grows by [`Progress::LAP`] with each sweep of the whole table.
    pub swept: usize,
}

impl Progress {
    pub const LAP: usize = SLOTS;
}

impl<K: Kernel> Promoter<'_, K> {
    /// Looks at the blocks in focus, and sweeps on through the rest. It does nothing while another thread is at it.
    pub fn tick(&self, pass: Pass) -> Option<Progress> {
        let scan = &mut *self.books.scan.try_lock()?;
        let mut filled = 0;
        self.books.focus.tick(|start| {
            let block = self.sizes.block_of(start);
            let last_look = self.get(block).is_none_or(|entry| entry.dense);
            filled += self.follow(block, pass);
            !last_look && self.get(block).is_some_and(|entry| entry.is_unproven() || entry.status.is_waiting())
        });
        if pass != Pass::InPassing && filled == 0 && !self.has_surplus() && self.books.bucket.balance() > -OVERDRAFT {
            filled += self.collect_earnings(scan);
        }
        let racing = filled > 0 && self.books.bucket.balance() < CAPACITY / 2;
        // Many faults and no known front: some block is filling unseen, and finding it is worth the last of the funds.
        let (looks, is_searching) = match pass {
            Pass::InPassing => (2, false),
            Pass::Thorough { .. } if self.books.starved.load(Relaxed) => (16, true),
            Pass::Thorough { .. } if racing => (0, false),
            Pass::Thorough { .. } if filled > 0 => (2 * filled, false),
            Pass::Thorough { faults } => {
                ((faults / FAULTS_PER_LOOK).clamp(32, 1024), faults >= self.sizes.pages_per_block())
            }
        };
        let progress = self.sweep(looks, is_searching, pass, scan);
        Some(Progress { filled: filled + progress.filled, ..progress })
    }

    /// Looks at the blocks that went huge on trust. With no funds for a sweep, their use would go uncredited for good.
    fn collect_earnings(&self, scan: &mut Scan) -> usize {
        let known = self.books.table.iter_from(self.sizes, scan.collected);
        let mut owing = known.filter(|(_, _, entry)| entry.is_unproven() && entry.source != Source::Text);
        let turn = owing.by_ref().take(2 * MOST_LEAD);
        let filled = turn.map(|(_, block, _)| self.follow(block, Pass::Thorough { faults: 0 })).sum();
        scan.collected = owing.next().map_or(0, |(slot, ..)| slot);
        filled
    }

    /// Looks for more must not use up what is being saved for the dense blocks that have been found.
    fn can_sweep(&self) -> bool {
        let can_catch_up =
            || policy::affords(self.candidate(Source::Heap, true, usize::MAX), self.books.bucket.balance());
        self.has_surplus() && (self.always || !self.books.table.has_backlog() || can_catch_up())
    }

    fn sweep(&self, looks: usize, is_searching: bool, pass: Pass, scan: &mut Scan) -> Progress {
        // Dense huge blocks seldom change and take long to sample, so they have a turn only now and then.
        let is_their_turn = (scan.swept / SLOTS).is_multiple_of(LAPS_PER_RESAMPLE);
        let crowded = self.always || self.is_crowded() && (is_their_turn || self.books.bucket.balance() > CAPACITY / 2);
        let can_catch_up = |source| self.judge(source, true, usize::MAX).is_ok();
        let starved = self.books.starved.load(Relaxed) && pass != Pass::InPassing;
        let worth_a_look = |entry: Entry| {
            let doubtful = entry.unused > 0 && (crowded || !entry.dense);
            let is_open = entry.status.is_waiting() && !starved && (!entry.dense || can_catch_up(entry.source));
            entry.source != Source::Text && (is_open || doubtful)
        };
        let mut blocks = self.books.table.iter_from(self.sizes, scan.cursor).filter(|found| worth_a_look(found.2));
        let (mut filled, mut caught_up) = (0, 0);
        for look in 0..looks {
            if filled > 0 || !(self.can_sweep() || is_searching && self.is_solvent()) {
                break;
            }
            let found = blocks.next();
            let next = found.map_or(SLOTS, |(slot, ..)| slot + 1);
            (scan.swept, scan.cursor) = (scan.swept + next - scan.cursor, next % SLOTS);
            let Some((_, block, entry)) = found else {
                self.books.starved.store(false, Relaxed);
                break;
            };
            self.split_if_holed(block);
            if entry.dense && entry.status.is_waiting() {
                caught_up += usize::from(self.promote(block, Reason::Dense, None));
            } else {
                filled += self.follow(block, pass);
                self.retract_if_stale(block);
            }
            if entry.status == Status::Huge || look % LOOKS_PER_CHARGE == 0 {
                self.charge();
            }
        }
        Progress { filled, caught_up, swept: scan.swept }
    }
}
