//! glibc's heap, its thread arenas and its large blocks (`HUGESHIM_HEAP`).
//!
//! glibc's own `brk` and `mmap` calls cannot be interposed, so growth is noticed from the pointers that it returns.

pub mod allocator;
mod growth;
mod large;
mod padding;
pub mod strays;
pub mod trim;
pub mod tuning;

use core::ffi::c_void;

pub use large::reallocate;

use crate::process::{self, host};
use crate::sys::chunk::{self, Chunk};

/// Heaps are followed by the allocations that cross a multiple of this. Any that has its own mapping does.
const LINE: usize = tuning::LEAST_MMAP_THRESHOLD;

/// The fast path: whether a new allocation touches a line.
///
/// The margins take in the header and the rounding, so that no line falls between two neighbours' ranges.
#[inline(always)]
pub fn is_notable(pointer: *mut c_void, size: usize) -> bool {
    let (first, last) = ((pointer as usize).wrapping_sub(32), (pointer as usize).wrapping_add(size).wrapping_add(16));
    first ^ last >= LINE
}

/// # Safety
/// `pointer` is null, or a live allocation of glibc's.
pub unsafe fn allocated(pointer: *mut c_void) {
    // SAFETY: the caller vouches for it.
    match unsafe { Chunk::of(pointer) }.filter(|_| !chunk::is_hooked()) {
        Some(chunk) if chunk.is_mapped() => large::mapped(chunk),
        Some(chunk) => {
            if chunk.needs_check()
                && let Some(_permit) = process::permit().filter(|_| !host::is_confined())
            {
                chunk.check_layout();
            }
            strays::note(chunk);
            growth::carved(chunk);
        }
        None => {}
    }
}

/// The fast path of `free`: whether it may have a mapping of its own, or be a stray.
///
/// # Safety
/// As for [`allocated`].
#[inline(always)]
pub unsafe fn is_large(pointer: *mut c_void) -> bool {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }.is_some_and(|chunk| chunk.is_mapped_or_at_least(LINE))
}

/// The chunk of `pointer`, if it is in a heap and large enough to be a stray.
///
/// # Safety
/// As for [`allocated`].
#[inline(always)]
pub unsafe fn large_in_heap(pointer: *mut c_void) -> Option<Chunk> {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }
        .filter(|chunk| !chunk.is_mapped() && chunk.span().len() >= LINE && !chunk::is_hooked())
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
