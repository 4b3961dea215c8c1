//! `mremap` takes one mapping, and our advice can keep apart what the kernel would have merged. Such a range is
//! remapped a piece at a time.

use libc::{MREMAP_FIXED, MREMAP_MAYMOVE};

use super::{Remap, pages};
use crate::engine::scanner::Scanner;
use crate::process::{self, host::Fact};
use crate::sys::memory;
use crate::sys::{Errno, Result};
use crate::units::Span;

/// Forwards a request, as if our advice made no difference.
pub fn as_one(request: Remap, forward: &impl Fn(Remap) -> Result<usize>) -> Result<usize> {
    match forward(request) {
        Err(Errno(libc::EFAULT)) if Fact::Holds.holds() && request.new_len >= request.len => {
            by_pieces(request, forward).unwrap_or(Err(Errno(libc::EFAULT)))
        }
        result => result,
    }
}

/// The part of `span` in its first mapping, and that mapping's access, if it is anonymous.
fn first_piece(span: Span) -> Option<(Span, [u8; 4])> {
    let mapping = Scanner::default().mapping_at(span.start).filter(|it| it.is_anonymous())?;
    mapping.span.contains(span.start).then(|| (mapping.span.within(span), mapping.access))
}

/// The last of several mappings that are alike and make up all of `old`.
fn last_piece(old: Span) -> Option<Span> {
    let (mut piece, access) = first_piece(old).filter(|(first, _)| *first != old)?;
    while piece.end < old.end {
        (piece, _) = first_piece(Span { start: piece.end, ..old }).filter(|next| next.1 == access)?;
    }
    Some(piece)
}

#[cold]
fn by_pieces(request: Remap, forward: &impl Fn(Remap) -> Result<usize>) -> Option<Result<usize>> {
    let (old, new_len) = (pages(request.address, request.len), pages(0, request.new_len).len());
    let _permit = process::interruptible_permit().filter(|_| !old.is_empty())?;
    let last = last_piece(old)?;
    let grown = Remap { address: last.start, len: last.len(), new_len: last.len() + new_len - old.len(), ..request };
    if request.flags & !MREMAP_MAYMOVE == 0 {
        match forward(Remap { flags: 0, ..grown }) {
            Err(Errno(libc::ENOMEM)) if request.flags == MREMAP_MAYMOVE => {}
            result => return Some(result.map(|_| old.start)),
        }
    }
    let is_fixed = request.flags & MREMAP_FIXED != 0;
    let reserve = || memory::map(0, new_len, libc::PROT_NONE, libc::MAP_NORESERVE);
    let target = match if is_fixed { Ok(Span::at(request.new_address, new_len)) } else { reserve() } {
        Ok(target) => target,
        Err(errno) => return Some(Err(errno)),
    };
    let move_over = |piece: Remap| {
        let new_address = target.start + (piece.address - old.start);
        forward(Remap { flags: request.flags | MREMAP_FIXED, new_address, ..piece })
    };
    // Only the piece that grows can meet a limit, so it goes first.
    if let Err(errno) = move_over(grown) {
        // SAFETY: the place of the other pieces is still our reservation.
        (!is_fixed).then(|| unsafe { memory::unmap(Span::at(target.start, last.start - old.start)) });
        return Some(Err(errno));
    }
    let mut rest = Span { end: last.start, ..old };
    while !rest.is_empty() {
        let len = first_piece(rest).map_or(rest, |(piece, _)| piece).len();
        move_over(Remap { address: rest.start, len, new_len: len, ..request }).ok()?;
        rest.start += len;
    }
    Some(Ok(target.start))
}
