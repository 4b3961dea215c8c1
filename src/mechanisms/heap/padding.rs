//! Makes glibc grow a heap to a boundary, by allocating *ballast* and freeing it again.
//!
//! glibc does the growing itself, under its own locks, so its books stay right. Other threads may allocate meanwhile;
//! the heap then ends a little off the boundary, and no more.

use core::ffi::c_void;
use core::ptr::null_mut;

use super::{allocator, tuning};
use crate::process::host;
use crate::sys::chunk::{Chunk, HEADER, Heap, OVERHEAD, SMALLEST};
use crate::sys::memory::{self, READ_WRITE};
use crate::units::{KIB, Span};

/// Ballast is too large for the thread cache, where it would stay and pin the top of the heap.
const LEAST_BALLAST: usize = 2 * KIB;
/// Below glibc's least threshold for a mapping of its own.
const PIECE: usize = tuning::LINE - 4 * KIB;

/// Makes the heap's memory usable up to `target`. `chunk` lies just below the top.
pub fn open(chunk: Chunk, target: usize) -> bool {
    let (Some(heap), top) = (chunk.heap(), chunk.span().end) else { return false };
    match heap {
        Heap::Arena(_) => {
            let reserve = Span { start: heap.end().min(target), end: target };
            // SAFETY: the range is the arena's own reserve, and glibc only ever makes it writable too. It makes this
            // call itself, so no filter forbids it.
            unsafe { memory::protect(reserve, READ_WRITE) }.is_ok()
        }
        Heap::Main if !tuning::keeps_top() => false,
        Heap::Main => {
            // Just too large for the top, so that the new top's header touches no new block. The pad does the rest.
            let ballast = heap.end().saturating_sub(top + HEADER).max(LEAST_BALLAST);
            let pad = target.saturating_sub(top + ballast + SMALLEST);
            // SAFETY: it frees what it has just allocated.
            tuning::with_pad(pad, ballast, || unsafe { allocator::free(allocator::malloc(ballast - OVERHEAD)) });
            heap.end() >= target
        }
    }
}

/// Brings an arena's own record of its size up to `target`. Arenas ignore the pad and grow a page at a time, so this
/// also saves hundreds of `mprotect` calls.
pub fn claim(chunk: Chunk, target: usize) {
    let Some(heap @ Heap::Arena(reserved)) = chunk.heap() else { return };
    let (mut top, mut pieces) = (chunk.span().end, null_mut::<c_void>());
    while tuning::keeps_top() && heap.end() < target {
        let size = target.saturating_sub(top + SMALLEST + host::sizes().page / 4).min(PIECE);
        let piece = if size < LEAST_BALLAST { null_mut() } else { allocator::malloc(size - OVERHEAD) };
        // SAFETY: it is null or live.
        let Some(cut) = (unsafe { Chunk::of(piece) }) else { break };
        // SAFETY: the piece is ours, and links the pieces before it.
        unsafe { piece.cast::<*mut c_void>().write(pieces) };
        pieces = piece;
        if !reserved.covers(cut.span()) || cut.span().start < top {
            break;
        }
        top = cut.span().end;
    }
    while !pieces.is_null() {
        // SAFETY: each piece is live and starts with the link written above.
        unsafe {
            let earlier = pieces.cast::<*mut c_void>().read();
            allocator::free(pieces);
            pieces = earlier;
        }
    }
}
