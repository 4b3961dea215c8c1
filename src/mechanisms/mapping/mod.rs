//! The program's own mappings.
//!
//! The kernel checks every request. We only ever add a hint, change one that is random, or serve a plain small request
//! from a slab. Each file uses only those listed before it.

mod request;

mod placement;

mod scatter;

mod slab;

mod pieces;

mod remap;

use libc::{MAP_POPULATE, c_int};
pub use remap::remap;
use request::{Forward, Sort};
pub use request::{Remap, Request, pages};
pub use slab::drop_slabs;

use super::{is_worth_waking, settings};
use crate::engine::{self, Change, board};
use crate::policy::params::LEAST_SPAN;
use crate::policy::{Backing, Kind};
use crate::process;
use crate::process::host::{self, Fact};
use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::units::{LEAST_HUGE, Span};

/// The kind of memory that a request is to be served as, if it is.
fn kind_of(request: Request, len: usize) -> Option<Kind> {
    let (kind, is_on) = match request.sort() {
        Sort::Private if request.replaces() => (Kind::Commit, settings().mmap),
        Sort::Private if len >= LEAST_HUGE => (Kind::Mmap, settings().mmap),
        Sort::Private => (Kind::Pack, settings().pack),
        // Its looks need `mincore`, which sandboxes often forbid.
        Sort::Shared if len >= LEAST_HUGE => (Kind::Shm, settings().shm && process::wake() && !host::is_confined()),
        _ => return None,
    };
    if is_on && is_worth_waking(len) && !board::is_left_alone(kind, len) { Some(kind) } else { None }
}

/// `site` is the address that the call returns to.
pub fn map(request: Request, site: usize, forward: Forward) -> Option<usize> {
    if !process::configure() {
        return forward(request);
    }
    let len = pages(0, request.len).len();
    if request.address != 0 {
        slab::vacate(Span::at(request.address, len));
    }
    if request.replaces() && request.sort() != Sort::Other {
        engine::replacing(pages(request.address, len));
    } else if request.replaces() {
        engine::release(pages(request.address, len), Change::Unmapped);
    }
    let (kind, is_reservation) = (kind_of(request, len), request.sort() == Sort::Reservation);
    // We populate a large mapping ourselves, once it has its advice.
    let populates =
        request.flags & MAP_POPULATE != 0 && kind == Some(Kind::Mmap) && process::wake() && Fact::Populates.holds();
    let request = Request { flags: request.flags & !if populates { MAP_POPULATE } else { 0 }, ..request };

    let placed = match kind {
        Some(_) if !request.is_placed_by_kernel() => forward(request),
        Some(Kind::Pack) => match slab::carve(len, request.flags, site) {
            Some(piece) => return Some(piece),
            None => forward(request),
        },
        Some(kind) => placement::aligned(request, kind, forward),
        None if is_reservation && settings().pack => scatter::gathered(request, forward),
        None => forward(request),
    };
    // Under an address-space limit, our slabs must not be the reason for a failure.
    let span = Span::at(placed.or_else(|| if drop_slabs() { forward(request) } else { None })?, len);
    match kind {
        Some(kind) if populates => {
            engine::advise_for_filling(span, kind);
            // MAP_POPULATE ignores failure too.
            let _ = memory::advise(span, Advice::PopulateWrite);
        }
        Some(kind) if request.address != 0 && len < LEAST_HUGE => engine::serve(span, Change::Placed, kind, site),
        // A shorter one matters only to huge pages: it may earn its site a slab, or complete a block.
        Some(kind) if len >= LEAST_SPAN || board::backing() == Backing::Huge => {
            engine::serve(span, Change::Mapped, kind, site)
        }
        None if is_reservation && len >= 2 * LEAST_SPAN && settings().mmap => {
            _ = engine::note(span, Change::Reserved, Kind::Commit)
        }
        None if request.sort() == Sort::Other && !request.replaces() => engine::forget(span),
        _ => {}
    }
    Some(span.start)
}

#[inline]
pub fn before_unmap(address: usize, len: usize) {
    let span = pages(address, len);
    slab::vacate_block(span);
    placement::unmapping(span);
    engine::unmapping(span);
}

/// For a fixed mapping that is made by way of `syscall`.
pub fn before_replace(address: usize, len: usize) {
    before_use(address, len);
    engine::replacing(pages(address, len));
}

/// Call it before any other call that changes a range: the range must be as unmapped as it would be without us.
#[inline]
pub fn before_use(address: usize, len: usize) {
    slab::vacate(Span::at(address, len));
}

/// `mprotect` does not say what kind of memory it changes, so the table remembers the reservations.
#[inline]
pub fn after_protect(address: usize, len: usize, protection: c_int, site: usize) {
    if protection != READ_WRITE
        || !engine::is_following()
        || board::is_left_alone(Kind::Commit, len)
        || !settings().mmap
    {
        return;
    }
    if len >= LEAST_SPAN && is_worth_waking(len) {
        engine::serve(pages(address, len), Change::Committed, Kind::Commit, site);
    } else if process::is_active() {
        engine::note(pages(address, len), Change::Committed, Kind::Commit);
    }
}

/// Runs the program's own `madvise`.
#[inline]
pub fn around_advice<T>(address: usize, len: usize, advice: c_int, call: impl FnOnce() -> T) -> T {
    before_use(address, len);
    let span = pages(address, len);
    match change_by(advice) {
        // A look before the pages have gone would undo the notice.
        Some(Change::Discarded) => {
            let result = call();
            engine::released(span, Change::Discarded);
            result
        }
        Some(change) => {
            Fact::ProgramAdvises.note(change != Change::Claimed);
            engine::release(span, change);
            call()
        }
        None if advice == libc::MADV_COLLAPSE => engine::around_collapse(span, call),
        None => call(),
    }
}

#[inline]
pub fn change_by(advice: c_int) -> Option<Change> {
    const GUARD_INSTALL: c_int = 102;
    match advice {
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED | libc::MADV_REMOVE => Some(Change::Discarded),
        libc::MADV_HUGEPAGE => Some(Change::WantsHuge),
        libc::MADV_NOHUGEPAGE => Some(Change::WantsSmall),
        libc::MADV_FREE | libc::MADV_MERGEABLE | libc::MADV_PAGEOUT | GUARD_INSTALL => Some(Change::Claimed),
        _ => None,
    }
}

/// A huge page lies on one node, which would defeat interleaving.
pub fn before_mbind(address: usize, len: usize, mode: c_int) {
    before_use(address, len);
    if host::interleaves(mode) {
        engine::release(pages(address, len), Change::Interleaved);
    }
}

/// `forward` is the next `shmat`, given the address.
pub fn attach(id: c_int, address: usize, flags: c_int, forward: impl Fn(usize) -> Option<usize>) -> Option<usize> {
    if address != 0 {
        drop_slabs();
    }
    let len = match process::permit() {
        Some(_permit) if !host::is_confined() => memory::segment_size(id).ok(),
        _ => None,
    };
    let Some(len) = len else { return forward(address) };
    let is_served = settings().shm && len >= host::sizes().huge && flags & libc::SHM_RDONLY == 0;
    let hint = if is_served && address == 0 && flags & libc::SHM_REMAP == 0 { placement::hint(len) } else { None };
    let span = pages(hint.and_then(&forward).or_else(|| forward(address))?, len);
    if is_served {
        engine::serve(span, Change::Mapped, Kind::Shm, 0);
    } else {
        engine::forget(span);
    }
    Some(span.start)
}
