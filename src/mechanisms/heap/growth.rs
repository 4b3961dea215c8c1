//! A chunk cut from a heap has crossed into a block. If the heap has just grown, it is padded out to the end of that
//! block, which can then go huge before the program touches it.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::chunk::{Chunk, Heap};
use super::{padding, tuning};
use crate::mechanisms::{floor, follow_up, forget, settings};
use crate::process::{self, State, host};
use crate::promoter::{self, BOOKS, Evidence, Offer, Promoter, Source};
use crate::settings::Mode;
use crate::units::{LEAST_HUGE, Span, align_up};

/// The lowest block boundary seen in the main heap, negated so that it can start as 0, and its highest end.
static MAIN_START: AtomicUsize = AtomicUsize::new(0);
static MAIN_PEAK: AtomicUsize = AtomicUsize::new(0);
/// Recent ends of heaps that could not be padded, so that a chunk which is reused there does not try again.
static UNPADDED: [AtomicUsize; 16] = [const { AtomicUsize::new(0) }; 16];

pub fn carved(chunk: Chunk) {
    let (span, heap) = (chunk.span(), chunk.heap());
    let Some(bounds) = bounds(heap, span) else { return };
    if process::state() != State::Active {
        // A small heap can cross one boundary by chance, but not two.
        let is_small = heap == Heap::Main && span.end - bounds.start < floor().min(LEAST_HUGE);
        if is_small || process::permit().is_none() {
            return;
        }
    }
    let sizes = host::sizes();
    // Without MADV_COLLAPSE a block must go huge before its first touch, so the work is done one block earlier.
    let ahead = if host::collapses() { 0 } else { sizes.huge };
    let needed = align_up(span.end + ahead, sizes.huge).min(bounds.end);
    let new = Span { start: span.start, end: (span.end + ahead).min(needed) };
    let (end, is_known) = (heap.end(), |address| BOOKS.table.get(sizes, address).is_some());
    let unpadded = UNPADDED.get(sizes.blocks_in(end) % UNPADDED.len());
    let has_grown = end < needed && unpadded.is_some_and(|seen| seen.load(Relaxed) != end);
    if sizes.blocks_from(span).next().is_none() || !has_grown && sizes.blocks_from(new).all(|b| is_known(b.start)) {
        return;
    }
    let Some(promoter) = promoter::enter() else { return };

    let has_grown = has_grown && chunk.is_below_top();
    let step = align_up(settings().top_pad, sizes.huge).max(sizes.huge);
    let target = (needed + step - sizes.huge).min(bounds.end);
    if has_grown {
        // Whatever is known of these blocks dates from before a trim.
        let peak = if heap == Heap::Main { MAIN_PEAK.fetch_max(target, Relaxed).max(target) } else { bounds.end };
        forget(Span { start: span.start + ahead, end: peak });
    }
    offer_past(&promoter, heap, bounds, span);
    // Small chunks fill a block whatever the program does with them, since glibc writes a header on each.
    let evidence = if span.len() <= 2 * sizes.page { Evidence::Filling } else { Evidence::Record };
    let is_expected = evidence == Evidence::Filling || promoter.is_trusted(Source::Heap) && !promoter.dozes();
    // Padding an arena that is filling saves time even on small pages.
    let is_useful = settings().mode == Mode::Always || is_expected && (heap != Heap::Main || !promoter.is_saving_up());
    // Padding would let `realloc` go on growing a block here that glibc should move while the copy is still small.
    let belongs_here = span.len() < tuning::mmap_threshold().max(sizes.huge);
    let padded =
        has_grown && is_useful && belongs_here && may_pad(&promoter, step + ahead) && padding::open(chunk, target);
    let whole = extent(heap, bounds);

    promoter.offer(Offer {
        source: Source::Heap,
        whole,
        new: Span { end: if padded { needed } else { new.end }, ..new },
        evidence,
    });
    if padded {
        promoter.stop_meter();
        padding::claim(chunk, target);
    }
    if let Some(unpadded) = unpadded.filter(|_| heap.end() < needed && !padded) {
        unpadded.store(end, Relaxed);
    }
    follow_up(&promoter);
}

/// Offers the blocks that filled below the floor, and an arena's first.
fn offer_past(promoter: &Promoter, heap: Heap, bounds: Span, span: Span) {
    let (head, whole) = (host::sizes().block_of(span.start), extent(heap, bounds));
    if head.start < whole.start {
        return;
    }
    if BOOKS.table.get(host::sizes(), head.start).is_none() {
        let new = Span { start: head.start.saturating_sub(floor()).max(whole.start), end: head.end };
        promoter.offer(Offer { source: Source::Heap, whole, new, evidence: Evidence::Past });
    }
    // Padding moves later chunks, and that alone makes some programs 15% faster or slower. So a full block finds out
    // first whether pages are cold, in which case the heap stays as it would be without us.
    if heap == Heap::Main {
        promoter.try_out(head);
    } else {
        promoter.look_back(head);
    }
}

fn extent(heap: Heap, bounds: Span) -> Span {
    Span { end: if heap == Heap::Main { heap.end() } else { bounds.end }, ..bounds }
}

/// From the heap's first block to the furthest that it can grow, if `span` crosses a boundary worth our attention.
fn bounds(heap: Heap, span: Span) -> Option<Span> {
    let line = Some(align_up(span.start, LEAST_HUGE)).filter(|&line| line < span.end)?;
    match heap {
        Heap::Arena(reserved) => (heap.arena_size(span.end) > floor()).then_some(reserved),
        // When brk fails, glibc carries on with the main heap in mappings elsewhere.
        Heap::Main if span.end > heap.end() => None,
        Heap::Main => {
            if !line > MAIN_START.load(Relaxed) {
                MAIN_START.fetch_max(!line, Relaxed);
            }
            Some(Span { start: !MAIN_START.load(Relaxed), end: usize::MAX / 2 })
        }
    }
}

fn may_pad(promoter: &Promoter, len: usize) -> bool {
    promoter.survey();
    promoter.has_room_for_padding() && host::can_spare(len) && tuning::keep_top(len)
}
