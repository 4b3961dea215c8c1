//! The promoter's memory, which all threads share.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use spin::mutex::SpinMutex;

use super::kernel::Sample;
use super::{Source, collapses, focus, probation, release, standing, table};
use crate::policy::bucket::Bucket;

/// Everything that the promoter remembers. It is all zeroes at first, so an idle process never touches it.
#[repr(C)]
pub struct Books {
    pub bucket: Bucket,
    pub(super) survey: standing::Survey,
    /// For each source, how many new blocks may go huge on the record of earlier ones.
    pub(super) trust: [AtomicUsize; Source::ALL.len()],
    /// What the last huge page cost: of private memory, of shared memory, and of text.
    pub(super) last_cost: [AtomicI64; 3],
    /// The process's CPU time when a hook last ticked.
    pub(super) last_tick: AtomicI64,
    pub(super) large_in_debt: AtomicUsize,
    /// The parts of huge text blocks that the process had not touched.
    pub(super) text_unused: AtomicUsize,
    /// A front has lately been cut short by the allowance.
    pub(super) starved: AtomicBool,
    pub(super) splits_keep_zeroes: AtomicBool,
    pub(super) collapses: collapses::Collapses,
    pub(super) holes: release::Holes,
    pub(super) focus: focus::Focus,
    pub table: table::Table,
    pub(super) scan: SpinMutex<probation::Scan>,
    /// Too large for the stacks that hooks may run on.
    pub(super) sample: SpinMutex<Sample>,
}

impl Books {
    const fn new() -> Self {
        Self {
            bucket: Bucket::new(),
            survey: standing::Survey::new(),
            trust: [const { AtomicUsize::new(0) }; Source::ALL.len()],
            last_cost: [const { AtomicI64::new(0) }; 3],
            last_tick: AtomicI64::new(0),
            large_in_debt: AtomicUsize::new(0),
            text_unused: AtomicUsize::new(0),
            starved: AtomicBool::new(false),
            splits_keep_zeroes: AtomicBool::new(false),
            collapses: collapses::Collapses::new(),
            holes: release::Holes::new(),
            focus: focus::Focus::new(),
            table: table::Table::new(),
            scan: SpinMutex::new(probation::Scan::new()),
            sample: SpinMutex::new([0; _]),
        }
    }

    pub fn was_past_floor(&self) -> bool {
        self.survey.was_past_floor()
    }

    pub fn has_seen_density(&self) -> bool {
        self.survey.dense.load(Relaxed) > 0 || self.table.has_huge()
    }

    pub fn after_fork_in_child(&self) {
        self.bucket.after_fork();
        self.collapses.after_fork();
        unlock_orphan(&self.scan);
        unlock_orphan(&self.sample);
    }
}

#[allow(unsafe_code)]
fn unlock_orphan<T>(lock: &SpinMutex<T>) {
    if lock.is_locked() {
        // SAFETY: the holder did not come along through the fork, and both locks guard plain integers.
        unsafe { lock.force_unlock() };
    }
}

pub static BOOKS: Books = Books::new();
