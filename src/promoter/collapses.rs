//! The blocks that are booked as huge while the kernel is still at work on them. Such a block lacks pages, though
//! nothing was given back.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

/// Beyond this many at once, a block may be taken for one that glibc has cut, and split.
const SLOTS: usize = 16;

pub struct Collapses([AtomicUsize; SLOTS]);

/// Lists a block until it is dropped.
pub struct UnderWay<'a>(&'a AtomicUsize);

impl Collapses {
    pub const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; SLOTS])
    }

    pub fn begin(&self, block: usize) -> Option<UnderWay<'_>> {
        self.0.iter().find(|slot| slot.compare_exchange(0, block, SeqCst, Relaxed).is_ok()).map(UnderWay)
    }

    pub fn has(&self, block: usize) -> bool {
        self.0.iter().any(|slot| slot.load(SeqCst) == block)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|slot| slot.load(Relaxed) == 0)
    }

    pub fn after_fork(&self) {
        self.0.iter().filter(|slot| slot.load(Relaxed) != 0).for_each(|slot| slot.store(0, Relaxed));
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        self.0.store(0, SeqCst);
    }
}
