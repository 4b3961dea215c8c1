//! `mremap`. A large mapping that must move goes where its huge pages survive: the same offset into a block.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{MREMAP_FIXED, MREMAP_MAYMOVE, c_int};

use super::{before_unmap, note_unmapped, pages, pieces, slab};
use crate::engine::{self, hold, scanner::Scanner};
use crate::mechanisms::{resized, settings};
use crate::policy::Kind;
use crate::process::{self, host};
use crate::sys::memory::{self, READ_WRITE};
use crate::sys::{Errno, Result};
use crate::units::{LEAST_HUGE, Span};

/// Near the limit on mappings, each further attempt would leave one more behind.
static HAS_LOST_TARGET: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Remap {
    pub address: usize,
    pub len: usize,
    pub new_len: usize,
    pub flags: c_int,
    pub new_address: usize,
}

pub fn remap(request: Remap, forward: impl Fn(Remap) -> Result<usize>) -> Result<usize> {
    if !process::configure() {
        return forward(request);
    }
    let forward = |request| pieces::as_one(request, &forward);
    slab::vacate(Span::at(request.address, request.len.max(request.new_len)));
    if request.flags & !MREMAP_MAYMOVE != 0 {
        slab::vacate(Span::at(request.new_address, request.new_len));
    }
    let (old, new_len) = (pages(request.address, request.len), pages(0, request.new_len).len());
    let is_ours = settings().mmap && new_len >= LEAST_HUGE && !old.is_empty() && is_private(old);
    if new_len > 0 {
        before_unmap(old.start.saturating_add(new_len), old.len().saturating_sub(new_len));
    }
    let is_fixed = request.flags & MREMAP_FIXED != 0;
    engine::while_moving(if is_fixed { Span::ALL } else { old }, || {
        let is_growth = is_ours && request.flags == MREMAP_MAYMOVE && new_len > old.len();
        let start = if is_growth { grow(request, old, new_len, forward) } else { forward(request) }?;
        let whole = Span::at(start, new_len);
        let kept = if start == old.start { old.len() } else { 0 };
        [old, whole].into_iter().for_each(|span| note_unmapped(Span { start: span.start + kept, ..span }));
        resized(old, whole, is_ours.then_some(Kind::Mmap));
        Ok(start)
    })
}

/// For a call through `syscall`, which may be the next `mremap` at work on a request of ours. It only keeps our advice
/// out of the way.
pub fn remap_unchanged(request: Remap, forward: impl Fn(Remap) -> Result<usize>) -> Result<usize> {
    let old = pages(request.address, request.len);
    let follow = |&start: &usize| hold::moved(old, pages(start, request.new_len));
    engine::while_moving(old, || pieces::as_one(request, &forward).inspect(follow))
}

/// Whether a mapping is private anonymous memory.
fn is_private(span: Span) -> bool {
    let is_known = || engine::regions(Span::at(span.start, 1)).any(|it| matches!(it.kind, Kind::Mmap | Kind::Pack));
    let is_anonymous = || Scanner::default().mapping_at(span.start).is_some_and(|it| it.is_anonymous());
    process::permit().is_some_and(|_permit| is_known() || is_anonymous())
}

fn grow(request: Remap, old: Span, new_len: usize, forward: impl Fn(Remap) -> Result<usize>) -> Result<usize> {
    // The kernel, too, first tries to grow it in place, and any other error is the one that it would give.
    match forward(Remap { flags: 0, ..request }) {
        Err(Errno(libc::ENOMEM)) => {}
        result => return result,
    }
    let Some(target) = reserve(old, new_len) else { return forward(request) };
    forward(Remap { flags: MREMAP_MAYMOVE | MREMAP_FIXED, new_address: target.start, ..request }).or_else(|_| {
        // The failed call may or may not have unmapped the target, and so another thread may own that range by now.
        // It is ours to unmap only if we can map it again; otherwise leaving it is the safe choice.
        let again = process::permit().and_then(|_permit| {
            // SAFETY: it was mapped just now and nobody has its address.
            memory::map_at(target, libc::PROT_NONE, 0).map(|target| unsafe { memory::unmap(target) }).ok()
        });
        HAS_LOST_TARGET.fetch_or(again.is_none(), Relaxed);
        forward(request)
    })
}

/// The target is writable, so that it fails here if the growth would fail for lack of memory.
fn reserve(old: Span, new_len: usize) -> Option<Span> {
    let _permit = process::permit().filter(|_| !HAS_LOST_TARGET.load(Relaxed) && host::can_spare(new_len))?;
    let sizes = host::sizes();
    let offset = if old.len() < 2 * sizes.huge { 0 } else { old.start - sizes.block_of(old.start).start };
    memory::map_at(Span::at(memory::free_address(sizes, new_len, offset)?, new_len), READ_WRITE, 0).ok()
}
