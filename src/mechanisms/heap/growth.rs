//! A chunk cut from a heap has crossed a line. If that is new ground, the heap is padded out by one step, which can
//! then be served before the program touches it.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::padding;
use super::tuning::{self, LINE};
use crate::engine::{self, Change, board};
use crate::mechanisms::settings;
use crate::policy::{Backing, Kind};
use crate::process::{self, folios, host};
use crate::settings::Mode;
use crate::sys::chunk::{ARENA_HEAP, Chunk, Heap, SMALLEST};
use crate::units::{KIB, LEAST_HUGE, MIB, Span, align_down, align_up};

/// A smaller heap does not repay the reading of the host.
const LEAST_SERVED: usize = MIB;
/// A visit costs as much as faulting in half of this, and half of the last batch is wasted. So the best batch is the
/// geometric mean of this and the heap's size.
const VISIT_BYTES: usize = 32 * KIB;

/// How far a heap has come. Threads race on it, and two heaps may take turns with one, so it is only a hint.
struct Front {
    start: AtomicUsize,
    /// Where glibc last had its end, and the end of what the engine has been told of.
    end: AtomicUsize,
    served: AtomicUsize,
    /// The latest padding was for a huge page.
    goes_huge: AtomicBool,
}

impl Front {
    const fn new() -> Self {
        let [start, end, served] = [const { AtomicUsize::new(0) }; _];
        Self { start, end, served, goes_huge: AtomicBool::new(false) }
    }

    fn of(heap: Heap, span: Span) -> Option<&'static Self> {
        #[unsafe(link_section = ".data")]
        static MAIN: Front = Front::new();
        static ARENAS: [Front; 256] = [const { Front::new() }; _];
        let (front, start) = match heap {
            Heap::Arena(reserved) => (ARENAS.get(reserved.start / ARENA_HEAP % ARENAS.len())?, reserved.start),
            // When brk fails, glibc carries on with the main heap in mappings elsewhere.
            Heap::Main if span.end > heap.end() => return None,
            Heap::Main => (&MAIN, Some(MAIN.start.load(Relaxed)).filter(|&start| start != 0).unwrap_or(span.start)),
        };
        if front.start.load(Relaxed) != start {
            front.start.store(start, Relaxed);
            front.end.store(0, Relaxed);
            front.served.store(0, Relaxed);
            if heap != Heap::Main && heap.size(0, 0) == 0 {
                tuning::note_arena();
            }
        }
        Some(front)
    }

    /// The heap now ends at `end`. Returns whether that is lower than before, so that glibc has given back its top.
    fn follow_end(&self, chunk: Chunk, end: usize) -> bool {
        let earlier = self.end.load(Relaxed);
        if end != earlier {
            self.end.store(end, Relaxed);
        }
        if end < earlier {
            let low =
                if chunk.is_below_top() { align_up(chunk.span().start, host::sizes().page).min(end) } else { end };
            let served = self.served.fetch_min(low, Relaxed);
            self.goes_huge.store(false, Relaxed);
            engine::released(Span { start: low, end: served }, Change::Unmapped);
            if let Some(Heap::Arena(reserved)) = chunk.heap() {
                engine::trimmed_from_arena(Span { start: low, end: served }.within(reserved));
            }
        }
        end < earlier
    }
}

pub fn carved(chunk: Chunk) {
    let (span, Some(heap), sizes) = (chunk.span(), chunk.heap(), host::sizes()) else { return };
    let Some(front) = Front::of(heap, span) else { return };
    let end = align_down(heap.end(), sizes.page);
    let was_trimmed = front.follow_end(chunk, end);
    // Only an untouched block goes huge by a fault, so the heap is padded before the next chunk makes glibc grow it.
    let early = if front.goes_huge.load(Relaxed) { (2 * span.len()).clamp(LINE + LINE / 2, sizes.huge) } else { 0 };
    let (start, served) = (align_up(front.start.load(Relaxed), sizes.page), front.served.load(Relaxed));
    let size = heap.size(start, span.end);
    let is_below_floor = size < settings().floor && settings().mode != Mode::Always;
    // Multi-size THP too must come before the first touch, for which one line is early enough.
    let folio = if is_below_floor && heap == Heap::Main { folios::size() } else { None };
    let notice = early.max(folio.map_or(0, |_| LINE));
    let backing = board::backing();
    let lag = if backing == Backing::Small && served > 0 { LEAST_SERVED } else { 0 };
    let is_new = span.end + notice > served + lag && (end > served || notice > 0);
    if !is_new || size < LEAST_SERVED || !process::wake() || board::is_left_alone(Kind::Heap, 0) {
        return;
    }

    let goes_huge = backing == Backing::Huge && !(is_below_floor && heap != Heap::Main);
    let target = match (backing, folio) {
        _ if goes_huge => pad(chunk, sizes.huge, early),
        (Backing::Small, _) => None,
        (_, Some(folio)) => pad(chunk, batch_step(size).max(folio), LINE),
        (_, None) => pad(chunk, batch_step(size), 0),
    };
    front.goes_huge.store(goes_huge && target.is_some(), Relaxed);
    let own = Span { start: align_down(span.start, sizes.page).max(served), end: target.unwrap_or(end) };
    front.served.fetch_max(own.end, Relaxed);
    engine::note(Span { start: served.max(start), end: own.start }, Change::Found, Kind::Heap);
    if !own.is_empty() {
        engine::serve(own, Change::Mapped, Kind::Heap, 0);
    }
    // glibc has written a header at each end of the chunk. Unless they had advice before a trim, those blocks are small.
    for block in [span.start, span.end].map(|header| sizes.block_of(header)) {
        if own.covers(block) && !was_trimmed {
            engine::note(block, Change::Found, Kind::Heap);
        }
    }
    if let Some(target) = target {
        padding::claim(chunk, target);
        front.end.store(align_down(heap.end(), sizes.page), Relaxed);
    }
}

fn batch_step(size: usize) -> usize {
    (1 << size.max(1).ilog2().midpoint(VISIT_BYTES.ilog2())).clamp(2 * LINE, LEAST_HUGE)
}

/// Returns the heap's new end, which lies on a multiple of `step`.
fn pad(chunk: Chunk, step: usize, early: usize) -> Option<usize> {
    let (span, heap, huge) = (chunk.span(), chunk.heap()?, host::sizes().huge);
    let extra = if step == huge { align_up(settings().top_pad, huge).saturating_sub(huge) } else { 0 };
    let target = (align_up((span.end + SMALLEST).max(heap.end()) + early, step) + extra).min(heap.limit());
    // Padding would let `realloc` go on growing a block here that glibc should move while the copy is still small.
    let belongs_here = span.len() < tuning::mmap_threshold().max(huge);
    let len = step + extra + early;
    let is_possible = target > heap.end() && belongs_here && chunk.is_below_top() && process::can_spare(len);
    if is_possible && tuning::keep_top(len) && padding::open(chunk, target) { Some(target) } else { None }
}
