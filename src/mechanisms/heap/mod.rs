//! glibc's heap, its thread arenas and its large blocks (`HUGESHIM_HEAP`).
//!
//! glibc's own `brk` and `mmap` calls cannot be interposed, so growth is noticed from the pointers that it returns.

pub mod allocator;
mod chunk;
mod growth;
mod large;
mod padding;
pub mod tuning;

use core::ffi::c_void;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use chunk::Chunk;
pub use large::reallocate;

use crate::process::{self, host};
use crate::promoter::{self, Promoter};
use crate::sys::room;
use crate::units::LEAST_HUGE;

/// The fast path: whether a new allocation touches a block boundary, or is large enough to have its own mapping.
///
/// The margins take in the header and the rounding, so that no boundary falls between two neighbours' ranges.
#[inline(always)]
pub fn is_notable(pointer: *mut c_void, size: usize) -> bool {
    let (first, last) = ((pointer as usize).wrapping_sub(32), (pointer as usize).wrapping_add(size).wrapping_add(16));
    (first ^ last) | (size << (LEAST_HUGE / tuning::LEAST_MMAP_THRESHOLD).ilog2()) >= LEAST_HUGE
}

/// # Safety
/// `pointer` is null, or a live allocation of glibc's.
pub unsafe fn allocated(pointer: *mut c_void) {
    // SAFETY: the caller vouches for it.
    match unsafe { Chunk::of(pointer) }.filter(|_| !chunk::is_hooked()) {
        Some(chunk) if chunk.is_mapped() => large::mapped(chunk),
        Some(chunk) => growth::carved(chunk),
        None => {}
    }
}

/// The fast path of `free`.
///
/// # Safety
/// As for [`allocated`].
#[inline(always)]
pub unsafe fn may_be_mapped(pointer: *mut c_void) -> bool {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }.is_some_and(Chunk::is_mapped)
}

/// The length of the mapping that freeing `pointer` will unmap, if it has one.
///
/// # Safety
/// As for [`allocated`].
#[inline(always)]
pub unsafe fn mapped_len(pointer: *mut c_void) -> Option<usize> {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }
        .filter(|chunk| chunk.is_mapped() && !chunk::is_hooked())
        .map(|chunk| chunk.span().len())
}

/// # Safety
/// As for [`allocated`], and [`mapped_len`] found a mapping.
pub unsafe fn before_unmapping(pointer: *mut c_void) {
    // SAFETY: the caller vouches for it.
    if let Some(chunk) = unsafe { Chunk::of(pointer) } {
        large::unmapping(chunk);
    }
}

/// `malloc_trim` discards free pages in the middle of the heap. Some programs call it all the time, so the huge pages
/// are searched for holes only once enough has been discarded to matter.
pub fn around_trim<T>(trim: impl FnOnce() -> T) -> T {
    static DISCARDED: AtomicUsize = AtomicUsize::new(0);
    let resident = || process::permit().and_then(|_permit| room::footprint(host::sizes())).map(|size| size.anonymous);
    let before = promoter::BOOKS.table.has_huge().then(resident).flatten();
    let result = trim();
    if let Some((before, after)) = before.and_then(|before| Some((before, resident()?))) {
        let discarded = before.saturating_sub(after);
        if DISCARDED.fetch_add(discarded, Relaxed) + discarded >= (before / 128).max(LEAST_HUGE) {
            DISCARDED.store(0, Relaxed);
            promoter::enter().inspect(Promoter::split_trimmed);
        }
    }
    result
}
