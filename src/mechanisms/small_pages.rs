//! Calls whose result depends on the size of pages, or on which are present. What we have made is undone for them.

use core::cell::OnceCell;
use core::ffi::c_int;

use super::{lifecycle, mapping, settings};
use crate::engine::{self, Visit};
use crate::policy::{Backing, Change, Kind};
use crate::process::host::{self, Fact};
use crate::process::{self, folios, sandbox, tasks};
use crate::settings::Mode;
use crate::sys::memory::{self, Advice};
use crate::units::{Span, align_down};

/// The program's own words at `address`. It may be a bad one, to test for EFAULT.
fn words<const N: usize>(visit: &Visit, address: usize) -> Option<[usize; N]> {
    let mut words = [[0; size_of::<usize>()]; N];
    let (span, page) = (Span::at(address, size_of_val(&words)), host::sizes().page);
    if memory::advise(Span { start: align_down(address, page), ..span }, Advice::PopulateRead).is_ok() {
        // SAFETY: it is readable, and the program keeps it so during its call.
        return Some(unsafe { (address as *const [usize; N]).read_unaligned() });
    }
    visit.scanner.read(&[[address, span.len()]], words.as_flattened_mut())?;
    Some(words.map(usize::from_ne_bytes))
}

/// The program is about to have a userfaultfd, and expects to see the first touch of every page.
pub fn before_userfaultfd() {
    if !process::configure() || Fact::Userfaultfd.holds() {
        return;
    }
    lifecycle::without_watcher(|| Fact::Userfaultfd.set(true));
    mapping::drop_slabs();
}

pub fn before_ioctl(request: u32, _: usize) {
    const USERFAULTFD_IOC_NEW: u32 = 0xaa00;
    if request == USERFAULTFD_IOC_NEW {
        before_userfaultfd();
    }
}

/// io_uring charges all of a huge page that a buffer touches to RLIMIT_MEMLOCK, so a buffer's ends get small pages.
pub fn before_pinning(vectors: usize, count: u32) {
    Fact::PinsMemory.set(true);
    let Some(visit) = process::is_active().then(engine::enter).flatten() else { return };
    let sizes = host::sizes();
    let buffers = (0..count as usize).map_while(|index| words(&visit, vectors.wrapping_add(16 * index)));
    for buffer in buffers.map(|[start, len]| Span::at(start, len)).filter(|buffer| !buffer.is_empty()) {
        for edge in [buffer.start, buffer.end - 1].into_iter().filter(|&edge| !buffer.covers(sizes.block_of(edge))) {
            let page = Span::at(align_down(edge, sizes.page), sizes.page);
            if engine::regions(page).any(|region| region.backing == Backing::Huge) {
                // In an advised range, the pin itself would fault a huge page in.
                let _ = memory::advise(page, Advice::PopulateWrite);
                engine::release(page, Change::Forbidden);
            } else if folios::need_advice() && engine::may_be_backed(page) {
                // A folio is charged whole too, and this splits it.
                let _ = memory::advise(page, Advice::Cold);
            }
        }
    }
}

pub fn before_io_uring_register(opcode: u32, argument: usize, count: u32) {
    const BUFFERS: u32 = 0;
    const BUFFERS2: u32 = 15;
    const BUFFERS_UPDATE: u32 = 16;
    const USE_REGISTERED_RING: u32 = 1 << 31;
    Fact::PinsMemory.set(true);
    let request = || words::<4>(&process::is_active().then(engine::enter)??, argument);
    let buffers = match opcode & !USE_REGISTERED_RING {
        BUFFERS => Some((argument, count)),
        BUFFERS2 => request().map(|[count, _, vectors, _]| (vectors, count as u32)),
        BUFFERS_UPDATE => request().map(|[_, vectors, _, count]| (vectors, count as u32)),
        _ => None,
    };
    buffers.inspect(|&(vectors, count)| before_pinning(vectors, count));
}

/// A huge page lies on one node, which would defeat interleaving.
pub fn before_mbind(address: usize, len: usize, mode: c_int) {
    let span = mapping::pages(address, len);
    mapping::before_use(address, len);
    if !host::interleaves(mode) {
        return;
    }
    // Or what `mprotect` commits there would be served as new memory.
    mapping::forget_reservation(span);
    // A mark may be stale or another block's. Either record of what is ours can have gaps, so both are asked.
    let is_served = || engine::inspect(|policy, _| policy.regions.within(span).is_empty()) != Some(true);
    if process::is_active()
        && settings().mode == Mode::Always
        && let Some(_permit) = process::permit()
        && (engine::hold::is_advised(span) || engine::may_be_backed(span) && is_served())
    {
        let _ = memory::advise(span, Advice::NoHuge);
    }
    engine::release(span, Change::Forbidden);
}
