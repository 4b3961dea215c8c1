//! glibc's heaps and large blocks.
//!
//! Only the inside of a live allocation is replaced, since no other thread has any business there. To get ahead of a
//! heap's top, that allocation is ballast. glibc is told never to trim, and to cut all blocks under 32 MiB from a heap.

use core::ffi::c_void;
use core::mem::transmute;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::evict::{self, Use};
use super::take::{self, pages_inside};
use super::tally::{self, Miss};
use super::{is_past_floor, page_sizes, table};
use crate::mechanisms::heap::chunk::{self, Chunk, HEADER, SMALLEST};
use crate::mechanisms::heap::tuning::{self, LEAST_MMAP_THRESHOLD as LINE};
use crate::mechanisms::heap::{self, allocator};
use crate::mechanisms::settings;
use crate::policy::Kind;
use crate::process::{self, host, tasks};
use crate::sys::link::Next;
use crate::sys::pages::Inspector;
use crate::units::{MIB, Span, align_down, align_up};

type Pointer = *mut c_void;

/// Ballast stays below glibc's highest threshold for a mapping of its own.
const MOST_BALLAST: usize = 31 * MIB;
/// A heap gets this share of what the process has in the pool at each step, which bounds both waste and mappings.
const STEP_SHARE: usize = 16;

/// Serves a new allocation, from the pool or else as usual. Returns it, or another that has taken its place.
///
/// # Safety
/// `pointer` is null, or a live allocation of glibc's that the program has not been given yet.
#[cold]
pub unsafe fn allocated(pointer: Pointer) -> Pointer {
    // SAFETY: the caller vouches for it, and so for the one that replaces it.
    unsafe {
        let pointer = chunk_of(pointer).and_then(|chunk| realigned(chunk, pointer)).unwrap_or(pointer);
        let chunk = chunk_of(pointer).filter(|chunk| is_past_floor(chunk.span().len().max(LINE)));
        if !chunk.is_some_and(|chunk| if chunk.is_mapped() { serve_mapped(chunk) } else { serve_carved(chunk) }) {
            heap::allocated(pointer);
        }
        pointer
    }
}

unsafe fn chunk_of(pointer: Pointer) -> Option<Chunk> {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }.filter(|_| !chunk::is_hooked())
}

fn inside(chunk: Chunk) -> Span {
    Span { start: chunk.span().start + HEADER, ..chunk.span() }
}

/// Takes over glibc's thresholds, if the pool has a page to give.
fn keep_heaps(page: usize) -> Result<(), Miss> {
    process::permit().map_or(Err(Miss::Unavailable), |_permit| take::is_possible(page, page))?;
    tuning::keep_top(tuning::WHOLE_HEAP).then_some(()).ok_or(Miss::Calls)
}

unsafe fn serve_mapped(chunk: Chunk) -> bool {
    let [_, page] = page_sizes();
    if chunk.span().len() < MOST_BALLAST && tuning::mmap_threshold() < MOST_BALLAST {
        let _ = keep_heaps(page);
    }
    // SAFETY: the allocation is ours for now.
    unsafe { take::serve(inside(chunk), Kind::Chunk) }
}

unsafe fn serve_carved(chunk: Chunk) -> bool {
    /// The latest page that a heap was seen to approach. Each gets one attempt.
    static APPROACHED: AtomicUsize = AtomicUsize::new(0);
    let ([_, page], span, heap) = (page_sizes(), chunk.span(), chunk.heap());
    // An entry that reaches past the heap's end is left from an earlier heap.
    let is_pooled = |address| table::entry_at(address).is_some_and(|entry| entry.span.end <= heap.end());
    // The next chunk may be as large, and we may not hear of the heap again for a line.
    let next = align_down(span.end + span.len().clamp(2 * LINE, MOST_BALLAST / 2), page);
    if next > span.start && chunk.is_below_top() && !is_pooled(next) && APPROACHED.swap(next, Relaxed) != next {
        let step = align_up((tally::held() / STEP_SHARE).max(settings().top_pad).max(1), page);
        let end = (next + step + SMALLEST).min(span.end + MOST_BALLAST).min(heap.limit() - LINE);
        match keep_heaps(page) {
            // SAFETY: the caller vouches for the chunk.
            Ok(()) => unsafe { serve_ahead(chunk, end.saturating_sub(span.end)) },
            Err(why) => tally::miss(why, Span { start: align_up(span.start, page), end: next + page }),
        }
    }
    is_pooled(span.end)
}

unsafe fn serve_ahead(chunk: Chunk, len: usize) {
    // The permit makes the program's `mallopt` wait, after which glibc may trim again.
    let Some(_permit) = process::interruptible_permit().filter(|_| tuning::keep_top(tuning::WHOLE_HEAP)) else {
        return;
    };
    let pointer = allocator::malloc(len);
    // SAFETY: both allocations are ours. So is the header between them, unless another thread can free a neighbour.
    unsafe {
        match Chunk::of(pointer).filter(|ballast| ballast.span().start == chunk.span().end) {
            Some(ballast) if !tasks::is_threaded() => {
                take::serve(Span { end: ballast.span().end, ..inside(chunk) }, Kind::Heap);
            }
            ballast => ballast.into_iter().chain([chunk]).for_each(|it| _ = take::serve(inside(it), Kind::Heap)),
        }
        free_without_trace(pointer);
    }
}

/// The header that the top had above ballast would stay behind, in memory that a program takes to be untouched.
unsafe fn free_without_trace(ballast: Pointer) {
    // SAFETY: the ballast is ours. Freed, it joins the top, which is not trimmed and which no other thread can cut.
    unsafe {
        let top = Chunk::of(ballast).filter(|it| !tasks::is_threaded() && !it.is_mapped() && it.is_below_top());
        allocator::free(ballast);
        // It has not joined the top if a cache has kept it.
        let has_joined = |&old_end: &usize| Chunk::of(ballast).is_some_and(|now| now.span().end > old_end);
        let header = top.map(|it| it.span().end).filter(has_joined);
        header.inspect(|&header| (header as *mut u8).write_bytes(0, HEADER));
    }
}

/// Exchanges an untouched block for an aligned one, if that holds one more page of a pool above the usual size.
unsafe fn realigned(chunk: Chunk, pointer: Pointer) -> Option<Pointer> {
    static MEMALIGN: Next = Next::new(c"memalign");
    let ([page, usual], span, sizes) = (page_sizes(), inside(chunk), host::sizes());
    let (wanted, head) = (align_down(span.len(), page), align_up(span.start, sizes.page));
    (page > usual && chunk.is_mapped() && pages_inside(span, page).len() < wanted).then_some(())?;
    let touched = process::permit().and_then(|_permit| {
        take::is_possible(page, wanted).ok()?;
        tasks::with_files(|| take::touched(&Inspector::default(), Span { start: head, ..span }))
    })?;
    (touched == 0).then_some(())?;
    // SAFETY: it is memalign. The new block is as long as the old, which is ours and has contents only in its head.
    unsafe {
        let new = transmute::<usize, extern "C" fn(usize, usize) -> Pointer>(MEMALIGN.address())(page, span.len());
        // Only a mapping of its own is sure to be blank.
        let is_blank = Chunk::of(new)?.is_mapped();
        new.copy_from_nonoverlapping(pointer, head - span.start);
        allocator::free(if is_blank { pointer } else { new });
        is_blank.then_some(new)
    }
}

/// # Safety
/// `pointer` is a live allocation of glibc's with a mapping of its own, and is about to be freed.
#[cold]
pub unsafe fn before_free(pointer: Pointer) {
    // SAFETY: the caller vouches for it.
    unsafe { Chunk::of(pointer) }.inspect(|chunk| evict::make_way(chunk.mapping(), Use::Unmap));
}

/// A pool's mapping cannot be resized. A block that grows by a quarter is copied to a new one, which keeps the copying
/// linear. Any other leaves the pool, and the caller must resize it.
///
/// # Safety
/// `pointer` is a live allocation of glibc's with a mapping of its own.
#[cold]
pub unsafe fn reallocate(pointer: Pointer, size: usize) -> Option<Pointer> {
    // SAFETY: the caller vouches for the old block, and the new one is ours and longer.
    unsafe {
        let chunk = Chunk::of(pointer).filter(|chunk| table::may_concern(chunk.mapping()))?;
        let ([_, page], len) = (page_sizes(), inside(chunk).len());
        let has_room =
            || process::permit().is_some_and(|_permit| take::is_possible(page, align_down(size, page)).is_ok());
        let new = (size > len + len / 4 && has_room()).then(|| allocated(allocator::malloc(size)));
        let Some(new) = new.filter(|new| !new.is_null()) else {
            evict::make_way(chunk.mapping(), Use::Change);
            return None;
        };
        new.copy_from_nonoverlapping(pointer, len);
        before_free(pointer);
        heap::before_unmapping(pointer);
        allocator::free(pointer);
        Some(new)
    }
}
