//! What a huge page costs, and what it saves.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use super::{Kernel, Promoter, Reason, Source};
use crate::policy::Candidate;
use crate::units::{Nanos, Span};

/// Beyond its fault, a small page costs a third as much again, in TLB misses and in being freed. That comes from how
/// much of its cost a collapse of full blocks wins back in a program that only fills them and exits.
pub(super) const UPKEEP_SHARE: Nanos = 3;

impl<K: Kernel> Promoter<'_, K> {
    fn last_cost(&self, source: Source) -> &AtomicI64 {
        let [private, shared, text] = &self.books.last_cost;
        match source {
            Source::Text => text,
            Source::Shm => shared,
            _ => private,
        }
    }

    /// What a huge page saves on pages that are not in memory yet.
    pub(super) fn saving_on_absent(&self, pages: usize) -> Nanos {
        let faults = pages as Nanos * self.fault_cost();
        faults + faults / UPKEEP_SHARE
    }

    /// What small pages that are already in memory will still cost. Another process will fault shared ones in again.
    pub(super) fn upkeep(&self, source: Source, pages: usize) -> Nanos {
        let faults = pages as Nanos * self.fault_cost();
        faults / UPKEEP_SHARE + if source == Source::Shm { faults } else { 0 }
    }

    pub(super) fn candidate(&self, source: Source, promising: bool, present: usize) -> Candidate {
        let present = present.min(self.sizes.pages_per_block());
        let absent = self.sizes.pages_per_block() - present;
        let cost = self.last_cost(source).load(Relaxed);
        let saved = self.saving_on_absent(absent) + self.upkeep(source, present);
        let is_optional = match source {
            Source::Text => !self.copies_text,
            Source::Shm => false,
            // The first shows what huge pages cost. See `try_out`.
            Source::Heap if cost == 0 && self.books.collapses.is_empty() => false,
            _ => absent < self.sizes.pages_per_block() / 8,
        };
        Candidate { promising, untouched: absent * self.sizes.page, cost, saving: saved - cost, is_optional }
    }

    /// A fall counts whole. A rise counts by an eighth if it looks like an interrupt, by half if it may be a cold page,
    /// and by more if no warm page speaks against that.
    pub(super) fn note_cost(&self, source: Source, cost: Nanos) {
        let expected = self.last_cost(source);
        let (before, is_loss) =
            (expected.load(Relaxed), cost > self.sizes.pages_per_block() as Nanos * self.fault_cost());
        let eighths = match (is_loss, before) {
            (true, 0) => 6,
            (true, _) | (_, 0) => 4,
            _ => 1,
        };
        expected.store(cost.min(before + (cost - before) * eighths / 8), Relaxed);
    }

    /// A huge page that has just been freed is the next to be given out, so a cold spell may be over.
    pub(super) fn note_warm_page(&self) {
        if self.are_pages_cold() {
            let expected = self.last_cost(Source::Heap);
            expected.store(expected.load(Relaxed) / 4 * 3, Relaxed);
        }
    }

    /// If no private block has gone huge yet, learns the cost from this one, provided that it is dense.
    pub fn try_out(&self, block: Span) {
        if !self.always && self.last_cost(Source::Heap).load(Relaxed) == 0 && self.is_solvent() {
            self.survey();
            self.is_past_floor(Source::Heap).then(|| self.promote(block, Reason::Dense, None));
        }
    }
}
