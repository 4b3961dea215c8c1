//! Who else runs in this address space: the program's threads and signal handlers, the watcher, and `vfork` children.

use core::num::NonZeroUsize;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use once_cell::race::OnceNonZeroUsize;

use crate::sys::{link, task};

static THREADED: AtomicBool = AtomicBool::new(false);
/// Since the latest fork began. Another library's handler can start one in the child before ours runs.
static HAS_NEW_THREAD: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// Each is set for good: the program has installed a signal handler, and there has been a watcher.
#[allow(unsafe_code)]
#[unsafe(link_section = ".data")]
pub(super) static HAS_HANDLER: AtomicBool = AtomicBool::new(false);
pub static HAS_WATCHER: AtomicBool = AtomicBool::new(false);
/// The process that our variables describe, or 0 if that is not known yet. A `vfork` child shares them.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether the program has ever had a second thread.
#[allow(unsafe_code)]
pub fn is_threaded() -> bool {
    static SINGLE: OnceNonZeroUsize = OnceNonZeroUsize::new();
    static ALWAYS: u8 = 1;
    // An import would tie the library to glibc 2.32.
    let address = || link::first_definition(c"__libc_single_threaded").unwrap_or(&raw const ALWAYS as usize);
    // It also knows of the threads that libc starts for itself, but a fork does not reset it.
    let single = SINGLE.get_or_init(|| NonZeroUsize::new(address()).unwrap_or(NonZeroUsize::MAX)).get() as *const u8;
    // SAFETY: it is that variable of libc's, or else ours.
    THREADED.load(SeqCst) || !is_forked() && unsafe { single.read_volatile() } == 0
}

/// From now on, no file is opened until the report is written.
pub fn note_thread() {
    THREADED.store(true, SeqCst);
    HAS_NEW_THREAD.store(true, SeqCst);
}

pub fn before_fork() {
    if HAS_NEW_THREAD.load(SeqCst) {
        HAS_NEW_THREAD.store(false, SeqCst);
    }
}

pub fn note_handler(is_installed: bool) {
    if is_installed {
        HAS_HANDLER.store(true, SeqCst);
    }
}

/// Whether another thread, the program's or ours, may be running our code.
pub fn has_company() -> bool {
    HAS_WATCHER.load(SeqCst) || is_threaded()
}

/// Sleeps a moment for another thread. Returns false, at once, if there is none to wait for.
pub fn nap() -> bool {
    let may_wait = has_company() && is_owner();
    if may_wait {
        task::nap();
    }
    may_wait
}

/// Notes the calling process as the owner, unless there is one.
pub fn claim() {
    if !is_claimed() {
        OWNER.store(task::pid(), SeqCst);
    }
}

pub fn is_claimed() -> bool {
    OWNER.load(SeqCst) != 0
}

pub fn is_owner() -> bool {
    !is_claimed() || OWNER.load(SeqCst) == task::pid()
}

/// Whether this is a forked child, in which other libraries' locks may be held for ever.
pub fn is_forked() -> bool {
    FORKED.load(SeqCst)
}

pub(super) fn after_fork_in_child(may_call: bool) {
    THREADED.store(HAS_NEW_THREAD.load(SeqCst), SeqCst);
    HAS_WATCHER.store(false, SeqCst);
    FORKED.store(true, SeqCst);
    OWNER.store(if is_claimed() && may_call { task::pid() } else { 0 }, SeqCst);
}
