//! What the report says about the pool.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::table;
use crate::policy::Kind;
use crate::units::Span;

/// Why memory was kept out of the pool, or left it.
#[derive(Clone, Copy, PartialEq)]
pub enum Miss {
    Empty,
    Unavailable,
    Denied,
    Threads,
    Fork,
    Calls,
}

/// In the order of [`Miss`].
pub const NAMES: [&str; 6] =
    ["pool-empty", "pool-unavailable", "pool-denied", "pool-threads", "pool-fork", "pool-calls"];

pub static MISSED: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; _];
static TAKEN: AtomicUsize = AtomicUsize::new(0);

pub(super) fn miss(why: Miss, span: Span) {
    MISSED.get(why as usize).map(|bytes| bytes.fetch_add(span.len(), Relaxed));
}

pub(super) fn taken() {
    TAKEN.fetch_add(1, Relaxed);
}

/// A count that rises whenever the process has taken pages.
pub fn activity() -> usize {
    TAKEN.load(Relaxed)
}

/// The bytes that missed the pool so far, for each reason.
pub fn missed() -> impl Iterator<Item = (&'static str, usize)> + Clone {
    NAMES.into_iter().zip(MISSED.each_ref().map(|bytes| bytes.load(Relaxed)))
}

pub(super) fn forget_misses() {
    MISSED.iter().for_each(|bytes| bytes.store(0, Relaxed));
}

/// The bytes on a pool's pages, which the kernel does not count as resident.
pub fn held() -> usize {
    table::entries().map(|entry| entry.span.len()).sum()
}

pub fn kind_at(address: usize) -> Option<Kind> {
    table::entry_at(address).map(|entry| entry.kind)
}
