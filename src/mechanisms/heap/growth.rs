//! A chunk cut from a heap has crossed a *line*. If that is new ground, the heap is padded out by one step, which can
//! then be served before the program touches it.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::{LINE, padding, tuning};
use crate::engine::{self, hold};
use crate::mechanisms::{follow_up, settings};
use crate::policy::{Backing, Change, Event, Job, Kind, Params, Policy};
use crate::process::{self, folios, host};
use crate::settings::Mode;
use crate::sys::chunk::{ARENA_HEAP, Chunk, Heap, SMALLEST};
use crate::units::{KIB, LEAST_HUGE, MIB, Span, align_down, align_up};

/// A smaller heap does not repay the reading of the host.
const LEAST_SERVED: usize = MIB;
/// A visit costs as much as faulting in half of this, and half of the last batch is wasted. So the best batch is the
/// geometric mean of this and the heap's size.
const VISIT_BYTES: usize = 32 * KIB;
/// glibc writes a header on each chunk. If every chunk on this many lines is a page or less, all pages are in use.
const LINES_OF_PROOF: usize = 8;

/// How far a heap has come. Threads race on it, and two heaps may take turns with one, so it is only a hint.
struct Front {
    start: AtomicUsize,
    /// The end of what the engine has been told of, or 0.
    served: AtomicUsize,
    /// The highest line crossed, and the start of the run of lines up to it that small chunks crossed.
    line: AtomicUsize,
    small_from: AtomicUsize,
    /// The end of what is known to be in use.
    proven: AtomicUsize,
    /// How far past `served` the next visit comes, while there is nothing to serve.
    lag: AtomicUsize,
    /// The latest padding was for a huge page.
    goes_huge: AtomicBool,
}

impl Front {
    const fn new() -> Self {
        let [start, served, line, small_from, proven, lag] = [const { AtomicUsize::new(0) }; _];
        Self { start, served, line, small_from, proven, lag, goes_huge: AtomicBool::new(false) }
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
            front.rewind(0);
        }
        Some(front)
    }

    fn note_crossing(&self, span: Span, line: usize) {
        let last = self.line.load(Relaxed);
        if line > last {
            self.line.store(line, Relaxed);
            if line != last + LINE || span.len() > host::sizes().page + 2 * SMALLEST {
                self.small_from.store(line + LINE, Relaxed);
            }
        }
    }

    /// Returns what had been served above `low`.
    fn rewind(&self, low: usize) -> Span {
        [&self.line, &self.proven].into_iter().for_each(|word| word.store(0, Relaxed));
        Span { start: low, end: self.served.swap(low, Relaxed) }
    }

    /// What small chunks have filled since last time, if their run has reached `line`. It is taken to go on to `end`.
    fn take_proven(&self, line: usize, end: usize) -> Span {
        let run = Span { start: self.small_from.load(Relaxed).saturating_sub(LINE), end: line.min(end) };
        if run.len() < LINES_OF_PROOF * LINE {
            return Span::default();
        }
        Span { start: run.start.max(self.proven.swap(end, Relaxed)), end }
    }
}

pub fn carved(chunk: Chunk) {
    let (span, Some(heap), sizes) = (chunk.span(), chunk.heap(), host::sizes()) else { return };
    let Some(front) = Front::of(heap, span) else { return };
    let (end, line) = (align_down(heap.end(), sizes.page), align_down(span.end + SMALLEST, LINE));
    if end < front.served.load(Relaxed) {
        // glibc has given back the top of the heap.
        let low = if chunk.is_below_top() { align_up(span.start, sizes.page).min(end) } else { end };
        let gone = front.rewind(low);
        hold::forget(gone);
        engine::released(gone, Change::Unmapped);
    }
    front.note_crossing(span, line);
    // Only an untouched block goes huge by a fault, so the heap is padded before the next chunk makes glibc grow it.
    let early = if front.goes_huge.load(Relaxed) { (2 * span.len()).clamp(LINE + LINE / 2, sizes.huge) } else { 0 };
    let (start, served) = (align_up(front.start.load(Relaxed), sizes.page), front.served.load(Relaxed));
    let size = heap.size(start, span.end);
    let is_below_floor = size < settings().floor && settings().mode != Mode::Always;
    // A folio too must be made before its first touch, for which one line is early enough. Arenas got fewer batches that
    // way, so they go without the first folio of each step.
    let folio = folios::size().filter(|_| is_below_floor && heap == Heap::Main);
    let notice = early.max(folio.map_or(0, |_| LINE));
    let is_new = span.end + notice > served + front.lag.load(Relaxed) && (end > served || notice > 0);
    if !is_new || size < LEAST_SERVED || engine::is_resting() {
        return;
    }
    let is_small = is_below_floor && heap != Heap::Main;
    let permit = process::interruptible_permit();
    let ask = |policy: &Policy, params: &Params| (step(policy, params, size, is_small), policy.spare(params));
    let (step, spare) = permit.as_ref().and_then(|_| engine::inspect(ask)).unwrap_or_default();
    let (untouched, goes_huge) = (align_up(heap.end(), sizes.huge), step == Some(sizes.huge));
    let (padding, target) = step
        .and_then(|step| match folio {
            _ if goes_huge => pad(chunk, step, early, spare),
            Some(folio) => pad(chunk, step.max(folio), LINE, spare),
            None => pad(chunk, step, 0, spare),
        })
        .unzip();
    front.goes_huge.store(goes_huge && target.is_some(), Relaxed);
    drop(permit);
    let Some(visit) = engine::enter() else { return };

    let end = target.unwrap_or(end);
    front.served.store(end, Relaxed);
    front.lag.store(if step.is_some() { 0 } else { (4 * front.lag.load(Relaxed) + LINE / 4).min(LEAST_HUGE) }, Relaxed);

    let new = align_down(span.start, sizes.page).max(served);
    engine::note(Span { start: served.max(start), end: new }, Change::Mapped(Kind::Heap));
    engine::note(front.take_proven(line, (line + early).min(new)), Change::Used);
    let own = Span { start: new, end };
    engine::note(own, Change::Mapped(Kind::Heap));
    if is_below_floor && step.is_some() && !goes_huge {
        visit.start_clock();
        folios::read();
    }
    visit.run(Job {
        is_small,
        may_mark: is_below_floor,
        unadvised: Span { start: untouched, end },
        ..Job::owning(own)
    });
    padding.and_then(|padding| visit.tell(Event::Padded(padding)));
    follow_up(&visit, own.len());
    drop(visit);
    target.inspect(|&target| padding::claim(chunk, target));
}

/// The boundary that the heap is to be padded to, if the padding would be served.
fn step(policy: &Policy, params: &Params, size: usize, is_small: bool) -> Option<usize> {
    match policy.backing_for(params, Kind::Heap) {
        Backing::Small => None,
        Backing::Huge if !is_small => Some(params.sizes.huge),
        _ => Some((1 << size.checked_ilog2()?.midpoint(VISIT_BYTES.ilog2())).clamp(2 * LINE, LEAST_HUGE)),
    }
}

/// Returns the padding that is to be charged, which fits in `spare`, and the heap's new end. A larger pad that the user
/// has asked for lies between the two.
fn pad(chunk: Chunk, step: usize, early: usize, spare: usize) -> Option<(Span, usize)> {
    let (span, heap, huge) = (chunk.span(), chunk.heap()?, host::sizes().huge);
    let extra = if step == huge { align_up(settings().top_pad, huge).saturating_sub(huge) } else { 0 };
    let end = align_up((span.end + SMALLEST).max(heap.end()) + early, step).min(heap.limit());
    let (charged, target) =
        (Span { start: align_down(heap.end(), host::sizes().page), end }, (end + extra).min(heap.limit()));
    // Padding would let `realloc` go on growing a block here that glibc should move while the copy is still small.
    let belongs_here = span.len() < tuning::mmap_threshold().max(huge);
    let len = step + extra + early;
    let is_possible = target > heap.end() && charged.len() <= spare && belongs_here && chunk.is_below_top();
    (is_possible && host::can_spare(len) && tuning::keep_top(len) && padding::open(chunk, target))
        .then_some((charged, target))
}
