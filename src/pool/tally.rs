//! The figures that the default library's report reads.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::sys::pool_tally::PoolTally;

/// Why memory was kept out of the pool, or left it. The order is that of `pool_tally::CAUSES`.
#[derive(Clone, Copy, PartialEq)]
pub enum Miss {
    Empty,
    Unavailable,
    Denied,
    Threads,
    Fork,
    Calls,
}

impl Miss {
    pub const ALL: [Self; 6] = [Self::Empty, Self::Unavailable, Self::Denied, Self::Threads, Self::Fork, Self::Calls];
}

#[unsafe(export_name = "hugeshim_pool_tally")]
static TALLY: PoolTally =
    PoolTally { missed: [const { AtomicUsize::new(0) }; Miss::ALL.len()], held: AtomicUsize::new(0) };

pub fn miss(why: Miss, len: usize) {
    if let Some(bytes) = TALLY.missed.get(why as usize) {
        bytes.fetch_add(len, Relaxed);
    }
}

pub fn forget_misses() {
    for bytes in &TALLY.missed {
        bytes.store(0, Relaxed);
    }
}

/// The bytes on a pool's pages.
pub fn held() -> usize {
    TALLY.held.load(Relaxed)
}

pub fn set_held(len: usize) {
    TALLY.held.store(len, Relaxed);
}
