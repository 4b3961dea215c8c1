//! Blocks that glibc gives a mapping of their own.
//!
//! They stay where the kernel puts them: side by side, so that neighbours share huge pages and nothing is spent on
//! alignment.

use core::ffi::c_void;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::{allocator, tuning};
use crate::engine::{self, Change, board};
use crate::mechanisms::is_worth_waking;
use crate::policy::{Backing, Kind};
use crate::process::{self, host};
use crate::sys::chunk::{Chunk, HEADER, OVERHEAD};
use crate::units::{LEAST_HUGE, Span, align_up};

/// All these blocks count as one call site's.
const SITE: usize = 1;

fn mapping_of(chunk: Chunk) -> Span {
    chunk.mapping(host::sizes().page)
}

pub fn mapped(chunk: Chunk) {
    let mapping = mapping_of(chunk);
    if is_worth_waking(mapping.len()) && !board::is_left_alone(Kind::Chunk, mapping.len()) {
        engine::serve(mapping, Change::Mapped, Kind::Chunk, SITE);
    }
}

pub fn unmapping(chunk: Chunk) {
    engine::unmapping(mapping_of(chunk));
    tuning::note_freed_mapping(chunk.size());
}

/// Where the program's latest request ended in a mapping that was rounded up. It tells growth from shrinking.
fn request_end(mapping: Span) -> Option<&'static AtomicUsize> {
    static ENDS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; _];
    ENDS.get(mapping.end / LEAST_HUGE % ENDS.len())
}

/// Resizes a mapped chunk. One that grows is rounded up to whole huge pages: its last block can then go huge, and
/// since Linux 6.7 the kernel moves such a mapping to a boundary, so its huge pages survive.
///
/// # Safety
/// `chunk` is that of `pointer`, which the program has passed to `realloc`.
pub unsafe fn reallocate(chunk: Chunk, pointer: *mut c_void, size: usize) -> *mut c_void {
    let (sizes, old) = (host::sizes(), mapping_of(chunk));
    let overhead = pointer as usize - old.start + HEADER - OVERHEAD;
    let needed = size.saturating_add(overhead);
    // SAFETY: the caller vouches for the pointer, which a failed call leaves live.
    let resize = |size| unsafe { allocator::realloc(pointer, size) };
    if size == 0 {
        unmapping(chunk);
        return resize(size);
    } else if needed < LEAST_HUGE && (needed < old.len() || old.len() < LEAST_HUGE) {
        // It holds no block, so the table does not follow it to another place.
        let kept = if needed <= old.len() { align_up(needed, sizes.page) } else { 0 };
        engine::release(Span { start: old.start + kept, ..old }, Change::Unmapped);
        return resize(size);
    }
    let (rounded, end) = (align_up(needed, sizes.huge), old.start.saturating_add(needed));
    let is_growing = || request_end(old).is_some_and(|last| (old.start..=end).contains(&last.load(Relaxed)));
    // The rounding lasts as long as the block, and would add up against a limit on address space.
    let may_round = || board::backing() == Backing::Huge && process::is_unlimited();
    let rounds = rounded > size && if needed > old.len() { may_round() } else { rounded == old.len() && is_growing() };
    let mut moved = pointer;
    let mut call = |_| {
        moved = if rounds { resize(rounded - overhead) } else { core::ptr::null_mut() };
        let is_rounded = !moved.is_null();
        if !is_rounded {
            moved = resize(size);
        }
        // SAFETY: it is null or live.
        let chunk = unsafe { Chunk::of(moved) }?;
        let whole = if chunk.is_mapped() { mapping_of(chunk) } else { Span::at(old.start, 0) };
        if is_rounded && let Some(last) = request_end(whole) {
            last.store(whole.start + needed, Relaxed);
        }
        Some((whole, Some(Kind::Chunk)))
    };
    if rounds && rounded == old.len() {
        call(None);
    } else {
        engine::remapping(old, call);
    }
    moved
}
