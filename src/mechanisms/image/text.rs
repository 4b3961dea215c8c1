//! Text and read-only data. The file's own pages are collapsed, so every process shares them and tools still see the
//! file. With `HUGESHIM_TEXT=copy`, what the kernel cannot collapse is copied.

use super::{copy, open_entry};
use crate::mechanisms::settings;
use crate::process::host;
use crate::promoter::{Promoter, Status};
use crate::settings::Text;
use crate::sys::Errno;
use crate::sys::memory::{self, Advice};
use crate::sys::parse::Mapping;
use crate::units::{MIB, Span, is_aligned};

/// An object with more untouched text than this gets huge pages only for the blocks that it mostly uses. For a
/// smaller one, the allowance covers most of the rest.
const MOST_UNTOUCHED: usize = 32 * MIB;

/// Returns whether a block still waits for something that a later pass may bring.
pub fn promote(promoter: &Promoter, segments: &[Mapping]) -> bool {
    let sizes = host::sizes();
    let read_only = segments.iter().filter(|segment| matches!(&segment.access, b"r-xp" | b"r--p"));
    let blocks = read_only.flat_map(|segment| sizes.blocks_inside(segment.span).map(move |block| (segment, block)));
    let mapped =
        |block| promoter.kernel.inspector.census(sizes, block).map_or(0, |pages| pages.written + pages.borrowed);
    let untouched: usize = blocks.clone().map(|(_, block)| sizes.huge - mapped(block) * sizes.page).sum();
    let copies = settings().text == Text::Copy && !host::is_confined();

    let mut waits = false;
    for (segment, block) in blocks.take_while(|_| !crate::process::is_paused()) {
        let Some(open) = open_entry(block) else { continue };
        let (is_congruent, mapped) =
            (is_aligned(segment.span.start.wrapping_sub(segment.offset), sizes.huge), mapped(block));
        let collapse = || if is_congruent { collapse(block) } else { Err(Status::Misaligned) };
        let status = if copies {
            // The user has accepted the copy's memory, so it does not count as unused.
            let protection = libc::PROT_READ | if segment.access == *b"r-xp" { libc::PROT_EXEC } else { 0 };
            let make = || collapse().or_else(|_| copy::replace(promoter, block, protection));
            promoter.promote_by(open, true, sizes.pages_per_block(), make)
        } else if is_congruent {
            let promising = untouched <= MOST_UNTOUCHED || 2 * mapped >= sizes.pages_per_block();
            promoter.promote_by(open, promising, mapped, collapse)
        } else {
            promoter.refuse(open, Status::Misaligned)
        };
        waits |= matches!(status, Status::Cost | Status::Busy);
    }
    waits || crate::process::is_paused()
}

fn collapse(block: Span) -> Result<(), Status> {
    // A file that was just written gives EAGAIN until the kernel, which now starts on it, has written it back.
    memory::advise(block, Advice::Collapse).map_err(|errno| match errno {
        Errno(libc::EINVAL) => Status::Unsupported,
        errno => errno.into(),
    })
}
