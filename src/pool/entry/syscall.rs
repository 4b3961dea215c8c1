//! The same calls, made through `syscall`. Most, `clone` among them, must reach libc with the caller's own frame.

use core::ffi::{c_int, c_long};

use super::mmap::{FAILED, wide};
use super::process::before_prctl;
use crate::pool::mappings::{self, Request};
use crate::pool::{events, heap};
use crate::sys::link::Next;

static SYSCALL: Next = Next::new(c"syscall");

jumping!(syscall => crate::pool::entry::syscall::choose);

/// Returns where to jump.
#[allow(non_upper_case_globals, reason = "libc names them so")]
fn choose(arguments: &[usize; 6]) -> usize {
    use libc::*;
    let [number, a, b, c, d, e] = *arguments;
    match number as c_long {
        SYS_mmap => return wrapped_mmap as *const () as usize,
        SYS_munmap | SYS_madvise => return wrapped_range as *const () as usize,
        SYS_mremap => mappings::before_remap(a, b, c, d as c_int, e),
        SYS_mprotect => mappings::before_protect(a, b, c as c_int),
        SYS_mincore | SYS_msync => mappings::before_probe(a, b),
        SYS_pkey_mprotect | SYS_mlock | SYS_mlock2 | SYS_mbind | SYS_mseal => mappings::before_change(a, b),
        SYS_brk if a != 0 => _ = heap::leave(),
        SYS_io_setup | SYS_io_uring_setup | SYS_io_uring_register | SYS_io_uring_enter => events::before_unseen_use(),
        SYS_userfaultfd | SYS_vmsplice | SYS_mlockall | SYS_process_madvise | SYS_clone3 => events::before_unseen_use(),
        SYS_clone => events::before_clone(a as c_int),
        #[cfg(target_arch = "x86_64")]
        SYS_fork => events::before_bare_fork(),
        SYS_ioctl => events::before_ioctl(b),
        SYS_prctl => before_prctl(&[a, b, c, d]),
        SYS_setrlimit => events::before_limit(a, b),
        SYS_prlimit64 => events::before_limit(b, c),
        // Libraries test for it with calls that must fail: strict mode with a flag, or no filter.
        SYS_seccomp if a as c_uint == SECCOMP_SET_MODE_STRICT && b as c_uint == 0 => events::before_seccomp(),
        SYS_seccomp if a as c_uint == SECCOMP_SET_MODE_FILTER && c != 0 => events::before_seccomp(),
        _ => {}
    }
    SYSCALL.address()
}

fn next() -> unsafe extern "C" fn(c_long, ...) -> c_long {
    // SAFETY: that is the signature of `syscall`.
    unsafe { core::mem::transmute::<usize, unsafe extern "C" fn(c_long, ...) -> c_long>(SYSCALL.address()) }
}

unsafe extern "C" fn wrapped_mmap(
    number: c_long,
    address: usize,
    len: usize,
    protection: c_int,
    flags: c_int,
    file: c_long,
    offset: i64,
) -> usize {
    let forward = |Request { address, flags, .. }| {
        // SAFETY: the request is the program's, or differs only by a hint or MAP_POPULATE.
        usize::try_from(unsafe { next()(number, address, len, wide(protection), wide(flags), file, offset) }).ok()
    };
    mappings::map(Request { address, len, protection, flags, offset }, forward).unwrap_or(FAILED)
}

/// `munmap` and `madvise`
unsafe extern "C" fn wrapped_range(number: c_long, at: usize, len: usize, advice: c_int) -> c_long {
    // SAFETY: the range is the program's, or a part of it.
    let forward = |at: usize, len: usize| unsafe { next()(number, at, len, wide(advice)) } as c_int;
    if number == libc::SYS_munmap {
        mappings::unmap(at, len, forward).into()
    } else {
        mappings::advise(at, len, advice, forward).into()
    }
}
