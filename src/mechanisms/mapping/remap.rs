//! `mremap`. A large mapping that must move goes where its huge pages survive: the same offset into a block.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{MREMAP_DONTUNMAP, MREMAP_FIXED, MREMAP_MAYMOVE};

use super::request::{ForwardRemap, Remap, pages};
use super::{pieces, slab};
use crate::engine::{self, Change};
use crate::mechanisms::settings;
use crate::policy::Kind;
use crate::process::host::Fact;
use crate::process::{self, host};
use crate::sys::memory::{self, READ_WRITE};
use crate::sys::{Errno, Result};
use crate::units::{LEAST_HUGE, Span};

/// Near the limit on mappings, each further attempt would leave one more behind.
static HAS_LOST_TARGET: AtomicBool = AtomicBool::new(false);

/// A call through `syscall` may be the next `mremap` at work on a request of ours, so it is not `is_named`.
pub fn remap(request: Remap, is_named: bool, forward: ForwardRemap) -> Result<usize> {
    let forward = |request| pieces::as_one(request, forward);
    slab::vacate(Span::at(request.address, request.len.max(request.new_len)));
    if request.flags & !MREMAP_MAYMOVE != 0 {
        slab::vacate(Span::at(request.new_address, request.new_len));
    }
    let (old, new_len) = (pages(request.address, request.len), pages(0, request.new_len).len());
    if request.flags & MREMAP_FIXED != 0 {
        engine::release(pages(request.new_address, new_len), Change::Unmapped);
    }
    if !engine::is_following() && new_len < LEAST_HUGE || old.is_empty() || new_len == 0 {
        return forward(request);
    } else if new_len < LEAST_HUGE {
        // It holds no block, so the table does not follow it to another place.
        let stays = new_len <= old.len() && request.flags & !MREMAP_MAYMOVE == 0;
        engine::release(Span { start: if stays { old.start + new_len } else { old.start }, ..old }, Change::Unmapped);
        return forward(request);
    }
    let mut result = Ok(0);
    engine::remapping(old, |kind| {
        let is_ours = kind.is_some() && is_named && settings().mmap;
        let is_growth = is_ours && request.flags == MREMAP_MAYMOVE && new_len > old.len();
        result = if is_growth { grow(request, old, new_len, &forward) } else { forward(request) };
        if request.flags & MREMAP_DONTUNMAP != 0 {
            return None;
        }
        let whole = Span::at(result.ok()?, new_len);
        let is_adopted = kind.is_none() && is_named && old.len() < LEAST_HUGE && is_plain(whole.end);
        Some((whole, is_adopted.then_some(Kind::Mmap)))
    });
    result
}

/// Whether a mapping that has just grown to `end` is private anonymous memory with no advice of the program's.
fn is_plain(end: usize) -> bool {
    let last = Span::at(end - host::sizes().page, host::sizes().page);
    // SAFETY: the program has not been given the page yet. The kernel refuses this for any other kind of memory.
    let is_anonymous = || unsafe { memory::free(last, libc::MADV_FREE) }.is_ok();
    settings().mmap && !Fact::ProgramAdvises.holds() && process::permit().is_some_and(|_permit| is_anonymous())
}

fn grow(request: Remap, old: Span, new_len: usize, forward: ForwardRemap) -> Result<usize> {
    // The kernel, too, first tries to grow it in place, and any other error is the one that it would give.
    match forward(Remap { flags: 0, ..request }) {
        Err(Errno(libc::ENOMEM)) => {}
        result => return result,
    }
    let Some(target) = reserve(old, new_len) else { return forward(request) };
    if let Ok(start) = forward(Remap { flags: MREMAP_MAYMOVE | MREMAP_FIXED, new_address: target.start, ..request }) {
        return Ok(start);
    }
    // The failed call may or may not have unmapped the target, and so another thread may own that range by now.
    // It is ours to unmap only if we can map it again; otherwise leaving it is the safe choice.
    match memory::map_at(target, libc::PROT_NONE, 0) {
        // SAFETY: it was mapped just now and nobody has its address.
        Ok(target) => unsafe { memory::unmap(target) },
        Err(_) => HAS_LOST_TARGET.store(true, Relaxed),
    }
    forward(request)
}

/// The target is writable, so that it fails here if the growth would fail for lack of memory.
fn reserve(old: Span, new_len: usize) -> Option<Span> {
    if HAS_LOST_TARGET.load(Relaxed) || !process::is_unlimited() {
        return None;
    }
    let (sizes, _permit) = (host::sizes(), process::permit()?);
    let offset = if old.len() < 2 * sizes.huge { 0 } else { old.start - sizes.block_of(old.start).start };
    memory::map_at(Span::at(memory::free_address(sizes, new_len, offset)?, new_len), READ_WRITE, 0).ok()
}
