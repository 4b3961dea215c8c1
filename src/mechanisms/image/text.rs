//! Text and read-only data. The file's own pages are collapsed, so every process shares them and tools still see the
//! file. With `HUGESHIM_TEXT=copy`, what the kernel cannot collapse is copied.

use super::{copy, open_entry};
use crate::mechanisms::settings;
use crate::process::{self, host};
use crate::promoter::{Promoter, Source, Status};
use crate::settings::{Mode, Text};
use crate::sys::Errno;
use crate::sys::memory::{self, Advice};
use crate::sys::parse::Mapping;
use crate::units::{MIB, Span, is_aligned};

/// Blocks of text go huge only if the process mostly uses them, except in its largest object if the allowance can
/// cover most of that. Smaller libraries are often linked and never called.
const MOST_TAKEN_WHOLE: usize = 40 * MIB;

fn blocks(segments: &[Mapping]) -> impl Iterator<Item = (&Mapping, Span)> {
    let read_only = segments.iter().filter(|segment| matches!(&segment.access, b"r-xp" | b"r--p"));
    read_only.flat_map(|segment| host::sizes().blocks_inside(segment.span).map(move |block| (segment, block)))
}

pub fn size(segments: &[Mapping]) -> usize {
    blocks(segments).count() * host::sizes().huge
}

/// Returns whether a block still waits for something that a later pass may bring.
pub fn promote(promoter: &Promoter, segments: &[Mapping], largest: usize) -> bool {
    let sizes = host::sizes();
    let is_taken_whole = settings().mode == Mode::Always || size(segments) == largest && largest <= MOST_TAKEN_WHOLE;
    let copies = settings().text == Text::Copy && !host::is_confined();
    let mut waits = false;
    for (segment, block) in blocks(segments) {
        // One look at a block's density is all that text is worth.
        let Some(open) = open_entry(block).filter(|(_, entry)| entry.status != Status::Density) else { continue };
        let is_congruent = is_aligned(segment.span.start.wrapping_sub(segment.offset), sizes.huge);
        let collapse = || if is_congruent { collapse(block) } else { Err(Status::Misaligned) };
        let status = if process::is_paused() {
            return true;
        } else if !copies && !is_congruent {
            promoter.refuse(open, Status::Misaligned)
        } else if promoter.judge(Source::Text, true, usize::MAX) == Err(Status::Cost) {
            promoter.refuse(open, Status::Cost)
        } else if copies {
            // The user has accepted the copy's memory, so it does not count as unused.
            let protection = libc::PROT_READ | if segment.access == *b"r-xp" { libc::PROT_EXEC } else { 0 };
            let make = || collapse().or_else(|_| copy::replace(promoter, block, protection));
            promoter.promote_by(open, true, sizes.pages_per_block(), make)
        } else {
            let census = promoter.kernel.inspector.census(sizes, block).unwrap_or_default();
            let mapped = census.written + census.borrowed;
            promoter.promote_by(open, is_taken_whole || 4 * mapped >= 3 * sizes.pages_per_block(), mapped, collapse)
        };
        waits |= matches!(status, Status::Cost | Status::Busy);
    }
    waits
}

fn collapse(block: Span) -> Result<(), Status> {
    // A file that was just written gives EAGAIN until the kernel, which now starts on it, has written it back.
    memory::advise(block, Advice::Collapse).map_err(|errno| match errno {
        Errno(libc::EINVAL) => Status::Unsupported,
        errno => errno.into(),
    })
}
