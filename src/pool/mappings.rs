//! The program's own mappings.

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, MAP_NORESERVE, MAP_POPULATE, c_int};

use super::evict::{self, Use};
use super::lock::locked;
use super::segments::LEAST_SHARED;
use super::table::{self, Kind};
use super::{admission, advice, config, take};
use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::units::{Sizes, Span, align_down, align_up, is_aligned};

#[derive(Clone, Copy)]
pub struct Request {
    pub address: usize,
    pub len: usize,
    pub protection: c_int,
    pub flags: c_int,
    pub offset: i64,
}

impl Request {
    /// What it asks for, if that is plain writable memory of a kind and a size that the pool serves.
    fn kind(self) -> Option<Kind> {
        let config = config::get();
        let sharing = (self.flags & !(MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_NORESERVE | MAP_POPULATE)) ^ MAP_ANONYMOUS;
        match sharing {
            _ if self.protection != READ_WRITE || self.offset != 0 || pages(0, self.len).len() < config.usual => None,
            libc::MAP_PRIVATE if config.mmap => Some(Kind::Private),
            libc::MAP_SHARED if config.shm && self.len >= LEAST_SHARED => Some(Kind::Shared),
            _ => None,
        }
    }
}

/// The pages that a call covers, or none if the kernel will refuse its address or length.
fn pages(address: usize, len: usize) -> Span {
    let page = config::get().page;
    let is_valid = is_aligned(address, page) && address.checked_add(len).is_some_and(|end| end <= isize::MAX as usize);
    if is_valid { Span::at(address, align_up(len, page)) } else { Span::default() }
}

/// `forward` is the next definition of `mmap`, with the program's descriptor.
pub fn map(request: Request, forward: impl Fn(Request) -> Option<usize>) -> Option<usize> {
    before_map(request);
    let len = pages(0, request.len).len();
    let kind = request.kind().filter(|_| admission::is_past_floor(len));
    let is_placed_by_kernel = request.address == 0 && request.flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == 0;
    let hint = if kind.is_some() && is_placed_by_kernel { aligned_address(len) } else { None };
    // Small pages that were populated would only be thrown away.
    let placed = hint.map_or(request, |address| Request { address, flags: request.flags & !MAP_POPULATE, ..request });
    let span = Span::at(forward(placed)?, len);
    evict::after_map(span);
    if let Some(kind) = kind {
        // SAFETY: it is a new anonymous mapping of that kind.
        unsafe { take::serve(span, kind) };
    }
    if placed.flags != request.flags {
        // MAP_POPULATE ignores failure too.
        let _ = memory::advise(span, Advice::PopulateWrite);
    }
    Some(span.start)
}

/// A free address on a boundary of the largest pages that a pool has for the mapping.
fn aligned_address(len: usize) -> Option<usize> {
    let config = config::get();
    let find = |lock: &_| {
        let has_room = |&page: &usize| len >= page && admission::check_room(lock, page, align_down(len, page)).is_ok();
        let huge = [config.largest, config.usual].into_iter().find(has_room);
        Ok(huge.and_then(|huge| memory::free_address(Sizes { page: config.page, huge }, len, 0)))
    };
    admission::if_open(find).ok()?
}

fn before_map(Request { address, len, flags, .. }: Request) {
    if address == 0 {
        return;
    }
    let (span, replaces) = (pages(address, len), flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == MAP_FIXED);
    evict::make_way(span, if replaces { Use::Unmap } else { Use::Probe });
    // It must meet its neighbours' originals to merge with them, or `mremap` could not take them as one.
    if flags & memory::PRIVATE == memory::PRIVATE && !span.is_empty() {
        before_change(span.start - 1, 1);
        before_change(span.end, 1);
    }
}

/// `forward` takes an address and a length, and returns 0 or -1.
pub fn unmap(address: usize, len: usize, forward: impl Fn(usize, usize) -> c_int) -> c_int {
    let span = pages(address, len);
    if span.is_empty() || !table::may_concern(span) {
        return forward(address, len);
    }
    evict::make_way(span, Use::Unmap);
    // A page that could not leave stays mapped whole.
    let rest = locked(|lock| {
        let [first, last] = [span.start, span.end - 1].map(|edge| {
            evict::prune(lock, Span::at(edge, 1));
            table::entry_at(edge).map_or(1, |entry| entry.page)
        });
        Span { start: align_up(span.start, first), end: align_down(span.end, last) }
    });
    let rest = rest.unwrap_or(span);
    if rest.is_empty() {
        return 0;
    }
    let result = forward(rest.start, rest.len());
    evict::after_unmap(rest);
    result
}

/// `forward` is as for [`unmap`].
pub fn advise(address: usize, len: usize, advice: c_int, forward: impl Fn(usize, usize) -> c_int) -> c_int {
    let span = pages(address, len);
    if span.is_empty() || !table::may_concern(span) {
        return forward(address, len);
    }
    advice::give(span, advice, |part| forward(part.start, part.len()))
}

/// Programs use some calls to test whether a range is mapped.
pub fn before_probe(address: usize, len: usize) {
    evict::make_way(pages(address, len), Use::Probe);
}

/// For a call that needs small pages. Some round the address down.
pub fn before_change(address: usize, len: usize) {
    evict::make_way(Span::at(address, len), Use::Change);
}

pub fn before_protect(address: usize, len: usize, protection: c_int) {
    // The kernel leaves alone a mapping that has the protection already.
    evict::make_way(pages(address, len), if protection == READ_WRITE { Use::Probe } else { Use::Change });
}

pub fn before_remap(address: usize, len: usize, new_len: usize, flags: c_int, new_address: usize) {
    // With a length of 0 it makes a second view of shared memory.
    evict::make_way(pages(address, if len == 0 { new_len } else { len }), Use::Change);
    before_probe(address, new_len);
    if flags & libc::MREMAP_FIXED != 0 {
        evict::make_way(pages(new_address, new_len), Use::Change);
    }
}
