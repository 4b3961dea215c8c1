//! Calls on the address space.

use core::ffi::{c_int, c_long};

use super::{errno, keeping_errno, set_errno};
use crate::engine::{self, Change};
use crate::mechanisms::lifecycle;
use crate::mechanisms::mapping::{self, Remap, Request};
use crate::sys::Errno;
use crate::{process, report};

const FAILED: usize = usize::MAX;

fn address(result: usize) -> Option<usize> {
    (result != FAILED).then_some(result)
}

/// Old glibc hands the kernel the whole register, whose upper half the ABI leaves undefined for an `int`.
fn wide(flags: c_int) -> usize {
    flags.cast_unsigned() as usize
}

/// Exports `$name`, which calls `$work` with six arguments and then the address that it was itself called from.
macro_rules! with_site {
    ($name:ident => $work:path) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        pub unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!(
                ".cfi_startproc", "push qword ptr [rsp]", ".cfi_adjust_cfa_offset 8", "call {}",
                "pop rcx", ".cfi_adjust_cfa_offset -8", "ret", ".cfi_endproc",
                sym $work,
            );
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!("mov x6, x30", "b {}", sym $work);
        }
    };
}

macro_rules! mapping {
    ($($name:ident $work:ident),*) => {$(
        with_site!($name => $work);
        unsafe extern "C" fn $work(at: usize, len: usize, protection: c_int, flags: c_int, file: c_int, offset: i64, site: usize) -> usize {
            // SAFETY: the signature is C's. The request is the program's, or differs only by a hint or MAP_POPULATE.
            let forward = |Request { address: at, len, protection, flags, offset }| address(unsafe {
                next!(c_name!($name), fn(usize, usize, usize, usize, c_int, i64) -> usize)(at, len, wide(protection), wide(flags), file, offset)
            });
            report::note_size(if flags & libc::MAP_FIXED == 0 { 0 } else { len });
            let request = Request { address: at, len, protection, flags, offset };
            keeping_errno(|| mapping::map(request, site, &forward), Option::is_some).unwrap_or(FAILED)
        }
    )*};
}

mapping!(mmap map, mmap64 map64);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn munmap(at: usize, len: usize) -> c_int {
    report::note_size(len);
    mapping::before_unmap(at, len);
    // SAFETY: the signature is C's, and the arguments are the program's.
    unsafe { next!(c"munmap", fn(usize, usize) -> c_int)(at, len) }
}

/// It is variadic in C. On both architectures the fifth argument is in the same register either way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn mremap(at: usize, len: usize, new_len: usize, flags: c_int, new_address: usize) -> usize {
    // SAFETY: the signature is C's. The request is the program's, or a piece of it, or moves it to a range of our own.
    let call = |it: Remap| unsafe {
        next!(c"mremap", fn(usize, usize, usize, usize, ...) -> usize)(
            it.address,
            it.len,
            it.new_len,
            wide(it.flags),
            it.new_address,
        )
    };
    remapping(Remap { address: at, len, new_len, flags, new_address }, true, &call)
}

/// The latest attempt may not be the one whose error counts.
pub(super) fn remapping(request: Remap, is_named: bool, call: &dyn Fn(Remap) -> usize) -> usize {
    if !lifecycle::may_call() {
        return call(request);
    }
    report::note_size(request.len.saturating_sub(request.new_len));
    let forward = |request| address(call(request)).ok_or_else(|| Errno(errno()));
    keeping_errno(|| mapping::remap(request, is_named, &forward), Result::is_ok).unwrap_or_else(|Errno(number)| {
        set_errno(number);
        FAILED
    })
}

with_site!(mprotect => protect);
unsafe extern "C" fn protect(
    at: usize,
    len: usize,
    protection: c_int,
    _: usize,
    _: usize,
    _: usize,
    site: usize,
) -> c_int {
    mapping::before_use(at, len);
    // SAFETY: the signature is C's, and the arguments are the program's.
    let result = unsafe { next!(c"mprotect", fn(usize, usize, c_int) -> c_int)(at, len, protection) };
    if result == 0 {
        mapping::after_protect(at, len, protection, site);
    }
    result
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn madvise(at: usize, len: usize, advice: c_int) -> c_int {
    report::note_size(len);
    // SAFETY: the signature is C's, and the arguments are the program's.
    mapping::around_advice(at, len, advice, || unsafe {
        next!(c"madvise", fn(usize, usize, c_int) -> c_int)(at, len, advice)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn process_madvise(
    target: c_int,
    ranges: usize,
    count: usize,
    advice: c_int,
    flags: c_int,
) -> c_long {
    // SAFETY: the signature is C's, and the arguments are the program's. A libc without it cannot be asked for it.
    unsafe {
        let result = next!(c"syscall", fn(c_long, ...) -> c_long)(
            libc::SYS_process_madvise,
            wide(target),
            ranges,
            count,
            wide(advice),
            wide(flags),
        );
        advised_ranges(result, ranges, count, advice)
    }
}

/// The kernel takes such advice only for the caller's own process.
///
/// # Safety
/// The arguments are those of a `process_madvise` that has returned `result`.
pub(super) unsafe fn advised_ranges(result: c_long, ranges: usize, count: usize, advice: c_int) -> c_long {
    let is_news = result > 0 && advice != libc::MADV_PAGEOUT && process::is_active();
    if is_news && let Some(change) = mapping::change_by(advice) {
        for index in 0..count {
            // SAFETY: the kernel has just read this many.
            let [start, len] = unsafe { (ranges as *const [usize; 2]).add(index).read_unaligned() };
            engine::released(mapping::pages(start, len), change);
        }
    }
    result
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn shmat(id: c_int, at: usize, flags: c_int) -> usize {
    // SAFETY: the signature is C's. The address is the program's, or one that fails if it is taken.
    let forward = |at| address(unsafe { next!(c"shmat", fn(c_int, usize, c_int) -> usize)(id, at, flags) });
    keeping_errno(|| mapping::attach(id, at, flags, forward), Option::is_some).unwrap_or(FAILED)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn shmdt(at: usize) -> c_int {
    report::note_size(usize::MAX);
    engine::release(mapping::pages(at, 1), Change::Detached);
    // SAFETY: the signature is C's, and the argument is the program's.
    unsafe { next!(c"shmdt", fn(usize) -> c_int)(at) }
}

#[unsafe(no_mangle)]
pub extern "C" fn mlockall(flags: c_int) -> c_int {
    // SAFETY: the signature is C's, and it takes any flags.
    let lock = || unsafe { next!(c"mlockall", fn(c_int) -> c_int)(flags) } == 0;
    if keeping_errno(|| lifecycle::around_mlockall(flags, lock), |&is_locked| is_locked) { 0 } else { -1 }
}
