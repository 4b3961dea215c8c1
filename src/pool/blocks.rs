//! The blocks that glibc returns: each either has a mapping of its own, or shows how far its heap has grown.

use core::ffi::c_void;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::evict::{self, Use};
use super::hugetlb::pages_inside;
use super::table::{self, Kind};
use super::tally::{self, Miss};
use super::{admission, config, heap, take};
use crate::sys::chunk::{Chunk, HEADER, Heap};
use crate::units::{KIB, Span, align_down};

pub type Pointer = *mut c_void;

/// The next allocator's functions that a block may be exchanged through.
pub struct Allocator {
    pub memalign: fn(usize, usize) -> Pointer,
    pub malloc: fn(usize) -> Pointer,
    pub free: unsafe fn(Pointer),
}

/// A heap is followed by the allocations that cross a multiple of this. Any that has its own mapping does.
const LINE: usize = 128 * KIB;

/// The fast path. The margins take in the header and the rounding, so that no line falls between two neighbours.
#[inline(always)]
pub fn is_notable(pointer: Pointer, size: usize) -> bool {
    let (first, last) = ((pointer as usize).wrapping_sub(32), (pointer as usize).wrapping_add(size).wrapping_add(16));
    first ^ last >= LINE
}

fn inside(chunk: Chunk) -> Span {
    Span { start: chunk.span().start + HEADER, ..chunk.span() }
}

/// # Safety
/// `pointer` is null, or a live allocation of glibc's.
pub unsafe fn serve(pointer: Pointer) {
    // SAFETY: the caller vouches for it.
    let Some(chunk) = (unsafe { Chunk::of(pointer) }) else { return };
    heap::release_if_done();
    let (span, is_in_main) = (chunk.span(), !chunk.is_mapped() && chunk.heap() == Some(Heap::Main));
    if is_in_main && !chunk.is_below_top() || !admission::is_past_floor(span.len().max(LINE)) {
        return;
    }
    if is_in_main {
        heap::serve_growth(span);
    } else if chunk.is_mapped() {
        if span.len() < heap::LARGEST_BLOCK {
            let _ = heap::steer();
        }
        // SAFETY: it is private anonymous memory.
        unsafe { take::serve(inside(chunk), Kind::Private) };
    } else {
        tally_arena(span);
    }
}

/// Counts the boundaries that a block in a thread's arena crosses, unless the block before crossed the same.
fn tally_arena(block: Span) {
    static LATEST: AtomicUsize = AtomicUsize::new(0);
    let page = config::get().usual;
    let crossed = Span { start: align_down(block.start, page), end: align_down(block.end, page) };
    if !crossed.is_empty() && LATEST.swap(crossed.end, Relaxed) != crossed.end {
        tally::miss(Miss::Threads, crossed.len());
    }
}

/// Exchanges a new block for an aligned one, if that holds one more page of a pool above the usual size.
///
/// # Safety
/// `pointer` is null, or an allocation of glibc's that nothing has been stored in.
pub unsafe fn realigned(allocator: &Allocator, pointer: Pointer) -> Pointer {
    let page = config::get().largest;
    // SAFETY: the caller vouches for it.
    let Some(chunk) = unsafe { Chunk::of(pointer) }.filter(|chunk| chunk.is_mapped()) else { return pointer };
    let (span, wanted) = (inside(chunk), align_down(inside(chunk).len(), page));
    if page == config::get().usual || pages_inside(span, page).len() == wanted || !has_room(page, wanted) {
        return pointer;
    }
    let new = (allocator.memalign)(page, span.len());
    // SAFETY: both blocks are ours, and the new one is null or live.
    unsafe {
        // It may stand in for `calloc`'s. Only a mapping of its own is blank, and then only without M_PERTURB.
        let is_blank = Chunk::of(new).is_some_and(Chunk::is_mapped) && *new.cast::<u8>() == 0;
        let (kept, spare) = if is_blank { (new, pointer) } else { (pointer, new) };
        (allocator.free)(spare);
        kept
    }
}

fn has_room(page: usize, len: usize) -> bool {
    admission::if_open(|lock| admission::check_room(lock, page, len)).is_ok()
}

/// The mapping of a block that has its own, if some of it may be in the pool.
///
/// # Safety
/// `pointer` is null, or a live allocation of glibc's.
pub unsafe fn pooled_mapping(pointer: Pointer) -> Option<Span> {
    // SAFETY: the caller vouches for it.
    let chunk = unsafe { Chunk::of(pointer) }.filter(|chunk| chunk.is_mapped())?;
    Some(chunk.mapping(config::get().page)).filter(|&mapping| table::may_concern(mapping))
}

/// # Safety
/// As for C's `free`, and `mapping` is the block's.
pub unsafe fn free_pooled(allocator: &Allocator, pointer: Pointer, mapping: Span) {
    // SAFETY: the caller vouches for it.
    unsafe { (allocator.free)(pointer) };
    evict::after_unmap(mapping);
}

/// A pool's mapping cannot be resized. A block that grows by a quarter is copied to a new one, which keeps the copying
/// linear. Any other leaves the pool, and the caller must resize it.
///
/// # Safety
/// As for C's `realloc`, and `mapping` is the block's.
pub unsafe fn grow_pooled(allocator: &Allocator, pointer: Pointer, mapping: Span, size: usize) -> Option<Pointer> {
    let (page, len) = (config::get().usual, mapping.end - pointer as usize);
    if size > len + len / 4 && has_room(page, align_down(size, page)) {
        let new = (allocator.malloc)(size);
        if !new.is_null() {
            // SAFETY: the caller vouches for the old block, and the new one is ours and longer.
            unsafe {
                serve(new);
                new.copy_from_nonoverlapping(pointer, len);
                free_pooled(allocator, pointer, mapping);
            }
            return Some(new);
        }
    }
    evict::make_way(mapping, Use::Change);
    None
}
