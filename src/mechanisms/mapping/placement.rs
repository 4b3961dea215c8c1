//! Puts large mappings on a block boundary (`HUGESHIM_MMAP`, `HUGESHIM_SHM`), by way of a hint.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::request::{Forward, Request};
use crate::policy::Kind;
use crate::process::{self, host};
use crate::sys::memory;
use crate::units::{Span, align_up, is_aligned};

/// An aligned mapping that is not whole blocks long leaves a gap, and so cannot merge with its neighbour. Past this
/// many, such mappings go side by side and share huge pages, which keeps the kernel's mapping count near stock's.
const MOST_GAPS: usize = 16;
/// Mappings of this many blocks are too few to matter to the count.
const LARGE_BLOCKS: usize = 32;

static GAPS: AtomicUsize = AtomicUsize::new(0);
/// Since Linux 6.7 the kernel aligns private mappings of whole blocks, and a hint would only cost time.
static KERNEL_MISALIGNS: AtomicBool = AtomicBool::new(false);

fn leaves_gap(len: usize) -> bool {
    let sizes = host::sizes();
    !is_aligned(len, sizes.huge) && (1..LARGE_BLOCKS).contains(&sizes.blocks_in(len))
}

/// A free address for `len` bytes, on a block boundary.
pub fn hint(len: usize) -> Option<usize> {
    let _permit = process::permit()?;
    let sizes = host::sizes();
    if len >= sizes.huge { memory::free_address(sizes, align_up(len, sizes.page), 0) } else { None }
}

pub fn aligned(request: Request, kind: Kind, forward: Forward) -> Option<usize> {
    let sizes = host::sizes();
    let len = align_up(request.len, sizes.page);
    if kind == Kind::Mmap && is_aligned(len, sizes.huge) && !KERNEL_MISALIGNS.load(Relaxed) {
        let start = forward(request)?;
        if is_aligned(start, sizes.huge) {
            return Some(start);
        }
        let Some(_permit) = process::permit() else { return Some(start) };
        // SAFETY: the program has not been given the address.
        unsafe { memory::unmap(Span::at(start, len)) };
        KERNEL_MISALIGNS.store(true, Relaxed);
    }
    let counts = kind == Kind::Mmap && leaves_gap(len);
    let allowed = !counts || GAPS.fetch_update(Relaxed, Relaxed, |gaps| (gaps < MOST_GAPS).then_some(gaps + 1)).is_ok();
    forward(Request { address: if allowed { hint(len).unwrap_or(0) } else { 0 }, ..request })
}

#[inline]
pub fn unmapping(span: Span) {
    if is_aligned(span.start, host::sizes().huge) && leaves_gap(span.len()) {
        let _ = GAPS.fetch_update(Relaxed, Relaxed, |gaps| gaps.checked_sub(1));
    }
}
