//! glibc's heap, its thread arenas and its large blocks (`HUGESHIM_HEAP`).
//!
//! glibc's own `brk` and `mmap` calls cannot be interposed, so growth is noticed from the pointers that it returns.
//! Each file uses only those listed before it.

pub mod allocator;

pub mod tuning;

mod padding;

mod growth;

pub mod large;

pub mod strays;

use core::ffi::c_void;

use tuning::LINE;

use crate::process::{self, host};
use crate::sys::chunk::{self, Chunk};

/// The fast path: whether a new allocation touches a multiple of [`LINE`].
///
/// The margins take in the header and the rounding, so that no multiple falls between two neighbours' ranges.
#[inline(always)]
pub fn is_notable(pointer: *mut c_void, size: usize) -> bool {
    let (first, last) = ((pointer as usize).wrapping_sub(32), (pointer as usize).wrapping_add(size).wrapping_add(16));
    first ^ last >= LINE
}

/// # Safety
/// `pointer` is null, or a live allocation of glibc's.
pub unsafe fn allocated(pointer: *mut c_void) {
    // SAFETY: the caller vouches for it.
    let Some(chunk) = (unsafe { Chunk::of(pointer) }) else { return };
    if chunk::is_hooked() || allocator::goes_huge() {
        return;
    } else if chunk.is_mapped() {
        return large::mapped(chunk);
    }
    if chunk.needs_check()
        && !host::is_confined()
        && let Some(_permit) = process::permit()
    {
        chunk.check_layout();
    }
    strays::note(chunk);
    growth::carved(chunk);
}

/// The chunk of `pointer`, if it has a mapping of its own or is large enough to be a stray.
///
/// # Safety
/// As for [`allocated`].
#[inline(always)]
pub unsafe fn large_chunk(pointer: *mut c_void) -> Option<Chunk> {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }.filter(|chunk| chunk.is_mapped_or_at_least(LINE))
}
