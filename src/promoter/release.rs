//! Memory that the program gives back, or has its own plans for.
//!
//! When part of a huge page is unmapped or discarded, RSS falls, but the kernel keeps the whole page until memory
//! runs short. So we split such pages.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::density::{DENSE_PARTS, REFILLED_PARTS};
use super::{Entry, Kernel, PARTS, Promoter, Source, Status};
use crate::policy::Standing;
use crate::policy::pace::MOST_LEAD;
use crate::units::{MIB, Span};

/// The latest pages with holes wait unsplit: the rest of one is often released next, which frees it far more cheaply.
const WAITING_HOLES: usize = 3;
const MOST_WAITING_BYTES: usize = 6 * MIB;

#[derive(Clone, Copy, PartialEq)]
pub enum Release {
    Unmap,
    /// MADV_DONTNEED: the range stays mapped and may fill again.
    Discard,
    /// MADV_NOHUGEPAGE, which also undoes what we have done.
    Forbid,
    /// Other advice with which a collapse would interfere, such as MADV_FREE.
    Claim,
}

pub struct Holes {
    blocks: [AtomicUsize; WAITING_HOLES],
    next: AtomicUsize,
}

impl Holes {
    pub const fn new() -> Self {
        Self { blocks: [const { AtomicUsize::new(0) }; WAITING_HOLES], next: AtomicUsize::new(0) }
    }

    /// Adds a block, and returns the one that has waited longest, or 0.
    fn exchange(&self, block: usize) -> usize {
        self.blocks.get(self.next.fetch_add(1, Relaxed) % WAITING_HOLES).map_or(0, |slot| slot.swap(block, Relaxed))
    }
}

impl Release {
    /// The entry of `block` once `span` has been released. What is unused stays on the books until a split.
    pub fn applied(self, span: Span, block: Span, entry: Entry) -> Option<Entry> {
        let marked = |status| Entry::new(entry.source, status);
        let is_mostly = span.overlap(block) >= block.len() / 2;
        let released = Entry {
            holed: !is_mostly && (entry.holed || entry.unused > 0),
            unused: if span.covers(block) { 0 } else { entry.unused },
            ..marked(Status::Released)
        };
        match self {
            Self::Unmap if span.contains(block.start) => None,
            Self::Claim if entry.status == Status::Huge => Some(entry),
            Self::Forbid | Self::Claim => Some(marked(Status::Program)),
            _ if entry.status == Status::Program => Some(entry),
            Self::Unmap => Some(released),
            Self::Discard => {
                let (watched, emptied) = (entry.watched || span.covers(block), is_mostly || entry.is_empty_again());
                Some(Entry { watched, emptied, ..released })
            }
        }
    }
}

impl<K: Kernel> Promoter<'_, K> {
    /// Call it before the kernel is told, while the memory can still be read and nobody else can have been given it.
    pub fn release(&self, span: Span, how: Release) {
        self.books.table.each_in(self.sizes, span, |block, entry| {
            if entry.is_unproven() && !self.always {
                self.start_meter();
                self.look(block);
            }
            // What is left of a huge page keeps all of it, and counts as unused until the page is split.
            let is_held = entry.source != Source::Text && (entry.status == Status::Huge || entry.unused > 0);
            let kept = self.tolerated_hole(span, block, entry).filter(|_| is_held && how == Release::Discard);
            self.books.table.update(self.sizes, block, |entry| {
                let new = how.applied(span, block, entry)?;
                Some(match kept {
                    _ if new.status != Status::Released => new,
                    Some(unused) => Entry { unused, holed: true, ..new },
                    None => Entry { unused: 0, ..new },
                })
            });
            match how {
                _ if !is_held || kept.is_some() => {}
                Release::Forbid => self.split_unless_huge(block.start),
                Release::Claim if entry.status != Status::Huge => self.split_unless_huge(block.start),
                Release::Unmap | Release::Discard if !span.covers(block) => self.note_hole(block),
                Release::Unmap | Release::Discard => self.note_warm_page(),
                _ => {}
            }
        });
    }

    /// The unused parts of a block whose huge page may stay unsplit once `span` is discarded. Allocators that purge small
    /// ranges soon reuse them, and the collapse that follows then frees the old page whole.
    fn tolerated_hole(&self, span: Span, block: Span, entry: Entry) -> Option<usize> {
        let hole = (span.overlap(block) * PARTS).div_ceil(block.len());
        let Standing { unused, room, .. } = self.standing(entry.source);
        let fits = unused + block.len() / PARTS * hole <= room.allowance.min(room.limit_allowance) / 4 * 3;
        Some(entry.unused + hole)
            .filter(|&parts| hole <= PARTS - REFILLED_PARTS && parts <= PARTS - DENSE_PARTS && fits)
    }

    /// Splits the huge pages from which glibc has cut pieces without our seeing it.
    pub fn split_trimmed(&self) {
        self.start_meter();
        for (_, block, entry) in self.books.table.iter_from(self.sizes, 0) {
            let is_ours = entry.status == Status::Huge && matches!(entry.source, Source::Heap | Source::Chunk);
            if is_ours && !self.books.collapses.has(block.start) {
                self.split_if_cut(block, entry);
            }
        }
    }

    /// Returns whether a huge block has lost pages, because glibc trimmed it or a raw system call unmapped it.
    pub(super) fn split_if_cut(&self, block: Span, entry: Entry) -> bool {
        let is_cut = self.kernel.present(block).is_some_and(|pages| pages < self.sizes.pages_per_block());
        if is_cut {
            self.replace(block, entry, Entry::new(entry.source, Status::Released));
            self.split_unless_huge(block.start);
        }
        is_cut
    }

    /// Splits a huge page whose holes were left waiting, if a front needs the allowance.
    pub(super) fn split_if_holed(&self, block: Span) {
        let is_holed = |entry: &Entry| entry.status != Status::Huge && entry.unused > 0;
        let Some(entry) = self.get(block).filter(|entry| self.books.starved.load(Relaxed) && is_holed(entry)) else {
            return;
        };
        if self.replace(block, entry, Entry { unused: 0, ..entry }) {
            self.kernel.split(block);
        }
    }

    /// Takes back a huge page that was made for a front which then stopped, if another front needs the allowance.
    /// Since Linux 6.12 a split frees the pages that hold only zeroes.
    pub(super) fn retract_if_stale(&self, block: Span) {
        let is_needed = self.books.starved.load(Relaxed) && !self.books.splits_keep_zeroes.load(Relaxed);
        let is_empty = |entry: &Entry| entry.is_unproven() && entry.unused == PARTS && entry.source != Source::Shm;
        let Some(entry) = self.get(block).filter(|entry| is_needed && is_empty(entry)) else { return };
        if self.books.focus.has_young_near(block.start, MOST_LEAD * block.len()) {
            return;
        }
        // A page that is shared since a fork is not split.
        let is_whole =
            || self.kernel.census(block, entry.source).is_none_or(|it| it.written == self.sizes.pages_per_block());
        if !is_whole() {
            return;
        }
        self.kernel.split(block);
        if !is_whole() {
            self.replace(block, entry, Entry { watched: true, ..Entry::new(entry.source, Status::Density) });
        } else {
            self.books.splits_keep_zeroes.store(true, Relaxed);
        }
    }

    /// Has the huge page of a block split, now or soon, because part of it is gone.
    pub fn note_hole(&self, block: Span) {
        let can_wait = WAITING_HOLES * self.sizes.huge <= MOST_WAITING_BYTES;
        match if can_wait { self.books.holes.exchange(block.start) } else { block.start } {
            0 => {}
            oldest => self.split_unless_huge(oldest),
        }
    }

    pub(super) fn split_unless_huge(&self, start: usize) {
        let block = self.sizes.block_of(start);
        if self.get(block).is_none_or(|entry| entry.status != Status::Huge) {
            self.start_meter();
            self.kernel.split(block);
        }
    }
}
