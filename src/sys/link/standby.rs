//! The mimalloc that the launcher preloads on standby, for the programs to which a profile gives it.
//!
//! Its side is `src/bin/hugeshim/mimalloc/standby.c`. Without it, nothing here has any effect.

use core::ffi::{CStr, c_char};
use core::mem::transmute;

use libc::Elf64_Sym;

use super::{Object, objects, weak};

/// C's `struct object`.
#[repr(C)]
struct Searchable(usize, &'static Object, unsafe extern "C" fn(&Object, *const c_char) -> *const Elf64_Sym);

unsafe extern "C" fn search(object: &Object, name: *const c_char) -> *const Elf64_Sym {
    // SAFETY: the caller passes a terminated string.
    object.symbol(unsafe { CStr::from_ptr(name) }).unwrap_or(core::ptr::null())
}

/// Makes mimalloc the next allocator, unless the process has one of its own or has used glibc's already.
#[cold]
pub fn start() -> Option<()> {
    let address = weak!("hugeshim_standby_start");
    // SAFETY: as in `definition`.
    let start: Option<extern "C" fn(&Searchable, &Searchable)> = unsafe { transmute(address) };
    let allocates = |object: &Object| [c"malloc", c"free", c"realloc"].iter().any(|name| object.symbol(name).is_some());
    // The pool's object only forwards to us.
    let mut allocators =
        objects().filter(|object| allocates(object) && object.symbol(c"hugeshim_pool_tally").is_none());
    let shim = allocators.next().filter(|object| object.is_ours())?;
    let glibc = allocators.next().filter(|object| object.symbol(c"gnu_get_libc_version").is_some())?;
    start?(&Searchable(glibc.bias, glibc, search), &Searchable(shim.bias, shim, search));
    Some(())
}
