//! Who else runs in this address space: the program's threads, and children that share its memory.

use core::num::NonZeroUsize;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU32};

use once_cell::race::OnceNonZeroUsize;

use super::State;
use super::host::{self, Fact};
use crate::sys::{link, task};
use crate::units::KIB;

static THREADED: AtomicBool = AtomicBool::new(false);
static HAS_SIGNAL_STACK: AtomicBool = AtomicBool::new(false);
static FORKED: AtomicBool = AtomicBool::new(false);
/// The process that our variables describe, or 0 if that is not known yet. A `vfork` child shares them.
static OWNER: AtomicU32 = AtomicU32::new(0);

/// Whether the program has ever had a second thread.
#[allow(unsafe_code)]
pub fn is_threaded() -> bool {
    static SINGLE: OnceNonZeroUsize = OnceNonZeroUsize::new();
    // An import would tie the library to glibc 2.32.
    let address = || link::first_definition(c"__libc_single_threaded").unwrap_or(&raw const ALWAYS as usize);
    let find = || NonZeroUsize::new(address()).unwrap_or(NonZeroUsize::MAX);
    static ALWAYS: u8 = 1;
    // It also knows of the threads that libc starts for itself, but a fork does not reset it.
    let single = SINGLE.get_or_init(find).get() as *const u8;
    // SAFETY: it is that variable of libc's, or else ours.
    THREADED.load(SeqCst) || !is_forked() && unsafe { single.read_volatile() } == 0
}

/// Call it before a task starts that shares our descriptors. This is the last moment to open a file unseen.
pub fn before_thread() {
    if !THREADED.load(SeqCst) {
        super::permit();
        THREADED.store(true, SeqCst);
    }
}

/// Call it before a task starts that shares our variables.
pub fn before_sharing() {
    let may_ask = |_permit| host::read_filter().is_some() && !Fact::Lethal.holds();
    (OWNER.load(SeqCst) == 0 && super::quiet_permit().is_some_and(may_ask)).then(claim);
}

/// Notes the calling process as the owner, unless there is one.
pub fn claim() {
    if OWNER.load(SeqCst) == 0 {
        OWNER.store(task::pid(), SeqCst);
    }
}

pub fn is_owner() -> bool {
    [0, task::pid()].contains(&OWNER.load(SeqCst))
}

/// Whether this is a forked child, in which other libraries' locks may be held for ever.
pub fn is_forked() -> bool {
    FORKED.load(SeqCst)
}

pub(super) fn after_fork_in_child() {
    THREADED.store(false, SeqCst);
    FORKED.store(true, SeqCst);
    OWNER.store(if super::state() == State::Active { task::pid() } else { 0 }, SeqCst);
}

pub fn note_signal_stack() {
    HAS_SIGNAL_STACK.store(true, SeqCst);
}

/// A handler may call us on a small signal stack, and a slow path takes about 8 KiB. The kernel is asked only if the
/// program has made the same call, which shows that no inherited filter forbids it.
pub fn has_stack_to_spare() -> bool {
    !HAS_SIGNAL_STACK.load(SeqCst) || task::signal_stack_size().is_none_or(|size| size >= 32 * KIB)
}

/// Runs `work`, which opens files, unless a thread of the program could meet the descriptors.
pub fn with_files<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    if is_threaded() { None } else { work() }
}
