//! Events in the life of the process that the shim must step aside for.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::{sock_filter, sock_fprog};

use super::heap::tuning;
use super::mapping::{self, shared};
use super::watcher;
use crate::engine::{self, ledger};
use crate::policy::Change;
use crate::process::host::Fact;
use crate::process::sandbox::{self, Filter};
use crate::process::{self, State, tasks};
use crate::sys::pages::Inspector;
use crate::sys::task;
use crate::units::Span;

/// The one filter installed so far spares our calls, so another on top of it can still be marked.
static FILTERS_ARE_MILD: AtomicBool = AtomicBool::new(false);

/// Runs a call that fails in a process with threads, such as `unshare`, or that would leave the watcher with
/// privileges that the program has dropped, such as `setuid`. The next watcher inherits the new ones.
pub fn without_watcher<T>(call: impl FnOnce() -> T) -> T {
    process::exclude();
    let was_watching = process::is_active() && watcher::stop();
    let result = call();
    process::readmit();
    was_watching.then(watcher::resume);
    result
}

/// The watcher must not take the child's place under a limit on tasks, and programs count their threads around a fork.
/// It comes back when the program next waits or allocates.
pub fn before_child() {
    if process::is_active() {
        process::pause();
        watcher::stop();
        process::resume();
    }
}

pub fn before_clone(flags: i32) {
    if flags & libc::CLONE_FILES != 0 {
        tasks::before_thread();
    }
    // Such a child may run our hooks on our variables.
    if flags & libc::CLONE_VM != 0 && process::configure() {
        tasks::before_sharing();
    }
    before_child();
}

pub fn before_thread() {
    tasks::before_thread();
}

/// `create` returns an error number.
pub fn around_new_thread(create: impl Fn() -> i32) -> i32 {
    before_thread();
    match create() {
        libc::EAGAIN if process::is_active() => {
            watcher::retire();
            without_watcher(create)
        }
        result => result,
    }
}

pub fn before_fork() {
    engine::note(Span::ALL, Change::Forked);
    process::pause();
    process::is_active().then(watcher::stop);
}

pub fn after_fork_in_parent() {
    process::resume();
}

pub fn after_fork_in_child() {
    let was_threaded = tasks::is_threaded();
    engine::after_fork_in_child();
    process::after_fork_in_child();
    if process::is_active() {
        was_threaded.then(tuning::after_fork_in_child);
        watcher::after_fork_in_child();
        shared::after_fork_in_child();
    }
}

#[inline(never)]
pub fn before_exit() {
    // Children would be handed to the watcher first, and get their parent-death signal twice.
    if watcher::is_running() && task::has_children() {
        before_child();
    }
    ledger::write();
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
        let verdict = match (program, is_sealed) {
            (0, _) => Filter::None,
            (_, true) if FILTERS_ARE_MILD.load(Relaxed) => Filter::Lethal,
            (_, true) => Filter::None,
            (_, false) => judge(program),
        };
        let old_limits = matches!(verdict, Filter::Unknown | Filter::Lethal).then(|| sandbox::mark(verdict)).flatten();
        process::change_state(before, State::Sealed);
        if install() {
            FILTERS_ARE_MILD.store(matches!(verdict, Filter::Container | Filter::Unknown), Relaxed);
        } else {
            process::change_state(State::Sealed, before);
            old_limits.into_iter().for_each(sandbox::unmark);
        }
    });
}

/// The program may pass a bad address to test for EFAULT, so the kernel reads it first. If it cannot, assume the worst.
fn judge(program: usize) -> Filter {
    // /proc, since a filter that is in place already may forbid other ways.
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
    read().map_or(Filter::Lethal, sandbox::judge)
}

/// Whether the basic calls are safe, although we may have no permit.
pub fn may_call() -> bool {
    process::state() != State::Sealed || FILTERS_ARE_MILD.load(Relaxed)
}

/// Locked memory counts against a limit, so none is mapped that the program did not ask for.
pub fn before_mlockall() {
    Fact::LocksMemory.set(true);
    mapping::drop_slabs();
}
