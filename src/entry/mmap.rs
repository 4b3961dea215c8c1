//! Calls on the address space.

use core::ffi::c_int;

use super::{errno, keeping_errno, set_errno};
use crate::mechanisms::lifecycle;
use crate::mechanisms::mapping::{self, Remap, Request, shared};
use crate::process::host::Fact;
use crate::report;
use crate::sys::Errno;

const FAILED: usize = usize::MAX;

fn address(result: usize) -> Option<usize> {
    (result != FAILED).then_some(result)
}

/// Old glibc hands the kernel the whole register, whose upper half the ABI leaves undefined for an `int`.
fn wide(flags: c_int) -> usize {
    flags.cast_unsigned() as usize
}

macro_rules! mapping {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(at: usize, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> usize {
            // SAFETY: the signature is C's. The request is the program's, or differs only by a hint or MAP_POPULATE.
            let forward = |Request { address: at, len, protection, flags, offset }| address(unsafe {
                next!(c_name!($name), fn(usize, usize, usize, usize, c_int, i64) -> usize)(at, len, wide(protection), wide(flags), file, offset)
            });
            report::note_size(if flags & libc::MAP_FIXED == 0 { 0 } else { len });
            let request = Request { address: at, len, protection, flags, offset };
            keeping_errno(|| mapping::map(request, &forward), Option::is_some).unwrap_or(FAILED)
        }
    )*};
}

mapping!(mmap, mmap64);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn munmap(at: usize, len: usize) -> c_int {
    report::note_size(len);
    mapping::before_unmap(at, len);
    // SAFETY: the signature is C's, and the range is the program's, or a part of it.
    unsafe { next!(c"munmap", fn(usize, usize) -> c_int)(at, len) }
}

/// It is variadic in C. On both architectures the fifth argument is in the same register either way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mremap(at: usize, len: usize, new_len: usize, flags: c_int, new_address: usize) -> usize {
    let forward = |Remap { address: at, len, new_len, flags, new_address }| {
        // SAFETY: the signature is C's. The request is the program's, or moves the mapping to a range of our own.
        let result = unsafe {
            next!(c"mremap", fn(usize, usize, usize, usize, ...) -> usize)(at, len, new_len, wide(flags), new_address)
        };
        address(result).ok_or_else(|| Errno(errno()))
    };
    report::note_size(len.saturating_sub(new_len));
    let request = Remap { address: at, len, new_len, flags, new_address };
    remapping(|| mapping::remap(request, forward))
}

/// The latest attempt may not be the one whose error counts.
pub(super) fn remapping(work: impl FnOnce() -> Result<usize, Errno>) -> usize {
    keeping_errno(work, Result::is_ok).inspect_err(|errno| set_errno(errno.0)).unwrap_or(FAILED)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn mprotect(at: usize, len: usize, protection: c_int) -> c_int {
    mapping::before_use(at, len);
    // SAFETY: the signature is C's, and the arguments are the program's.
    let result = unsafe { next!(c"mprotect", fn(usize, usize, c_int) -> c_int)(at, len, protection) };
    if result == 0 {
        mapping::after_protect(at, len, protection);
    }
    result
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madvise(at: usize, len: usize, advice: c_int) -> c_int {
    report::note_size(len);
    // SAFETY: the signature is C's, and the range is the program's, or a part of it.
    let forward = |at, len| unsafe { next!(c"madvise", fn(usize, usize, c_int) -> c_int)(at, len, advice) };
    mapping::around_advice(at, len, advice, || forward(at, len))
}

/// Programs use these two to test whether a range is mapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mincore(at: usize, len: usize, pages: *mut u8) -> c_int {
    mapping::before_use(at, len);
    // SAFETY: the signature is C's, and the arguments are the program's.
    unsafe { next!(c"mincore", fn(usize, usize, *mut u8) -> c_int)(at, len, pages) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn msync(at: usize, len: usize, flags: c_int) -> c_int {
    mapping::before_use(at, len);
    // SAFETY: the signature is C's, and the arguments are the program's.
    unsafe { next!(c"msync", fn(usize, usize, c_int) -> c_int)(at, len, flags) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn shmat(id: c_int, at: usize, flags: c_int) -> usize {
    // SAFETY: the signature is C's. The address is the program's, or one that fails if it is taken.
    let forward = |at| address(unsafe { next!(c"shmat", fn(c_int, usize, c_int) -> usize)(id, at, flags) });
    keeping_errno(|| shared::attach(id, at, flags, forward), Option::is_some).unwrap_or(FAILED)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn shmdt(at: usize) -> c_int {
    report::note_size(usize::MAX);
    shared::before_detach(at);
    // SAFETY: the signature is C's, and the argument is the program's.
    unsafe { next!(c"shmdt", fn(usize) -> c_int)(at) }
}

#[unsafe(no_mangle)]
pub extern "C" fn mlockall(flags: c_int) -> c_int {
    lifecycle::before_mlockall();
    // SAFETY: the signature is C's, and it takes any flags.
    let result = unsafe { next!(c"mlockall", fn(c_int) -> c_int)(flags) };
    Fact::LocksMemory.set(result == 0 && flags & libc::MCL_FUTURE != 0);
    result
}
