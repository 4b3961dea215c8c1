//! Small mappings share huge pages (`HUGESHIM_PACK`).
//!
//! At first the kernel places them, and a block is judged once neighbours have completed it. By then most of its
//! faults have been taken. So while earlier blocks prove dense, pieces are cut from a *slab*: a block that is huge
//! already. They are cut from the top down, as the kernel would place them, and are ordinary mappings from then on.
//! The uncut rest is unmapped as soon as any call names an address in it.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use libc::{MAP_NORESERVE, c_int};

use crate::mechanisms::{follow_up, forget, settings};
use crate::process::host;
use crate::promoter::{self, Offer, Source};
use crate::settings::Mode;
use crate::sys::memory::{self, Advice, PRIVATE, READ_WRITE};
use crate::units::{Span, align_down};

/// The top of each slab's uncut rest, which runs down to a block boundary. Whoever swaps one out owns that rest.
/// Mappings with and without MAP_NORESERVE are accounted differently, so each has a slab.
static TOPS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
/// After the policy has refused a slab, this many more bytes go to the kernel before it is asked again.
static UNTIL_RETRY: AtomicUsize = AtomicUsize::new(0);

fn rest(top: usize) -> Span {
    Span { start: align_down(top, host::sizes().huge), end: top }
}

/// The address of `len` fresh bytes, which is less than a block.
pub fn carve(len: usize, flags: c_int) -> Option<usize> {
    let slot = TOPS.get(usize::from(flags & MAP_NORESERVE != 0)).filter(|_| flags & !MAP_NORESERVE == PRIVATE)?;
    if let Ok(top) = slot.fetch_update(SeqCst, SeqCst, |top| (rest(top).len() >= len).then(|| top - len)) {
        return Some(top - len);
    }
    if UNTIL_RETRY.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(len).filter(|&left| left > 0)).is_ok() {
        return None;
    }
    let promoter = promoter::enter()?;
    let sizes = host::sizes();
    let allowed = promoter.would_promote(Source::Pack) && host::can_spare(sizes.huge);
    UNTIL_RETRY.store(if allowed { 0 } else { sizes.huge }, Relaxed);
    allowed.then_some(())?;

    // A block directly below the old rest lets the piece span both, so that nothing is wasted.
    let old = rest(slot.swap(0, SeqCst));
    let below = old.start.checked_sub(sizes.huge).filter(|_| old.len() < len).and_then(|start| map_block(start, flags));
    // A piece must be one mapping, or it could not be remapped, and the kernel does not always merge the two.
    let spans_both = below.is_some() && old.len() > sizes.page && memory::is_one_mapping_around(sizes, old.start);
    if !spans_both {
        discard(old);
    }
    let block = below.or_else(|| map_block(memory::free_address(sizes, sizes.huge, 0)?, flags))?;
    let piece = if spans_both { old.end } else { block.end } - len;
    forget(block);
    promoter.offer(Offer::mapping(Source::Pack, block));
    discard(rest(slot.swap(piece, SeqCst)));
    follow_up(&promoter);
    Some(piece)
}

/// Without MADV_COLLAPSE, promotion leaves advice on a slab. The next one merges with it only if it has the same.
fn map_block(start: usize, flags: c_int) -> Option<Span> {
    let block = memory::map_at(Span::at(start, host::sizes().huge), READ_WRITE, flags).ok()?;
    let always = settings().mode == Mode::Always;
    if !host::collapses() && (always || !host::is_huge_unasked()) {
        let _ = memory::advise(block, if always { Advice::Huge } else { Advice::NoHuge });
    }
    Some(block)
}

fn discard(rest: Span) {
    if !rest.is_empty() {
        forget(rest);
        // SAFETY: the caller has swapped it out, and the program has never been given any of it.
        unsafe { memory::unmap(rest) };
    }
}

fn drop_if(condition: impl Fn(Span) -> bool) -> bool {
    let taken = TOPS.iter().filter_map(|slot| {
        slot.fetch_update(SeqCst, SeqCst, |top| (!rest(top).is_empty() && condition(rest(top))).then_some(0)).ok()
    });
    taken.map(|top| discard(rest(top))).count() > 0
}

pub fn vacate(span: Span) {
    drop_if(|rest| rest.overlaps(span));
}

/// A slab that loses a piece is no longer a huge page, and its rest is no better than any other memory.
pub fn vacate_block(span: Span) {
    drop_if(|rest| host::sizes().block_of(rest.start).overlaps(span));
}

/// Returns whether there were any.
pub fn drop_slabs() -> bool {
    drop_if(|_| true)
}
