//! The C entry points. Each forwards to the next definition, and leaves errno as that left it.
#![allow(clippy::missing_safety_doc, reason = "each function has the contract of its C namesake")]

mod start;

mod malloc;
mod mmap;
mod process;

mod syscall;

/// The object is written not to panic. If it did, carrying on would be worse than stopping.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: abort has no requirements.
    unsafe { libc::abort() }
}
