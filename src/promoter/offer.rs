//! New memory: its blocks enter the table, and those that have earned it go huge at once.

use core::sync::atomic::Ordering::Relaxed;

use super::{Entry, Kernel, PARTS, Pass, Promoter, Reason, Source, Status};
use crate::policy::pace::MOST_LEAD;
use crate::units::{GIB, MIB, MICROSECOND, Nanos, Span, is_aligned};

/// Only this much of one mapping is tracked, so that a giant sparse one leaves room in the table for others.
const MOST_TRACKED: usize = 128 * GIB;
/// Under `always`, larger mappings are advised and fault in lazily. Smaller ones are made huge at once, which keeps
/// them merged with their neighbours, until so much of them lies unused.
const MOST_EAGER: usize = 32 * MIB;
const MOST_EAGER_UNUSED: usize = 512 * MIB;
/// More large mappings than a program sets up for keeps in one go.
const MOST_LARGE_IN_DEBT: usize = 64;
/// About what writing to a huge page takes.
const LEAST_TIME_TO_FILL: Nanos = 100 * MICROSECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    /// Only the record of the source's earlier blocks.
    Record,
    /// It is about to be filled, because small chunks are being cut from it.
    Filling,
    /// The program has asked for all of it to be brought in.
    Populated,
    /// The program has moved on from it, so it goes huge only if it is dense already.
    Past,
}

#[derive(Clone, Copy, Debug)]
pub struct Offer {
    pub source: Source,
    /// The mapping, heap or reservation. It is anonymous memory.
    pub whole: Span,
    /// The part of it that has just become usable.
    pub new: Span,
    pub evidence: Evidence,
}

impl Offer {
    pub fn mapping(source: Source, span: Span) -> Self {
        Self { source, whole: span, new: span, evidence: Evidence::Record }
    }
}

impl<K: Kernel> Promoter<'_, K> {
    /// Takes the blocks that start in the new memory, and the block before them if the new memory completes it.
    pub fn offer(&self, offer: Offer) {
        let Offer { whole, new, .. } = offer;
        let head = self.sizes.block_of(new.start);
        let completes_head = head.end <= new.end && (whole.contains(head.start) || self.get(head).is_some());
        let start = if completes_head { head.start } else { new.start };
        let range = Span { start, end: new.end.min(start.saturating_add(MOST_TRACKED)) };
        let blocks = self.sizes.blocks_from(range);
        // Even entering a large range takes time, which a program that maps and unmaps in a loop does not repay.
        let is_large = blocks.len() > MOST_LEAD;
        if is_large && self.is_churning() && self.dozes() {
            return;
        }
        if is_large {
            self.start_meter();
        }
        let status =
            self.judge(offer.source, true, 0).err().filter(|status| matches!(status, Status::Floor | Status::Cost));
        if blocks.clone().filter(|&block| self.enrol(block, offer, status.unwrap_or(Status::Density))).count() == 0 {
            return;
        }
        self.note_growth(range.len());
        if self.always {
            return self.take_unjudged(offer, range);
        }
        if offer.evidence == Evidence::Populated {
            self.books.survey.dense.fetch_add(range.len(), Relaxed);
        }
        let is_expected = offer.evidence != Evidence::Record || self.is_trusted(offer.source);
        if !self.dozes() && (self.tick_in_passing() || is_expected) {
            self.survey();
            // A large new mapping may be used anywhere, but one that has grown is most likely used from its old end.
            let is_short = !is_large || offer.evidence != Evidence::Record;
            let count = if is_short { usize::MAX } else { MOST_LEAD * usize::from(new.start > whole.start) };
            blocks.clone().take(count).for_each(|block| self.try_on_trust(block, offer));
        }
        // Memory fills from one end or the other. The last block may be a neighbour's too, so take the one before.
        let last = self.sizes.blocks_inside(range).next_back();
        blocks.take(2).chain(last).for_each(|block| self.books.focus.add(block.start));
    }

    /// Whether an empty block from `source` would go huge now.
    pub fn would_promote(&self, source: Source) -> bool {
        if self.always {
            self.make_room_unjudged();
            return self.unused_bytes() < MOST_EAGER_UNUSED;
        }
        if !self.dozes() {
            self.tick_in_passing();
        }
        self.judge(source, self.is_trusted(source), 0).is_ok()
    }

    /// Counts a large offer. Returns whether many have come while the bucket was empty.
    fn is_churning(&self) -> bool {
        let count = if self.is_solvent() { 0 } else { self.books.large_in_debt.load(Relaxed) + 1 };
        self.books.large_in_debt.store(count, Relaxed);
        count > MOST_LARGE_IN_DEBT
    }

    /// Ticks, unless the last tick was too recent for anything to have filled. Returns whether it did.
    fn tick_in_passing(&self) -> bool {
        self.start_meter();
        let (now, last) = (self.books.bucket.refilled_until(), &self.books.last_tick);
        if now.abs_diff(last.load(Relaxed)) < LEAST_TIME_TO_FILL as u64 {
            return false;
        }
        self.survey();
        let ticked = self.is_past_floor(Source::Heap) && self.tick(Pass::InPassing).is_some();
        last.store(now + self.charge(), Relaxed);
        ticked
    }

    /// Returns whether the block is a new candidate.
    fn enrol(&self, block: Span, offer: Offer, status: Status) -> bool {
        let old = self.get(block);
        if old.is_some_and(|old| !matches!(old.status, Status::Layout | Status::Released)) {
            return old.is_some_and(|old| old.status.is_waiting() && block.start < offer.new.start);
        }
        // A block that runs past the end is often never completed, unless mappings of this kind have neighbours.
        let complete = block.end <= offer.new.end || matches!(offer.source, Source::Chunk | Source::Pack);
        let watched = complete && offer.evidence == Evidence::Record && self.kernel.collapses();
        let (holed, unused) = old.map_or((false, 0), |old| (old.holed, old.unused));
        let new = Entry { watched, holed, unused, ..Entry::new(offer.source, status) };
        self.books.table.replace(self.sizes, block, old, Some(new))
    }

    fn try_on_trust(&self, block: Span, offer: Offer) {
        let is_new = block.start >= offer.new.start;
        let (expected, spends_trust) = match offer.evidence {
            Evidence::Filling | Evidence::Populated if is_new => (true, false),
            Evidence::Past => (false, false),
            // The rest of the block is probably not committed yet.
            _ if offer.source == Source::Commit && block.end > offer.new.end => (false, false),
            _ => (self.is_trusted(offer.source), true),
        };
        let reason = if expected { Reason::Offered } else { Reason::Dense };
        let promoted = (expected || self.is_solvent()) && self.promote(block, reason, Some(offer.whole));
        match self.get(block).filter(|_| promoted) {
            Some(entry) if offer.evidence == Evidence::Populated && is_new => _ = self.note_use(block, entry, PARTS),
            Some(entry) if entry.is_unproven() => {
                self.change_trust(offer.source, |trust| trust.saturating_sub(spends_trust.into()));
                self.books.focus.add(block.start);
            }
            _ => {}
        }
    }

    /// Carries the entries along when `from` has been moved to `to`. Returns whether the huge pages have survived,
    /// which they do only if both addresses lie alike in their blocks.
    pub fn relocate(&self, from: Span, to: usize) -> bool {
        let (table, distance) = (&self.books.table, to.wrapping_sub(from.start));
        let survived = is_aligned(distance, self.sizes.huge);
        for block in self.sizes.blocks_inside(from).filter(|_| survived) {
            let (entry, moved) = (self.get(block), Span::at(block.start.wrapping_add(distance), block.len()));
            if table.replace(self.sizes, block, entry, None) {
                table.replace(self.sizes, moved, None, entry);
            }
        }
        survived
    }

    /// The `always` policy.
    fn take_unjudged(&self, offer: Offer, range: Span) {
        self.make_room_unjudged();
        let has_room = || offer.evidence != Evidence::Record || self.unused_bytes() < MOST_EAGER_UNUSED;
        let eager = self.kernel.collapses() && range.len() <= MOST_EAGER && has_room();
        // Advice does nothing for shared memory unless the administrator has enabled it.
        if eager || offer.source == Source::Shm {
            for block in self.sizes.blocks_from(range).take_while(|_| has_room()) {
                self.promote(block, Reason::Offered, Some(offer.whole));
            }
        } else {
            // The block in which a grown mapping used to end has small pages already.
            if range.start < offer.new.start {
                self.promote(self.sizes.block_of(range.start), Reason::Offered, None);
            }
            let status = self.kernel.advise_huge(offer.whole).err().unwrap_or(Status::Huge);
            let advised = Entry { dense: true, ..Entry::new(offer.source, status) };
            self.sizes
                .blocks_from(range)
                .for_each(|block| self.books.table.update(self.sizes, block, |_| Some(advised)));
        }
    }

    fn make_room_unjudged(&self) {
        self.start_meter();
        if self.unused_bytes() > MOST_EAGER_UNUSED / 2 {
            self.tick(Pass::Thorough { faults: 0 });
        }
    }
}
