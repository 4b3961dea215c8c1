//! Static data. .bss is anonymous memory, and is offered like a large mapping. .data is a private file mapping, which
//! can never be huge, so a dense block of it is replaced by a copy, at a moment when nothing can write to it.

use super::{Caller, copy, open_entry};
use crate::mechanisms::{settings, watcher};
use crate::process::{host, sandbox};
use crate::promoter::{Promoter, Status};
use crate::settings::Mode;
use crate::sys::memory::READ_WRITE;
use crate::sys::parse::Mapping;
use crate::sys::task;

/// Returns whether a block of .data still waits.
pub fn promote(promoter: &Promoter, segments: &[Mapping], caller: Caller) -> bool {
    let sizes = host::sizes();
    let writable = segments.iter().filter(|segment| segment.access == *b"rw-p");
    let mut blocks = writable.flat_map(|segment| sizes.blocks_inside(segment.span)).filter_map(open_entry).peekable();
    if blocks.peek().is_none() || caller == Caller::Watcher {
        return blocks.peek().is_some();
    }
    // Pinned pages are being written by a device.
    let is_alone = !host::is_confined()
        && sandbox::status()
            .is_some_and(|status| status.threads <= 1 + usize::from(watcher::is_running()) && status.pinned == 0);
    let statuses = blocks.map(|open @ (block, _)| {
        let written = promoter.kernel.inspector.census(sizes, block).map_or(0, |census| census.written);
        let promising = settings().mode == Mode::Always || 16 * written >= 15 * sizes.pages_per_block();
        let swap = || task::without_signals(|| copy::replace(promoter, block, READ_WRITE))?;
        if is_alone {
            promoter.promote_by(open, promising, written, swap)
        } else {
            promoter.refuse(open, Status::Threads)
        }
    });
    statuses.filter(|status| status.is_waiting()).count() > 0
}
