//! The promoter: it takes the blocks that the mechanisms offer, asks the policy, and asks the kernel.
//!
//! - `offer`: new memory.
//! - `probation`, `density` and `front`: the scan, what it learns of a block, and what follows from that.
//! - `release`: memory that the program gives back.
//! - `standing` and `worth`: the facts that the policy needs, about the process and about a block.

mod books;
mod collapses;
mod density;
mod entry;
mod focus;
mod front;
mod kernel;
mod linux;
mod offer;
mod probation;
mod release;
mod standing;
mod table;
mod worth;

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;

pub use books::BOOKS;
use books::Books;
use entry::PARTS;
pub use entry::{Entry, Source, Status};
pub use kernel::Kernel;
pub use linux::Linux;
pub use offer::{Evidence, Offer};
pub use probation::{Pass, Progress};
pub use release::Release;

use crate::policy;
use crate::policy::pace::MOST_LEAD;
use crate::process::{self, config};
use crate::settings::{Mode, Settings, Text};
use crate::sys::pages::Census;
use crate::units::{MICROSECOND, Nanos, Sizes, Span};

/// A quicker attempt made no page: the block was refused, or huge already.
const LEAST_REAL_COST: Nanos = 20 * MICROSECOND;

/// Why a block that is not dense yet may go huge.
#[derive(Clone, Copy, PartialEq)]
enum Reason {
    /// It may not.
    Dense,
    /// It is new, and expected to fill.
    Offered,
    /// It lies just ahead of a front.
    Front,
}

/// One thread's visit to the books. From its first system call on, its time is charged to the bucket.
pub struct Promoter<'a, K: Kernel = Linux> {
    books: &'a Books,
    sizes: Sizes,
    always: bool,
    floor: usize,
    copies_text: bool,
    charged_until: Cell<Option<Nanos>>,
    pub kernel: K,
}

/// The promoter, if the shim may work now.
pub fn enter() -> Option<Promoter<'static>> {
    let kernel = Linux::new(process::permit()?);
    Some(Promoter::new(&BOOKS, kernel, &config::get().settings))
}

impl<'a, K: Kernel> Promoter<'a, K> {
    fn new(books: &'a Books, kernel: K, settings: &Settings) -> Self {
        let (always, floor, copies_text) = (settings.mode == Mode::Always, settings.floor, settings.text == Text::Copy);
        Self { books, sizes: kernel.sizes(), always, floor, copies_text, charged_until: Cell::new(None), kernel }
    }

    pub fn start_meter(&self) {
        if self.charged_until.get().is_none() {
            self.charged_until.set(Some(self.kernel.thread_time()));
            let catching_up = self.books.table.has_backlog() && !self.are_pages_cold();
            self.books.bucket.refill(self.kernel.process_time(), catching_up);
        }
    }

    fn is_metered(&self) -> bool {
        self.charged_until.get().is_some()
    }

    pub fn stop_meter(&self) {
        self.charge();
        self.charged_until.set(None);
    }

    /// Debits the time since the last charge, and returns it.
    fn charge(&self) -> Nanos {
        let Some(since) = self.charged_until.get() else { return 0 };
        let now = self.kernel.thread_time();
        self.charged_until.set(Some(now));
        self.books.bucket.debit(now - since);
        now - since
    }

    fn get(&self, block: Span) -> Option<Entry> {
        self.books.table.get(self.sizes, block.start)
    }

    fn replace(&self, block: Span, old: Entry, new: Entry) -> bool {
        self.books.table.replace(self.sizes, block, Some(old), Some(new))
    }

    fn change_trust(&self, source: Source, change: impl Fn(usize) -> usize) {
        if let Some(trust) = self.books.trust.get(source as usize) {
            trust.store(change(trust.load(Relaxed)).min(MOST_LEAD), Relaxed);
        }
    }

    pub fn is_trusted(&self, source: Source) -> bool {
        self.books.trust.get(source as usize).is_some_and(|trust| trust.load(Relaxed) > 0)
    }

    /// The policy's verdict on a block of which `present` pages are in memory.
    pub fn judge(&self, source: Source, promising: bool, present: usize) -> Result<(), Status> {
        if self.always {
            return if promising { Ok(()) } else { Err(Status::Density) };
        }
        Ok(policy::judge(self.candidate(source, promising, present), self.standing(source))?)
    }

    /// Makes a block huge by `make`, if the policy agrees, and records the outcome. `present` is as for `judge`.
    pub fn promote_by(
        &self,
        (block, entry): (Span, Entry),
        promising: bool,
        present: usize,
        make: impl FnOnce() -> Result<(), Status>,
    ) -> Status {
        if let Err(status) = self.judge(entry.source, promising, present) {
            self.hold(block, entry, status);
            return status;
        }
        let pages = self.sizes.pages_per_block();
        let unused = (pages.saturating_sub(present) * PARTS).div_ceil(pages.max(1));
        let unused = if entry.holed { unused.max(PARTS - self.used_parts(block).unwrap_or(0)) } else { unused };
        // Text is never sampled, so its unused part is booked apart, for good.
        let (unused, text_unused) = if entry.source == Source::Text { (0, unused) } else { (unused, 0) };
        let huge = Entry { status: Status::Huge, watched: false, holed: false, unused, ..entry };
        let under_way = self.books.collapses.begin(block.start);
        // Claiming the entry first keeps out other threads, and notices a block that has just been unmapped.
        self.charge();
        if !self.replace(block, entry, huge) {
            return Status::Busy;
        }
        let made = make();
        drop(under_way);
        let cost = self.charge();
        if cost > LEAST_REAL_COST && made.is_ok() {
            self.note_cost(entry.source, cost);
        }
        if let Err(status) = made {
            // A block gets the watcher's attention for one more try, and after that only the sweep's.
            let watched = entry.watched && status == Status::Busy && entry.status.is_held_back();
            let stays_released = status == Status::Busy && entry.status == Status::Released;
            let kept = if stays_released { entry.status } else { status };
            self.replace(block, huge, Entry { status: kept, watched, ..entry });
            return status;
        }
        // Another thread may have given some of it back meanwhile.
        self.split_unless_huge(block.start);
        // The faults that it saves are credited later, as the block is seen in use. One that was holed may soon be again.
        if entry.source != Source::Text && !entry.holed {
            self.books.bucket.credit(cost.min(self.upkeep(entry.source, present)));
        }
        self.books.text_unused.fetch_add(text_unused, Relaxed);
        self.note_promotion();
        Status::Huge
    }

    pub fn refuse(&self, (block, entry): (Span, Entry), reason: Status) -> Status {
        self.hold(block, entry, reason);
        reason
    }

    /// Records why a block waits. One that was given back stays marked so, which keeps it from being refilled.
    fn hold(&self, block: Span, entry: Entry, status: Status) {
        if entry.status != Status::Released {
            self.replace(block, entry, Entry { status, ..entry });
        }
    }

    /// Makes a waiting block huge if it is dense, or if there is a reason to expect that. Returns whether it did.
    fn promote(&self, block: Span, reason: Reason, mapping: Option<Span>) -> bool {
        let waiting =
            |entry: &Entry| entry.status.is_waiting() && !self.kernel.is_interrupted() && !self.is_saving_up();
        let Some(entry) = self.get(block).filter(waiting) else { return false };
        let expected = reason != Reason::Dense && (mapping.is_some() || self.kernel.collapses());
        // Without pagemap, as after setuid, only a block that is being offered is known to be empty.
        let Some(census) = self.kernel.census(block, entry.source).or(mapping.map(|_| Census::default())) else {
            return false;
        };
        let entry = self.note_density(block, entry, census);
        let promising = entry.dense || expected && (entry.status != Status::Released || reason == Reason::Front);
        let is_all_written = census.written + self.sizes.pages_per_block() / 32 >= self.sizes.pages_per_block();
        if is_all_written && !entry.holed && self.is_crowded() {
            self.excuse_zeroes(block, entry.source);
        }
        let make = || self.kernel.make_huge(block, entry.source, census, mapping);
        let status = self.promote_by((block, entry), promising && self.is_own(census), census.written, make);
        if status == Status::Huge && entry.dense && census.written < self.sizes.pages_per_block() {
            self.books.focus.add_for_later(block.start);
        }
        status == Status::Huge
    }
}

impl<K: Kernel> Drop for Promoter<'_, K> {
    fn drop(&mut self) {
        self.charge();
    }
}

#[cfg(test)]
mod fake;
#[cfg(test)]
mod tests;
