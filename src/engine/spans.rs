//! A small, lock-free set of ranges. When it is full, or two threads race, it forgets a range; it never invents one.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::SeqCst;

use crate::units::{LEAST_HUGE, Span};

const SLOTS: usize = 64;

/// Whoever sets `start` from 0, or swaps `end` to 0, owns the slot until it stores the other word.
struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
}

impl Slot {
    /// Returns whether it still held `span`.
    fn free(&self, span: Span) -> bool {
        self.end.compare_exchange(span.end, 0, SeqCst, SeqCst).inspect(|_| self.start.store(0, SeqCst)).is_ok()
    }
}

/// A range shorter than `LEAST` is not kept.
pub struct Spans<const LEAST: usize = LEAST_HUGE> {
    in_use: AtomicUsize,
    slots: [Slot; SLOTS],
}

impl<const LEAST: usize> Spans<LEAST> {
    pub const fn new() -> Self {
        let slots = [const { Slot { start: AtomicUsize::new(0), end: AtomicUsize::new(0) } }; SLOTS];
        Self { in_use: AtomicUsize::new(0), slots }
    }

    fn entries(&self) -> impl Iterator<Item = (&Slot, Span)> {
        self.slots.iter().take(self.in_use.load(SeqCst)).filter_map(|slot| {
            let span = Span { start: slot.start.load(SeqCst), end: slot.end.load(SeqCst) };
            (span.start != 0 && !span.is_empty() && slot.start.load(SeqCst) == span.start).then_some((slot, span))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = Span> {
        self.entries().map(|(_, span)| span)
    }

    /// Returns whether it is kept.
    pub fn add(&self, span: Span) -> bool {
        let is_claimed = |slot: &Slot| slot.start.compare_exchange(0, span.start, SeqCst, SeqCst).is_ok();
        let mut slots = self.slots.iter().enumerate().take_while(|_| span.len() >= LEAST && span.start != 0);
        let Some((index, slot)) = slots.find(|(_, slot)| is_claimed(slot)) else { return false };
        slot.end.store(span.end, SeqCst);
        self.in_use.fetch_max(index + 1, SeqCst);
        true
    }

    /// Adds `span` as one range with those that it touches.
    pub fn join(&self, span: Span) {
        let touching = self.iter().filter(|it| it.touches(span));
        let whole = touching.fold(span, |all, it| Span { start: all.start.min(it.start), end: all.end.max(it.end) });
        // The parts go only afterwards, so that no other thread finds them missing.
        let is_added = !self.iter().any(|it| it == whole) && self.add(whole);
        for (slot, part) in self.entries().filter(|&(_, part)| is_added && whole.covers(part) && part != whole) {
            slot.free(part);
        }
    }

    pub fn cut(&self, hole: Span) {
        for (slot, span) in self.entries().filter(|(_, span)| span.overlaps(hole)) {
            if slot.free(span) {
                self.add(Span { start: span.start, end: hole.start });
                self.add(Span { start: hole.end, end: span.end });
            }
        }
    }
}

#[test]
fn spans_hold_only_what_was_added_and_not_cut() {
    let (spans, mut model, mut random) = (<Spans>::new(), [false; 64], fastrand::Rng::with_seed(3));
    for _ in 0..2_000 {
        let first = random.usize(1..64);
        let blocks = first..random.usize(first + 1..=64.min(first + 9));
        let span = Span { start: blocks.start * LEAST_HUGE, end: blocks.end * LEAST_HUGE };
        let adds = random.bool();
        match (adds, random.bool()) {
            (true, true) => spans.join(span),
            (true, false) => _ = (spans.cut(span), spans.add(span)),
            (false, _) => spans.cut(span),
        }
        model[blocks].fill(adds);
        let held = std::array::from_fn(|block| spans.iter().any(|span| span.contains(block * LEAST_HUGE)));
        assert_eq!(held, model);
    }
}
