//! The program's own mappings.
//!
//! The kernel checks every request, and places any that names an address. We only ever add a hint to one that does
//! not, or serve a plain small one from a slab.

mod commit;
mod placement;
mod remap;
pub mod shared;
mod slab;
mod spans;

use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_POPULATE, MAP_PRIVATE, MAP_SHARED, c_int,
};
pub use remap::{Remap, remap};
pub use slab::drop_slabs;

use super::{forget, is_worth_waking, offer, release, settings};
use crate::process::{self, host};
use crate::promoter::{Evidence, Offer, Release, Source};
use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::units::{LEAST_HUGE, Span, align_up, is_aligned};

#[derive(Clone, Copy)]
pub struct Request {
    pub address: usize,
    pub len: usize,
    pub protection: c_int,
    pub flags: c_int,
    pub offset: i64,
}

/// The next definition of `mmap`, with the program's descriptor.
pub type Forward<'a> = &'a dyn Fn(Request) -> Option<usize>;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Private,
    Reservation,
    Shared,
    /// Files, stacks, hugetlb, locked and executable memory, and anything with a flag that we do not know.
    Other,
}

impl Request {
    fn kind(self) -> Kind {
        let sharing = (self.flags & !(MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_POPULATE)) ^ MAP_ANONYMOUS;
        match (sharing, self.protection) {
            _ if self.offset != 0 || self.len == 0 || self.len > isize::MAX as usize => Kind::Other,
            (MAP_PRIVATE, READ_WRITE) => Kind::Private,
            (MAP_PRIVATE, libc::PROT_NONE) => Kind::Reservation,
            (MAP_SHARED, READ_WRITE) => Kind::Shared,
            _ => Kind::Other,
        }
    }

    fn is_placed_by_kernel(self) -> bool {
        self.address == 0 && self.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0
    }
}

/// The pages that a call covers, or none if the kernel will refuse its address or length.
fn pages(address: usize, len: usize) -> Span {
    let page = host::sizes().page;
    let is_valid = is_aligned(address, page) && address.checked_add(len).is_some_and(|end| end <= isize::MAX as usize);
    if is_valid { Span::at(address, align_up(len, page)) } else { Span::default() }
}

pub fn map(request: Request, forward: Forward) -> Option<usize> {
    if !process::configure() {
        return forward(request);
    }
    let (kind, len) = (request.kind(), pages(0, request.len).len());
    if request.address != 0 {
        slab::vacate(Span::at(request.address, len));
    }
    if request.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == MAP_FIXED {
        let span = pages(request.address, len);
        release(span, Release::Unmap);
        shared::unmapping(span);
    }
    let source = match kind {
        Kind::Private if commit::reservation(pages(request.address, len)).is_some() => {
            settings().mmap.then_some(Source::Commit)
        }
        Kind::Private if len >= LEAST_HUGE => settings().mmap.then_some(Source::Mmap),
        Kind::Private => (settings().pack && is_worth_waking(len)).then_some(Source::Pack),
        Kind::Shared => (settings().shm && len >= LEAST_HUGE).then_some(Source::Shm),
        Kind::Reservation | Kind::Other => None,
    };
    // We populate a large mapping ourselves, after its blocks have gone huge, so the kernel's work is not thrown away.
    let populates = request.flags & MAP_POPULATE != 0 && source == Some(Source::Mmap) && can_populate();
    let request = Request { flags: request.flags & !if populates { MAP_POPULATE } else { 0 }, ..request };

    let placed = match source.filter(|_| request.is_placed_by_kernel()) {
        Some(Source::Pack) => match slab::carve(len, request.flags) {
            Some(piece) => return Some(piece),
            None => forward(request),
        },
        Some(source) => placement::aligned(request, source, forward),
        None => forward(request),
    };
    // Under an address-space limit, our slabs must not be the reason for a failure.
    let span = Span::at(placed.or_else(|| drop_slabs().then(|| forward(request))?)?, len);
    forget(span);
    let reservation = commit::mapped(span, kind);
    match source {
        Some(Source::Shm) => shared::mapped(span),
        Some(Source::Commit) => {
            offer(Offer { new: span, ..Offer::mapping(Source::Commit, reservation.unwrap_or(span)) })
        }
        Some(source) if populates => populate(Offer { evidence: Evidence::Populated, ..Offer::mapping(source, span) }),
        Some(source) => offer(Offer::mapping(source, span)),
        None => {}
    }
    Some(span.start)
}

fn can_populate() -> bool {
    process::permit().is_some() && host::collapses()
}

fn populate(mapping: Offer) {
    offer(mapping);
    if process::state() != process::State::Sealed {
        // MAP_POPULATE ignores failure too.
        let _ = memory::advise(mapping.whole, Advice::PopulateWrite);
    }
}

/// Call it before memory is unmapped, or is about to change in a way that we do not follow.
pub fn before_unmap(address: usize, len: usize) {
    let span = pages(address, len);
    slab::vacate_block(span);
    release(span, Release::Unmap);
    commit::unmapping(span);
    shared::unmapping(span);
    placement::unmapping(span);
}

/// Call it before any other call that names a range: the range must be as unmapped as it would be without us.
pub fn before_use(address: usize, len: usize) {
    slab::vacate(Span::at(address, len));
}

pub fn after_protect(address: usize, len: usize, protection: c_int) {
    let new = pages(address, len);
    if let Some(whole) = commit::reservation(new).filter(|_| protection == READ_WRITE && settings().mmap) {
        offer(Offer { new, ..Offer::mapping(Source::Commit, whole) });
    }
}

pub fn before_advice(address: usize, len: usize, advice: c_int) {
    const GUARD_INSTALL: c_int = 102;
    before_use(address, len);
    let how = match advice {
        libc::MADV_DONTNEED | libc::MADV_DONTNEED_LOCKED | libc::MADV_REMOVE => Release::Discard,
        libc::MADV_NOHUGEPAGE => Release::Forbid,
        libc::MADV_HUGEPAGE | libc::MADV_FREE | libc::MADV_MERGEABLE | libc::MADV_PAGEOUT | GUARD_INSTALL => {
            Release::Claim
        }
        _ => return,
    };
    release(pages(address, len), how);
}
