//! Finding out how densely one block is used.
//!
//! A small block shows its use in pagemap. A huge one always looks full there, so a sample of its pages is read
//! instead, and those that hold data count as used. A dense block earns its source trust, and credits the bucket with
//! the faults that were really saved.

use core::sync::atomic::Ordering::Relaxed;

use super::kernel::Sample;
use super::{Entry, Kernel, PARTS, Promoter, Source, Status};
use crate::policy::pace::MOST_LEAD;
use crate::sys::pages::Census;
use crate::units::{Nanos, Span};

const DENSE_PARTS: usize = 12;
/// A block that was given back must be all but full again, so that a collapse does not refill it.
const REFILLED_PARTS: usize = 14;

impl<K: Kernel> Promoter<'_, K> {
    /// Updates a block's entry. Returns how many blocks that showed to be dense for the first time.
    pub(super) fn look(&self, block: Span, sample: &mut Sample) -> usize {
        let wanted = |entry: &Entry| match entry.status {
            _ if entry.source == Source::Text || self.kernel.is_interrupted() => false,
            Status::Huge => entry.unused > 0 || !entry.dense,
            status => status.is_waiting() && !entry.dense && (self.is_solvent() || self.is_witness(block)),
        };
        let Some(entry) = self.get(block).filter(wanted) else { return 0 };
        // Most blocks that are not dense show it in the middle, which is quicker to read.
        let middle = Span::at(block.start + block.len() / 16 * 7, block.len() / 8);
        let is_probed = entry.status != Status::Huge && entry.source != Source::Shm;
        if is_probed
            && self
                .kernel
                .census(middle, entry.source)
                .is_some_and(|census| 8 * census.written < self.sizes.pages_in(middle.len()))
        {
            return 0;
        }
        let Some(census) = self.kernel.census(block, entry.source) else {
            // It will not become readable, so there is nothing for the watcher to wait for.
            self.replace(block, entry, Entry { watched: false, ..entry });
            return 0;
        };
        if entry.status != Status::Huge {
            let dense = self.note_density(block, entry, census).dense;
            return if dense { 1 + self.vouch(block, sample) } else { 0 };
        }
        if census.written + census.borrowed < self.sizes.pages_per_block() {
            // glibc has trimmed it, or a raw system call has unmapped it.
            self.replace(block, entry, Entry::new(entry.source, Status::Released));
            self.split(block.start);
            return 0;
        }
        self.used_parts(block, sample).map_or(0, |used| self.note_use(block, entry, used).into())
    }

    /// A look at a witness may settle a debt, so it goes ahead even when the bucket is empty.
    fn is_witness(&self, block: Span) -> bool {
        let neighbours = [block.start.wrapping_sub(1), block.end].map(|address| self.sizes.block_of(address));
        neighbours.into_iter().any(|neighbour| self.get(neighbour).is_some_and(Entry::is_unproven))
    }

    /// Whether hardly any of a block's pages are merely read, swapped out or shared since a fork.
    pub(super) fn is_own(&self, census: Census) -> bool {
        census.borrowed <= self.sizes.pages_per_block() / 32
    }

    /// Records what a census of a small block shows, and returns the entry as it then is.
    pub(super) fn note_density(&self, block: Span, entry: Entry, census: Census) -> Entry {
        let needed = if entry.status == Status::Released { REFILLED_PARTS } else { DENSE_PARTS };
        let dense = census.written * PARTS >= self.sizes.pages_per_block() * needed && self.is_own(census);
        let noted = Entry { dense, ..entry };
        if dense != entry.dense && self.replace(block, entry, noted) && dense {
            self.books.survey.dense.fetch_add(block.len(), Relaxed);
            self.change_trust(entry.source, |trust| trust + 2);
        }
        noted
    }

    /// Records that `used` parts of a huge block are in use. Returns whether that proves it dense.
    pub(super) fn note_use(&self, block: Span, entry: Entry, used: usize) -> bool {
        // Once a block is mostly used, a sample that is better by one part is as likely to be luck.
        let is_news = !entry.dense || used == PARTS || PARTS - used + 2 <= entry.unused;
        let unused = if is_news { entry.unused.min(PARTS - used) } else { entry.unused };
        let dense = entry.dense || PARTS - unused >= DENSE_PARTS;
        if !self.replace(block, entry, Entry { unused, dense, ..entry }) {
            return false;
        }
        let faults_saved = (entry.unused - unused) * self.sizes.pages_per_block() / PARTS;
        self.books.bucket.credit(faults_saved as Nanos * self.fault_cost());
        if dense != entry.dense {
            self.change_trust(entry.source, |trust| trust + 2);
            if unused > 0 {
                self.books.focus.add_for_later(block.start);
            }
        }
        dense != entry.dense
    }

    /// Reads one page from each part, at a place that varies with the address so that no stride can hide from it.
    fn used_parts(&self, block: Span, sample: &mut Sample) -> Option<usize> {
        const ORDER: [usize; PARTS] = [0, 15, 5, 10, 1, 2, 3, 4, 6, 7, 8, 9, 11, 12, 13, 14];
        const ENOUGH_IF_EMPTY: usize = 4;
        let (part_size, mut used) = (block.len() / PARTS, 0);
        for (count, part) in ORDER.into_iter().enumerate() {
            if count == ENOUGH_IF_EMPTY && used == 0 {
                break;
            }
            let start = block.start + part * part_size;
            let scrambled = (start / 4096).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24;
            let offset = scrambled & (part_size - 1) & !(self.sizes.page - 1);
            used += usize::from(self.kernel.holds_data(start + offset, sample)?);
        }
        Some(used)
    }

    /// A program that writes zeroes looks idle in a sample. So a small block that is dense yet mostly zeroes vouches
    /// for the huge ones that lie between it and another dense block. Returns how many it vouched for.
    fn vouch(&self, witness: Span, sample: &mut Sample) -> usize {
        let mut vouched = 0;
        for step in [self.sizes.huge as isize, -(self.sizes.huge as isize)] {
            let entries = || self.walk(witness, step).map_while(|block| Some((block, self.get(block)?)));
            let gap = entries().take(2 * MOST_LEAD).take_while(|(_, entry)| entry.is_unproven()).count();
            let bounded = gap > 0 && entries().nth(gap).is_some_and(|(_, entry)| entry.dense);
            if bounded && self.used_parts(witness, sample).is_some_and(|used| used < DENSE_PARTS) {
                vouched += entries().take(gap).filter(|&(block, entry)| self.note_use(block, entry, PARTS)).count();
            }
        }
        vouched
    }
}
