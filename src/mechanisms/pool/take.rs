//! Puts memory on a pool's pages.

use super::evict::{self, copy_unless_blank};
use super::table::{self, Entry, Table};
use super::tally::{self, Miss};
use super::{events, page_sizes};
use crate::mechanisms::forget;
use crate::policy::Kind;
use crate::process::host::{self, Fact};
use crate::process::{self, tasks};
use crate::sys::pages::Inspector;
use crate::sys::{Errno, hugetlb, memory};
use crate::units::{Sizes, Span, align_down, align_up};

pub fn pages_inside(span: Span, page: usize) -> Span {
    Span { start: align_up(span.start, page), end: align_down(span.end, page) }
}

/// Whether this process may have `len` bytes of that pool now. The caller holds a permit.
pub fn is_possible(page: usize, len: usize) -> Result<(), Miss> {
    events::obstacle().map_or(Ok(()), Err)?;
    // Linux 6.1 has all that this needs. Before it, a discard could round up to a whole page.
    if !Fact::Collapses.holds() || host::is_confined() || !host::is_unlimited() {
        return Err(Miss::Unavailable);
    }
    hugetlb::has_room(page, len)
        .map_err(|Errno(it)| if it == libc::ENOMEM { Miss::Empty } else { Miss::Unavailable })?;
    if tasks::is_threaded() && !events::can_freeze() { Err(Miss::Threads) } else { Ok(()) }
}

/// Serves `span` with the largest pages that fit. Returns whether that leaves nothing to do.
///
/// # Safety
/// `span` is writable anonymous memory that nothing else uses until this returns.
pub unsafe fn serve(span: Span, kind: Kind) -> bool {
    let Some(_permit) = process::permit() else { return false };
    // SAFETY: the caller vouches for all of `span`.
    let take = |part, page| unsafe { take(pages_inside(part, page), page, kind) };
    let take_or_tally =
        |part, page| take(part, page).inspect_err(|&it| tally::miss(it, pages_inside(part, page))).is_ok();
    let [large, small] = page_sizes();
    let middle = pages_inside(span, large);
    if large == small || middle.is_empty() {
        take_or_tally(span, small) && !pages_inside(span, small).is_empty()
    } else if take_or_tally(middle, large) {
        let edges = [Span { end: middle.start, ..span }, Span { start: middle.end, ..span }];
        // Advice on the edges would keep the original from merging again, which only the program's `mremap` needs.
        edges.map(|edge| take_or_tally(edge, small)) == [true; 2] || !matches!(kind, Kind::Chunk | Kind::Data)
    } else {
        take(span, small).is_ok()
    }
}

unsafe fn take(span: Span, page: usize, kind: Kind) -> Result<(), Miss> {
    if span.is_empty() {
        return Ok(());
    }
    // A futex in shared memory is known by its page's file, so a thread that waited on it would miss its waking.
    (kind != Kind::Shm || !tasks::is_threaded()).then_some(()).ok_or(Miss::Calls)?;
    let taken = table::locked(|table| {
        evict::prune(table, span);
        let start = table::entries().filter(|it| it.span.overlaps(span)).map(|it| it.span.end).max();
        let new = Span { start: start.unwrap_or(span.start), ..span };
        if new.is_empty() {
            return Ok(());
        }
        is_possible(page, new.len())?;
        // A pause precedes each call for which memory must leave the pool.
        (!process::is_paused() && table.has_room()).then_some(()).ok_or(Miss::Calls)?;
        // SAFETY: the caller vouches for it.
        unsafe { replace(table, new, page, kind) }
    });
    taken.unwrap_or(Err(Miss::Unavailable)).map(|()| forget(span))
}

/// The original mapping is kept, since only it would merge with its neighbours again, as `mremap` needs.
unsafe fn replace(table: &Table, span: Span, page: usize, kind: Kind) -> Result<(), Miss> {
    let sizes = host::sizes();
    let sharing = if kind == Kind::Shm { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
    // SAFETY: nothing else uses `span`, and it ends up with the contents that it had.
    unsafe {
        // A mapping that has never had a fault forgets its place when it moves.
        let original = memory::touch(span.start).and_then(|()| memory::set_aside(span)).map_err(|_| Miss::Calls)?;
        if hugetlb::map_over(span, page, sharing).is_err() || !hugetlb::is_at(span.start, sizes.page) {
            // A userfaultfd would notice the touch.
            let first = Span::at(original.start, sizes.page);
            evict::is_blank(first).then(|| evict::empty(first, kind));
            let _ = memory::move_over(original, span.start);
            return Err(Miss::Empty);
        }
        tasks::surely_with_files(|| copy_touched(&Inspector::default(), sizes, original, span.start));
        evict::empty(original, kind);
        table.add(Entry { span, original: original.start, page, kind, is_inherited: false });
    }
    tally::taken();
    Ok(())
}

/// Enters a SysV segment that is on a pool's pages, so that advice and discards keep their meaning there too.
pub fn adopt_segment(span: Span) -> Option<()> {
    let is_free = |_: &_| !host::is_confined() && host::is_unlimited() && !Fact::LocksMemory.holds();
    let ([_, page], _permit) = (page_sizes(), process::permit().filter(is_free)?);
    let span = Span { end: align_up(span.end, page), ..span };
    hugetlb::is_at(span.start, host::sizes().page).then_some(())?;
    table::locked(|table| {
        let original = table.has_room().then(|| memory::map_shared(span.len()))?.ok()?.start;
        table.add(Entry { span, original, page, kind: Kind::Shm, is_inherited: true });
        Some(())
    })?
}

/// How many pages are in memory or in swap. Inlined, its buffer would be in every frame of a recursion.
#[inline(never)]
pub fn touched(inspector: &Inspector, span: Span) -> Option<usize> {
    inspector.census(host::sizes(), span).map(|census| census.written + census.borrowed)
}

/// Reading an untouched page would cost a fault.
unsafe fn copy_touched(inspector: &Inspector, sizes: Sizes, from: Span, to: usize) {
    let (pages, half) = (sizes.pages_in(from.len()), align_down(from.len() / 2, sizes.page));
    // SAFETY: the caller vouches for both ranges, and so for their halves.
    unsafe {
        match touched(inspector, from) {
            Some(0) => {}
            Some(touched) if 2 * touched < pages => {
                copy_touched(inspector, sizes, Span::at(from.start, half), to);
                copy_touched(inspector, sizes, Span { start: from.start + half, ..from }, to + half);
            }
            _ => copy_unless_blank(from, to),
        }
    }
}
