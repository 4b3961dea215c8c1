//! Loading and forking.

use core::ffi::c_int;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::pool::table::Kind;
use crate::pool::{admission, config, events, lock, objects, take};
use crate::sys::link::weak;
use crate::units::Span;

static IS_FORKED: AtomicBool = AtomicBool::new(false);

ctor::declarative::ctor! {
    #[ctor]
    unsafe fn load() {
        if !register_fork_handlers() {
            return;
        }
        // SAFETY: this is the constructor.
        unsafe { config::read(lock::is_sealed()) };
        if config::get().data {
            objects::each_large_bss(config::get().page, serve_bss);
        }
    }
}

fn serve_bss(span: Span) {
    if admission::is_past_floor(span.len()) {
        // SAFETY: past its file's last page, a .bss is private anonymous memory.
        unsafe { take::serve(span, Kind::Private) };
    }
}

/// Whether this is a forked child, in which the dynamic linker's lock may be held for ever.
pub fn is_forked() -> bool {
    IS_FORKED.load(Relaxed)
}

/// Handlers, unlike a hook on `fork`, also see `daemon` and `forkpty`. `pthread_atfork` would need libpthread.
fn register_fork_handlers() -> bool {
    type Handler = extern "C" fn();
    extern "C" fn before() {
        events::before_fork();
    }
    extern "C" fn in_parent() {
        events::after_fork_in_parent();
    }
    extern "C" fn in_child() {
        IS_FORKED.store(true, Relaxed);
        events::after_fork_in_child();
    }
    let address = weak!("__register_atfork");
    // SAFETY: this is glibc's signature, and an optional function pointer is null where the symbol is missing.
    let register: Option<extern "C" fn(Handler, Handler, Handler, usize) -> c_int> =
        unsafe { core::mem::transmute(address) };
    register.is_some_and(|register| register(before, in_parent, in_child, 0) == 0)
}
