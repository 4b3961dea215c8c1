//! Events in the life of the process that the shim must step aside for.

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use libc::sock_fprog;

use super::heap::tuning;
use super::mapping;
use crate::engine::{self, board, watcher};
use crate::process::host::Fact;
use crate::process::sandbox::{self, Filter};
use crate::process::workspace::in_pause;
use crate::process::{self, State, tasks, workspace};
use crate::sys::{foreign, task};

/// The one filter installed so far spares our calls, so another on top of it can still be marked.
static FILTERS_ARE_MILD: AtomicBool = AtomicBool::new(false);

/// Runs a call that fails in a process with threads, such as `unshare`, or that would leave the watcher with
/// privileges or descriptors that the program has dropped. The next watcher inherits the new ones.
pub fn without_watcher<T>(call: impl FnOnce() -> T) -> T {
    let (was_watching, result) = in_pause(|| (process::is_active() && watcher::stop(), call()));
    if was_watching {
        engine::catch_up();
    }
    result
}

/// Runs a call that starts a program, and during which the only thread does nothing else.
pub fn around_spawn<T>(call: impl FnOnce() -> T) -> T {
    let was_watching = engine::is_in_a_childs_way() && in_pause(watcher::stop);
    let result = call();
    if was_watching {
        watcher::forgive_a_start();
        engine::catch_up();
    }
    result
}

/// The watcher may have had to stay away while the child lived.
pub fn after_wait() {
    if board::lacks_watcher() {
        engine::catch_up();
    }
}

pub fn before_clone(flags: i32) {
    if flags & libc::CLONE_FILES != 0 {
        before_thread();
    }
    if flags & libc::CLONE_VM != 0 {
        process::before_sharing();
    }
    if process::is_active() {
        in_pause(|| engine::before_child(flags & libc::CLONE_VM == 0));
    }
}

/// This is the last moment at which a file can be opened unseen.
pub fn before_thread() {
    if !tasks::is_threaded() {
        engine::before_first_thread();
    }
    tasks::note_thread();
    Fact::HasThreads.note(true);
}

/// `create` returns an error number. The watcher must not take the new thread's place under a limit on tasks.
pub fn around_new_thread(create: impl Fn() -> i32) -> i32 {
    before_thread();
    match create() {
        libc::EAGAIN if watcher::is_running() => {
            watcher::retire();
            without_watcher(create)
        }
        result => result,
    }
}

pub fn before_fork() {
    tasks::before_fork();
    workspace::pause();
    engine::before_child(true);
}

pub fn after_fork_in_parent() {
    workspace::resume();
}

pub fn after_fork_in_child() {
    if tasks::is_threaded() {
        tuning::after_fork_in_child();
    }
    process::after_fork_in_child();
    engine::after_fork_in_child();
}

#[inline(never)]
pub fn before_exit() {
    in_pause(|| {
        // Children would be handed to the watcher first, and get their parent-death signal twice.
        if watcher::is_running() && task::has_children() {
            watcher::stop();
        }
        engine::write_ledger();
    });
}

/// A process ends with its last thread, which must not be ours.
pub fn before_thread_exit() {
    if watcher::is_running() && !tasks::is_threaded() {
        in_pause(watcher::stop);
    }
}

/// The program is about to have a userfaultfd, and expects to see the first touch of every page.
pub fn before_userfaultfd() {
    if process::configure() && !Fact::Userfaultfd.holds() {
        Fact::Userfaultfd.set(true);
        mapping::drop_slabs();
        if process::is_active() {
            in_pause(engine::stand_down);
        }
    }
}

/// Runs `install`, which puts the process under seccomp and returns whether it did. `program` is the address of the
/// filter's `sock_fprog`, or 0. From then on the shim makes no system call, except to mark a later filter.
pub fn entering_sandbox(program: usize, install: impl FnOnce() -> bool) {
    process::configure();
    let before = process::state();
    let verdict = match (program, before) {
        (0, _) => Filter::None,
        // Under a filter we cannot safely read the next one, so it counts as lethal.
        (_, State::Sealed) if FILTERS_ARE_MILD.load(Relaxed) => Filter::Lethal,
        (_, State::Sealed) => Filter::None,
        _ => judge(program),
    };
    let old_limits = if matches!(verdict, Filter::Unknown | Filter::Lethal) { sandbox::mark(verdict) } else { None };
    if before == State::Active {
        mapping::drop_slabs();
        let seal = || workspace::enter_in_pause(|| process::change_state(before, State::Sealed));
        in_pause(|| {
            engine::stand_down();
            process::without_permits(seal)
        });
    }
    process::change_state(before, State::Sealed);
    if install() {
        FILTERS_ARE_MILD.store(matches!(verdict, Filter::Container | Filter::Unknown), Relaxed);
    } else {
        process::change_state(State::Sealed, before);
        if let Some(limits) = old_limits {
            sandbox::unmark(limits);
        }
    }
}

/// The program may pass a bad address to test for EFAULT. If the filter cannot be read, assume the worst.
fn judge(program: usize) -> Filter {
    // SAFETY: any bytes are a valid value of either structure, and they stay as they are until the kernel has them.
    let filter = unsafe {
        let header = foreign::items::<sock_fprog>(program, 1).and_then(<[_]>::first);
        header.and_then(|header| foreign::items(header.filter as usize, header.len.into()))
    };
    filter.map_or(Filter::Lethal, sandbox::judge)
}

/// Whether the basic calls are safe, although we may have no permit.
pub fn may_call() -> bool {
    process::state() != State::Sealed || FILTERS_ARE_MILD.load(Relaxed)
}

/// `lock` is `mlockall`, and returns whether it succeeded. It counts all that is mapped against a limit.
pub fn around_mlockall(flags: i32, lock: impl Fn() -> bool) -> bool {
    Fact::LocksMemory.set(true);
    mapping::drop_slabs();
    let is_locked = lock() || tuning::give_back_padding() && lock();
    Fact::LocksMemory.set(is_locked && flags & libc::MCL_FUTURE != 0);
    is_locked
}
