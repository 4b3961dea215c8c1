//! `mremap` takes one mapping, and our advice can keep apart what the kernel would have merged. Two mappings that have
//! been touched apart never merge again, so such a range is moved a piece at a time.

use libc::{MREMAP_DONTUNMAP, MREMAP_FIXED, MREMAP_MAYMOVE, c_int};

use super::request::{ForwardRemap, Remap, pages};
use crate::process::host::{self, Fact};
use crate::sys::memory::{self, READ_WRITE};
use crate::sys::{Errno, Result, foreign};
use crate::units::{Span, align_down};

/// Moving the pieces adds up to four mappings, and the kernel moves none within six of its limit.
const SPARE_MAPPINGS: usize = 12;

/// Forwards a request, as if our advice made no difference.
pub fn as_one(request: Remap, forward: ForwardRemap) -> Result<usize> {
    if !Fact::HasAdvised.holds() || request.len <= host::sizes().page {
        return forward(request);
    }
    // A kernel may unmap a fixed target before it refuses the call, and another thread could then take the place.
    if request.flags & MREMAP_FIXED != 0 {
        return by_pieces(request, forward).unwrap_or_else(|| forward(request));
    }
    match forward(request) {
        Err(error @ Errno(libc::EFAULT)) if request.new_len >= request.len => {
            by_pieces(request, forward).unwrap_or(Err(error))
        }
        result => result,
    }
}

/// The part of `span` in its first mapping, found by bisection.
fn first_piece(span: Span) -> Option<Span> {
    let (page, mut good, mut bad) = (host::sizes().page, 0, span.len());
    if memory::is_one_mapping(span) {
        return Some(span);
    }
    while bad - good > page {
        let middle = align_down(good.midpoint(bad), page);
        if memory::is_one_mapping(Span::at(span.start, middle)) {
            good = middle;
        } else {
            bad = middle;
        }
    }
    (good > 0).then(|| Span::at(span.start, good))
}

fn protection_at(address: usize) -> c_int {
    if !foreign::is_readable(address) {
        return libc::PROT_NONE;
    }
    // SAFETY: the program has just asked to remap it, which it could not do with a device's memory.
    if unsafe { memory::touch(address) }.is_ok() { READ_WRITE } else { libc::PROT_READ }
}

/// The last of several mappings that have one protection and make up all of `old`.
fn last_piece(old: Span) -> Option<(Span, c_int)> {
    let mut piece = first_piece(old).filter(|&first| first != old)?;
    let protection = protection_at(piece.start);
    while piece.end < old.end {
        let is_alike = |next: &Span| protection_at(next.start) == protection;
        piece = first_piece(Span { start: piece.end, ..old }).filter(is_alike)?;
    }
    Some((piece, protection))
}

/// Whether the kernel would accept the flags and addresses. It checks those of each piece alone.
fn is_valid(request: Remap, old: Span, new_len: usize) -> bool {
    let target = pages(request.new_address, new_len);
    let fits = request.flags & MREMAP_FIXED == 0 || !target.is_empty() && !target.overlaps(old);
    fits && !old.is_empty() && new_len > 0 && (request.flags & MREMAP_DONTUNMAP == 0 || new_len == old.len())
}

/// Returns `None`, with nothing changed, for a request that is the kernel's to answer.
#[cold]
#[inline(never)]
fn by_pieces(request: Remap, forward: ForwardRemap) -> Option<Result<usize>> {
    let old = pages(request.address, request.len);
    let new_len = request.new_len.checked_next_multiple_of(host::sizes().page)?;
    // The test of protection would call a userfaultfd's handler.
    if !is_valid(request, old, new_len) || Fact::Userfaultfd.holds() {
        return None;
    }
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
    if moved.is_ok() && kept != old {
        // SAFETY: the program has asked for the tail to go.
        unsafe { memory::unmap(Span { start: kept.end, ..old }) };
    }
    Some(moved)
}

/// Moves `rest`, and after it the piece that `last` asks for.
fn move_all(mut rest: Span, last: Remap, protection: c_int, forward: ForwardRemap) -> Result<usize> {
    let (start, new_len, is_fixed) = (rest.start, rest.len() + last.new_len, last.flags & MREMAP_FIXED != 0);
    let target =
        if is_fixed { last.new_address } else { memory::map(0, new_len, libc::PROT_NONE, libc::MAP_NORESERVE)?.start };
    let give_up = |len, error| {
        if !is_fixed {
            // SAFETY: it is a part of our reservation that nothing has been moved to.
            unsafe { memory::unmap(Span::at(target, len)) };
        }
        error
    };
    let move_over = |piece: Remap| {
        forward(Remap { flags: last.flags | MREMAP_FIXED, new_address: target + (piece.address - start), ..piece })
    };
    // A move cannot be undone, so every limit must be met before the first. Only the last piece can grow.
    has_room(if is_fixed { 0 } else { last.new_len - last.len }, protection).map_err(|it| give_up(new_len, it))?;
    move_over(last).map_err(|it| give_up(rest.len(), it))?;
    while !rest.is_empty() {
        let len = first_piece(rest).unwrap_or(rest).len();
        move_over(Remap { address: rest.start, len, new_len: len, ..last })?;
        rest.start += len;
    }
    Ok(target)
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
