//! SysV segments. One is created in the pool and never leaves it, so nothing is copied and threads do not matter.

use libc::c_int;

use super::evict::{self, Use};
use super::lock::{Lock, locked};
use super::table::{self, Entry, Kind};
use super::tally::{self, Miss};
use super::{config, hugetlb};
use crate::sys::memory;
use crate::sys::raw::Errno;
use crate::units::{MIB, Span, align_up, is_aligned};

/// Once other processes have shared memory, it cannot leave the pool. So only regions of a buffer pool's size go in.
pub const LEAST_SHARED: usize = 32 * MIB;

/// Returns the ID of a new segment in the pool, if the call asks for one that can be had.
pub fn create(key: c_int, len: usize, flags: c_int) -> Option<c_int> {
    let creates = key == libc::IPC_PRIVATE || flags & libc::IPC_CREAT != 0;
    if !config::get().shm || !creates || len < LEAST_SHARED || flags & libc::SHM_HUGETLB != 0 {
        return None;
    }
    match locked(|_| create_on_largest_pages(key, len, flags)).unwrap_or(Err(Miss::Unavailable)) {
        Ok(id) => id,
        Err(why) => {
            tally::miss(why, len);
            None
        }
    }
}

/// There is no ID if the key is in use.
fn create_on_largest_pages(key: c_int, len: usize, flags: c_int) -> Result<Option<c_int>, Miss> {
    let mut why = Miss::Unavailable;
    // The size is rounded up to whole pages, which may waste an eighth.
    let fits = |&page: &usize| align_up(len, page).saturating_sub(len) <= len / 8;
    for page in [config::get().largest, config::get().usual].into_iter().filter(fits) {
        why = match hugetlb::create_segment(key, len, flags, page) {
            Ok(id) => return Ok(Some(id)),
            Err(Errno(libc::EEXIST)) => return Ok(None),
            Err(Errno(libc::EPERM)) => Miss::Denied,
            Err(Errno(libc::ENOMEM | libc::EFAULT)) => Miss::Empty,
            Err(_) => Miss::Unavailable,
        };
    }
    Err(why)
}

fn span_at(_: &Lock, id: c_int, address: usize) -> Span {
    Span::at(address, memory::segment_size(id).unwrap_or(0))
}

pub fn before_attach(id: c_int, address: usize, flags: c_int) {
    if address != 0 && table::may_concern(Span::ALL) {
        let span = locked(|lock| span_at(lock, id, address)).unwrap_or_default();
        evict::make_way(span, if flags & libc::SHM_REMAP == 0 { Use::Probe } else { Use::Change });
    }
}

/// Enters a segment that is on a pool's pages, so that advice and discards keep their meaning there too.
pub fn after_attach(id: c_int, address: usize) {
    let Some(span) = locked(|lock| span_at(lock, id, address)) else { return };
    evict::after_map(span);
    let page = config::get().usual;
    if span.len() < LEAST_SHARED || !is_aligned(address, page) {
        return;
    }
    locked(|lock| {
        if hugetlb::is_at(address, config::get().page) && table::has_room(lock) {
            let span = Span { end: align_up(span.end, page), ..span };
            table::add(lock, Entry { span, original: None, page, kind: Kind::Shared });
        }
    });
}

/// The segment may be in several entries by now.
pub fn after_detach(address: usize) {
    evict::after_unmap(Span { start: address, end: usize::MAX });
}
