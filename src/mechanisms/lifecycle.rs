//! Events in the life of the process that the shim must step aside for.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{sock_filter, sock_fprog};

use super::mapping::{self, shared};
use super::watcher;
use crate::process::{self, State, host, sandbox};
use crate::promoter::{self, BOOKS};
use crate::sys::link::weak;
use crate::sys::pages::Inspector;

/// After a fork, fewer blocks than this wait for the next slow path to bring the watcher back.
const LEAST_WATCHED_AFTER_FORK: usize = 16;

/// The one filter installed so far spares our calls, so another on top of it can still be marked.
static FILTERS_ARE_MILD: AtomicBool = AtomicBool::new(false);
static WATCHED_BEFORE_FORK: AtomicBool = AtomicBool::new(false);

/// Returns whether a watcher was at work.
fn step_aside() -> bool {
    process::pause();
    process::state() != State::Sealed && watcher::stop()
}

fn bring_watcher_back() {
    if let Some(promoter) = promoter::enter() {
        shared::adopt_orphans(&promoter);
        watcher::summon(&promoter);
    }
}

/// Runs a call that fails in a process with threads, such as `unshare`, or that would leave the watcher with
/// privileges that the program has dropped, such as `setuid`. The next watcher inherits the new ones.
pub fn without_watcher<T>(call: impl FnOnce() -> T) -> T {
    let was_watching = step_aside();
    let result = call();
    process::resume();
    was_watching.then(bring_watcher_back);
    result
}

pub fn before_fork() {
    WATCHED_BEFORE_FORK.store(step_aside(), Relaxed);
}

pub fn after_fork_in_parent() {
    process::resume();
    // CPython counts its threads just after a fork, and prints a warning if it has several.
    if WATCHED_BEFORE_FORK.load(Relaxed) && weak!("Py_Version") == 0 {
        (BOOKS.table.watched() >= LEAST_WATCHED_AFTER_FORK || shared::is_scanned_here()).then(bring_watcher_back);
    }
}

pub fn after_fork_in_child() {
    process::after_fork_in_child();
    if BOOKS.table.changes() > 0 {
        BOOKS.after_fork_in_child();
        watcher::after_fork_in_child();
        shared::after_fork_in_child();
        (WATCHED_BEFORE_FORK.load(Relaxed) && BOOKS.table.watched() >= LEAST_WATCHED_AFTER_FORK)
            .then(bring_watcher_back);
    }
}

/// Runs `install`, which puts the process under seccomp and returns whether it did. `program` is the address of the
/// filter's `sock_fprog`, or 0. From then on the shim makes no system call, except to mark a later filter.
pub fn entering_sandbox(program: usize, install: impl FnOnce() -> bool) {
    process::configure();
    without_watcher(|| {
        let before = process::state();
        let is_sealed = before == State::Sealed;
        if !is_sealed {
            mapping::drop_slabs();
        }
        // Under a filter we cannot safely read the next one, so it counts as lethal.
        let lethal = program != 0 && if is_sealed { FILTERS_ARE_MILD.load(Relaxed) } else { is_lethal(program) };
        let old_limits = lethal.then(sandbox::mark).flatten();
        process::change_state(before, State::Sealed);
        if install() {
            FILTERS_ARE_MILD.store(program != 0 && !lethal && !is_sealed, Relaxed);
        } else {
            process::change_state(State::Sealed, before);
            old_limits.into_iter().for_each(sandbox::unmark);
        }
    });
}

/// The program may pass a bad address to test for EFAULT, so the kernel reads it first. If it cannot, assume the worst.
fn is_lethal(program: usize) -> bool {
    let inspector = Inspector::default();
    let read = || {
        inspector.read(program, &mut [0; size_of::<sock_fprog>()])?;
        // SAFETY: it is readable, and any bytes are a valid value.
        let sock_fprog { len, filter } = unsafe { (program as *const sock_fprog).read_unaligned() };
        let mut addresses = (0..len.into()).map(|index| filter.wrapping_add(index) as usize);
        addresses.try_for_each(|address| inspector.read(address, &mut [0; size_of::<sock_filter>()]))?;
        // SAFETY: all of it is readable and aligned, and it stays as it is until the kernel has it.
        (len > 0 && filter.is_aligned()).then(|| unsafe { core::slice::from_raw_parts(filter, len.into()) })
    };
    read().is_none_or(sandbox::would_kill_us)
}

/// Ends the shim's work in this process.
pub fn stand_down(reason: State) {
    process::configure();
    without_watcher(|| {
        mapping::drop_slabs();
        let _ = process::change_state(State::Dormant, reason) || process::change_state(State::Active, reason);
    });
}

/// Locked memory counts against a limit, so none is mapped that the program did not ask for.
pub fn before_mlockall() {
    host::set_locks_memory(true);
    mapping::drop_slabs();
}
