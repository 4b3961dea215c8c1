//! A *stray* is a chunk that glibc would have given a mapping of its own, but has cut from our padding. Freeing the
//! mapping would have returned its memory and raised the mmap threshold, so freeing a stray does both.

use core::ffi::c_void;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU64, AtomicUsize};

use super::allocator;
use super::tuning::{self, LINE};
use crate::engine::{self, Change};
use crate::mechanisms::settings;
use crate::process::{self, host};
use crate::sys::chunk::{Chunk, HEADER, OVERHEAD};
use crate::sys::memory;
use crate::units::{MIB, Span, align_down, align_up};

/// Most programs free only a few before the threshold has risen, and a discard breaks up a huge page.
const KEPT_BYTES: usize = MIB;
const WORDS: usize = 512;

/// One bit for each line, since no two strays start between the same two. Lines 4 GiB apart share a bit. A wrong
/// bit has another chunk treated as a mapping, which loses no data.
static BITS: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];
static GIVEN_UP: AtomicUsize = AtomicUsize::new(0);

fn bit_of(chunk: Chunk) -> Option<(&'static AtomicU64, u64)> {
    let line = chunk.span().start / LINE;
    Some((BITS.get(line / 64 % WORDS)?, 1 << (line % 64)))
}

/// `chunk` has just been cut from a heap.
pub fn note(chunk: Chunk) {
    let owes_its_place = (tuning::mmap_threshold()..=tuning::kept_top()).contains(&chunk.size());
    // A user who sets a larger pad wants the heap to keep its memory.
    if owes_its_place && settings().top_pad <= host::sizes().huge && chunk.is_below_top() {
        mark(chunk);
    }
}

fn mark(chunk: Chunk) {
    if let Some((word, mask)) = bit_of(chunk) {
        word.fetch_or(mask, Relaxed);
    }
}

#[inline]
pub fn is_stray(chunk: Chunk) -> bool {
    bit_of(chunk).is_some_and(|(word, mask)| word.load(Relaxed) & mask != 0)
}

/// Whether `chunk` was a stray whose header can be trusted. It no longer is one.
fn take(chunk: Chunk) -> bool {
    is_stray(chunk)
        && bit_of(chunk).is_some_and(|(word, mask)| word.fetch_and(!mask, Relaxed) & mask != 0)
        && chunk.is_intact()
}

/// Returns the memory of the whole pages after the first `kept` bytes of an allocation.
///
/// # Safety
/// The program is giving up those bytes, and glibc does not have them yet.
unsafe fn discard(chunk: Chunk, kept: usize) {
    let (span, page) = (chunk.span(), host::sizes().page);
    let rest = Span { start: align_up(span.start + HEADER + kept, page), end: align_down(span.end, page) };
    if !rest.is_empty()
        && GIVEN_UP.fetch_add(rest.len(), Relaxed) + rest.len() > KEPT_BYTES
        && let Some(permit) = process::permit()
    {
        // SAFETY: the range lies between this chunk's header and the next, and the caller vouches for its contents.
        let _ = unsafe { memory::free(rest, libc::MADV_DONTNEED) };
        drop(permit);
        engine::released(rest, Change::Discarded);
    }
}

/// # Safety
/// `chunk` is in a heap, and is about to be freed.
pub unsafe fn before_free(chunk: Chunk) {
    if take(chunk) {
        // SAFETY: the caller vouches for it.
        unsafe { discard(chunk, 0) };
        tuning::note_freed_mapping(align_up(chunk.size() + OVERHEAD, host::sizes().page));
    }
}

/// Resizes a chunk in a heap. `mremap` would have left nothing behind, so a stray that changes by much does not either.
///
/// # Safety
/// `chunk` is that of `pointer`, which the program has passed to `realloc`.
pub unsafe fn reallocate(chunk: Chunk, pointer: *mut c_void, size: usize) -> *mut c_void {
    if size == 0 {
        // SAFETY: glibc is about to free it.
        unsafe { before_free(chunk) };
    }
    let (len, is_stray) = (chunk.size() - OVERHEAD, take(chunk));
    if is_stray && size < len - len / 4 {
        // SAFETY: glibc shrinks a chunk in place and cannot fail to, so the program is giving up the rest.
        unsafe { discard(chunk, size) };
    } else if is_stray && size > len + len / 4 && !chunk.is_below_top() {
        // The mark does not follow, or a block that grows and shrinks would be copied each time.
        let moved = allocator::malloc(size);
        if !moved.is_null() {
            // SAFETY: both allocations are live and hold `len` bytes, and the program is given the new one.
            unsafe {
                moved.copy_from_nonoverlapping(pointer, len);
                discard(chunk, 0);
                allocator::free(pointer);
            }
            return moved;
        }
    }
    // SAFETY: the caller vouches for the pointer.
    let resized = unsafe { allocator::realloc(pointer, size) };
    let live = if resized.is_null() { pointer } else { resized };
    // SAFETY: a failed realloc of that size leaves the old allocation live.
    let chunk = if is_stray && size >= LINE { unsafe { Chunk::of(live) } } else { None };
    if let Some(chunk) = chunk.filter(|chunk| !chunk.is_mapped()) {
        mark(chunk);
    }
    resized
}
