//! Small mappings share huge pages (`HUGESHIM_PACK`).
//!
//! Those of a call site that fills its mappings are cut from a *slab*: a block with our advice. They are cut from the top
//! down, as the kernel would place them, and are ordinary mappings from then on. The uncut rest is unmapped as soon as any
//! call would change an address in it.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, AtomicUsize};

use libc::{MAP_NORESERVE, c_int};
use spin::mutex::SpinMutex;

use crate::engine::{self, Change, board};
use crate::policy::{Backing, Kind};
use crate::process::{self, host};
use crate::sys::memory::{self, PRIVATE, READ_WRITE};
use crate::units::{Span, align_down};

/// The top of the uncut rest, which runs down to a block boundary. Whoever swaps it out owns that rest. Mappings with and
/// without MAP_NORESERVE are accounted differently, so each sort has its own.
#[unsafe(link_section = ".data")]
static TOPS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; _];
/// A thread that finds another making a slab lets the kernel serve it.
static MAKING: SpinMutex<()> = SpinMutex::new(());
/// The slabs in a row that were dropped with much of them uncut. Each doubles the bytes that then go to the kernel.
static WASTED: AtomicU32 = AtomicU32::new(0);
static UNTIL_RETRY: AtomicUsize = AtomicUsize::new(0);

fn rest(top: usize) -> Span {
    Span { start: align_down(top, host::sizes().huge), end: top }
}

fn cut(top: &AtomicUsize, len: usize) -> Option<usize> {
    Some(top.fetch_update(SeqCst, SeqCst, |top| (rest(top).len() >= len).then(|| top - len)).ok()? - len)
}

/// The address of `len` fresh bytes, which is less than a block.
pub fn carve(len: usize, flags: c_int, site: usize) -> Option<usize> {
    if flags & !MAP_NORESERVE != PRIVATE || !board::is_trusted(site) {
        return None;
    }
    let top = TOPS.get(usize::from(flags & MAP_NORESERVE != 0))?;
    if let Some(piece) = cut(top, len) {
        return Some(piece);
    }
    let is_waiting = UNTIL_RETRY.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(len)).is_ok();
    if is_waiting || board::backing() != Backing::Huge || !process::can_spare(host::sizes().huge) {
        return None;
    }
    let _making = MAKING.try_lock()?;
    cut(top, len).or_else(|| renew(top, len, flags, site))
}

/// Cuts a piece from a new block.
fn renew(top: &AtomicUsize, len: usize, flags: c_int, site: usize) -> Option<usize> {
    let (sizes, permit) = (host::sizes(), process::permit()?);
    let old = rest(top.swap(0, SeqCst));
    let map_block = |start| memory::map_at(Span::at(start, sizes.huge), READ_WRITE, flags).ok();
    // A block directly below the old rest lets the piece span both, so that nothing is wasted.
    let below = old.start.checked_sub(sizes.huge).and_then(map_block);
    let block = below.or_else(|| map_block(memory::free_address(sizes, sizes.huge, 0)?));
    drop(permit);
    if old.start != 0 {
        WASTED.store(0, Relaxed);
    }
    if let Some(block) = block {
        engine::serve(block, Change::Mapped, Kind::Pack, site);
    }
    // A piece must be one mapping, or it could not be remapped, and the kernel does not always merge the two.
    let is_merged = || {
        process::permit().is_some_and(|_permit| memory::is_one_mapping(Span { start: old.start - sizes.page, ..old }))
    };
    let spans_both = below.is_some() && !old.is_empty() && is_merged();
    if !spans_both {
        discard(old);
    }
    let piece = if spans_both { old.end } else { block?.end } - len;
    top.store(piece, SeqCst);
    Some(piece)
}

fn discard(rest: Span) {
    if !rest.is_empty() {
        engine::release(rest, Change::Unmapped);
        // SAFETY: the caller has swapped it out, and the program has never been given any of it.
        unsafe { memory::unmap(rest) };
    }
}

/// Returns whether there were any.
#[inline]
fn drop_if(condition: impl Fn(Span) -> bool) -> bool {
    let mut has_dropped = false;
    for top in &TOPS {
        let take = |top| (top != 0 && !rest(top).is_empty() && condition(rest(top))).then_some(0);
        if let Ok(uncut) = top.fetch_update(SeqCst, SeqCst, take).map(rest) {
            if uncut.len() >= host::sizes().huge / 8 {
                UNTIL_RETRY.store(uncut.len() << WASTED.fetch_add(1, Relaxed).min(16), Relaxed);
            }
            discard(uncut);
            has_dropped = true;
        }
    }
    has_dropped
}

#[inline]
pub fn vacate(span: Span) {
    drop_if(|rest| rest.overlaps(span));
}

/// A slab that loses a piece is no longer a huge page, and its rest is no better than any other memory.
#[inline]
pub fn vacate_block(span: Span) {
    drop_if(|rest| !span.is_empty() && host::sizes().block_of(rest.start).overlaps(span));
}

/// Returns whether there were any.
pub fn drop_slabs() -> bool {
    drop_if(|_| true)
}
