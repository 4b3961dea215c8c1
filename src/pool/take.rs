//! Puts memory on a pool's pages.

use super::hugetlb::{self, pages_inside};
use super::lock::Lock;
use super::table::{self, Entry, Kind};
use super::tally::{self, Miss};
use super::{admission, config, copy, evict};
use crate::sys::memory;
use crate::units::{Span, align_down};

/// Serves `span` with the largest pages that fit, and counts what misses the pool.
///
/// # Safety
/// `span` is the program's anonymous memory, and shared only if `kind` says so.
pub unsafe fn serve(span: Span, kind: Kind) {
    let (largest, usual) = (config::get().largest, config::get().usual);
    // SAFETY: the caller vouches for all of `span`.
    let take = |part, page| unsafe { take(pages_inside(part, page), page, kind) };
    let take_or_tally = |part, page| match take(part, page) {
        Ok(()) => true,
        Err(why) => {
            tally::miss(why, pages_inside(part, page).len());
            false
        }
    };
    let middle = pages_inside(span, largest);
    if largest == usual || middle.is_empty() || kind == Kind::Heap {
        take_or_tally(span, usual);
    } else if take_or_tally(middle, largest) {
        take_or_tally(Span { end: middle.start, ..span }, usual);
        take_or_tally(Span { start: middle.end, ..span }, usual);
    } else {
        let _ = take(span, usual);
    }
}

#[inline(never)]
unsafe fn take(span: Span, page: usize, kind: Kind) -> Result<(), Miss> {
    if span.is_empty() {
        return Ok(());
    }
    admission::if_open(|lock| {
        evict::prune(lock, span);
        if table::entries().any(|entry| entry.span.overlaps(span)) {
            return Err(Miss::Calls);
        }
        admission::check(lock, page, span.len())?;
        // SAFETY: the caller vouches for the memory, and the check has found no other writer.
        unsafe { replace(lock, span, page, kind) }
    })
}

/// The original mapping is kept, since only it would merge with its neighbours again, as `mremap` needs.
unsafe fn replace(lock: &Lock, span: Span, page: usize, kind: Kind) -> Result<(), Miss> {
    let small_page = config::get().page;
    let sharing = if kind == Kind::Shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
    // SAFETY: nothing else uses `span` meanwhile, and it ends up with the contents that it had.
    unsafe {
        // A mapping that has never had a fault forgets its place when it moves. The touch also shows it to be writable.
        let Ok(original) = memory::touch(span.start).and_then(|()| hugetlb::set_aside(span)) else {
            return replace_halves(lock, span, page, kind);
        };
        if hugetlb::map_over(span, page, sharing).is_err() || !hugetlb::is_at(span.start, small_page) {
            // A userfaultfd would notice the touch.
            let first = Span::at(original.start, small_page);
            if copy::is_blank(first) {
                evict::empty(first, kind);
            }
            copy::restore(original, span);
            return Err(Miss::Empty);
        }
        copy::touched(original, span.start);
        evict::empty(original, kind);
        table::add(lock, Entry { span, original: Some(original), page, kind });
    }
    Ok(())
}

/// Advice, the default library's included, may have split the range into several mappings.
unsafe fn replace_halves(lock: &Lock, span: Span, page: usize, kind: Kind) -> Result<(), Miss> {
    let middle = span.start + align_down(span.len() / 2, page);
    if middle == span.start {
        return Err(Miss::Calls);
    }
    for half in [Span { end: middle, ..span }, Span { start: middle, ..span }] {
        if !table::has_room(lock) {
            tally::miss(Miss::Calls, half.len());
            continue;
        }
        // SAFETY: the caller vouches for all of `span`.
        if let Err(why) = unsafe { replace(lock, half, page, kind) } {
            tally::miss(why, half.len());
        }
    }
    Ok(())
}
