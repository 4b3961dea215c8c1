//! Reserve-then-commit heaps (`HUGESHIM_MMAP`). `mprotect` does not say what kind of memory it changes, so we
//! remember which ranges are the program's large anonymous reservations.

use super::Kind;
use super::spans::Spans;
use crate::units::Span;

static RESERVATIONS: Spans = Spans::new();

/// The reservation that holds `span`.
pub fn reservation(span: Span) -> Option<Span> {
    RESERVATIONS.iter().find(|reservation| reservation.covers(span) && !span.is_empty())
}

/// Notes a new mapping. If it commits or uncommits part of a reservation, returns that reservation.
pub(super) fn mapped(span: Span, kind: Kind) -> Option<Span> {
    let within = reservation(span).filter(|_| matches!(kind, Kind::Private | Kind::Reservation));
    if within.is_none() {
        RESERVATIONS.cut(span);
        if kind == Kind::Reservation {
            RESERVATIONS.add(span);
        }
    }
    within
}

pub fn unmapping(span: Span) {
    RESERVATIONS.cut(span);
}
