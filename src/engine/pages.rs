//! Has the kernel make pages, and take them apart again. Nothing here changes what the program would read.
#![allow(unsafe_code)]

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::scanner::{self, Scanner};
use crate::policy::Refusal;
use crate::process::{self, config, folios, host};
use crate::settings::Text;
use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::sys::parse::Mapping;
use crate::sys::{Errno, task};
use crate::units::{Span, is_aligned};

/// Why a collapse came to nothing. With no refusal, it is worth another try.
pub type Outcome = Result<(), Option<Refusal>>;

/// The bytes of all batches that came as multi-size THP, in a process that reports.
pub static FOLIO_BYTES: AtomicUsize = AtomicUsize::new(0);

fn refusal(errno: Errno) -> Option<Refusal> {
    match errno.0 {
        libc::EINVAL | libc::EFAULT => Some(Refusal::Layout),
        libc::EAGAIN | libc::EINTR => None,
        libc::EBUSY | libc::ENOMEM => Some(Refusal::Busy),
        _ => Some(Refusal::Unsupported),
    }
}

pub fn collapse(blocks: Span) -> Outcome {
    // EAGAIN means that a page was in use for a moment.
    let attempt = || memory::advise(blocks, Advice::Collapse);
    match attempt().or_else(|errno| if errno == Errno(libc::EAGAIN) { attempt() } else { Err(errno) }) {
        // ENOMEM means a hole in the block as well as a lack of huge pages. Only a hole fails harmless advice too.
        Err(Errno(libc::ENOMEM)) if memory::advise(blocks, Advice::WillNeed).is_err() => Err(Some(Refusal::Layout)),
        Err(errno) => Err(refusal(errno)),
        // The kernel also reports success for a block that no one mapping covers.
        Ok(()) if !memory::is_one_mapping(blocks) => Err(Some(Refusal::Layout)),
        Ok(()) => Ok(()),
    }
}

/// The file's own pages are collapsed, so every process shares them and tools still see the file.
pub fn collapse_text(scanner: &Scanner, block: Span) -> Outcome {
    let is_text = |it: &Mapping| it.span.covers(block) && it.inode != 0 && matches!(&it.access, b"r-xp" | b"r--p");
    if !scanner.may_open() {
        return Err(Some(Refusal::Threads));
    }
    let text = scanner.mapping_at(block.start).filter(is_text).ok_or(Refusal::Layout)?;
    let is_congruent = is_aligned(text.span.start.wrapping_sub(text.offset), block.len());
    // A file that was just written gives EAGAIN until the kernel, which now starts on it, has written it back.
    let why = |errno| if errno == Errno(libc::EINVAL) { Some(Refusal::Unsupported) } else { refusal(errno) };
    let collapsed = if is_congruent {
        memory::advise(block, Advice::Collapse).map_err(why)
    } else {
        Err(Some(Refusal::Misaligned))
    };
    if collapsed.is_ok() || config::get().settings.text != Text::Copy || host::is_confined() {
        return collapsed;
    }
    // SAFETY: the block is read-only, and the program has no other thread that could change or unmap it.
    unsafe { replace_by_copy(scanner, block, text.protection()) }
}

/// Replaces a block of a private file mapping by an anonymous huge page with the same contents.
///
/// # Safety
/// Nothing writes to `block`, or unmaps it, meanwhile.
unsafe fn replace_by_copy(scanner: &Scanner, block: Span, protection: libc::c_int) -> Outcome {
    let sizes = host::sizes();
    let start = memory::free_address(sizes, block.len(), 0).ok_or(Refusal::Busy)?;
    let aside = memory::map_at(Span::at(start, block.len()), READ_WRITE, 0).map_err(|_| Refusal::Busy)?;
    let swap = || {
        memory::advise(Span::at(aside.start, sizes.page), Advice::PopulateWrite).map_err(refusal)?;
        memory::advise(aside, Advice::Collapse).map_err(refusal)?;
        // SAFETY: the mapping is ours alone.
        let bytes = unsafe { core::slice::from_raw_parts_mut(aside.start as *mut u8, aside.len()) };
        // The kernel does the reading, so a file that has been cut short gives an error and not SIGBUS.
        scanner.read(&[[block.start, block.len()]], bytes).ok_or(Refusal::Unsupported)?;
        // SAFETY: the mapping is ours alone. The kernel syncs the instruction cache as it makes a page executable.
        unsafe { memory::protect(aside, protection) }.map_err(|_| Refusal::Denied)?;
        // SAFETY: it has the block's contents and protection, and the caller keeps the block still.
        unsafe { memory::move_over(aside, block.start) }.map_err(refusal)
    };
    let swapped = swap();
    if swapped.is_err() {
        // SAFETY: it was not moved, so it is still ours alone.
        unsafe { memory::unmap(aside) };
    }
    swapped
}

/// Advice for part of a huge page splits it. The first page of the block may be a hole, so each half is tried.
pub fn split(block: Span) {
    for start in [block.start, block.start + block.len() / 2] {
        let _ = memory::advise(Span::at(start, block.len() / 2), Advice::Cold);
    }
}

/// Locked memory takes no such advice, but the lock on what is about to be unmapped no longer matters.
#[inline(never)]
pub fn split_locked_edges(doomed: Span) {
    if host::sizes().inside(doomed) == doomed || !scanner::is_direct() {
        return;
    }
    if let Some(_permit) = process::permit()
        && memory::is_locked(doomed)
    {
        for edge in host::sizes().edges(doomed) {
            let _ = memory::unlock(edge).and(memory::advise(edge, Advice::Cold));
        }
    }
}

/// A batch for a heap below the floor. With `is_advised`, it is left with MADV_NOHUGEPAGE.
pub fn populate_small_heap(span: Span, is_advised: bool) -> crate::sys::Result<()> {
    let faults = || task::usage_of(libc::RUSAGE_THREAD).faults;
    let is_counted = config::get().reporting && !host::is_confined();
    let counted = if is_counted { folios::size().map(|size| (size, faults())) } else { None };
    if is_advised {
        // This merges it with the batch before, which is possible only before its first touch.
        memory::advise(span, Advice::NoHuge)?;
        // In halves of a block at most, since the first fault in a whole one would take a huge page.
        let middle = span.end.min(span.start + host::sizes().huge / 2);
        for half in [Span { end: middle, ..span }, Span { start: middle, ..span }] {
            let made = memory::advise(half, Advice::Huge).and_then(|()| memory::advise(half, Advice::PopulateWrite));
            memory::advise(half, Advice::NoHuge).and(made)?;
        }
    } else {
        memory::advise(span, Advice::PopulateWrite)?;
    }
    if let Some((size, before)) = counted {
        // smaps does not show these folios, but the kernel counts one fault for each.
        let sizes = host::sizes();
        let saved = sizes.pages_in(span.len()).saturating_sub(faults().saturating_sub(before));
        FOLIO_BYTES.fetch_add(span.len().min(saved.checked_div(sizes.pages_in(size) - 1).unwrap_or(0) * size), Relaxed);
    }
    Ok(())
}
