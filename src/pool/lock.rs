//! The one place from which the pool makes system calls: under a lock, with signals blocked, on a stack of its own.
//!
//! The caller's stack may be small, or lie in the memory that is moved. The holder calls nothing of the program's, so
//! a wait for the lock ends. Only shared memory stays in the pool beside threads, so there is seldom any.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use super::config;
use crate::sys::task;
use crate::sys::thread::{self, Blocked};
use crate::units::{KIB, SECOND};

/// The ID of the holder's process, or 0.
static HOLDER: AtomicU32 = AtomicU32::new(0);
static WAITERS: AtomicU32 = AtomicU32::new(0);
/// The program has installed a seccomp filter, which may forbid any call of ours.
static IS_SEALED: AtomicBool = AtomicBool::new(false);
/// The deepest work holds 5 KiB of buffers, below two recursions that halve a range.
static STACK: [AtomicU8; 32 * KIB] = [const { AtomicU8::new(0) }; _];

/// Proof that the lock is held.
pub struct Lock(());

/// Runs `work`, unless we may make no calls.
#[inline(never)]
pub fn locked<T>(work: impl FnOnce(&Lock) -> T) -> Option<T> {
    let _blocked = acquire()?;
    // SAFETY: only the holder of the lock uses the stack, and no handler can run on it.
    let result = unsafe { thread::on_stack(STACK.as_ptr_range().end as usize, || work(&Lock(()))) };
    release();
    result
}

fn acquire() -> Option<Blocked> {
    if config::get().is_confined || is_sealed() {
        return None;
    }
    let (blocked, pid) = (Blocked::interruptions().ok()?, task::pid());
    while let Err(holder) = HOLDER.compare_exchange(0, pid, SeqCst, SeqCst) {
        // A child has a copy of the lock, and not its holder.
        if holder != pid {
            return None;
        }
        WAITERS.fetch_add(1, SeqCst);
        task::wait(&HOLDER, holder, SECOND);
        WAITERS.fetch_sub(1, SeqCst);
    }
    if is_sealed() {
        release();
        return None;
    }
    Some(blocked)
}

fn release() {
    HOLDER.store(0, SeqCst);
    if WAITERS.load(SeqCst) > 0 {
        task::wake(&HOLDER);
    }
}

/// Ends our system calls, once any that another thread is making are done.
pub fn seal() {
    locked(|_| IS_SEALED.store(true, SeqCst));
    IS_SEALED.store(true, SeqCst);
}

pub fn is_sealed() -> bool {
    IS_SEALED.load(SeqCst)
}

/// Frees the lock. Returns whether a thread that did not come along was holding it.
pub fn after_fork_in_child() -> bool {
    HOLDER.load(SeqCst) != 0 && HOLDER.swap(0, SeqCst) != 0
}
