//! Threads that libc does not know of, and the signal mask.

use core::sync::atomic::AtomicU32;

use libc::c_int;

use super::raw::{self, Main, Result, syscall};

const THREAD: c_int = libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_FILES | libc::CLONE_SIGHAND | libc::CLONE_THREAD;

/// Signals are blocked until it is dropped.
pub struct Blocked(u64);

fn change_mask(how: c_int, mask: u64) -> Result<u64> {
    let mut old = 0_u64;
    // SAFETY: the kernel reads one mask and writes one.
    unsafe { syscall(libc::SYS_rt_sigprocmask, [how as usize, &raw const mask as usize, &raw mut old as usize, 8]) }?;
    Ok(old)
}

impl Blocked {
    /// All but the signals that faults raise. Those kill if they are blocked, and a program may handle them.
    pub fn interruptions() -> Result<Self> {
        let faults = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];
        change_mask(libc::SIG_BLOCK, faults.into_iter().fold(u64::MAX, |mask, it| mask & !(1 << (it - 1)))).map(Self)
    }

    fn all() -> Result<Self> {
        change_mask(libc::SIG_BLOCK, u64::MAX).map(Self)
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        let _ = change_mask(libc::SIG_SETMASK, self.0);
    }
}

/// Starts a thread that takes no signals. `tid` holds its ID until it ends.
///
/// # Safety
/// `stack_top` is the end of memory that nothing else uses. `main` uses no thread-local storage, errno included.
pub unsafe fn spawn(stack_top: usize, tid: &'static AtomicU32, main: Main, argument: usize) -> Result<usize> {
    let flags = THREAD | libc::CLONE_PARENT_SETTID | libc::CLONE_CHILD_CLEARTID;
    let _blocked = Blocked::all()?;
    // SAFETY: the caller vouches for the stack, and `tid` is static.
    unsafe { raw::clone(flags as usize, stack_top, tid.as_ptr(), main, argument) }
}

/// Runs `work` on another stack. The caller's is written only before it starts and after it has returned.
///
/// # Safety
/// `stack_top` is the end of memory that nothing else uses meanwhile.
pub unsafe fn on_stack<T>(stack_top: usize, work: impl FnOnce() -> T) -> Option<T> {
    extern "C" fn main(work: usize) {
        // SAFETY: it is the closure below, which outlives this call.
        unsafe { (*(work as *mut &mut dyn FnMut()))() };
    }
    let (mut work, mut result) = (Some(work), None);
    // Without the black box, `work` could build its result in the caller's frame as it goes.
    let mut once: &mut dyn FnMut() = &mut || result = core::hint::black_box(work.take().map(|work| work()));
    // SAFETY: the caller vouches for the stack.
    unsafe { raw::call_on_stack(stack_top, main, &raw mut once as usize) };
    result
}

pub fn set_name(name: &core::ffi::CStr) {
    // SAFETY: the kernel reads a terminated string.
    let _ = unsafe { syscall(libc::SYS_prctl, [libc::PR_SET_NAME as usize, name.as_ptr() as usize]) };
}

/// A thread inherits a real-time policy, under which it would keep the core from the thread that started it.
pub fn leave_real_time() {
    let priority: libc::c_int = 0;
    // SAFETY: the kernel reads one integer.
    unsafe {
        let policy = syscall(libc::SYS_sched_getscheduler, [0]).map(|policy| policy as libc::c_int);
        if matches!(policy, Ok(libc::SCHED_FIFO | libc::SCHED_RR)) {
            let _ =
                syscall(libc::SYS_sched_setscheduler, [0, libc::SCHED_OTHER as usize, &raw const priority as usize]);
        }
    }
}

pub fn exit(status: usize) -> ! {
    loop {
        // SAFETY: only our own threads call this, and nothing borrows from their frames.
        let _ = unsafe { syscall(libc::SYS_exit, [status]) };
    }
}
