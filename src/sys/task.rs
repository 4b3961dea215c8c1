//! System calls on the process and its threads: clocks, counters, limits, sleeping and the raw thread.

use core::sync::atomic::AtomicU32;

use libc::c_int;

use super::raw::{self, Errno, Result, syscall};
use crate::units::{MICROSECOND, Nanos, SECOND};

fn clock(id: libc::clockid_t) -> Nanos {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the kernel writes one timespec.
    let _ = unsafe { syscall(libc::SYS_clock_gettime, [id as usize, &raw mut time as usize]) };
    time.tv_sec * SECOND + time.tv_nsec
}

pub fn thread_time() -> Nanos {
    clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn process_time() -> Nanos {
    clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn wall_time() -> Nanos {
    clock(libc::CLOCK_MONOTONIC)
}

pub struct Usage {
    pub cpu: Nanos,
    pub minor_faults: usize,
}

pub fn usage() -> Usage {
    // SAFETY: the structure is plain integers.
    let mut usage: libc::rusage = unsafe { core::mem::zeroed() };
    // SAFETY: the kernel writes one rusage.
    let _ = unsafe { syscall(libc::SYS_getrusage, [libc::RUSAGE_SELF as usize, &raw mut usage as usize]) };
    let nanos = |time: libc::timeval| time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
    Usage { cpu: nanos(usage.ru_utime) + nanos(usage.ru_stime), minor_faults: usage.ru_minflt as usize }
}

pub fn pid() -> u32 {
    // SAFETY: the call has no effects.
    unsafe { syscall(libc::SYS_getpid, []) }.unwrap_or(0) as u32
}

pub fn thread_exists(pid: u32, tid: u32) -> bool {
    // SAFETY: signal 0 is never delivered.
    unsafe { syscall(libc::SYS_tgkill, [pid as usize, tid as usize, 0]) != Err(Errno(libc::ESRCH)) }
}

/// An ending thread loses its ID just before it leaves its thread group, both under the kernel's lock on the task
/// list. Signalling a process group takes that lock, and so returns only once the thread is wholly gone.
pub fn await_departures() {
    // SAFETY: signal 0 is never delivered.
    let _ = unsafe { syscall(libc::SYS_kill, [0, 0]) };
}

/// The soft and hard limits. `usize::MAX` is no limit.
pub fn limit(resource: u32) -> Result<[usize; 2]> {
    let mut limits = [0_usize; 2];
    // SAFETY: the kernel writes two 64-bit words.
    unsafe { syscall(libc::SYS_prlimit64, [0, resource as usize, 0, limits.as_mut_ptr() as usize]) }.map(|_| limits)
}

pub fn set_limit(resource: u32, limits: [usize; 2]) -> Result<()> {
    // SAFETY: the kernel reads two 64-bit words.
    unsafe { syscall(libc::SYS_prlimit64, [0, resource as usize, limits.as_ptr() as usize, 0]) }.map(drop)
}

/// Sleeps while `word` holds `value`, for at most `time`.
pub fn wait(word: &AtomicU32, value: u32, time: Nanos) {
    let time = libc::timespec { tv_sec: time / SECOND, tv_nsec: time % SECOND };
    // The futex is not private because the kernel's wake-up at the end of a thread is not.
    let arguments = [word.as_ptr() as usize, libc::FUTEX_WAIT as usize, value as usize, &raw const time as usize];
    // SAFETY: the kernel only reads the word and the time.
    let _ = unsafe { syscall(libc::SYS_futex, arguments) };
}

pub fn wake(word: &AtomicU32) {
    // SAFETY: waking touches no memory.
    let _ = unsafe { syscall(libc::SYS_futex, [word.as_ptr() as usize, libc::FUTEX_WAKE as usize, 1]) };
}

/// Polls until `done`, and gives up after a second: what it waits for may be a hook that this thread interrupted.
pub fn wait_until(done: impl Fn() -> bool) -> bool {
    if done() {
        return true;
    }
    let deadline = wall_time() + SECOND;
    // The count bounds the wait where a sandbox refuses the clock.
    (0..50_000).take_while(|_| wall_time() < deadline).any(|_| {
        wait(&AtomicU32::new(0), 0, 20 * MICROSECOND);
        done()
    })
}

/// The size of the alternate signal stack, if the caller is running on it.
pub fn signal_stack_size() -> Option<usize> {
    let mut stack = libc::stack_t { ss_sp: core::ptr::null_mut(), ss_flags: 0, ss_size: 0 };
    // SAFETY: the kernel writes one `stack_t`.
    unsafe { syscall(libc::SYS_sigaltstack, [0, &raw mut stack as usize]) }.ok()?;
    (stack.ss_flags & libc::SS_ONSTACK != 0).then_some(stack.ss_size)
}

pub fn without_signals<T>(work: impl FnOnce() -> T) -> Result<T> {
    let swap_mask = |mask: u64| {
        let mut old = 0_u64;
        let arguments = [libc::SIG_SETMASK as usize, &raw const mask as usize, &raw mut old as usize, 8];
        // SAFETY: the kernel reads one mask and writes one.
        unsafe { syscall(libc::SYS_rt_sigprocmask, arguments) }.map(|_| old)
    };
    let old = swap_mask(u64::MAX)?;
    let result = work();
    swap_mask(old).map(|_| result)
}

/// Starts a thread that libc does not know of and that takes no signals. `tid` holds its ID until it ends.
///
/// # Safety
/// `stack_top` is as for [`raw::clone`]. `main` uses no thread-local storage, errno included.
pub unsafe fn spawn(stack_top: usize, tid: &'static AtomicU32, main: extern "C" fn() -> !) -> Result<usize> {
    const SHARED: c_int = libc::CLONE_VM | libc::CLONE_FS | libc::CLONE_FILES | libc::CLONE_SIGHAND;
    const FLAGS: c_int = SHARED | libc::CLONE_THREAD | libc::CLONE_PARENT_SETTID | libc::CLONE_CHILD_CLEARTID;
    // SAFETY: the caller vouches for the stack, and `tid` is static.
    without_signals(|| unsafe { raw::clone(FLAGS as usize, stack_top, tid.as_ptr(), main) })?
}

/// Gives the calling thread an empty descriptor table of its own. It needs Linux 5.9.
pub fn leave_descriptors() -> Result<()> {
    // SAFETY: the table is unshared first, so the other threads' descriptors stay open.
    unsafe { syscall(libc::SYS_close_range, [0, u32::MAX as usize, libc::CLOSE_RANGE_UNSHARE as usize]) }.map(drop)
}

pub fn name_thread(name: &core::ffi::CStr) {
    // SAFETY: the kernel reads a terminated string.
    let _ = unsafe { syscall(libc::SYS_prctl, [libc::PR_SET_NAME as usize, name.as_ptr() as usize]) };
}

pub fn exit_thread(status: usize) -> ! {
    loop {
        // SAFETY: only the raw thread calls this, and nothing borrows from its stack.
        let _ = unsafe { syscall(libc::SYS_exit, [status]) };
    }
}
