//! glibc's pad and thresholds.
//!
//! Padding needs a higher trim threshold, or glibc would give it back at once. But any `mallopt` stops glibc from
//! raising its mmap threshold as large blocks are freed, and that matters to speed. So we follow the same rule from
//! the start, and once we have called `mallopt` we apply it in glibc's place.

use core::ffi::c_int;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use libc::{M_MMAP_MAX, M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD};

use super::allocator;
use crate::process::config;
use crate::process::host::Fact;
use crate::units::{KIB, MIB};

/// glibc's least mmap threshold. Heaps are followed by the allocations that cross a multiple of it, which any with a
/// mapping of its own does.
pub const LINE: usize = 128 * KIB;
/// glibc's other defaults.
const MOST_MMAP_THRESHOLD: usize = 32 * MIB;
const TOP_PAD: usize = 128 * KIB;
/// The trim threshold lets every arena keep that much free memory, so it is raised only while there are this few.
const MOST_ARENAS: usize = 8;
const PARAMETERS: [c_int; 4] = [M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX];
const UNSET: i64 = i64::MIN;

/// The largest mapped chunk freed so far, within the bounds above.
static LARGEST_FREED: AtomicUsize = AtomicUsize::new(0);
/// The top that glibc must not trim. It is 0 until we take the thresholds over.
static KEPT_TOP: AtomicUsize = AtomicUsize::new(0);
static ARENAS: AtomicUsize = AtomicUsize::new(0);
/// What the program has set each of [`PARAMETERS`] to.
static CHOSEN: [AtomicI64; 4] = [const { AtomicI64::new(UNSET) }; _];
static PAD_IN_USE: AtomicBool = AtomicBool::new(false);

fn chosen(parameter: c_int) -> Option<&'static AtomicI64> {
    CHOSEN.get(PARAMETERS.iter().position(|&it| it == parameter)?)
}

/// The program's own value wins, even if another thread sets it meanwhile.
fn set(parameter: c_int, value: usize) {
    allocator::mallopt(parameter, value.try_into().unwrap_or(c_int::MAX));
    if let Some(own) = chosen(parameter).and_then(|own| own.load(SeqCst).try_into().ok()) {
        allocator::mallopt(parameter, own);
    }
}

pub fn mmap_threshold() -> usize {
    LARGEST_FREED.load(Relaxed).max(LINE)
}

pub fn kept_top() -> usize {
    KEPT_TOP.load(Relaxed)
}

fn apply() {
    set(M_MMAP_THRESHOLD, mmap_threshold());
    set(M_TRIM_THRESHOLD, (2 * LARGEST_FREED.load(Relaxed)).max(KEPT_TOP.load(Relaxed)).max(LINE));
}

pub fn note_freed_mapping(size: usize) {
    if size > mmap_threshold() && size <= MOST_MMAP_THRESHOLD {
        LARGEST_FREED.fetch_max(size, Relaxed);
        if KEPT_TOP.load(Relaxed) > 0 {
            apply();
        }
    }
}

fn is_tuned() -> bool {
    config::get().malloc_is_tuned || Fact::MallocTuned.holds() || CHOSEN.iter().any(|own| own.load(SeqCst) != UNSET)
}

/// Stops glibc from trimming `padding`, if there are few arenas. It fails if the user or the program has set the
/// thresholds.
pub fn keep_top(padding: usize) -> bool {
    let kept = padding + 2 * TOP_PAD;
    if !is_tuned() && ARENAS.load(Relaxed) <= MOST_ARENAS && KEPT_TOP.fetch_max(kept, Relaxed) < kept {
        apply();
    }
    !is_tuned()
}

pub fn keeps_top() -> bool {
    kept_top() > LINE
}

/// Gives glibc its own trim threshold back. Returns whether it had another.
fn release_top() -> bool {
    let had_another = KEPT_TOP.fetch_min(LINE, Relaxed) > LINE;
    if had_another {
        apply();
    }
    had_another
}

pub fn note_arena() {
    if ARENAS.fetch_add(1, Relaxed) == MOST_ARENAS {
        release_top();
    }
}

/// Returns whether there was any.
pub fn give_back_padding() -> bool {
    // SAFETY: the signature is C's, and it takes any pad.
    release_top() && unsafe { next!(c"malloc_trim", fn(usize) -> c_int)(0) } != 0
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
    if PAD_IN_USE.load(Relaxed) {
        restore_pad();
    }
}

/// The program is about to call `mallopt`. If it takes a hand in these settings, it gets them as glibc had them.
pub fn before_mallopt(parameter: c_int, value: c_int) {
    if let Some(own) = chosen(parameter) {
        own.store(value.into(), SeqCst);
        if KEPT_TOP.swap(0, Relaxed) > 0 {
            apply();
        }
    }
}
