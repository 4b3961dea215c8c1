//! All that the library knows of the pool's preload object: the figures that it exports for the report.

use core::sync::atomic::AtomicUsize;

use super::link::weak;

pub const CAUSES: [&str; 6] =
    ["pool-empty", "pool-unavailable", "pool-denied", "pool-threads", "pool-fork", "pool-calls"];

#[repr(C)]
pub struct PoolTally {
    /// The bytes that have missed the pool, for each of [`CAUSES`].
    pub missed: [AtomicUsize; CAUSES.len()],
    /// The bytes on a pool's pages, which the kernel does not count as resident.
    pub held: AtomicUsize,
}

/// The tally, if that object is loaded.
pub fn find() -> Option<&'static PoolTally> {
    let address = weak!("hugeshim_pool_tally");
    // SAFETY: the symbol is a static of this type, in an object that is never unloaded.
    unsafe { (address as *const PoolTally).as_ref() }
}
