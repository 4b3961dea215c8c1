//! Lets a fresh block go huge by a page fault, with no lasting MADV_HUGEPAGE.
//!
//! MADV_COLLAPSE first waits for a worker on every CPU, which takes a scheduler slice when all are busy. A fault does
//! not, but it needs advice, and no advice can be taken back: it can only be reversed. So a whole mapping is *held*
//! with MADV_NOHUGEPAGE before its first touch, and the hold is lifted for one block at a time. The mapping then stays
//! in one piece, and the kernel refills nothing that the program gives back.

use super::spans::Spans;
use crate::policy::params::LEAST_LARGE;
use crate::process::host::{self, Fact};
use crate::sys::memory::{self, Advice};
use crate::units::Span;

/// Held memory does not merge with other memory, so each range can add two to the kernel's count of mappings.
const MOST_RANGES: usize = 16;

/// The ranges keep their small holes, since what is mapped there later must be held too.
static HELD: Spans = Spans::new();

/// Whether a fault in a fresh block of `span` can be made huge.
pub fn covers(span: Span) -> bool {
    Fact::HugeUnasked.holds() || HELD.iter().any(|held| held.covers(span))
}

pub fn overlaps(span: Span) -> bool {
    HELD.iter().any(|held| held.overlaps(span))
}

/// Whether `span` overlaps a held range or lies next to one.
pub fn touches(span: Span) -> bool {
    HELD.iter().any(|held| held.start <= span.end && span.start <= held.end)
}

/// Holds `span`, which has no advice yet, unless the program manages huge pages itself.
pub fn take(span: Span) {
    // A large mapping may have been touched, and then merges with nothing.
    let joins = span.len() < LEAST_LARGE && touches(span);
    let is_possible = host::allows_huge() && !Fact::HugeUnasked.holds() && !Fact::ProgramAdvises.holds();
    if is_possible && (joins || HELD.iter().count() < MOST_RANGES) && memory::advise(span, Advice::NoHuge).is_ok() {
        forget(span);
        if joins { HELD.join(span) } else { _ = HELD.add(span) }
    }
}

/// Holds a new mapping that would otherwise not merge with its held neighbours, as it does without us.
pub fn extend(span: Span) {
    if memory::advise(span, Advice::NoHuge).is_ok() && !covers(span) {
        HELD.join(span);
    }
}

/// `span` has other advice now.
pub fn forget(span: Span) {
    HELD.cut(span);
}

pub fn unmapping(span: Span) {
    if span.len() >= LEAST_LARGE || !HELD.iter().any(|held| held.start < span.start && span.end < held.end) {
        forget(span);
    }
}

/// A mapping keeps its advice as it moves and grows.
pub fn moved(old: Span, whole: Span) {
    let was_held = HELD.iter().any(|held| held.contains(old.start));
    if whole.start != old.start {
        unmapping(old);
    }
    if was_held { HELD.join(whole) } else { forget(whole) }
}

/// Runs `work` with huge pages allowed in the held parts of `span`.
pub fn lifted<T>(span: Span, work: impl FnOnce() -> T) -> T {
    let held = HELD.iter().find(|held| held.overlaps(span)).map(|held| held.within(span));
    held.inspect(|&held| _ = memory::advise(held, Advice::Huge));
    let result = work();
    held.inspect(|&held| _ = memory::advise(held, Advice::NoHuge));
    result
}
