//! Finding out how densely one block is used.
//!
//! A small block shows its use in pagemap. A huge one always looks full there, so a sample of its pages is read
//! instead, and those that hold data count as used. A dense block earns its source trust, and credits the bucket with
//! the faults that were really saved.

use core::sync::atomic::Ordering::Relaxed;

use super::kernel::SAMPLE_HEAD;
use super::{Entry, Kernel, PARTS, Promoter, Source, Status};
use crate::policy::pace::MOST_LEAD;
use crate::sys::pages::Census;
use crate::units::Span;

pub(super) const DENSE_PARTS: usize = 12;
/// A block that was given back must be all but full again, so that a collapse does not refill it.
pub(super) const REFILLED_PARTS: usize = 14;

impl<K: Kernel> Promoter<'_, K> {
    /// Updates a block's entry. Returns how many blocks that showed to be dense for the first time.
    pub(super) fn look(&self, block: Span) -> usize {
        self.look_by(block, |source| self.kernel.census(block, source))
    }

    /// The same for the next block of a dense run. If it is all in memory, a part will do to show that it was written.
    pub(super) fn look_along(&self, block: Span) -> usize {
        let (part, pages) =
            (Span::at(block.start + block.len() / 2, block.len() / PARTS), self.sizes.pages_per_block());
        self.look_by(block, |source| {
            let is_written = |census: Census| census.written == pages / PARTS;
            let is_full = source != Source::Shm
                && self.kernel.present(block) == Some(pages)
                && self.kernel.census(part, source).is_some_and(is_written);
            if is_full { Some(Census { written: pages, borrowed: 0 }) } else { self.kernel.census(block, source) }
        })
    }

    /// Credits a huge block that its heap has just outgrown. Among many busy threads, no tick may come at the right time.
    pub fn look_back(&self, block: Span) {
        if !self.always && self.get(block).is_some_and(|entry| entry.status == Status::Huge && entry.unused > 0) {
            self.start_meter();
            self.look(block);
        }
    }

    fn look_by(&self, block: Span, census: impl FnOnce(Source) -> Option<Census>) -> usize {
        let wanted = |entry: &Entry| match entry.status {
            _ if entry.source == Source::Text || self.kernel.is_interrupted() => false,
            Status::Huge => (entry.unused > 0 || !entry.dense) && !self.books.collapses.has(block.start),
            status => status.is_waiting() && !entry.dense && (self.is_solvent() || self.is_witness(block)),
        };
        let Some(entry) = self.get(block).filter(wanted) else { return 0 };
        if entry.status == Status::Huge {
            let used = if self.split_if_cut(block, entry) { None } else { self.least_used_parts(block) };
            return used.map_or(0, |used| self.note_use(block, entry, used).into());
        }
        // Shared pages that other processes filled need not be present in this one.
        let is_thin = || self.kernel.present(block).is_some_and(|pages| pages < self.pages_for_density(entry));
        if entry.source != Source::Shm && is_thin() {
            return 0;
        }
        let Some(census) = census(entry.source) else {
            // It will not become readable, so there is nothing for the watcher to wait for.
            self.replace(block, entry, Entry { watched: false, ..entry });
            return 0;
        };
        if self.note_density(block, entry, census).dense { 1 + self.vouch(block) } else { 0 }
    }

    fn pages_for_density(&self, entry: Entry) -> usize {
        let parts = match entry.status {
            // Each collapse would otherwise fill the latest hole, and make room for the next.
            _ if entry.holed => PARTS,
            Status::Released => REFILLED_PARTS,
            _ => DENSE_PARTS,
        };
        self.sizes.pages_per_block() * parts / PARTS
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
        let dense = census.written >= self.pages_for_density(entry) && self.is_own(census);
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
        self.books.bucket.credit(self.saving_on_absent(faults_saved));
        if dense != entry.dense {
            self.change_trust(entry.source, |trust| trust + 2);
            if unused > 0 {
                self.books.focus.add_for_later(block.start);
            }
        }
        dense != entry.dense
    }

    pub(super) fn used_parts(&self, block: Span) -> Option<usize> {
        self.sample(block, &mut *self.books.sample.try_lock()?)
    }

    /// The same, or a lower bound while another thread has the buffer.
    fn least_used_parts(&self, block: Span) -> Option<usize> {
        match self.books.sample.try_lock() {
            Some(mut buffer) => self.sample(block, &mut *buffer),
            None => self.sample(block, &mut [0; SAMPLE_HEAD]),
        }
    }

    /// Reads one page from each part, at a place that varies with the address so that no stride can hide from it.
    fn sample(&self, block: Span, buffer: &mut [u8]) -> Option<usize> {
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
            used += usize::from(self.kernel.holds_data(start + offset, buffer)?);
        }
        Some(used)
    }

    /// A program that writes zeroes looks idle in a sample. So a small block that is dense yet mostly zeroes vouches
    /// for the huge ones that lie between it and another dense block. Returns how many it vouched for.
    fn vouch(&self, witness: Span) -> usize {
        let mut vouched = 0;
        for step in [self.sizes.huge as isize, -(self.sizes.huge as isize)] {
            let entries = || self.walk(witness, step).map_while(|block| Some((block, self.get(block)?)));
            let gap = entries().take(2 * MOST_LEAD).take_while(|(_, entry)| entry.is_unproven()).count();
            let bounded = gap > 0 && entries().nth(gap).is_some_and(|(_, entry)| entry.dense);
            if bounded && self.used_parts(witness).is_some_and(|used| used < DENSE_PARTS) {
                vouched += entries().take(gap).filter(|&(block, entry)| self.note_use(block, entry, PARTS)).count();
            }
        }
        vouched
    }

    /// Tables of zeroes make dense memory look partly unused, which in time takes up the whole allowance. A small block
    /// that is all written shows how many of the program's pages are like that, and excuses as many in its neighbours.
    pub(super) fn excuse_zeroes(&self, witness: Span, source: Source) {
        let Some(zeroes) = self.used_parts(witness).map(|used| PARTS - used).filter(|&zeroes| zeroes > 0) else {
            return;
        };
        for step in [self.sizes.huge as isize, -(self.sizes.huge as isize)] {
            let entries = self.walk(witness, step).map_while(|block| Some((block, self.get(block)?)));
            let is_alike = |entry: Entry| entry.status == Status::Huge && entry.source == source;
            for (block, entry) in entries.take(2 * MOST_LEAD).take_while(|&(_, entry)| is_alike(entry)) {
                // Beyond the noise of two samples, a neighbour is not like the witness.
                if entry.dense && (1..=zeroes + 2).contains(&entry.unused) {
                    // From a new sample, since the entry may have been excused before.
                    let unused = self.used_parts(block).map_or(PARTS, |used| (PARTS - used).saturating_sub(zeroes));
                    self.replace(block, entry, Entry { unused: entry.unused.min(unused), ..entry });
                }
            }
        }
    }
}
