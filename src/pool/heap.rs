//! glibc's main heap. Its other arenas come with threads, so they are never in the pool.
//!
//! glibc is told never to trim, to cut all blocks under 32 MiB from the heap, and to grow it to just past a boundary
//! of the pool's pages. Each growth is served when an allocation next shows it, while little of it has been touched.

use core::ffi::c_int;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use libc::{M_MMAP_MAX, M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD};

use super::table::{self, Kind};
use super::tally::{self, Miss};
use super::{admission, config, evict, take};
use crate::sys::chunk::Heap;
use crate::units::{GIB, KIB, MIB, Span, align_down, align_up};

/// glibc's default for its pad and for both thresholds.
const DEFAULT: usize = 128 * KIB;
/// The highest that glibc raises its mmap threshold by itself. Its trim threshold is then twice that.
pub const LARGEST_BLOCK: usize = 32 * MIB;
/// The heap gets this share of what the process has in the pool at each step, which bounds both waste and mappings.
const STEP_SHARE: usize = 16;

/// The heap below this boundary has had its chance.
static FRONTIER: AtomicUsize = AtomicUsize::new(0);
/// glibc's pad and thresholds are ours.
static IS_STEERED: AtomicBool = AtomicBool::new(false);
static HAS_NEW_LIMIT: AtomicBool = AtomicBool::new(false);
static PROGRAM_TUNES: AtomicBool = AtomicBool::new(false);

/// It goes through the default library, which then leaves the heap alone. A value past `c_int` is as high as can be.
fn set(parameter: c_int, value: usize) {
    // SAFETY: the signature is C's, and it checks its arguments.
    unsafe { next!(c"mallopt", fn(c_int, c_int) -> c_int)(parameter, value.try_into().unwrap_or(-1)) };
}

fn set_all(pad: usize, mmap_threshold: usize, trim_threshold: usize) {
    set(M_TOP_PAD, pad);
    set(M_MMAP_THRESHOLD, mmap_threshold);
    set(M_TRIM_THRESHOLD, trim_threshold);
}

/// The pad with which the heap's next growth ends just past a boundary.
fn next_pad() -> usize {
    let (end, page) = (Heap::Main.end(), config::get().usual);
    let step = (tally::held() / STEP_SHARE).max(config::get().top_pad).clamp(1, GIB);
    (align_down(end, page) + align_up(step, page) - end).max(DEFAULT)
}

/// Takes over glibc's pad and thresholds, if the pool has a page to give.
pub fn steer() -> Result<(), Miss> {
    if IS_STEERED.load(Relaxed) {
        return Ok(());
    }
    let page = config::get().usual;
    admission::if_open(|lock| admission::check(lock, page, page))?;
    if config::get().malloc_is_tuned || PROGRAM_TUNES.load(Relaxed) {
        return Err(Miss::Calls);
    }
    IS_STEERED.store(true, Relaxed);
    HAS_NEW_LIMIT.store(false, Relaxed);
    set_all(next_pad(), LARGEST_BLOCK, usize::MAX);
    // The default library may still discard a block that it cut from its own padding.
    FRONTIER.store(align_up(Heap::Main.end(), page), Relaxed);
    Ok(())
}

fn is_in_pool() -> bool {
    table::entries().any(|entry| entry.kind == Kind::Heap)
}

/// Memory that is never trimmed would count against the new limit.
pub fn before_limit() {
    HAS_NEW_LIMIT.store(true, Relaxed);
}

/// Lets glibc trim again once the heap has left the pool for good. The program must be calling the allocator itself.
pub fn release_if_done() {
    let is_done = || admission::closed_by().is_some() || HAS_NEW_LIMIT.swap(false, Relaxed);
    if IS_STEERED.load(Relaxed) && is_done() && !is_in_pool() && IS_STEERED.swap(false, Relaxed) {
        set_all(DEFAULT, LARGEST_BLOCK, 2 * LARGEST_BLOCK);
    }
}

/// Serves the whole pages that the heap has gained. `latest` is the live block just below its top.
pub fn serve_growth(latest: Span) {
    let page = config::get().usual;
    let (frontier, end) = (FRONTIER.load(Relaxed), align_down(Heap::Main.end(), page));
    if frontier >= end {
        return;
    }
    FRONTIER.store(end, Relaxed);
    // The program has had what lies lower, and may have protected or locked it.
    let gained = Span { start: frontier.max(align_down(latest.start, page)), end };
    if IS_STEERED.load(Relaxed) {
        // SAFETY: it lies below the break, and above the start of a block that was cut from there.
        unsafe { take::serve(gained, Kind::Heap) };
        if table::entry_at(end - 1).is_some() {
            set_all(next_pad(), LARGEST_BLOCK, usize::MAX);
        } else {
            // While the pool has nothing for the heap, a large block is better off in a mapping: that can go back to
            // the kernel, grow without a copy, and get THP.
            trim_missed(latest, gained);
            set_all(next_pad(), page.min(LARGEST_BLOCK), usize::MAX);
        }
    } else if let Err(why) = steer() {
        tally::miss(why, gained.len());
    }
}

/// Has glibc give back the unused part of a growth that missed the pool. `latest` keeps the top from starting lower.
fn trim_missed(latest: Span, gained: Span) {
    /// Freeing a block of this size makes glibc consider a trim.
    const TRIGGER: usize = 64 * KIB;
    let pooled = table::entries().filter(|entry| entry.kind == Kind::Heap).map(|entry| entry.span.end).max();
    set(M_TOP_PAD, pooled.unwrap_or(0).saturating_sub(latest.end) + DEFAULT);
    set(M_TRIM_THRESHOLD, DEFAULT);
    // SAFETY: the signatures are C's, and the block is ours.
    unsafe { next!(c"free", fn(usize))(next!(c"malloc", fn(usize) -> usize)(TRIGGER)) };
    FRONTIER.store(align_up(Heap::Main.end(), config::get().usual).min(gained.end), Relaxed);
}

/// Call it before part of the heap may be given back. Returns whether none of it is left in the pool.
pub fn leave() -> bool {
    evict::all_that(Miss::Calls, &|entry| entry.kind == Kind::Heap);
    !is_in_pool()
}

/// glibc discards pages by calls that we cannot see, and a page that went back to the pool might not be had again.
pub fn trim(forward: impl FnOnce() -> c_int) -> c_int {
    if !leave() {
        return 0;
    }
    let result = forward();
    if IS_STEERED.load(Relaxed) {
        FRONTIER.store(align_up(Heap::Main.end(), config::get().usual), Relaxed);
    }
    result
}

/// If the program takes a hand in these settings, it starts from glibc's defaults.
pub fn before_mallopt(parameter: c_int) {
    if [M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD, M_MMAP_MAX].contains(&parameter) {
        PROGRAM_TUNES.store(true, Relaxed);
        leave();
        if IS_STEERED.swap(false, Relaxed) {
            set_all(DEFAULT, DEFAULT, DEFAULT);
        }
    }
}
