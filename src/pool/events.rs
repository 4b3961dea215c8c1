//! Events in the life of the process before which memory leaves the pool, since it could not do so safely afterwards.

use core::sync::atomic::Ordering::SeqCst;

use libc::c_int;

use super::admission::{self, FORKS};
use super::lock::{self, locked};
use super::table::{self, Kind};
use super::tally::{self, Miss};
use super::{evict, heap};
use crate::units::Span;

/// Another thread could write to a page while it was copied, or have a direct read in flight.
pub fn before_thread() {
    admission::close(Miss::Threads);
}

/// For calls after which the kernel or a device writes to memory by itself, and for code whose calls we cannot see.
pub fn before_unseen_use() {
    admission::close(Miss::Calls);
}

/// Copy-on-write of a pool's page raises SIGBUS if the pool is empty by then, and nothing can be reserved for it.
/// Shared pages cannot be replaced once the child has them too.
pub fn before_fork() {
    FORKS.fetch_add(1, SeqCst);
    if table::may_concern(Span::ALL) {
        locked(|lock| {
            evict::give_up(lock, Miss::Fork, &|entry| entry.kind != Kind::Shared);
            for entry in table::entries() {
                evict::strand(lock, entry);
            }
        });
    }
}

pub fn after_fork_in_parent() {
    FORKS.fetch_sub(1, SeqCst);
}

pub fn after_fork_in_child() {
    FORKS.store(0, SeqCst);
    if lock::after_fork_in_child() {
        table::clear();
    }
    tally::forget_misses();
}

/// We do not hear of the end of a fork that runs no handlers.
pub fn before_bare_fork() {
    admission::close(Miss::Fork);
}

pub fn before_clone(flags: c_int) {
    if flags & libc::CLONE_VM == 0 {
        before_bare_fork();
    } else if flags & (libc::CLONE_VFORK | libc::CLONE_THREAD) != libc::CLONE_VFORK {
        before_thread();
    }
}

pub fn before_seccomp() {
    admission::close(Miss::Calls);
    lock::seal();
}

/// Originals count against a limit on address space.
pub fn before_limit(resource: usize, new_limit: usize) {
    if new_limit != 0 && [libc::RLIMIT_AS, libc::RLIMIT_DATA].contains(&(resource as _)) {
        evict::all_that(Miss::Calls, &|_| true);
        heap::before_limit();
    }
}

/// The interfaces that handle faults in the program's memory, or pin it for a device.
pub fn before_ioctl(request: usize) {
    const USERFAULTFD: u8 = 0xaa;
    const VFIO: u8 = b';';
    const RDMA: u8 = 0x1b;
    const VIDEO: u8 = b'V';
    if [USERFAULTFD, VFIO, RDMA, VIDEO].contains(&((request >> 8) as u8)) {
        before_unseen_use();
    }
}
