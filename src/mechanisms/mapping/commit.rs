//! Reserve-then-commit heaps (`HUGESHIM_MMAP`). `mprotect` does not say what kind of memory it changes, so we
//! remember which ranges are the program's anonymous reservations.

use super::Sort;
use crate::engine::{Spans, hold};
use crate::mechanisms::settings;
use crate::policy::params::LEAST_SPAN;
use crate::settings::Mode;
use crate::units::Span;

static LARGE: Spans = Spans::new();
/// There can be thousands of these, so each is kept only until part of it is committed.
static SMALL: Spans<{ 2 * LEAST_SPAN }> = Spans::new();

fn reservation<const LEAST: usize>(set: &Spans<LEAST>, span: Span) -> Option<Span> {
    set.iter().find(|reservation| reservation.covers(span) && !span.is_empty())
}

pub fn is_reserved(span: Span) -> bool {
    reservation(&LARGE, span).is_some()
}

/// The reservation around `span`, if it may still be held. `always` advises large commits instead.
pub fn unadvised(span: Span) -> Span {
    let may_hold = |&whole: &Span| !hold::overlaps(whole) && settings().mode != Mode::Always;
    reservation(&LARGE, span).filter(may_hold).unwrap_or_default()
}

/// Notes that `span` has been made writable. Returns whether it is part of a reservation.
pub fn commits(span: Span) -> bool {
    is_reserved(span) || reservation(&SMALL, span).inspect(|&whole| SMALL.cut(whole)).is_some()
}

/// Notes a new mapping, which may commit or uncommit part of a reservation.
pub(super) fn mapped(span: Span, sort: Sort) {
    if !is_reserved(span) || !matches!(sort, Sort::Private | Sort::Reservation) {
        unmapping(span);
        if sort == Sort::Reservation {
            _ = LARGE.add(span) || SMALL.add(span);
        }
    }
}

pub fn unmapping(span: Span) {
    LARGE.cut(span);
    SMALL.cut(span);
}
