//! Lets a fresh block go huge by a page fault, with no lasting MADV_HUGEPAGE.
//!
//! MADV_COLLAPSE first waits for a worker on every CPU, which takes a scheduler slice when all are busy. A fault does
//! not, but it needs advice, and no advice can be taken back: it can only be reversed. So a whole mapping is *held*
//! with MADV_NOHUGEPAGE before its first touch, and the hold is lifted for one block at a time. The mapping then stays
//! in one piece, and the kernel refills nothing that the program gives back.

use super::spans::Spans;
use crate::policy::params::LEAST_LARGE;
use crate::process::host::{self, Fact};
use crate::sys::Result;
use crate::sys::memory::{self, Advice};
use crate::units::Span;

/// Held memory does not merge with other memory, so each range can add two to the kernel's count of mappings.
const MOST_RANGES: usize = 16;

// The ranges keep their small holes, since what is mapped there later needs the same advice.
static HELD: Spans = Spans::new();
/// The ranges with lasting MADV_HUGEPAGE, which only `always` gives.
static ADVISED: Spans = Spans::new();
/// The parts of heaps that are left with MADV_NOHUGEPAGE after a batch of folios.
static MARKED: Spans<1> = Spans::new();
static RANGES: [(&Spans, Advice); 2] = [(&HELD, Advice::NoHuge), (&ADVISED, Advice::Huge)];

/// Whether a fault in a fresh block of `span` can be made huge.
pub fn covers(span: Span) -> bool {
    Fact::HugeUnasked.holds() || HELD.iter().any(|held| held.covers(span))
}

pub fn overlaps(span: Span) -> bool {
    HELD.iter().any(|held| held.overlaps(span))
}

/// Whether some of `span` has our lasting MADV_HUGEPAGE.
pub fn is_advised(span: Span) -> bool {
    ADVISED.iter().any(|advised| advised.overlaps(span))
}

pub fn mark(span: Span) -> Result<()> {
    memory::advise(span, Advice::NoHuge).inspect(|()| MARKED.join(span))
}

/// Holds `span`, which has no advice yet, unless the program manages huge pages itself.
pub fn take(span: Span) {
    // A large mapping may have been touched, and then merges with nothing.
    let joins = span.len() < LEAST_LARGE && HELD.iter().any(|held| held.touches(span));
    let is_possible = host::allows_huge() && !Fact::HugeUnasked.holds() && !Fact::ProgramAdvises.holds();
    if is_possible && (joins || HELD.iter().count() < MOST_RANGES) && memory::advise(span, Advice::NoHuge).is_ok() {
        Fact::Holds.set(true);
        forget(span);
        if joins { HELD.join(span) } else { _ = HELD.add(span) }
    }
}

/// Leaves all of `span` to the kernel's huge faults.
pub fn advise_huge(span: Span) -> Result<()> {
    Fact::Holds.set(true);
    forget(span);
    memory::advise(span, Advice::Huge).inspect(|()| ADVISED.join(span))
}

/// Gives a new mapping the advice of a range that `is_near`, so that the two merge as they would without us. Returns
/// whether there was one.
pub fn inherit(span: Span, is_near: fn(Span, Span) -> bool) -> bool {
    let Some(&(ranges, advice)) = RANGES.iter().find(|(ranges, _)| ranges.iter().any(|it| is_near(it, span))) else {
        return false;
    };
    if memory::advise(span, advice).is_ok() && !ranges.iter().any(|it| it.covers(span)) {
        forget(span);
        ranges.join(span);
    }
    true
}

/// `span` has other advice now.
pub fn forget(span: Span) {
    RANGES.iter().for_each(|(ranges, _)| ranges.cut(span));
    MARKED.cut(span);
}

pub fn unmapping(span: Span) {
    let is_hole = |ranges: &Spans| ranges.iter().any(|it| it.start < span.start && span.end < it.end);
    if span.len() >= LEAST_LARGE || !RANGES.iter().any(|(ranges, _)| is_hole(ranges)) {
        forget(span);
    }
}

/// A mapping keeps its advice as it moves and grows.
pub fn moved(old: Span, whole: Span) {
    let found = RANGES.iter().find(|(ranges, _)| ranges.iter().any(|it| it.contains(old.start)));
    if whole.start != old.start {
        unmapping(old);
    }
    forget(whole);
    found.inspect(|(ranges, _)| ranges.join(whole));
}

/// Runs `work` with huge pages allowed in `block`.
pub fn lifted<T>(block: Span, work: impl FnOnce() -> T) -> T {
    let held = HELD.iter().any(|held| held.covers(block)).then_some(block);
    held.inspect(|&held| _ = memory::advise(held, Advice::Huge));
    let result = work();
    held.inspect(|&held| _ = memory::advise(held, Advice::NoHuge));
    result
}

/// Runs `work` with huge pages allowed wherever in `span` we have forbidden them.
pub fn all_lifted<T>(span: Span, work: impl FnOnce() -> T) -> T {
    let advise = |advice| {
        let ours = HELD.iter().chain(MARKED.iter()).filter(|ours| ours.overlaps(span));
        ours.for_each(|ours| _ = memory::advise(ours.within(span), advice));
    };
    advise(Advice::Huge);
    let result = work();
    advise(Advice::NoHuge);
    result
}
