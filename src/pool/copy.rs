//! Copies into blank memory, and puts it in place. Skipping the blank pages keeps sparse memory sparse.

use core::slice;

use super::config;
use crate::sys::file::File;
use crate::sys::memory;
use crate::sys::pages::Census;
use crate::units::{Sizes, Span, align_down};

/// # Safety
/// `pages` is readable, and nothing writes to it.
pub unsafe fn is_blank(pages: Span) -> bool {
    // SAFETY: the caller vouches for it.
    let words = unsafe { slice::from_raw_parts(pages.start as *const u64, pages.len() / size_of::<u64>()) };
    words.iter().all(|&word| word == 0)
}

/// # Safety
/// `from` is readable, as much at `to` is writable and blank, and nothing else writes to either.
pub unsafe fn unless_blank(from: Span, to: usize) {
    let page = config::get().page;
    for offset in (0..from.len()).step_by(page.max(1)) {
        // SAFETY: the caller vouches for it.
        unsafe {
            if !is_blank(Span::at(from.start + offset, page)) {
                ((from.start + offset) as *const u8).copy_to_nonoverlapping((to + offset) as *mut u8, page);
            }
        }
    }
}

/// Also skips the pages that were never touched, since reading each would cost a fault.
///
/// # Safety
/// As for [`unless_blank`].
pub unsafe fn touched(from: Span, to: usize) {
    // SAFETY: the caller vouches for it.
    unsafe {
        match File::open(c"/proc/self/pagemap") {
            Ok(pagemap) => by_halves(&pagemap, from, to),
            Err(_) => unless_blank(from, to),
        }
    }
}

unsafe fn by_halves(pagemap: &File, from: Span, to: usize) {
    let sizes = Sizes { page: config::get().page, huge: config::get().usual };
    let half = align_down(from.len() / 2, sizes.page);
    // SAFETY: the caller vouches for both ranges, and so for their halves.
    unsafe {
        match count_touched(pagemap, sizes, from) {
            Some(0) => {}
            Some(touched) if 2 * touched < sizes.pages_in(from.len()) => {
                by_halves(pagemap, Span::at(from.start, half), to);
                by_halves(pagemap, Span { start: from.start + half, ..from }, to + half);
            }
            _ => unless_blank(from, to),
        }
    }
}

/// The pages in memory or in swap. Inlined, its buffer would be in every frame of the recursion.
#[inline(never)]
fn count_touched(pagemap: &File, sizes: Sizes, span: Span) -> Option<usize> {
    let census = Census::take(sizes, span, |offset, entries| pagemap.read_at(offset, entries).ok())?;
    Some(census.written + census.borrowed)
}

/// Puts a mapping that was set aside back. The move needs a few spare mappings, and without them the contents go into a new one.
///
/// # Safety
/// `original` is ours and has the contents, and nothing uses `span` meanwhile.
pub unsafe fn restore(original: Span, span: Span) {
    // SAFETY: the caller vouches for both.
    unsafe {
        if memory::move_over(original, span.start).is_ok() {
            return;
        }
        memory::unmap(span);
        if memory::move_over(original, span.start).is_err() && memory::map_at(span, memory::READ_WRITE, 0).is_ok() {
            unless_blank(original, span.start);
            memory::unmap(original);
        }
    }
}
