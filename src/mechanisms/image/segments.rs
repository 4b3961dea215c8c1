//! The large segments of the loaded objects, from their program headers. This takes a lock of the dynamic linker's,
//! but no system call, so every process can afford it at start-up.

use core::ffi::{c_int, c_void};

use crate::process::host;
use crate::units::{LEAST_HUGE, Span, align_down, align_up};

/// A smaller segment may not hold a whole block, and is not worth waking a process for.
const LARGE: usize = 2 * LEAST_HUGE;

pub enum Segment {
    Text,
    Data,
    Bss,
}

type Visit<'a> = &'a mut dyn FnMut(Segment, Span);

#[inline(always)]
pub fn each_large(mut visit: Visit) {
    // SAFETY: the callback gets the argument that it expects, and it outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit_object), (&raw mut visit).cast()) };
}

#[unsafe(link_section = "startup")]
unsafe extern "C" fn visit_object(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker passes a valid description, and our own argument.
    let (info, visit) = unsafe { (&*info, &mut *visit.cast::<Visit>()) };
    // SAFETY: it has this many program headers.
    let headers = (0..info.dlpi_phnum.into()).map(|index| unsafe { &*info.dlpi_phdr.add(index) });
    for header in headers.filter(|header| header.p_type == libc::PT_LOAD) {
        let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        let [middle, end] =
            [header.p_filesz, header.p_memsz].map(|len| align_up(start + len as usize, host::sizes().page));
        if middle - start >= LARGE {
            let blocks = Span { start: align_up(start, LEAST_HUGE), end: align_down(middle, LEAST_HUGE) };
            visit(if header.p_flags & libc::PF_W == 0 { Segment::Text } else { Segment::Data }, blocks);
        }
        if end.saturating_sub(middle) >= LARGE {
            visit(Segment::Bss, Span { start: middle, end });
        }
    }
    0
}
