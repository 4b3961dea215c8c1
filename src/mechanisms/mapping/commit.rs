//! Reserve-then-commit heaps (`HUGESHIM_MMAP`). `mprotect` does not say what kind of memory it changes, so we
//! remember which ranges are the program's large anonymous reservations.

use super::Sort;
use super::spans::Spans;
use crate::units::Span;

static RESERVATIONS: Spans = Spans::new();

/// The reservation that holds `span`.
pub fn reservation(span: Span) -> Option<Span> {
    RESERVATIONS.iter().find(|reservation| reservation.covers(span) && !span.is_empty())
}

/// Notes a new mapping, which may commit or uncommit part of a reservation.
pub(super) fn mapped(span: Span, sort: Sort) {
    if reservation(span).is_none() || !matches!(sort, Sort::Private | Sort::Reservation) {
        RESERVATIONS.cut(span);
        if sort == Sort::Reservation {
            RESERVATIONS.add(span);
        }
    }
}

pub fn unmapping(span: Span) {
    RESERVATIONS.cut(span);
}
