//! Small mappings share huge pages (`HUGESHIM_PACK`).
//!
//! At first the kernel places them, and a block is judged once neighbours have completed it. By then most of its
//! faults have been taken. So while earlier blocks prove dense, pieces are cut from a *slab*: a block that is huge
//! already. They are cut from the top down, as the kernel would place them, and are ordinary mappings from then on.
//! The uncut rest is unmapped as soon as any call names an address in it.

use core::mem::replace;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use libc::{MAP_NORESERVE, c_int};
use spin::mutex::SpinMutex;

use crate::engine::{self, Visit, hold};
use crate::mechanisms::{follow_up, forget};
use crate::policy::{Backing, Change, Job, Kind};
use crate::process::host;
use crate::sys::memory::{self, PRIVATE, READ_WRITE};
use crate::units::{MIB, Span, align_down};

/// A thread that finds another making a slab makes one of its own, up to this many. The kernel serves the others.
const MOST_MAKERS: usize = 4;
/// Among such threads, a run of slabs that is new, or that meets another, starts this far down to leave room.
const ROOM_FOR_RUN: usize = 256 * MIB;
/// That happens only so often, since it uses up address space.
const MOST_JUMPS: usize = 32;

struct Slab {
    /// The top of the uncut rest, which runs down to a block boundary. Whoever swaps it out owns that rest.
    top: AtomicUsize,
    /// Holds whether one has been made before.
    making: SpinMutex<bool>,
}

/// Mappings with and without MAP_NORESERVE are accounted differently, so each sort has its own.
static SLABS: [[Slab; MOST_MAKERS]; 2] =
    [const { [const { Slab { top: AtomicUsize::new(0), making: SpinMutex::new(false) } }; _] }; _];
static WAS_CONTENDED: AtomicBool = AtomicBool::new(false);
static JUMPS: AtomicUsize = AtomicUsize::new(0);
/// After the policy has refused a slab, this many more bytes go to the kernel before it is asked again.
static UNTIL_RETRY: AtomicUsize = AtomicUsize::new(0);
/// The slabs in a row that were dropped with much of them uncut. Each doubles the wait for the next.
static WASTED: AtomicU32 = AtomicU32::new(0);

fn rest(top: usize) -> Span {
    Span { start: align_down(top, host::sizes().huge), end: top }
}

/// The address of `len` fresh bytes, which is less than a block.
pub fn carve(len: usize, flags: c_int) -> Option<usize> {
    let slabs = SLABS.get(usize::from(flags & MAP_NORESERVE != 0)).filter(|_| flags & !MAP_NORESERVE == PRIVATE)?;
    if let Some(piece) = slabs.iter().find_map(|slab| slab.cut(len)) {
        return Some(piece);
    }
    if UNTIL_RETRY.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(len).filter(|&left| left > 0)).is_ok() {
        return None;
    }
    let visit = engine::enter()?;
    let huge = host::sizes().huge;
    let backing = engine::inspect(|policy, params| policy.backing_for(params, Kind::Pack));
    let allowed = backing == Some(Backing::Huge) && host::can_spare(huge);
    UNTIL_RETRY.store(if allowed { 0 } else { huge }, Relaxed);
    allowed.then_some(())?;

    let piece = slabs.iter().find_map(|slab| {
        let making = slab.making.try_lock();
        WAS_CONTENDED.fetch_or(making.is_none(), Relaxed);
        making.map(|mut made| slab.cut(len).or_else(|| slab.renew(&visit, len, flags, !replace(&mut made, true))))
    });
    follow_up(&visit, 0);
    piece?
}

impl Slab {
    fn cut(&self, len: usize) -> Option<usize> {
        Some(self.top.fetch_update(SeqCst, SeqCst, |top| (rest(top).len() >= len).then(|| top - len)).ok()? - len)
    }

    /// Cuts a piece from a new block. The caller holds `making`.
    fn renew(&self, visit: &Visit, len: usize, flags: c_int, is_first: bool) -> Option<usize> {
        // A block directly below the old rest lets the piece span both, so that nothing is wasted.
        let (sizes, old) = (host::sizes(), rest(self.top.swap(0, SeqCst)));
        let below = old.start.checked_sub(sizes.huge).and_then(|start| map_block(start, flags));
        if below.is_none() {
            discard(old);
        }
        if old.start != 0 {
            WASTED.store(0, Relaxed);
        }
        let is_in_the_way = (is_first || old.start != 0) && WAS_CONTENDED.load(Relaxed);
        let jumps = || is_in_the_way && JUMPS.fetch_add(1, Relaxed) < MOST_JUMPS && host::is_unlimited();
        let room = || if jumps() { ROOM_FOR_RUN } else { 0 };
        let block = below.or_else(|| map_block(memory::free_address(sizes, sizes.huge + room(), 0)?, flags))?;
        forget(block);
        engine::note(block, Change::Mapped(Kind::Pack));
        visit.run(Job::fresh(block));
        // A piece must be one mapping, or it could not be remapped, and the kernel does not always merge the two.
        let spans_both = below.is_some() && old.len() > sizes.page && memory::is_one_mapping_around(sizes, old.start);
        if below.is_some() && !spans_both {
            discard(old);
        }
        let piece = if spans_both { old.end } else { block.end } - len;
        self.top.store(piece, SeqCst);
        Some(piece)
    }
}

fn map_block(start: usize, flags: c_int) -> Option<Span> {
    let block = memory::map_at(Span::at(start, host::sizes().huge), READ_WRITE, flags).ok()?;
    hold::inherit(block, Span::overlaps);
    Some(block)
}

fn discard(rest: Span) {
    if !rest.is_empty() {
        engine::while_moving(rest, || {
            // SAFETY: the caller has swapped it out, and the program has never been given any of it.
            unsafe { memory::unmap(rest) };
            hold::unmapping(rest);
            engine::released(rest, Change::Unmapped);
        });
    }
}

fn drop_if(condition: impl Fn(Span) -> bool) -> bool {
    let taken = SLABS.as_flattened().iter().filter_map(|slab| {
        slab.top.fetch_update(SeqCst, SeqCst, |top| (!rest(top).is_empty() && condition(rest(top))).then_some(0)).ok()
    });
    let drop = |rest: Span| {
        if rest.len() >= host::sizes().huge / 8 {
            UNTIL_RETRY.store(rest.len() << WASTED.fetch_add(1, Relaxed).min(16), Relaxed);
        }
        discard(rest);
    };
    taken.map(rest).map(drop).count() > 0
}

pub fn vacate(span: Span) {
    drop_if(|rest| rest.overlaps(span));
}

/// A slab that loses a piece is no longer a huge page, and its rest is no better than any other memory.
pub fn vacate_block(span: Span) {
    drop_if(|rest| !span.is_empty() && host::sizes().block_of(rest.start).overlaps(span));
}

/// Returns whether there were any.
pub fn drop_slabs() -> bool {
    drop_if(|_| true)
}
