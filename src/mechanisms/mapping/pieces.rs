//! `mremap` takes one mapping, and our advice can keep apart what the kernel would have merged. Such a range is
//! remapped a piece at a time.

use libc::{MREMAP_DONTUNMAP, MREMAP_FIXED, MREMAP_MAYMOVE, c_int};

use super::{Remap, pages};
use crate::process::host::{self, Fact};
use crate::process::{self, tasks};
use crate::sys::memory;
use crate::sys::pages::Inspector;
use crate::sys::{Errno, Result};
use crate::units::Span;

/// Moving the pieces adds up to four mappings, and the kernel moves none within six of its limit.
const SPARE_MAPPINGS: usize = 12;

/// Forwards a request, as if our advice made no difference.
pub fn as_one(request: Remap, forward: &impl Fn(Remap) -> Result<usize>) -> Result<usize> {
    let may_be_pieces = Fact::Holds.holds() && request.len > host::sizes().page;
    // A kernel may unmap a fixed target before it refuses the call, and another thread could then take the place.
    if request.flags & MREMAP_FIXED != 0 {
        let permit = may_be_pieces.then(process::await_permit).flatten().filter(|_| tasks::has_stack_to_spare());
        return permit.and_then(|_permit| by_pieces(request, forward)).unwrap_or_else(|| forward(request));
    }
    match forward(request) {
        Err(Errno(libc::EFAULT)) if may_be_pieces && request.new_len >= request.len => {
            process::await_permit().and_then(|_permit| by_pieces(request, forward)).unwrap_or(Err(Errno(libc::EFAULT)))
        }
        result => result,
    }
}

/// The part of `span` in its first mapping, and that mapping's protection, if it is private and anonymous.
fn first_piece(span: Span) -> Option<(Span, c_int)> {
    let mapping = tasks::with_files(|| Inspector::default().mapping_at(span.start, !host::is_confined()));
    let mapping = mapping.filter(|it| it.inode == 0 && it.access.ends_with(b"p"))?;
    mapping.span.contains(span.start).then(|| (mapping.span.within(span), mapping.protection()))
}

/// The last of several mappings that are alike and make up all of `old`.
fn last_piece(old: Span) -> Option<(Span, c_int)> {
    let (mut piece, protection) = first_piece(old).filter(|(first, _)| *first != old)?;
    while piece.end < old.end {
        (piece, _) = first_piece(Span { start: piece.end, ..old }).filter(|next| next.1 == protection)?;
    }
    Some((piece, protection))
}

/// Whether the kernel would accept the flags and addresses. It checks those of each piece alone.
fn is_valid(request: Remap, old: Span, new_len: usize) -> bool {
    let target = pages(request.new_address, new_len);
    let fits = request.flags & MREMAP_FIXED == 0 || !target.is_empty() && !target.overlaps(old);
    fits && !old.is_empty() && (request.flags & MREMAP_DONTUNMAP == 0 || new_len == old.len())
}

/// Returns `None`, with nothing changed, for a request that is the kernel's to answer. It needs a permit.
#[cold]
fn by_pieces(request: Remap, forward: &impl Fn(Remap) -> Result<usize>) -> Option<Result<usize>> {
    let old = pages(request.address, request.len);
    let new_len = request.new_len.checked_next_multiple_of(host::sizes().page)?;
    is_valid(request, old, new_len).then_some(())?;
    let kept = Span::at(old.start, old.len().min(new_len));
    let (last, protection) = last_piece(kept)?;
    let grown = Remap { address: last.start, len: last.len(), new_len: new_len - (last.start - old.start), ..request };
    if request.flags & !MREMAP_MAYMOVE == 0 {
        match forward(Remap { flags: 0, ..grown }) {
            Err(Errno(libc::ENOMEM)) if request.flags == MREMAP_MAYMOVE => {}
            result => return Some(result.map(|_| old.start)),
        }
    }
    let moved = move_all(Span { end: last.start, ..old }, grown, protection, forward);
    // SAFETY: the program has asked for the tail to go.
    Some(moved.inspect(|_| _ = (kept != old).then(|| unsafe { memory::unmap(Span { start: kept.end, ..old }) })))
}

/// Moves `rest`, and after it the piece that `last` asks for.
fn move_all(
    mut rest: Span,
    last: Remap,
    protection: c_int,
    forward: &impl Fn(Remap) -> Result<usize>,
) -> Result<usize> {
    let (start, new_len, is_fixed) = (rest.start, rest.len() + last.new_len, last.flags & MREMAP_FIXED != 0);
    let target = if is_fixed { last.new_address } else { reserve(new_len)?.start };
    // SAFETY: it is called only for a part of our reservation that nothing has been moved to.
    let release = |len| _ = (!is_fixed).then(|| unsafe { memory::unmap(Span::at(target, len)) });
    let move_over = |piece: Remap| {
        forward(Remap { flags: last.flags | MREMAP_FIXED, new_address: target + (piece.address - start), ..piece })
    };
    // A move cannot be undone, so every limit must be met before the first. Only the last piece can grow.
    has_room(if is_fixed { 0 } else { last.new_len - last.len }, protection).inspect_err(|_| release(new_len))?;
    move_over(last).inspect_err(|_| release(rest.len()))?;
    while !rest.is_empty() {
        let len = first_piece(rest).map_or(rest, |(piece, _)| piece).len();
        move_over(Remap { address: rest.start, len, new_len: len, ..last })?;
        rest.start += len;
    }
    Ok(target)
}

fn reserve(len: usize) -> Result<Span> {
    memory::map(0, len, libc::PROT_NONE, libc::MAP_NORESERVE)
}

/// Whether the process may have `growth` more bytes with that protection, and some more mappings.
fn has_room(growth: usize, protection: c_int) -> Result<()> {
    let page = host::sizes().page;
    let scratch = memory::map(0, growth.max((SPARE_MAPPINGS + 1) * page), protection, libc::MAP_NORESERVE)?;
    let other = if protection == libc::PROT_NONE { libc::PROT_READ } else { libc::PROT_NONE };
    let mut odd_pages = (1..SPARE_MAPPINGS).step_by(2).map(|index| Span::at(scratch.start + index * page, page));
    // SAFETY: it was mapped just now and nobody has its address.
    unsafe {
        let result = odd_pages.try_for_each(|page| memory::protect(page, other));
        memory::unmap(scratch);
        result
    }
}
