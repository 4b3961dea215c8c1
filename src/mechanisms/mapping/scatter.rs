//! Puts small reservations side by side that a program scatters at random (`HUGESHIM_PACK`).
//!
//! Each would have page tables to itself, and none would complete a block. Only requests that show that any address
//! will do are moved: they ask for twice their size less a page, so as to align themselves wherever they land. Each run
//! of them starts at one of the program's own addresses.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::request::{Forward, Request};
use crate::process::host;
use crate::units::{GIB, LEAST_HUGE, MIB, align_down, is_aligned};

/// Hints this far apart are not meant to be within reach of a branch, or of a short pointer.
const FAR: usize = 8 * GIB;
/// So many far hints in a row show that they are random.
const LEAST_SCATTERED: usize = 16;
/// A run stays within an aligned range of this size, so that addresses stay hard to guess.
const RUN: usize = 32 * MIB;
/// Another thread that has yet to trim its reservation is in the way for a moment. Anything else ends the run.
const MOST_MISSES: usize = 8;

// Threads race on these, and the kernel settles who gets an address.
static LAST_HINT: AtomicUsize = AtomicUsize::new(0);
static SCATTERED: AtomicUsize = AtomicUsize::new(0);
static NEXT: AtomicUsize = AtomicUsize::new(0);
static MISSES: AtomicUsize = AtomicUsize::new(0);

/// The size that the program will keep of a reservation that may go anywhere.
fn kept_len(request: Request) -> Option<usize> {
    let page = host::sizes().page;
    let kept = (request.len + page) / 2;
    let is_hint = request.address != 0 && request.flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == 0;
    if !(is_hint && kept.is_power_of_two() && kept > 2 * page && kept < LEAST_HUGE && is_aligned(request.address, kept))
    {
        return None;
    }
    let is_far = LAST_HINT.swap(request.address, Relaxed).abs_diff(request.address) >= FAR;
    let scattered = if is_far { SCATTERED.load(Relaxed) + 1 } else { 0 };
    SCATTERED.store(scattered, Relaxed);
    (scattered > LEAST_SCATTERED).then_some(kept)
}

pub fn gathered(request: Request, forward: Forward) -> Option<usize> {
    let Some(kept) = kept_len(request) else { return forward(request) };
    let next = NEXT.load(Relaxed);
    let goes_on = !is_aligned(next, RUN) && is_aligned(next, kept) && MISSES.load(Relaxed) < MOST_MISSES;
    let address = if goes_on { next } else { align_down(request.address, LEAST_HUGE) };
    let start = forward(Request { address, ..request })?;
    if start == address {
        NEXT.store(start + kept, Relaxed);
    }
    MISSES.store(if start == address { 0 } else { MISSES.load(Relaxed) + 1 }, Relaxed);
    Some(start)
}
