//! Events after which memory could no longer leave the pool safely, so that it leaves before them.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::SeqCst;

use libc::c_int;

use super::table::{self, Entry};
use super::tally::{self, Miss};
use super::{evict, is_on};
use crate::policy::Kind;
use crate::process::{self, host, tasks};
use crate::sys::freezer::Freezer;
use crate::units::Span;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static CANNOT_FREEZE: AtomicBool = AtomicBool::new(false);

/// What is known to keep new memory out of the pool.
pub(super) fn obstacle() -> Option<Miss> {
    if IS_CLOSED.load(SeqCst) {
        return Some(Miss::Calls);
    }
    (CANNOT_FREEZE.load(SeqCst) && tasks::is_threaded()).then_some(Miss::Threads)
}

/// Whether other threads' writes could be held back while a page is copied.
pub(super) fn can_freeze() -> bool {
    let can = !host::is_filtered() && tasks::with_files(|| Freezer::open().ok().map(drop)).is_some();
    CANNOT_FREEZE.store(!can, SeqCst);
    can
}

#[cold]
fn leave(why: Miss, is_chosen: fn(Entry) -> bool) {
    if table::may_concern(Span::ALL) {
        table::locked(|table| evict::all_that(table, why, is_chosen));
    }
}

/// Call it during a pause, or else other threads may take pages again at once.
#[inline]
pub fn leave_all() {
    is_on().then(|| leave(Miss::Calls, |entry| !entry.is_inherited));
}

/// For a call after which the originals of pages that cannot leave would cost memory, or count against a limit. Private
/// pages keep theirs, since their discards still need us and they may be able to leave later.
#[inline]
pub fn drop_originals() {
    leave_all();
    if is_on() && table::may_concern(Span::ALL) {
        table::locked(|table| evict::vacate(table, |entry| entry.kind == Kind::Shm && entry.is_displacing(Span::ALL)));
    }
}

/// For calls that pin or lock memory or handle its faults, and for tasks whose start we cannot follow.
#[inline]
pub fn close() {
    // A library's constructor may come before the settings are read.
    IS_CLOSED.store(true, SeqCst);
    leave_all();
}

/// Call it during a pause, before glibc may give back part of a heap.
#[inline]
pub fn leave_heaps() {
    is_on().then(|| leave(Miss::Calls, |entry| entry.kind == Kind::Heap));
}

/// glibc discards pages by calls that we cannot see, and a page that went back to the pool might not be had again.
#[inline]
pub fn around_trim<T>(trim: impl FnOnce() -> T) -> T {
    if !is_on() {
        return trim();
    }
    process::pause();
    leave_heaps();
    let result = trim();
    process::resume();
    result
}

/// Copy-on-write of a pool's page raises SIGBUS if the pool is empty by then, and nothing can be reserved for it.
#[inline]
pub fn before_fork() {
    if is_on() && table::may_concern(Span::ALL) {
        table::locked(|table| {
            evict::all_that(table, Miss::Fork, |entry| entry.kind != Kind::Shm);
            table.mark_inherited();
        });
    }
}

#[inline]
pub fn after_fork_in_child() {
    if is_on() {
        table::after_fork_in_child();
        tally::forget_misses();
    }
}

/// Only the child of a `vfork` neither copies our pages nor runs beside us.
#[inline]
pub fn before_clone(flags: c_int) {
    const VFORK: c_int = libc::CLONE_VM | libc::CLONE_VFORK;
    (flags & (VFORK | libc::CLONE_THREAD) != VFORK).then(close);
}

#[inline]
pub fn before_thread() {
    if is_on() && !tasks::is_threaded() && table::may_concern(Span::ALL) && process::is_active() {
        leave(Miss::Calls, |entry| entry.kind == Kind::Shm);
        (!can_freeze()).then(|| leave(Miss::Threads, |_| true));
    }
}

/// Call it during a pause. The right to hold threads back may go with the privileges.
#[inline]
pub fn before_dropping_privileges() {
    (is_on() && tasks::is_threaded()).then(|| leave(Miss::Threads, |_| true));
}

/// Originals count against a limit on address space, and holding threads back takes a descriptor.
#[inline]
pub fn before_limit(resource: usize, new_limit: usize) {
    match resource as _ {
        _ if new_limit == 0 => {}
        libc::RLIMIT_AS | libc::RLIMIT_DATA => drop_originals(),
        libc::RLIMIT_NOFILE if tasks::is_threaded() => leave_all(),
        _ => {}
    }
}
