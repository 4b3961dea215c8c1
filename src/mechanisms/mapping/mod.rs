//! The program's own mappings.
//!
//! The kernel checks every request. We only ever add a hint, change one that is random, or serve a plain small request
//! from a slab.

mod commit;
mod pieces;
mod placement;
mod remap;
mod scatter;
pub mod shared;
mod slab;

pub use commit::unmapping as forget_reservation;
use libc::{
    MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_POPULATE, MAP_PRIVATE, MAP_SHARED, c_int,
};
pub use remap::{Remap, remap, remap_unchanged};
pub use slab::drop_slabs;

use super::image::data;
use super::{forget, is_worth_waking, lifecycle, offer, settings};
use crate::engine::{self, hold};
use crate::policy::{Change, Job, Kind};
use crate::process;
use crate::process::host::{self, Fact};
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
enum Sort {
    Private,
    Reservation,
    Shared,
    /// Files, stacks, hugetlb, locked and executable memory, and anything with a flag that we do not know.
    Other,
}

impl Request {
    fn sort(self) -> Sort {
        let sharing = (self.flags & !(MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_POPULATE)) ^ MAP_ANONYMOUS;
        match (sharing, self.protection) {
            _ if self.offset != 0 || self.len == 0 || self.len > isize::MAX as usize => Sort::Other,
            (MAP_PRIVATE, READ_WRITE) => Sort::Private,
            (MAP_PRIVATE, libc::PROT_NONE) => Sort::Reservation,
            (MAP_SHARED, READ_WRITE) => Sort::Shared,
            _ => Sort::Other,
        }
    }

    fn is_placed_by_kernel(self) -> bool {
        self.address == 0 && self.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0
    }
}

/// The pages that a call covers, or none if the kernel will refuse its address or length.
pub fn pages(address: usize, len: usize) -> Span {
    let page = host::sizes().page;
    let is_valid = is_aligned(address, page) && address.checked_add(len).is_some_and(|end| end <= isize::MAX as usize);
    if is_valid { Span::at(address, align_up(len, page)) } else { Span::default() }
}

pub fn map(request: Request, forward: Forward) -> Option<usize> {
    if !process::configure() {
        return forward(request);
    }
    let (sort, len) = (request.sort(), pages(0, request.len).len());
    if request.address != 0 {
        slab::vacate(Span::at(request.address, len));
    }
    if request.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == MAP_FIXED {
        let span = pages(request.address, len);
        engine::release(span, Change::Unmapped);
        shared::unmapping(span);
        data::unmapping(span);
    }
    let kind = match sort {
        Sort::Private if commit::is_reserved(pages(request.address, len)) => settings().mmap.then_some(Kind::Commit),
        Sort::Private if len >= LEAST_HUGE => settings().mmap.then_some(Kind::Mmap),
        Sort::Private => (settings().pack && is_worth_waking(len)).then_some(Kind::Pack),
        Sort::Shared => (settings().shm && len >= LEAST_HUGE).then_some(Kind::Shm),
        Sort::Reservation | Sort::Other => None,
    };
    // We populate a large mapping ourselves, after its blocks have gone huge, so the kernel's work is not thrown away.
    let populates = request.flags & MAP_POPULATE != 0 && kind == Some(Kind::Mmap) && can_populate();
    let request = Request { flags: request.flags & !if populates { MAP_POPULATE } else { 0 }, ..request };

    let placed = match kind.filter(|_| request.is_placed_by_kernel()) {
        Some(Kind::Pack) => match slab::carve(len, request.flags) {
            Some(piece) => return Some(piece),
            None => forward(request),
        },
        Some(kind) => placement::aligned(request, kind, forward),
        None if sort == Sort::Reservation && settings().pack => scatter::gathered(request, forward),
        None => forward(request),
    };
    // Under an address-space limit, our slabs must not be the reason for a failure.
    let span = Span::at(placed.or_else(|| drop_slabs().then(|| forward(request))?)?, len);
    forget(span);
    commit::mapped(span, sort);
    let unadvised = match kind {
        _ if inherits_advice(request, span) => Span::default(),
        Some(Kind::Commit) => commit::unadvised(span),
        _ if request.is_placed_by_kernel() => span,
        _ => Span::default(),
    };
    match kind {
        Some(Kind::Shm) => shared::mapped(span),
        Some(kind) => offer(kind, Job { is_certain: populates, unadvised, ..Job::owning(span) }),
        None => {}
    }
    if populates && process::is_active() {
        // MAP_POPULATE ignores failure too.
        let _ = memory::advise(span, Advice::PopulateWrite).map(|()| engine::note(span, Change::Used));
    }
    Some(span.start)
}

/// Passes our advice on to a new mapping that fills a hole in ours, or that the program has put next to it.
fn inherits_advice(request: Request, span: Span) -> bool {
    const APART: c_int = MAP_SHARED | libc::MAP_HUGETLB | libc::MAP_STACK | libc::MAP_GROWSDOWN;
    let may_merge = request.flags & (MAP_ANONYMOUS | APART) == MAP_ANONYMOUS;
    let is_near = if request.is_placed_by_kernel() { Span::overlaps } else { Span::touches };
    let inherits = may_merge && lifecycle::may_call() && hold::inherit(span, is_near);
    (!inherits).then(|| hold::forget(span));
    inherits
}

fn can_populate() -> bool {
    process::permit().is_some() && Fact::Collapses.holds() && host::allows_huge()
}

/// Call it before memory is unmapped, or is about to change in a way that we do not follow.
pub fn before_unmap(address: usize, len: usize) {
    let span = pages(address, len);
    if !span.is_empty() {
        engine::release(span, Change::Unmapped);
        hold::unmapping(span);
        note_unmapped(span);
    }
}

fn note_unmapped(span: Span) {
    slab::vacate_block(span);
    commit::unmapping(span);
    shared::unmapping(span);
    data::unmapping(span);
    placement::unmapping(span);
}

/// Call it before any other call that names a range: the range must be as unmapped as it would be without us.
pub fn before_use(address: usize, len: usize) {
    slab::vacate(Span::at(address, len));
}

pub fn after_protect(address: usize, len: usize, protection: c_int) {
    let new = pages(address, len);
    if protection == READ_WRITE && commit::commits(new) && settings().mmap && is_worth_waking(len) {
        offer(Kind::Commit, Job { unadvised: commit::unadvised(new), ..Job::owning(new) });
    }
}

/// Runs the program's own `madvise`. The kernel would refuse to collapse held memory.
pub fn around_advice<T>(address: usize, len: usize, advice: c_int, call: impl FnOnce() -> T) -> T {
    before_advice(address, len, advice);
    if advice != libc::MADV_COLLAPSE || !lifecycle::may_call() {
        return call();
    }
    let span = pages(address, len);
    engine::while_moving(span, || hold::all_lifted(span, call))
}

fn before_advice(address: usize, len: usize, advice: c_int) {
    use libc::{MADV_DONTNEED, MADV_DONTNEED_LOCKED, MADV_FREE, MADV_HUGEPAGE, MADV_MERGEABLE, MADV_PAGEOUT};
    const GUARD_INSTALL: c_int = 102;
    before_use(address, len);
    let span = pages(address, len);
    if matches!(advice, MADV_HUGEPAGE | libc::MADV_NOHUGEPAGE | libc::MADV_COLLAPSE) {
        Fact::ProgramAdvises.set(true);
    }
    let change = match advice {
        MADV_DONTNEED | MADV_DONTNEED_LOCKED | libc::MADV_REMOVE => Change::Discarded,
        libc::MADV_NOHUGEPAGE => Change::Forbidden,
        MADV_HUGEPAGE | MADV_FREE | MADV_MERGEABLE | MADV_PAGEOUT | GUARD_INSTALL => Change::Claimed,
        _ => return,
    };
    engine::release(span, change);
    if matches!(advice, MADV_HUGEPAGE | libc::MADV_NOHUGEPAGE) {
        hold::forget(span);
    }
    if matches!(advice, MADV_DONTNEED | MADV_DONTNEED_LOCKED) {
        data::before_discard(span);
    }
}
