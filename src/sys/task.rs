//! System calls on the process and its threads: clocks, counters, limits and sleeping.

use core::sync::atomic::AtomicU32;

use libc::c_int;

use super::raw::{Errno, Result, syscall};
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
    pub faults: usize,
}

pub fn usage_of(who: c_int) -> Usage {
    // SAFETY: the structure is plain integers.
    let mut usage: libc::rusage = unsafe { core::mem::zeroed() };
    // SAFETY: the kernel writes one rusage.
    let _ = unsafe { syscall(libc::SYS_getrusage, [who as usize, &raw mut usage as usize]) };
    let nanos = |time: libc::timeval| time.tv_sec * SECOND + time.tv_usec * MICROSECOND;
    Usage { cpu: nanos(usage.ru_utime) + nanos(usage.ru_stime), faults: usage.ru_minflt as usize }
}

/// The system's free memory, without its caches.
pub fn unused_ram() -> Option<usize> {
    // SAFETY: the structure is plain integers.
    let mut info: libc::sysinfo = unsafe { core::mem::zeroed() };
    // SAFETY: on 64-bit targets libc's structure is the kernel's.
    unsafe { syscall(libc::SYS_sysinfo, [&raw mut info as usize]) }.ok()?;
    (info.freeram as usize).checked_mul(info.mem_unit as usize)
}

pub fn pid() -> u32 {
    // SAFETY: the call has no effects.
    unsafe { syscall(libc::SYS_getpid, []) }.unwrap_or(0) as u32
}

pub fn tid() -> u32 {
    // SAFETY: the call has no effects.
    unsafe { syscall(libc::SYS_gettid, []) }.unwrap_or(0) as u32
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

/// Sleeps a moment, by a call that every sandbox allows.
pub fn nap() {
    wait(&AtomicU32::new(0), 0, 20 * MICROSECOND);
}

/// Has the kernel clear the word at `address` when this task execs or exits. With 0, it clears none.
///
/// # Safety
/// The word is static, and the task is a `vfork` child, for which libc has not named one.
pub unsafe fn clear_on_leaving(address: usize) {
    // SAFETY: the caller vouches for it.
    let _ = unsafe { syscall(libc::SYS_set_tid_address, [address]) };
}

/// Whether the process has a child, living or not yet waited for.
pub fn has_children() -> bool {
    let (options, mut info) = ((libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL) as usize, [0_u64; 16]);
    // SAFETY: the kernel writes one siginfo, of 128 bytes, and leaves the child to be waited for.
    unsafe { syscall(libc::SYS_waitid, [libc::P_ALL as usize, 0, info.as_mut_ptr() as usize, options]) }.is_ok()
}

/// Turns PR_SET_THP_DISABLE into its form that excepts advised memory, or off before Linux 6.18.
pub fn lift_thp_disable() -> Result<()> {
    // SAFETY: the flag changes only the size of pages.
    let set = |flag, except| unsafe { syscall(libc::SYS_prctl, [libc::PR_SET_THP_DISABLE as usize, flag, except]) };
    set(1, 2).or_else(|_| set(0, 0)).map(drop)
}

/// The mode of the thread's NUMA policy.
pub fn memory_policy() -> c_int {
    let mut mode: c_int = 0;
    // SAFETY: the kernel writes one int.
    let _ = unsafe { syscall(libc::SYS_get_mempolicy, [&raw mut mode as usize]) };
    mode
}
