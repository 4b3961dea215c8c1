//! Keeps the watcher from filling a range that the program is giving back.
//!
//! The watcher publishes its range, and then looks for notices and holds. A hook publishes its notice or hold, and
//! then looks for the range. So at least one of them sees the other.

use super::atomic::AtomicUsize;
use super::atomic::Ordering::SeqCst;

pub struct Claim {
    start: AtomicUsize,
    /// 0 when there is no claim.
    end: AtomicUsize,
    holds: AtomicUsize,
}

impl Claim {
    pub const fn new() -> Self {
        Self { start: AtomicUsize::new(0), end: AtomicUsize::new(0), holds: AtomicUsize::new(0) }
    }

    /// Returns whether the watcher may go ahead. Either way, it must call [`Claim::leave`].
    pub fn enter(&self, start: usize, end: usize, is_noticed: impl FnOnce() -> bool) -> bool {
        self.start.store(start, SeqCst);
        self.end.store(end, SeqCst);
        self.holds.load(SeqCst) == 0 && !is_noticed()
    }

    pub fn leave(&self) {
        self.end.store(0, SeqCst);
    }

    /// Whether a hook that has given notice of this range must still wait.
    pub fn overlaps(&self, start: usize, end: usize) -> bool {
        start < self.end.load(SeqCst) && self.start.load(SeqCst) < end
    }

    /// Turns the watcher away from every range, for a call whose effect is known only afterwards.
    pub fn hold(&self) {
        self.holds.fetch_add(1, SeqCst);
    }

    pub fn unhold(&self) {
        let _ = self.holds.fetch_update(SeqCst, SeqCst, |holds| holds.checked_sub(1));
    }

    pub fn reset(&self) {
        self.leave();
        self.holds.store(0, SeqCst);
    }
}
