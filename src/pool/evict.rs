//! Moves memory out of a pool: a page's contents go into the original mapping, which then returns to its place.

use super::lock::{Lock, locked};
use super::table::{self, Entry, Kind};
use super::tally::{self, Miss};
use super::writers::{self, Finding};
use super::{config, copy, hugetlb};
use crate::sys::memory::{self, Advice};
use crate::sys::raw::Result;
use crate::units::{Span, align_down, align_up, is_aligned};

/// What a call is about to do with a range.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// It asks whether the range is mapped, or for the range if it is free.
    Probe,
    /// It does something that needs small pages.
    Change,
    /// It unmaps or replaces the range, which the kernel can do to whole pages of a pool.
    Unmap,
}

pub fn make_way(span: Span, purpose: Use) {
    if span.is_empty() || !table::may_concern(span) {
        return;
    }
    locked(|lock| {
        // Without us, the place of an original would be free.
        give_up(lock, Miss::Calls, &|entry| entry.is_displacing(span));
        match purpose {
            Use::Probe => {}
            Use::Change => pages(lock, span, Miss::Calls),
            Use::Unmap => {
                for edge in [span.start, span.end] {
                    if table::entry_at(edge).is_some_and(|entry| !is_aligned(edge, entry.page)) {
                        pages(lock, Span::at(edge, 1), Miss::Calls);
                    }
                }
            }
        }
    });
}

/// Moves out the chosen entries. Whatever cannot leave now never will.
pub fn all_that(why: Miss, is_chosen: &dyn Fn(Entry) -> bool) {
    if table::may_concern(Span::ALL) {
        locked(|lock| give_up(lock, why, is_chosen));
    }
}

pub fn give_up(lock: &Lock, why: Miss, is_chosen: &dyn Fn(Entry) -> bool) {
    let mut chosen = table::entries().filter(|&entry| entry.original.is_some() && is_chosen(entry)).peekable();
    if chosen.peek().is_some() && may_copy() {
        for entry in chosen {
            put_back_all(lock, entry.span, why);
        }
    }
    for entry in table::entries().filter(|&entry| is_chosen(entry)) {
        strand(lock, entry);
    }
}

/// Leaves an entry in the pool for good.
pub fn strand(lock: &Lock, entry: Entry) {
    if let Some(original) = entry.original {
        // SAFETY: the original is ours, and has no contents.
        unsafe { memory::unmap(original) };
        table::forget_original(lock, entry.span);
    }
}

/// Moves out the pages that overlap `span`. One that cannot be moved safely stays.
pub fn pages(lock: &Lock, span: Span, why: Miss) {
    if table::entries().any(|entry| entry.span.overlaps(span) && entry.original.is_some()) && may_copy() {
        put_back_all(lock, span, why);
    }
}

/// A process that has lost /proc, or has no descriptor to spare, relies on what the hooks have seen.
fn may_copy() -> bool {
    !matches!(writers::look(), Finding::Writer(_))
}

fn put_back_all(lock: &Lock, span: Span, why: Miss) {
    prune(lock, span);
    remove_pages_if(lock, span, &|page| {
        let has_left = page.original.is_some_and(|original| put_back(page, original).is_ok());
        if has_left {
            tally::miss(why, page.span.len());
        }
        has_left
    });
}

fn put_back(page: Entry, original: Span) -> Result<()> {
    // It fails if a call that we could not see has protected the page.
    memory::advise(page.span, Advice::PopulateWrite)?;
    // SAFETY: nothing can write to the page: there is no other writer, signals are blocked, and we are on our own stack.
    // So the original becomes a true copy.
    unsafe {
        copy::unless_blank(page.span, original.start);
        let moved = memory::move_over(original, page.span.start);
        if moved.is_err() && hugetlb::is_at(page.span.start, config::get().page) {
            empty(original, page.kind);
            return moved;
        } else if moved.is_err() {
            // The kernel unmaps the target first, and can still fail afterwards.
            copy::restore(original, page.span);
        }
        Ok(())
    }
}

/// # Safety
/// Nothing relies on the contents of `original`.
pub unsafe fn empty(original: Span, kind: Kind) {
    let advice = if kind == Kind::Shared { libc::MADV_REMOVE } else { libc::MADV_DONTNEED_LOCKED };
    // SAFETY: the caller vouches for it.
    let _ = unsafe { memory::free(original, advice) };
}

/// Forgets the pages in `span` that a call has unmapped or replaced.
pub fn prune(lock: &Lock, span: Span) {
    forget_if(lock, span, |page| !hugetlb::is_at(page.start, config::get().page));
}

pub fn after_unmap(span: Span) {
    if table::may_concern(span) {
        locked(|lock| prune(lock, span));
    }
}

/// An entry for the place of a new mapping is stale, and the program's own hugetlb pages there would pass for ours.
pub fn after_map(span: Span) {
    if table::may_concern(span) {
        locked(|lock| forget_if(lock, span, |_| true));
    }
}

fn forget_if(lock: &Lock, span: Span, is_gone: fn(Span) -> bool) {
    remove_pages_if(lock, span, &|page| {
        let is_gone = is_gone(page.span);
        if is_gone && let Some(original) = page.original {
            // SAFETY: the original is ours, and has nowhere to go back to.
            unsafe { memory::unmap(original) };
        }
        is_gone
    });
}

/// Visits each page that overlaps `span`, as an entry of its own, and removes it if `leaves` says so.
fn remove_pages_if(lock: &Lock, span: Span, leaves: &dyn Fn(Entry) -> bool) {
    for entry in table::entries().filter(|entry| entry.span.overlaps(span)) {
        // With no slot for a second piece, an entry can only shrink from its start.
        let mut can_split = table::spare_slots(lock) > 0;
        let start = if can_split { align_down(span.start, entry.page) } else { entry.span.start };
        let pages = Span { start, end: align_up(span.end, entry.page) }.within(entry.span);
        for page in (pages.start..pages.end).step_by(entry.page).map(|start| Span::at(start, entry.page)) {
            let is_first = || table::entry_at(page.start).is_some_and(|it| it.span.start == page.start);
            if (can_split || is_first()) && leaves(entry.part(page)) {
                table::cut(lock, page);
                can_split = table::spare_slots(lock) > 0;
            }
        }
    }
}
