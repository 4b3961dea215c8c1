//! Blocks that glibc gives a mapping of their own.
//!
//! They stay where the kernel puts them: side by side, so that neighbours share huge pages and nothing is spent on
//! alignment.

use core::ffi::c_void;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::{allocator, tuning};
use crate::engine::{self, hold};
use crate::mechanisms::{forget, is_worth_waking, offer, resized};
use crate::policy::{Backing, Change, Job, Kind};
use crate::process::{self, host};
use crate::sys::chunk::{Chunk, HEADER, OVERHEAD};
use crate::units::{LEAST_HUGE, Span, align_up};

pub fn mapped(chunk: Chunk) {
    let mapping = chunk.mapping(host::sizes().page);
    forget(mapping);
    hold::forget(mapping);
    if is_worth_waking(mapping.len()) {
        offer(Kind::Chunk, Job::fresh(mapping));
    }
}

pub fn unmapping(chunk: Chunk) {
    engine::release(chunk.mapping(host::sizes().page), Change::Unmapped);
    hold::unmapping(chunk.mapping(host::sizes().page));
    tuning::note_freed_mapping(chunk.span().len());
}

/// Where the program's latest request ended in a mapping that was rounded up. It tells growth from shrinking.
fn request_end(mapping: Span) -> Option<&'static AtomicUsize> {
    static ENDS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; _];
    ENDS.get(mapping.end / LEAST_HUGE % ENDS.len())
}

/// The rounding lasts as long as the block, and would add up against an address-space limit.
fn may_round() -> bool {
    let goes_huge = || engine::inspect(|policy, params| policy.backing_for(params, Kind::Chunk)) == Some(Backing::Huge);
    process::permit().is_some_and(|_permit| goes_huge() && host::is_unlimited())
}

/// Resizes a mapped chunk. One that grows is rounded up to whole huge pages: its last block can then go huge, and
/// since Linux 6.7 the kernel moves such a mapping to a boundary, so its huge pages survive.
///
/// # Safety
/// `pointer` is a live allocation of glibc's with a mapping of its own.
pub unsafe fn reallocate(pointer: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    let Some(chunk) = (unsafe { Chunk::of(pointer) }) else { return pointer };
    let (sizes, old) = (host::sizes(), chunk.mapping(host::sizes().page));
    let overhead = pointer as usize - old.start + HEADER - OVERHEAD;
    let needed = size.saturating_add(overhead);
    let (rounded, end) = (align_up(needed, sizes.huge), old.start.saturating_add(needed));
    let is_growing = || request_end(old).is_some_and(|last| (old.start..=end).contains(&last.load(Relaxed)));
    let is_large = size >= sizes.huge && rounded > size;
    let rounds = is_large && if needed > old.len() { may_round() } else { rounded == old.len() && is_growing() };
    if size == 0 {
        unmapping(chunk);
    } else if !rounds {
        engine::release(Span { start: align_up(end, sizes.page), ..old }, Change::Unmapped);
    }
    engine::while_moving(old, || {
        // SAFETY: the caller vouches for the pointer, and the program gets at least what it asked for.
        let first =
            rounds.then(|| unsafe { allocator::realloc(pointer, rounded - overhead) }).filter(|it| !it.is_null());
        // SAFETY: a failed realloc leaves the pointer live.
        let moved = first.unwrap_or_else(|| unsafe { allocator::realloc(pointer, size) });
        // SAFETY: it is null or live.
        match unsafe { Chunk::of(moved) } {
            Some(chunk) if chunk.is_mapped() => {
                let whole = chunk.mapping(host::sizes().page);
                first.and(request_end(whole)).inspect(|last| last.store(whole.start + needed, Relaxed));
                resized(old, whole, Some(Kind::Chunk));
            }
            Some(_) => {
                hold::unmapping(old);
                engine::released(old, Change::Unmapped);
            }
            None => {}
        }
        moved
    })
}
