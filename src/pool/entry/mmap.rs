//! Calls on the address space.

use core::ffi::c_int;

use crate::pool::mappings::{self, Request};
use crate::pool::segments;

pub const FAILED: usize = usize::MAX;

/// Old glibc hands the kernel the whole register, whose upper half the ABI leaves undefined for an `int`.
pub fn wide(flags: c_int) -> usize {
    flags.cast_unsigned() as usize
}

macro_rules! mapping {
    ($($name:ident),*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(address: usize, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64) -> usize {
            let forward = |Request { address, flags, .. }| {
                // SAFETY: the signature is C's. The request is the program's, or differs only by a hint or MAP_POPULATE.
                let result = unsafe {
                    let next = next!(c_name!($name), fn(usize, usize, usize, usize, c_int, i64) -> usize);
                    next(address, len, wide(protection), wide(flags), file, offset)
                };
                (result != FAILED).then_some(result)
            };
            mappings::map(Request { address, len, protection, flags, offset }, forward).unwrap_or(FAILED)
        }
    )*};
}

mapping!(mmap, mmap64);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn munmap(at: usize, len: usize) -> c_int {
    // SAFETY: the signature is C's, and the range is the program's, or a part of it.
    mappings::unmap(at, len, |at, len| unsafe { next!(c"munmap", fn(usize, usize) -> c_int)(at, len) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madvise(at: usize, len: usize, advice: c_int) -> c_int {
    // SAFETY: the signature is C's, and the range is the program's, or a part of it.
    let forward = |at, len| unsafe { next!(c"madvise", fn(usize, usize, c_int) -> c_int)(at, len, advice) };
    mappings::advise(at, len, advice, forward)
}

jumping!(mremap: |&[at, len, new_len, flags, new_address, _]: &[usize; 6]| {
    mappings::before_remap(at, len, new_len, flags as c_int, new_address)
});
jumping!(mprotect: |&[at, len, protection, ..]: &[usize; 6]| mappings::before_protect(at, len, protection as c_int));
jumping!(mincore msync: |&[at, len, ..]: &[usize; 6]| mappings::before_probe(at, len));
jumping!(mlock mlock2 pkey_mprotect posix_madvise: |&[at, len, ..]: &[usize; 6]| mappings::before_change(at, len));

#[unsafe(no_mangle)]
pub extern "C" fn shmget(key: c_int, len: usize, flags: c_int) -> c_int {
    // SAFETY: the signature is C's, and it takes any arguments.
    let forward = || unsafe { next!(c"shmget", fn(c_int, usize, c_int) -> c_int)(key, len, flags) };
    segments::create(key, len, flags).unwrap_or_else(forward)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn shmat(id: c_int, at: usize, flags: c_int) -> usize {
    segments::before_attach(id, at, flags);
    // SAFETY: the signature is C's, and the arguments are the program's.
    let address = unsafe { next!(c"shmat", fn(c_int, usize, c_int) -> usize)(id, at, flags) };
    if address != FAILED {
        segments::after_attach(id, address);
    }
    address
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn shmdt(at: usize) -> c_int {
    // SAFETY: the signature is C's, and the argument is the program's.
    let result = unsafe { next!(c"shmdt", fn(usize) -> c_int)(at) };
    if result == 0 {
        segments::after_detach(at);
    }
    result
}
