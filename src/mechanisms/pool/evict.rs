//! Moves memory out of a pool: a page's contents go into the original mapping, which then returns to its place.

use core::slice;

use super::table::{self, Entry, Table};
use super::tally::{self, Miss};
use crate::mechanisms::lifecycle;
use crate::policy::Kind;
use crate::process::{host, sandbox, tasks};
use crate::sys::freezer::Freezer;
use crate::sys::hugetlb;
use crate::sys::memory::{self, Advice};
use crate::units::{Span, align_down, align_up};

/// What a call is about to do with a range.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// It asks whether the range is mapped, or for the range if it is free.
    Probe,
    /// It does something that needs small pages.
    Change,
    /// It ends the contents.
    Unmap,
}

pub fn make_way(span: Span, purpose: Use) {
    if !span.is_empty() && table::may_concern(span) {
        table::locked(|table| {
            vacate(table, |entry| entry.is_displacing(span));
            if purpose != Use::Probe {
                evict(table, span, if purpose == Use::Unmap { span } else { Span::default() }, Miss::Calls);
            }
        });
    }
}

/// Without us, the place of an original would be free. Pages that cannot leave lose theirs, and are then the kernel's
/// business alone.
pub fn vacate(table: &Table, is_chosen: impl Fn(Entry) -> bool) {
    all_that(table, Miss::Calls, &is_chosen);
    for entry in table::entries().filter(|&entry| is_chosen(entry)) {
        // SAFETY: the original is ours.
        unsafe { memory::unmap(entry.original_of(entry.span)) };
        table.cut(entry.span);
    }
}

pub fn all_that(table: &Table, why: Miss, is_chosen: impl Fn(Entry) -> bool) {
    table::entries().filter(|&entry| is_chosen(entry)).for_each(|it| evict(table, it.span, Span::default(), why));
}

/// Visits each page that overlaps `span`, as an entry of its own, and removes it if `leaves` says so.
fn each_page(table: &Table, span: Span, leaves: &mut dyn FnMut(Entry) -> bool) {
    for entry in table::entries().filter(|entry| entry.span.overlaps(span)) {
        let mut pages = Span { start: align_down(span.start, entry.page), end: align_up(span.end, entry.page) };
        let mut can_split = table.spare_slots() > 0;
        if !can_split {
            pages.start = entry.span.start;
        }
        let pages = pages.within(entry.span);
        for page in (pages.start..pages.end).step_by(entry.page).map(|start| Span::at(start, entry.page)) {
            let is_first = || table::entry_at(page.start).is_some_and(|it| it.span.start == page.start);
            if (can_split || is_first()) && leaves(entry.part(page)) {
                table.cut(page);
                can_split = table.spare_slots() > 0;
            }
        }
    }
}

/// Forgets the pages that a call has unmapped unseen, as glibc does with an arena's heap.
pub fn prune(table: &Table, span: Span) {
    forget_if(table, span, |page| !hugetlb::is_at(page.start, host::sizes().page));
}

pub fn forget_if(table: &Table, span: Span, is_gone: fn(Span) -> bool) {
    each_page(table, span, &mut |page| {
        // SAFETY: the original is ours, and has nowhere to go back to.
        is_gone(page.span).then(|| unsafe { memory::unmap(page.original_of(page.span)) }).is_some()
    });
}

/// The contents of `dead` are not kept. A page that cannot be moved safely stays.
pub fn evict(table: &Table, span: Span, dead: Span, why: Miss) {
    prune(table, span);
    let evict_pages = |writers: Writers| {
        each_page(table, span, &mut |page| {
            if dead.covers(page.span) {
                // SAFETY: the original is ours, and the program is giving up the contents.
                return unsafe { memory::move_over(page.original_of(page.span), page.span.start) }.is_ok();
            }
            let may_copy = writers != Writers::Unstoppable && !page.is_inherited;
            (may_copy && put_back(page, writers).is_ok()).then(|| tally::miss(why, page.span)).is_some()
        });
    };
    if !table::entries().any(|entry| entry.span.overlaps(span) && !dead.covers(entry.span) && !entry.is_inherited) {
        return evict_pages(Writers::Unstoppable);
    }
    tasks::surely_with_files(|| evict_pages(writers()));
}

/// Who else may write to the process's memory.
#[derive(Clone, Copy, PartialEq)]
enum Writers {
    Nobody,
    Threads,
    /// A device would go on using the old page.
    Unstoppable,
}

fn writers() -> Writers {
    let has_company = || sandbox::status().is_some_and(|status| status.threads > 1);
    if sandbox::status().is_some_and(|status| status.is_pinned) {
        return Writers::Unstoppable;
    }
    // libc and the kernel start threads that we do not hear of. Our own must go before they can be counted.
    if !tasks::is_threaded() && has_company() {
        lifecycle::before_child();
    }
    if tasks::is_threaded() || has_company() { Writers::Threads } else { Writers::Nobody }
}

fn put_back(page: Entry, writers: Writers) -> crate::sys::Result<()> {
    let original = page.original_of(page.span);
    // It fails if a call that we could not see has protected the page.
    memory::advise(page.span, Advice::PopulateWrite)?;
    let freezer = (writers == Writers::Threads).then(Freezer::open).transpose()?;
    freezer.iter().try_for_each(|freezer| freezer.freeze(page.span))?;
    // SAFETY: nothing can write to the page: signals are blocked, we are on our own stack, and any other thread is held
    // back. So the original becomes a true copy, and takes its place in one step.
    unsafe {
        copy_unless_blank(page.span, original.start);
        memory::move_over(original, page.span.start).inspect_err(|_| empty(original, page.kind))
    }
}

/// Skipping the blank pages keeps sparse memory sparse.
///
/// # Safety
/// `from` is readable, as much at `to` is writable and blank, and nothing else writes to either.
pub unsafe fn copy_unless_blank(from: Span, to: usize) {
    let page = host::sizes().page;
    for offset in (0..from.len()).step_by(page) {
        // SAFETY: the caller vouches for it.
        unsafe {
            if !is_blank(Span::at(from.start + offset, page)) {
                ((from.start + offset) as *const u8).copy_to_nonoverlapping((to + offset) as *mut u8, page);
            }
        }
    }
}

/// # Safety
/// `pages` is readable, and nothing writes to it.
pub unsafe fn is_blank(pages: Span) -> bool {
    // SAFETY: the caller vouches for it.
    unsafe { slice::from_raw_parts(pages.start as *const u64, pages.len() / size_of::<u64>()) }
        .iter()
        .all(|&it| it == 0)
}

/// # Safety
/// Nothing relies on the contents of `original`.
pub unsafe fn empty(original: Span, kind: Kind) {
    let advice = if kind == Kind::Shm { libc::MADV_REMOVE } else { libc::MADV_DONTNEED_LOCKED };
    // SAFETY: the caller vouches for it.
    let _ = unsafe { memory::free(original, advice) };
}
