//! `madvise`. Allocators discard memory all the time, so the common advice is carried out without leaving the pool.

use libc::c_int;

use super::evict::{self, Use};
use super::lock::{Lock, locked};
use super::table::{self, Entry, Kind};
use super::tally::Miss;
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

/// `forward` gives the advice for a part that is not in the pool, and returns 0 or -1.
pub fn give(span: Span, advice: c_int, forward: impl Fn(Span) -> c_int) -> c_int {
    let effect = effect(advice);
    evict::make_way(span, if effect == Effect::NeedsSmallPages { Use::Change } else { Use::Probe });
    let (mut rest, mut result) = (span, 0);
    while matches!(effect, Effect::OnPages | Effect::Hint) && !rest.is_empty() && table::may_concern(rest) {
        let Some(done) = locked(|lock| give_to_first(lock, rest, advice)).flatten() else { break };
        if rest.start < done.start {
            result |= forward(Span { end: done.start, ..rest });
        }
        rest.start = done.end;
    }
    if rest.is_empty() { result } else { result | forward(rest) }
}

/// Returns the first pooled part of `span`, for which the advice has then been given.
fn give_to_first(lock: &Lock, span: Span, advice: c_int) -> Option<Span> {
    evict::prune(lock, span);
    loop {
        let entry = table::entries().filter(|it| it.span.overlaps(span)).min_by_key(|it| it.span.start)?;
        let part = entry.part(entry.span.within(span));
        if carry_out(part, advice) {
            return Some(part.span);
        }
        evict::pages(lock, part.span, Miss::Calls);
        if table::entry_at(part.span.start).is_some() {
            return None;
        }
    }
}

/// Returns false if it takes small pages to give the advice, or to refuse it as the kernel would.
fn carry_out(part: Entry, advice: c_int) -> bool {
    let is_shared = part.kind == Kind::Shared;
    match advice {
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED => is_shared || clear(part.span),
        libc::MADV_REMOVE => is_shared && clear(part.span),
        libc::MADV_FREE => !is_shared,
        _ if effect(advice) == Effect::Hint => part.original.is_none_or(|original| {
            // A page is put back in one call, so its original must stay one mapping.
            // SAFETY: a hint changes no contents.
            is_aligned(part.span.start | part.span.end, part.page) && unsafe { memory::free(original, advice) }.is_ok()
        }),
        _ => true,
    }
}

/// A page that went back to the pool might not be had again, so a discard writes zeroes instead.
fn clear(span: Span) -> bool {
    if memory::advise(span, Advice::PopulateWrite).is_err() {
        return false;
    }
    // SAFETY: it is writable, and the program has asked for it to read as zeroes.
    unsafe { (span.start as *mut u8).write_bytes(0, span.len()) };
    true
}
