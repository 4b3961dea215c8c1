//! Loading, forking and unloading.
//!
//! The code that every process runs is in a section of its own, `startup`, so that it takes one page fault.

use core::ffi::{c_char, c_int};

use crate::mechanisms::{image, lifecycle};
use crate::sys::link::{self, weak};
use crate::{process, report};

ctor::declarative::ctor! {
    #[ctor(body(link_section = "startup"))]
    unsafe fn load() {
        process::configure();
        report::card::fill_in();
        register_fork_handlers();
        image::note_objects();
    }
}

/// It runs after the program's own exit handlers. `ctor`'s `dtor` would need the C start files.
#[used]
#[unsafe(link_section = ".fini_array")]
static UNLOAD: extern "C" fn() = {
    #[unsafe(link_section = "startup")]
    extern "C" fn unload() {
        super::end();
    }
    unload
};

/// Handlers, unlike a hook on `fork`, also see `daemon` and `forkpty`. `pthread_atfork` would need libpthread.
#[inline(always)]
fn register_fork_handlers() {
    type Handler = extern "C" fn();
    extern "C" fn before() {
        link::look_up_all();
        lifecycle::before_fork();
    }
    extern "C" fn in_parent() {
        lifecycle::after_fork_in_parent();
    }
    extern "C" fn in_child() {
        lifecycle::after_fork_in_child();
        report::after_fork_in_child();
    }
    let address = weak!("__register_atfork");
    // SAFETY: this is glibc's signature, and an optional function pointer is null where the symbol is missing.
    let register: Option<extern "C" fn(Handler, Handler, Handler, usize) -> c_int> =
        unsafe { core::mem::transmute(address) };
    let is_needed = process::state().is_live() || process::heirs::is_wanted();
    if is_needed && let Some(register) = register {
        register(before, in_parent, in_child, 0);
    }
}

/// ASan refuses to start unless it is the first library. Since we only forward to it, that order is harmless.
#[unsafe(no_mangle)]
pub extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
