//! Finding out how densely blocks are used.
//!
//! A small block shows its use in pagemap. A huge one always looks full there, so a sample of its pages is read
//! instead, and those that hold data count as used. A dense block earns its source trust, lets the blocks ahead of
//! it go huge, and credits the bucket with the faults that were really saved.

use core::iter::once;
use core::sync::atomic::Ordering::Relaxed;

use super::kernel::Sample;
use super::table::SLOTS;
use super::{Entry, Kernel, PARTS, Promoter, Source, Status};
use crate::policy::Standing;
use crate::policy::bucket::CAPACITY;
use crate::policy::pace::{MOST_LEAD, lead_for};
use crate::sys::pages::Census;
use crate::units::{Nanos, Span};

const DENSE_PARTS: usize = 12;
/// A block that was given back must be all but full again, so that a collapse does not refill it.
const REFILLED_PARTS: usize = 15;
/// A tick follows a front for at most this many blocks, and takes it up again in the next.
const LONGEST_RUN: usize = 128;

/// A look at an empty block costs about as much as one fault, so a search adds 3% to the time spent in faults.
const FAULTS_PER_LOOK: usize = 32;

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
    pub(super) sample: Sample,
}

impl Scan {
    pub const fn new() -> Self {
        Self { cursor: 0, swept: 0, sample: [0; _] }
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
            filled += self.follow(block, pass, &mut scan.sample);
            !last_look && self.get(block).is_some_and(|entry| entry.is_unproven() || entry.status.is_waiting())
        });
        let racing = filled > 0 && self.books.bucket.balance() < CAPACITY / 2;
        // Many faults and no known front: some block is filling unseen, and finding it is worth the last of the funds.
        let (looks, is_searching) = match pass {
            Pass::InPassing => (2, false),
            Pass::Thorough { .. } if self.books.starved.load(Relaxed) => (16, true),
            Pass::Thorough { .. } if racing => (0, false),
            Pass::Thorough { .. } if filled > 0 => (2 * filled, false),
            Pass::Thorough { faults } => {
                ((faults / FAULTS_PER_LOOK).clamp(16, 512), faults >= self.sizes.pages_per_block())
            }
        };
        let progress = self.sweep(looks, is_searching, pass, scan);
        Some(Progress { filled: filled + progress.filled, ..progress })
    }

    fn sweep(&self, looks: usize, is_searching: bool, pass: Pass, scan: &mut Scan) -> Progress {
        let crowded = self.always || self.unused_bytes() > self.standing(Source::Heap).room.allowance / 2;
        let can_catch_up = self.judge(Source::Heap, true, usize::MAX).is_ok();
        let starved = self.books.starved.load(Relaxed) && pass != Pass::InPassing;
        let worth_a_look = |entry: Entry| {
            let doubtful = entry.unused > 0 && (crowded || !entry.dense);
            let is_open = entry.status.is_waiting() && !starved && (!entry.dense || can_catch_up);
            entry.source != Source::Text && (is_open || doubtful)
        };
        let mut blocks = self.books.table.iter_from(self.sizes, scan.cursor).filter(|found| worth_a_look(found.2));
        let (mut filled, mut caught_up) = (0, 0);
        for _ in 0..looks {
            if filled > 0 || !(self.has_surplus() || is_searching && self.is_solvent()) {
                break;
            }
            let found = blocks.next();
            let next = found.map_or(SLOTS, |(slot, ..)| slot + 1);
            (scan.swept, scan.cursor) = (scan.swept + next - scan.cursor, next % SLOTS);
            let Some((_, block, entry)) = found else {
                self.books.starved.store(false, Relaxed);
                break;
            };
            if entry.dense && entry.status.is_waiting() {
                caught_up += usize::from(self.promote(block, false, None));
            } else {
                filled += self.follow(block, pass, &mut scan.sample);
                self.retract_if_stale(block);
            }
            self.charge();
        }
        Progress { filled, caught_up, swept: scan.swept }
    }

    /// If `block` has become dense, follows the dense run each way and makes the blocks beyond its ends huge.
    /// Returns the length of the run.
    fn follow(&self, block: Span, pass: Pass, sample: &mut Sample) -> usize {
        let mut filled = self.look(block, sample);
        if filled == 0 {
            return 0;
        }
        let (up, down) = (self.sizes.huge as isize, -(self.sizes.huge as isize));
        let [top, bottom] = [up, down].map(|step| {
            let beyond = self.walk(block, step).take(LONGEST_RUN);
            let run = beyond.map(|next| (next, self.look(next, sample))).take_while(|&(_, count)| count > 0);
            run.inspect(|(_, count)| filled += count).last().map_or(block, |(end, _)| end)
        });
        self.survey();
        for (end, step) in [(top, up), (bottom, down)] {
            self.run_ahead(end, step, lead_for(filled));
        }
        if pass == Pass::InPassing {
            for dense in self.sizes.blocks_from(Span { start: bottom.start, end: top.end }) {
                self.promote(dense, false, None);
            }
        }
        filled
    }

    /// The blocks after `block`, in steps of one block up or down.
    fn walk(&self, block: Span, step: isize) -> impl Iterator<Item = Span> {
        let next = move |block: &Span| Some(Span::at(block.start.checked_add_signed(step)?, block.len()));
        core::iter::successors(next(&block), next)
    }

    fn run_ahead(&self, end: Span, step: isize, lead: usize) {
        let Some(Entry { source, .. }) = self.get(end) else { return };
        let is_open = |block: &Span| {
            let open =
                |entry: Entry| entry.status.is_waiting() && entry.status != Status::Released || entry.is_unproven();
            self.get(*block).is_some_and(|entry| entry.source == source && !entry.dense && open(entry))
        };
        let is_huge = |block| self.get(block).is_some_and(Entry::is_unproven);
        // One dense block among sparse ones shows no direction.
        if self.walk(end, -step).next().is_some_and(|behind| is_open(&behind) && !is_huge(behind)) {
            return;
        }
        // Farthest first: a program that reached the first huge page would race through and overtake us. The block
        // beyond stays small as a witness, in case the program writes only zeroes.
        let mut witness = None;
        let huge_already = self.walk(end, step).take(lead).filter(|&block| is_huge(block));
        let (wanted, lead) = (lead, lead.min(huge_already.count().saturating_add(self.blocks_within_allowance())));
        if 2 * lead < wanted && self.walk(end, step).next().is_some_and(|next| is_open(&next)) {
            self.books.starved.store(true, Relaxed);
        }
        let farthest = self.walk(end, step).take_while(is_open).take(lead).last();
        let ahead = farthest.into_iter().flat_map(|last| once(last).chain(self.walk(last, -step)));
        let front = self.walk(end, step).next();
        for block in ahead.take_while(|&block| block != end) {
            // A collapse fails while pages are being faulted in, as they are in the first block of a fast front.
            let is_in_use = lead == MOST_LEAD && Some(block) == front;
            if !(is_huge(block) || !is_in_use && self.promote(block, true, None)) {
                witness = Some(block);
            }
        }
        let beyond = farthest.and_then(|last| self.walk(last, step).next());
        [front, witness, beyond]
            .into_iter()
            .flatten()
            .filter(is_open)
            .for_each(|block| self.books.focus.add(block.start));
    }

    /// Huge pages far ahead are of no use if those before them must stay small.
    fn blocks_within_allowance(&self) -> usize {
        let Standing { unused, room, .. } = self.standing(Source::Heap);
        let left = self.sizes.blocks_in(room.allowance.min(room.limit_allowance).saturating_sub(unused));
        if self.always { usize::MAX } else { left }
    }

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
