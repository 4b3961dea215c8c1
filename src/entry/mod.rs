//! The C entry points. Each forwards to the next definition, and leaves errno as that left it.
#![allow(unsafe_code, clippy::missing_safety_doc, reason = "each function has the contract of its C namesake")]

/// Calls the next definition of a C function: `next!(c"name", fn(A, B) -> R)(a, b)`. It must be in an unsafe block
/// that vouches for the signature.
macro_rules! next {
    ($name:expr, fn $($signature:tt)*) => {{
        static NEXT: $crate::sys::link::Next = $crate::sys::link::Next::new($name);
        core::mem::transmute::<usize, unsafe extern "C" fn $($signature)*>(NEXT.address())
    }};
}

/// A function's name as a C string.
macro_rules! c_name {
    ($name:ident) => {
        match core::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
            Ok(name) => name,
            Err(_) => c"",
        }
    };
}

mod exec;
mod jump;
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
