//! The entry of every block that a mechanism has offered, by address. It is lock-free and starts as zeroes.
//!
//! An entry can be stale, because glibc and raw system calls unmap memory unseen. So the promoter only does things
//! to a block that would be harmless to whatever else came to be mapped there.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicIsize, AtomicU16, AtomicUsize};

use super::entry::{Entry, Source, Status};
use crate::units::{Sizes, Span, align_down, align_up};

/// A leaf holds the entries of 1 GiB, with 2 MiB blocks, and stays with that range for good. Blocks that find no
/// leaf stay on small pages.
const LEAVES: usize = 512;
const PER_LEAF: usize = 512;
const MOST_PROBES: usize = 16;
pub const SLOTS: usize = LEAVES * PER_LEAF;
/// No kernel gives out higher addresses unless a program hints at them.
const ADDRESS_LIMIT: usize = 1 << 48;

#[repr(C)]
pub struct Table {
    watched: AtomicIsize,
    huge: AtomicIsize,
    backlog: AtomicIsize,
    unused: AtomicIsize,
    changes: AtomicUsize,
    /// Each leaf's number plus one, or 0 while it is free.
    owners: [AtomicUsize; LEAVES],
    leaves: [[AtomicU16; PER_LEAF]; LEAVES],
}

impl Table {
    pub const fn new() -> Self {
        Self {
            watched: AtomicIsize::new(0),
            huge: AtomicIsize::new(0),
            backlog: AtomicIsize::new(0),
            unused: AtomicIsize::new(0),
            changes: AtomicUsize::new(0),
            owners: [const { AtomicUsize::new(0) }; LEAVES],
            leaves: [const { [const { AtomicU16::new(0) }; PER_LEAF] }; LEAVES],
        }
    }

    /// The number of blocks on probation.
    pub fn watched(&self) -> usize {
        self.watched.load(Relaxed).max(0) as usize
    }

    pub fn has_huge(&self) -> bool {
        self.huge.load(Relaxed) > 0
    }

    /// Whether some dense block, other than text, waits only for the time to make it huge.
    pub fn has_backlog(&self) -> bool {
        self.backlog.load(Relaxed) > 0
    }

    /// The sum of every entry's unused parts.
    pub fn unused(&self) -> usize {
        self.unused.load(Relaxed).max(0) as usize
    }

    /// Grows with every change. It is 0 in a process that has had no candidate.
    pub fn changes(&self) -> usize {
        self.changes.load(Relaxed)
    }

    fn leaf(&self, number: usize, create: bool) -> Option<&[AtomicU16; PER_LEAF]> {
        for index in (number..number + MOST_PROBES).map(|index| index % LEAVES) {
            let owner = self.owners.get(index)?;
            if create && owner.load(Relaxed) == 0 {
                let _ = owner.compare_exchange(0, number + 1, Relaxed, Relaxed);
            }
            match owner.load(Relaxed) {
                0 => return None,
                owner if owner == number + 1 => return self.leaves.get(index),
                _ => {}
            }
        }
        None
    }

    fn cell(&self, sizes: Sizes, address: usize, create: bool) -> Option<&AtomicU16> {
        let number = sizes.blocks_in(address);
        self.leaf(number / PER_LEAF, create && address < ADDRESS_LIMIT)?.get(number % PER_LEAF)
    }

    pub fn get(&self, sizes: Sizes, address: usize) -> Option<Entry> {
        Entry::unpack(self.cell(sizes, address, false)?.load(Relaxed))
    }

    /// Changes a block's entry, unless another thread has changed it since it was `old`.
    pub fn replace(&self, sizes: Sizes, block: Span, old: Option<Entry>, new: Option<Entry>) -> bool {
        let Some(cell) = self.cell(sizes, block.start, new.is_some()) else { return false };
        let replaced = cell.compare_exchange(Entry::pack(old), Entry::pack(new), Relaxed, Relaxed).is_ok();
        if replaced && old != new {
            // Entering a large range changes few counts, and a locked addition is slow.
            let count =
                |total: &AtomicIsize, share: fn(Entry) -> isize| match new.map_or(0, share) - old.map_or(0, share) {
                    0 => {}
                    change => _ = total.fetch_add(change, Relaxed),
                };
            count(&self.watched, |entry| entry.watched.into());
            count(&self.huge, |entry| (entry.status == Status::Huge && entry.source != Source::Text).into());
            count(&self.backlog, |entry| {
                let needs_only_time =
                    entry.status.is_waiting() && !matches!(entry.status, Status::Headroom | Status::Busy);
                (entry.dense && needs_only_time && entry.source != Source::Text).into()
            });
            count(&self.unused, |entry| entry.unused as isize);
            self.changes.fetch_add(1, Relaxed);
        }
        replaced
    }

    /// Changes a block's entry, if it has one, whatever other threads do.
    pub fn update(&self, sizes: Sizes, block: Span, change: impl Fn(Entry) -> Option<Entry>) {
        while self.get(sizes, block.start).is_some_and(|old| !self.replace(sizes, block, Some(old), change(old))) {}
    }

    /// Calls `visit` with each known block that overlaps `span`.
    #[inline]
    pub fn each_in(&self, sizes: Sizes, span: Span, mut visit: impl FnMut(Span, Entry)) {
        let end = if span.is_empty() || self.changes() == 0 { 0 } else { span.end.min(ADDRESS_LIMIT) };
        let (mut start, leaf_span) = (align_down(span.start, sizes.huge), PER_LEAF * sizes.huge);
        while start < end {
            let (number, leaf_end) = (sizes.blocks_in(start), align_down(start, leaf_span) + leaf_span);
            let count = sizes.blocks_in(align_up(end.min(leaf_end) - start, sizes.huge));
            let cells =
                self.leaf(number / PER_LEAF, false).and_then(|leaf| leaf.get(number % PER_LEAF..)?.get(..count));
            for (index, cell) in cells.unwrap_or_default().iter().enumerate() {
                if let Some(entry) = Entry::unpack(cell.load(Relaxed)) {
                    visit(Span::at(start + index * sizes.huge, sizes.huge), entry);
                }
            }
            start = leaf_end;
        }
    }

    /// Drops the entries of the blocks that start inside `span`.
    pub fn forget(&self, sizes: Sizes, span: Span) {
        self.each_in(sizes, span, |block, _| {
            if span.contains(block.start) {
                self.update(sizes, block, |_| None);
            }
        });
    }

    /// The known blocks in slots from `first` on, each with its slot.
    pub fn iter_from(&self, sizes: Sizes, first: usize) -> impl Iterator<Item = (usize, Span, Entry)> {
        let leaves = self.owners.iter().zip(&self.leaves).enumerate().skip(first / PER_LEAF);
        let owned =
            leaves.filter_map(|(index, (owner, leaf))| Some((index, owner.load(Relaxed).checked_sub(1)?, leaf)));
        owned.flat_map(move |(index, number, leaf)| {
            leaf.iter().enumerate().skip(first.saturating_sub(index * PER_LEAF)).filter_map(move |(at, cell)| {
                let block = Span::at((number * PER_LEAF + at) * sizes.huge, sizes.huge);
                Some((index * PER_LEAF + at, block, Entry::unpack(cell.load(Relaxed))?))
            })
        })
    }
}
