//! The C entry points. Each forwards to the next definition, and leaves errno as that left it.
#![allow(unsafe_code, clippy::missing_safety_doc, reason = "each function has the contract of its C namesake")]

mod exec;
mod malloc;
mod mmap;
mod process;
mod start;

use core::ffi::c_int;

use crate::mechanisms::lifecycle;
use crate::report::{self, End};

/// The process is about to exit.
#[inline(always)]
fn end() {
    if crate::process::is_active() {
        lifecycle::before_exit();
    }
    report::write(End::Exit);
}

fn errno() -> c_int {
    // SAFETY: libc gives every thread an errno.
    unsafe { *libc::__errno_location() }
}

fn set_errno(value: c_int) {
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = value };
}

/// Our own system calls never set errno, but ballast and second attempts go through libc, and may.
fn keeping_errno<T>(work: impl FnOnce() -> T, succeeded: impl FnOnce(&T) -> bool) -> T {
    let before = errno();
    let result = work();
    if succeeded(&result) {
        set_errno(before);
    }
    result
}

/// The library is written not to panic. If it did, carrying on would be worse than stopping.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: abort has no requirements.
    unsafe { libc::abort() }
}
