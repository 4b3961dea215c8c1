//! Memory that the program gives back, or has its own plans for.
//!
//! When part of a huge page is unmapped or discarded, RSS falls, but the kernel keeps the whole page until memory
//! runs short. So we split such pages.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::{Entry, Kernel, PARTS, Promoter, Source, Status};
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
    /// The entry of `block` once `span` has been released.
    pub fn applied(self, span: Span, block: Span, entry: Entry) -> Option<Entry> {
        let marked = |status| Entry::new(entry.source, status);
        match self {
            Self::Unmap if span.contains(block.start) => None,
            Self::Claim if entry.status == Status::Huge => Some(entry),
            Self::Forbid | Self::Claim => Some(marked(Status::Program)),
            _ if entry.status == Status::Program => Some(entry),
            Self::Unmap => Some(marked(Status::Released)),
            Self::Discard => Some(Entry { watched: entry.watched || span.covers(block), ..marked(Status::Released) }),
        }
    }
}

impl<K: Kernel> Promoter<'_, K> {
    /// Call it before the kernel is told, while the memory can still be read and nobody else can have been given it.
    pub fn release(&self, span: Span, how: Release) {
        self.books.table.each_in(self.sizes, span, |block, entry| {
            if entry.is_unproven() && !self.always {
                self.start_meter();
                self.books.scan.try_lock().map(|mut scan| self.look(block, &mut scan.sample));
            }
            self.books.table.update(self.sizes, block, |entry| how.applied(span, block, entry));
            if entry.status == Status::Huge && entry.source != Source::Text {
                match how {
                    Release::Forbid => self.split(block.start),
                    Release::Unmap | Release::Discard if !span.covers(block) => self.note_hole(block),
                    _ => {}
                }
            }
        });
    }

    /// Splits the huge pages from which glibc has cut pieces without our seeing it.
    pub fn split_trimmed(&self) {
        self.start_meter();
        for (_, block, entry) in self.books.table.iter_from(self.sizes, 0) {
            let is_ours = entry.status == Status::Huge && matches!(entry.source, Source::Heap | Source::Chunk);
            let census = is_ours.then(|| self.kernel.census(block, entry.source)).flatten();
            if census.is_some_and(|census| census.written + census.borrowed < self.sizes.pages_per_block()) {
                self.replace(block, entry, Entry::new(entry.source, Status::Released));
                self.split(block.start);
            }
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

    fn note_hole(&self, block: Span) {
        let can_wait = WAITING_HOLES * self.sizes.huge <= MOST_WAITING_BYTES;
        match if can_wait { self.books.holes.exchange(block.start) } else { block.start } {
            0 => {}
            oldest => self.split(oldest),
        }
    }

    pub(super) fn split(&self, start: usize) {
        let block = self.sizes.block_of(start);
        if self.get(block).is_none_or(|entry| entry.status != Status::Huge) {
            self.start_meter();
            self.kernel.split(block);
        }
    }
}
