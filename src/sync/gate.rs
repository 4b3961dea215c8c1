//! Lets threads in to work, unless another has closed it for a call such as `unshare`.

use super::atomic::AtomicUsize;
use super::atomic::Ordering::SeqCst;

/// Both counts can be cleared while they are held, so neither goes below zero.
pub struct Gate {
    inside: AtomicUsize,
    closers: AtomicUsize,
}

fn count_down(count: &AtomicUsize) {
    let _ = count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

impl Gate {
    pub const fn new() -> Self {
        Self { inside: AtomicUsize::new(0), closers: AtomicUsize::new(0) }
    }

    /// If it returns true, the caller must [`Gate::leave`].
    pub fn enter(&self) -> bool {
        self.inside.fetch_add(1, SeqCst);
        let is_open = !self.is_closed();
        if !is_open {
            self.leave();
        }
        is_open
    }

    pub fn leave(&self) {
        count_down(&self.inside);
    }

    /// Once it [is empty](Gate::is_empty), it stays so until it is opened.
    pub fn close(&self) {
        self.closers.fetch_add(1, SeqCst);
    }

    pub fn open(&self) {
        count_down(&self.closers);
    }

    pub fn is_closed(&self) -> bool {
        self.closers.load(SeqCst) > 0
    }

    pub fn is_empty(&self) -> bool {
        self.inside.load(SeqCst) == 0
    }

    /// Forgets those inside, who will never leave: a handler has jumped out of a hook, or the process has forked.
    pub fn evict(&self) {
        self.inside.store(0, SeqCst);
    }

    pub fn reset(&self) {
        self.evict();
        self.closers.store(0, SeqCst);
    }
}
