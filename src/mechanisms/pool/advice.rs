//! `madvise`. Allocators discard memory all the time, so the common advice is carried out without leaving the pool.

use libc::c_int;

use super::evict::{self, Use};
use super::table::{self, Entry, Table};
use super::tally::Miss;
use crate::policy::Kind;
use crate::sys::memory::{self, Advice};
use crate::units::{Span, is_aligned};

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    /// The kernel does it on a pool's pages as on any others.
    Same,
    /// It is about the contents, or about reclaim.
    OnPages,
    /// It leaves a flag on the mapping that means nothing to a pool's pages.
    Hint,
    NeedsSmallPages,
}

#[allow(non_upper_case_globals, reason = "libc names them so")]
fn effect(advice: c_int) -> Effect {
    use libc::*;
    match advice {
        MADV_POPULATE_READ | MADV_POPULATE_WRITE => Effect::Same,
        MADV_DONTNEED | MADV_DONTNEED_LOCKED | MADV_FREE | MADV_REMOVE | MADV_WILLNEED | MADV_COLD | MADV_PAGEOUT => {
            Effect::OnPages
        }
        MADV_NORMAL | MADV_RANDOM | MADV_SEQUENTIAL | MADV_HUGEPAGE => Effect::Hint,
        _ => Effect::NeedsSmallPages,
    }
}

/// `forward` gives the advice for a part that is not in the pool.
pub fn give(span: Span, advice: c_int, forward: &dyn Fn(Span) -> c_int) -> c_int {
    let effect = effect(advice);
    evict::make_way(span, if effect == Effect::NeedsSmallPages { Use::Change } else { Use::Probe });
    let (mut rest, mut result) = (span, 0);
    while matches!(effect, Effect::OnPages | Effect::Hint) && !rest.is_empty() && table::may_concern(rest) {
        let Some(done) = table::locked(|table| give_to_first(table, rest, advice)).flatten() else { break };
        if rest.start < done.start {
            result |= forward(Span { end: done.start, ..rest });
        }
        rest.start = done.end;
    }
    if rest.is_empty() { result } else { result | forward(rest) }
}

/// Returns the first pooled part of `span`, for which the advice has then been given.
fn give_to_first(table: &Table, span: Span, advice: c_int) -> Option<Span> {
    evict::prune(table, span);
    loop {
        let entry = table::entries().filter(|it| it.span.overlaps(span)).min_by_key(|it| it.span.start)?;
        let part = entry.span.within(span);
        if is_given(entry, part, advice) {
            return Some(part);
        }
        evict::evict(table, part, Span::default(), Miss::Calls);
        table::entry_at(part.start).is_none().then_some(())?;
    }
}

/// The original gets the advice, so the kernel accepts or refuses it as it would have, and keeps its flag.
fn is_given(entry: Entry, part: Span, advice: c_int) -> bool {
    // A page is put back in one call, so its original must stay one mapping.
    if effect(advice) == Effect::Hint && !is_aligned(part.start | part.end, entry.page) {
        return entry.is_inherited;
    }
    // SAFETY: the original has no contents.
    if unsafe { memory::free(entry.original_of(part), advice) }.is_err() {
        return false;
    }
    let is_discard = matches!(advice, libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED) && entry.kind != Kind::Shm;
    // A page that went back to the pool might not be had again, so it is cleared instead.
    if is_discard || advice == libc::MADV_REMOVE {
        if memory::advise(part, Advice::PopulateWrite).is_err() {
            return false;
        }
        // SAFETY: it is writable, and the program has asked for it to read as zeroes.
        unsafe { (part.start as *mut u8).write_bytes(0, part.len()) };
    }
    true
}
