//! Lets threads in to work, unless another has closed it for a call such as `fork`.

use super::atomic::AtomicUsize;
use super::atomic::Ordering::SeqCst;

/// At most `MOST` threads are inside. A fork resets the counts while they are held, so neither goes below zero.
pub struct Gate<const MOST: usize> {
    inside: AtomicUsize,
    closers: AtomicUsize,
}

fn count_down(count: &AtomicUsize) {
    let _ = count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

impl<const MOST: usize> Gate<MOST> {
    pub const fn new() -> Self {
        Self { inside: AtomicUsize::new(0), closers: AtomicUsize::new(0) }
    }

    fn step_in(&self) -> bool {
        self.inside.fetch_update(SeqCst, SeqCst, |inside| (inside < MOST).then(|| inside + 1)).is_ok()
    }

    /// Whether [`Gate::enter`] would have succeeded a moment ago.
    pub fn is_free(&self) -> bool {
        self.inside.load(SeqCst) < MOST && self.closers.load(SeqCst) == 0
    }

    /// If it returns true, the caller must [`Gate::leave`].
    pub fn enter(&self) -> bool {
        if !self.step_in() {
            return false;
        }
        let is_open = self.closers.load(SeqCst) == 0;
        if !is_open {
            self.leave();
        }
        is_open
    }

    /// The same for work that cannot go without. It waits for room, and gets in although the gate is closed.
    pub fn enter_anyway(&self, nap: impl Fn() -> bool) -> bool {
        while !self.step_in() {
            if !nap() {
                return false;
            }
        }
        true
    }

    pub fn leave(&self) {
        count_down(&self.inside);
    }

    /// Waits for those inside. Nobody else enters until [`Gate::open`].
    pub fn close(&self, nap: impl Fn() -> bool) {
        self.closers.fetch_add(1, SeqCst);
        while self.inside.load(SeqCst) > 0 && nap() {}
    }

    pub fn open(&self) {
        count_down(&self.closers);
    }

    /// For a forked child, in which the other threads do not exist.
    pub fn reset(&self) {
        self.inside.store(0, SeqCst);
        self.closers.store(0, SeqCst);
    }
}
