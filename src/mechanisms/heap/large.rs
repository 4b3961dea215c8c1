//! Blocks that glibc gives a mapping of their own.
//!
//! They stay where the kernel puts them: side by side, so that neighbours share huge pages and nothing is spent on
//! alignment.

use core::ffi::c_void;

use super::chunk::{Chunk, HEADER, OVERHEAD};
use super::{allocator, tuning};
use crate::mechanisms::{floor, forget, is_worth_waking, offer, release, resized, settings};
use crate::process::{self, host};
use crate::promoter::{BOOKS, Offer, Release, Source};
use crate::settings::Mode;
use crate::units::{Span, align_up};

pub fn mapped(chunk: Chunk) {
    let mapping = chunk.mapping();
    forget(mapping);
    if is_worth_waking(mapping.len()) {
        offer(Offer::mapping(Source::Chunk, mapping));
    }
}

pub fn unmapping(chunk: Chunk) {
    release(chunk.mapping(), Release::Unmap);
    tuning::note_freed_mapping(chunk.span().len());
}

/// Resizes a mapped chunk. One that grows is rounded up to whole huge pages: its last block can then go huge, and
/// since Linux 6.7 the kernel moves such a mapping to a boundary, so its huge pages survive.
///
/// # Safety
/// `pointer` is a live allocation of glibc's with a mapping of its own.
pub unsafe fn reallocate(pointer: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: the caller vouches for it.
    let Some(old) = (unsafe { Chunk::of(pointer) }).map(Chunk::mapping) else { return pointer };
    let (sizes, overhead) = (host::sizes(), pointer as usize - old.start + HEADER - OVERHEAD);
    let rounded = align_up(size.saturating_add(overhead), sizes.huge);
    let is_large = size >= sizes.huge.max(floor() / 2) && rounded > size;
    // The rounding lasts as long as the block, and would add up against an address-space limit.
    let is_useful = settings().mode == Mode::Always || BOOKS.has_seen_density();
    let may_grow =
        || is_useful && size + overhead > old.len() && process::permit().is_some_and(|_permit| host::is_unlimited());
    let mut moved = core::ptr::null_mut();
    if is_large && (rounded == old.len() || may_grow()) {
        // SAFETY: the caller vouches for the pointer, and the program gets at least what it asked for.
        moved = unsafe { allocator::realloc(pointer, rounded - overhead) };
    }
    if moved.is_null() {
        if size == 0 {
            // SAFETY: the caller vouches for it. glibc frees it.
            unsafe { super::before_unmapping(pointer) };
        }
        // SAFETY: a failed realloc leaves the pointer live.
        moved = unsafe { allocator::realloc(pointer, size) };
    }
    // SAFETY: it is null or live.
    match unsafe { Chunk::of(moved) } {
        Some(chunk) if chunk.is_mapped() && chunk.mapping() != old => follow(old, chunk.mapping()),
        Some(chunk) if !chunk.is_mapped() => release(old, Release::Unmap),
        _ => {}
    }
    moved
}

fn follow(old: Span, whole: Span) {
    let new = resized(old, whole);
    release(if whole.start == old.start { Span { start: whole.end, ..old } } else { old }, Release::Unmap);
    if !new.is_empty() && is_worth_waking(new.len()) {
        offer(Offer { new, ..Offer::mapping(Source::Chunk, whole) });
    }
}
