//! Whether memory may enter the pool now.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::lock::{Lock, locked};
use super::tally::Miss;
use super::writers::{self, Finding};
use super::{config, evict, hugetlb, table};
use crate::sys::memory::{self, Advice};
use crate::sys::raw::Errno;
use crate::sys::task;
use crate::units::Span;

const OPEN: usize = usize::MAX;
/// The first [`Miss`] for which the pool was closed to this process.
static CLOSED_BY: AtomicUsize = AtomicUsize::new(OPEN);
/// The forks under way. Other libraries' handlers run after ours, and may allocate.
pub static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Notes a request for `len` bytes. A small process would only waste the pool.
pub fn is_past_floor(len: usize) -> bool {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let floor = config::get().floor;
    ASKED.load(Relaxed) >= floor || ASKED.fetch_add(len, Relaxed).saturating_add(len) >= floor
}

/// Moves out all that can leave, and lets nothing more in. From then on no entry has an original, so nothing is copied.
pub fn close(why: Miss) {
    if refuse_from_now(why) {
        evict::all_that(why, &|_| true);
    }
}

/// Returns whether the pool was open.
fn refuse_from_now(why: Miss) -> bool {
    CLOSED_BY.load(SeqCst) == OPEN && CLOSED_BY.compare_exchange(OPEN, why as usize, SeqCst, SeqCst).is_ok()
}

pub fn closed_by() -> Option<Miss> {
    Miss::ALL.get(CLOSED_BY.load(SeqCst)).copied()
}

/// Runs `work` under the lock if the pool is open. Otherwise it makes no system call.
pub fn if_open<T>(work: impl FnOnce(&Lock) -> Result<T, Miss>) -> Result<T, Miss> {
    if let Some(why) = closed_by() {
        return Err(why);
    }
    if writers::libc_has_threads() {
        return Err(Miss::Threads);
    }
    if FORKS.load(SeqCst) > 0 {
        return Err(Miss::Fork);
    }
    // A signal's handler may have closed it meanwhile.
    locked(|lock| closed_by().map_or_else(|| work(lock), Err)).unwrap_or(Err(Miss::Unavailable))
}

/// Whether the kernel and the limits allow `len` bytes of that pool, and it has them.
pub fn check_room(_: &Lock, page: usize, len: usize) -> Result<(), Miss> {
    // An empty range only tests for Linux 6.1. Before it, a discard could round up to a whole page.
    let is_recent = memory::advise(Span::default(), Advice::Collapse).is_ok();
    // Originals count against both limits.
    let is_unlimited = |resource| task::limit(resource).is_ok_and(|[soft, _]| soft == usize::MAX);
    if !is_recent || !is_unlimited(libc::RLIMIT_AS) || !is_unlimited(libc::RLIMIT_DATA) {
        return Err(Miss::Unavailable);
    }
    match hugetlb::has_room(page, len) {
        Ok(()) => Ok(()),
        Err(Errno(libc::ENOMEM)) => Err(Miss::Empty),
        Err(_) => Err(Miss::Unavailable),
    }
}

/// Like [`check_room`], and also that the memory could be copied in, and out again.
pub fn check(lock: &Lock, page: usize, len: usize) -> Result<(), Miss> {
    check_room(lock, page, len)?;
    if !table::has_room(lock) {
        return Err(Miss::Calls);
    }
    let why = match writers::look() {
        Finding::Nobody => return Ok(()),
        Finding::Unknown => return Err(Miss::Unavailable),
        Finding::Crowded => Miss::Calls,
        Finding::Writer(why) => why,
    };
    refuse_from_now(why);
    evict::give_up(lock, why, &|_| true);
    Err(why)
}
