//! Keeps a system call of ours off a range that the program is giving back.
//!
//! The caller publishes its range, and then looks for notices. A hook publishes its notice, and then looks for the
//! range. So at least one of them sees the other.

use super::atomic::AtomicUsize;
use super::atomic::Ordering::SeqCst;

pub struct Claim {
    start: AtomicUsize,
    /// 0 when there is no claim.
    end: AtomicUsize,
}

impl Claim {
    pub const fn new() -> Self {
        Self { start: AtomicUsize::new(0), end: AtomicUsize::new(0) }
    }

    /// Makes `call`, unless there is a notice about the range. One thread at a time may ask.
    pub fn act<T>(
        &self,
        start: usize,
        end: usize,
        is_noticed: impl Fn() -> bool,
        call: impl FnOnce() -> T,
    ) -> Option<T> {
        self.start.store(start, SeqCst);
        self.end.store(end, SeqCst);
        let result = if is_noticed() { None } else { Some(call()) };
        self.end.store(0, SeqCst);
        result
    }

    /// For a forked child, in which the claimant does not exist.
    pub fn reset(&self) {
        // A store would cost the child a copy of the page.
        if self.end.load(SeqCst) != 0 {
            self.end.store(0, SeqCst);
        }
    }

    /// For a hook that has given notice of this range. It waits for one system call, which its own would have had to
    /// queue behind.
    pub fn await_clear(&self, start: usize, end: usize, nap: impl Fn() -> bool) {
        while start < self.end.load(SeqCst) && self.start.load(SeqCst) < end && nap() {}
    }
}
