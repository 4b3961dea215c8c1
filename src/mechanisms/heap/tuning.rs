//! glibc's pad and thresholds.
//!
//! Padding needs a higher trim threshold, or glibc would give it back at once. But any `mallopt` stops glibc from
//! raising its mmap threshold as large blocks are freed, and that matters to speed. So we follow the same rule from
//! the start, and once we have called `mallopt` we apply it in glibc's place.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use libc::{M_MMAP_MAX, M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD};

use super::allocator;
use crate::process::host::Fact;
use crate::process::{self, config};
use crate::units::{KIB, MIB};

/// glibc's defaults.
pub const LEAST_MMAP_THRESHOLD: usize = 128 * KIB;
const MOST_MMAP_THRESHOLD: usize = 32 * MIB;
const TOP_PAD: usize = 128 * KIB;

/// The largest mapped chunk freed so far, within the bounds above.
static LARGEST_FREED: AtomicUsize = AtomicUsize::new(0);
/// The top that glibc must not trim. It is 0 until we take the thresholds over.
static KEPT_TOP: AtomicUsize = AtomicUsize::new(0);
static PROGRAM_TUNES: AtomicBool = AtomicBool::new(false);
static PAD_IN_USE: AtomicBool = AtomicBool::new(false);

/// A trim threshold of -1 turns trimming off.
fn set(parameter: c_int, value: usize) {
    allocator::mallopt(parameter, value.try_into().unwrap_or(-1));
}

pub fn mmap_threshold() -> usize {
    LARGEST_FREED.load(Relaxed).max(LEAST_MMAP_THRESHOLD)
}

pub fn kept_top() -> usize {
    KEPT_TOP.load(Relaxed)
}

fn apply() {
    set(M_MMAP_THRESHOLD, mmap_threshold());
    set(M_TRIM_THRESHOLD, (2 * LARGEST_FREED.load(Relaxed)).max(KEPT_TOP.load(Relaxed)).max(LEAST_MMAP_THRESHOLD));
}

pub fn note_freed_mapping(size: usize) {
    if size > mmap_threshold() && size <= MOST_MMAP_THRESHOLD {
        LARGEST_FREED.fetch_max(size, Relaxed);
        if KEPT_TOP.load(Relaxed) > 0 {
            apply();
        }
    }
}

/// Stops glibc from trimming `padding`. It fails if the user or the program has set the thresholds.
pub fn keep_top(padding: usize) -> bool {
    if config::get().malloc_is_tuned || Fact::MallocTuned.holds() || PROGRAM_TUNES.load(Relaxed) {
        return false;
    }
    let kept = padding + 2 * TOP_PAD;
    if KEPT_TOP.fetch_max(kept, Relaxed) < kept {
        apply();
    }
    true
}

/// Runs `grow` with the given pad, and with requests of `size` served from the heap. One thread at a time does.
pub fn with_pad(pad: usize, size: usize, grow: impl FnOnce()) {
    if !PAD_IN_USE.swap(true, Acquire) {
        set(M_TOP_PAD, pad);
        set(M_MMAP_THRESHOLD, mmap_threshold().max(size + KIB));
        grow();
        restore_pad();
    }
}

fn restore_pad() {
    set(M_TOP_PAD, TOP_PAD);
    set(M_MMAP_THRESHOLD, mmap_threshold());
    PAD_IN_USE.store(false, Release);
}

/// The thread that was padding did not come along. Call it only in the child of a process with threads.
pub fn after_fork_in_child() {
    PAD_IN_USE.load(Relaxed).then(restore_pad);
}

/// The program is about to call `mallopt`. If it takes a hand in these settings, it gets them as glibc had them.
pub fn before_mallopt(parameter: c_int) {
    if [M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX].contains(&parameter) {
        process::exclude();
        PROGRAM_TUNES.store(true, Relaxed);
        if KEPT_TOP.swap(0, Relaxed) > 0 {
            apply();
        }
        process::readmit();
    }
}
