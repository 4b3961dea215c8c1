//! What the hooks on the address space do about the pool.

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_FIXED_NOREPLACE, c_int};

use super::evict::{self, Use};
use super::tally::{self, Miss};
use super::{advice, events, is_on, is_past_floor, page_sizes, table, take};
use crate::mechanisms::mapping::{Forward, Request, pages};
use crate::mechanisms::settings;
use crate::policy::Kind;
use crate::process::{self, host};
use crate::sys::{Errno, hugetlb, memory};
use crate::units::{MIB, Sizes, Span, align_down, align_up};

/// Once other processes have shared memory, it cannot leave the pool. So only regions of a buffer pool's size go in.
const LEAST_SHARED: usize = 32 * MIB;

#[inline]
fn make_way(address: usize, len: usize, purpose: Use) {
    is_on().then(|| evict::make_way(pages(address, len), purpose));
}

/// The contents must survive a call that the kernel refuses, as it does any that reaches past the user's addresses.
fn unmapping(address: usize, len: usize) -> Use {
    // Those end at a power of two, or a page short of it.
    let least_end = (address | MIB | 1).checked_next_power_of_two().map_or(0, |end| end - MIB);
    if address.saturating_add(len) <= least_end { Use::Unmap } else { Use::Change }
}

#[inline]
pub fn before_probe(address: usize, len: usize) {
    make_way(address, len, Use::Probe);
}

/// For a call that needs small pages. Some round the address down.
#[inline]
pub fn before_change(address: usize, len: usize) {
    is_on().then(|| evict::make_way(Span::at(address, len), Use::Change));
}

#[inline]
pub fn before_protect(address: usize, len: usize, protection: c_int) {
    // The kernel leaves alone a mapping that has the protection already.
    make_way(address, len, if protection == memory::READ_WRITE { Use::Probe } else { Use::Change });
}

#[inline]
pub fn before_map(address: usize, len: usize, flags: c_int, offset: Option<i64>) {
    const SURE_TO_SUCCEED: c_int = MAP_FIXED | MAP_ANONYMOUS | libc::MAP_PRIVATE;
    if is_on() && address != 0 {
        let purpose = match flags & !libc::MAP_NORESERVE {
            SURE_TO_SUCCEED if offset == Some(0) => unmapping(address, len),
            _ if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) == MAP_FIXED => Use::Change,
            _ => Use::Probe,
        };
        make_way(address, len, purpose);
        // It must meet its neighbours' originals to merge with them, or `mremap` could not take them as one.
        if flags & memory::PRIVATE == memory::PRIVATE {
            [address - 1, pages(address, len).end].into_iter().for_each(|neighbour| before_change(neighbour, 1));
        }
    }
}

/// An entry for the place of a new mapping is stale, and the program's own hugetlb pages there would pass for ours.
#[inline]
pub fn after_map(span: Span) {
    if is_on() && table::may_concern(span) {
        table::locked(|table| evict::forget_if(table, span, |_| true));
    }
}

#[inline]
pub fn before_attach(id: c_int, address: usize, flags: c_int) {
    if is_on() && address != 0 && table::may_concern(Span::ALL) && process::is_active() {
        let span = Span::at(address, memory::segment_size(id).unwrap_or(0));
        evict::make_way(span, if flags & libc::SHM_REMAP == 0 { Use::Probe } else { Use::Change });
    }
}

#[inline]
pub fn after_attach(span: Span) {
    after_map(span);
    is_on().then(|| take::adopt_segment(span));
}

#[inline]
pub fn before_remap(address: usize, len: usize, new_len: usize, flags: c_int, new_address: usize) {
    if is_on() {
        // With a length of 0 it makes a second view of shared memory.
        make_way(address, if len == 0 { new_len } else { len }, Use::Change);
        make_way(address, new_len, Use::Probe);
        (flags & libc::MREMAP_FIXED != 0).then(|| make_way(new_address, new_len, Use::Change));
    }
}

#[inline]
pub fn unmap(address: usize, len: usize, forward: impl Fn(usize, usize) -> c_int) -> c_int {
    let Some(span) = concerned(address, len) else { return forward(address, len) };
    evict::make_way(span, unmapping(address, len));
    // A page that could not leave stays mapped whole.
    let page_at = |address| table::entry_at(address).map_or(1, |entry| entry.page);
    let rest =
        || Span { start: align_up(span.start, page_at(span.start)), end: align_down(span.end, page_at(span.end - 1)) };
    let rest = table::locked(|_| rest()).unwrap_or(span);
    if rest.is_empty() { 0 } else { forward(rest.start, rest.len()) }
}

#[inline]
pub fn advise(address: usize, len: usize, advice: c_int, forward: impl Fn(usize, usize) -> c_int) -> c_int {
    let Some(span) = concerned(address, len) else { return forward(address, len) };
    advice::give(span, advice, &|part| forward(part.start, part.len()))
}

#[inline]
fn concerned(address: usize, len: usize) -> Option<Span> {
    is_on().then(|| pages(address, len)).filter(|&span| !span.is_empty() && table::may_concern(span))
}

/// The same calls, made through `syscall`.
#[inline]
#[allow(non_upper_case_globals, reason = "libc names them so")]
pub fn before_syscall(&[number, a, b, c, d, e]: &[usize; 6]) {
    use libc::*;
    match number as c_long {
        _ if !is_on() => {}
        SYS_mmap => before_map(a, b, d as c_int, None),
        SYS_munmap => make_way(a, b, unmapping(a, b)),
        SYS_mremap => before_remap(a, b, c, d as c_int, e),
        SYS_mprotect => before_protect(a, b, c as c_int),
        SYS_mincore | SYS_msync => before_probe(a, b),
        SYS_madvise | SYS_pkey_mprotect | SYS_mlock | SYS_mlock2 | SYS_mbind | SYS_mseal => before_change(a, b),
        SYS_io_setup | SYS_io_uring_setup | SYS_vmsplice => events::close(),
        SYS_futex if writes_futex(b as c_int) => events::close(),
        #[cfg(target_arch = "x86_64")]
        SYS_fork => events::close(),
        _ => {}
    }
}

/// The kernel's writes to a futex cannot wait while its page moves, and fail instead.
fn writes_futex(operation: c_int) -> bool {
    use libc::{FUTEX_CMP_REQUEUE_PI, FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_TRYLOCK_PI, FUTEX_WAKE_OP};
    [FUTEX_WAKE_OP, FUTEX_LOCK_PI, FUTEX_LOCK_PI2, FUTEX_TRYLOCK_PI, FUTEX_CMP_REQUEUE_PI]
        .contains(&(operation & libc::FUTEX_CMD_MASK))
}

/// The largest page for which a mapping is worth aligning.
fn page_for(len: usize, kind: Kind) -> Option<usize> {
    page_sizes().into_iter().find(|&page| len >= page && (kind != Kind::Shm || len >= LEAST_SHARED))
}

/// Makes a mapping that names no address, on a boundary of the pool's pages.
#[inline]
pub fn place(request: Request, kind: Kind, forward: Forward) -> Option<usize> {
    let page = is_on().then(|| page_for(request.len, kind))??;
    let (sizes, len) = (Sizes { huge: page, ..host::sizes() }, pages(0, request.len).len());
    let is_possible = |_: &_| take::is_possible(page, align_down(len, page)).is_ok();
    let address = process::permit().filter(is_possible).and_then(|_permit| memory::free_address(sizes, len, 0))?;
    forward(Request { address, ..request })
}

/// Serves a new mapping. Returns whether that leaves nothing to do.
///
/// # Safety
/// It is writable and anonymous, and the program has not been given it yet.
#[inline]
pub unsafe fn serve(span: Span, kind: Kind) -> bool {
    // SAFETY: the caller vouches for it.
    is_on() && page_for(span.len(), kind).is_some() && is_past_floor(span.len()) && unsafe { take::serve(span, kind) }
}

/// Returns the ID of a new SysV segment in the pool, if the call asks for one that can be had.
#[inline]
pub fn create_segment(key: c_int, len: usize, flags: c_int) -> Option<c_int> {
    let creates = key == libc::IPC_PRIVATE || flags & libc::IPC_CREAT != 0;
    (is_on() && settings().shm && creates && len >= LEAST_SHARED && flags & libc::SHM_HUGETLB == 0).then_some(())?;
    let _permit = process::permit().filter(|_| !host::is_confined())?;
    // The size is rounded up to whole pages, which may waste an eighth.
    let fitting = page_sizes().into_iter().filter(|&page| align_up(len, page).saturating_sub(len) <= len / 8);
    let mut why = None;
    for page in fitting {
        why = Some(match hugetlb::create_segment(key, len, flags, page) {
            Ok(id) => return Some(id),
            Err(Errno(libc::EEXIST)) => return None,
            Err(Errno(libc::EPERM)) => Miss::Denied,
            Err(Errno(libc::ENOMEM | libc::EFAULT)) => Miss::Empty,
            Err(_) => Miss::Unavailable,
        });
    }
    tally::miss(why?, Span::at(0, len));
    None
}
