//! Static data. .bss is anonymous memory, and is offered like a large mapping. .data is a private file mapping, which
//! can never be huge, so a dense block of it is replaced by a copy, at a moment when nothing can write to it.

use core::ffi::{c_int, c_void};

use super::{Caller, copy, open_entry};
use crate::mechanisms::{settings, watcher};
use crate::process::{host, sandbox};
use crate::promoter::{Promoter, Status};
use crate::settings::Mode;
use crate::sys::memory::READ_WRITE;
use crate::sys::parse::Mapping;
use crate::sys::task;
use crate::units::{LEAST_HUGE, Span, align_up};

/// A part smaller than this may not hold a whole block, and is not worth waking a process for.
const LARGE: usize = 2 * LEAST_HUGE;

type Visit<'a> = &'a mut dyn FnMut(Span, Span);

/// Calls `visit` with the .data and the .bss of each writable segment in which one is large. The other may be empty.
pub fn each_large_segment(mut visit: Visit) {
    extern "C" fn object(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a valid description, and our own argument.
        let (info, visit) = unsafe { (&*info, &mut *visit.cast::<Visit>()) };
        // SAFETY: it has this many program headers.
        let headers = (0..info.dlpi_phnum.into()).map(|index| unsafe { &*info.dlpi_phdr.add(index) });
        for header in headers.filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W != 0) {
            let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            let [middle, end] =
                [header.p_filesz, header.p_memsz].map(|len| align_up(start + len as usize, host::sizes().page));
            let parts = [Span { start, end: middle }, Span { start: middle, end }];
            let [data, bss] = parts.map(|part| if part.len() >= LARGE { part } else { Span::default() });
            if !data.is_empty() || !bss.is_empty() {
                visit(data, bss);
            }
        }
        0
    }
    // SAFETY: the callback gets the argument that it expects, and it outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(object), (&raw mut visit).cast()) };
}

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
