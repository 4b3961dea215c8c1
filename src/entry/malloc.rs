//! The malloc family. Unless glibc's heap is being steered, each is a jump to the next allocator, which keeps the
//! caller in a sanitizer's traces.

use core::ffi::{c_int, c_void};

use super::keeping_errno;
use crate::mechanisms::heap::{self, allocator, strays, tuning};
use crate::report;

type Pointer = *mut c_void;

/// `allocate` returns null or a live allocation of at least `size` bytes from the next allocator.
#[inline(always)]
fn watched(size: usize, allocate: impl Fn() -> Pointer) -> Pointer {
    if !allocator::is_steered() {
        return allocate();
    }
    let pointer = allocate();
    if heap::is_notable(pointer, size) { notice(pointer) } else { pointer }
}

#[cold]
#[inline(never)]
extern "C" fn notice(pointer: Pointer) -> Pointer {
    report::note_size(0);
    // SAFETY: the allocator is glibc, and the program has not been given the pointer yet.
    let serve = || unsafe {
        heap::allocated(pointer);
        pointer
    };
    keeping_errno(serve, |_| true)
}

/// The length of the pointer's own mapping, if glibc has given it one.
#[inline(always)]
unsafe fn mapped_len(pointer: Pointer) -> Option<usize> {
    // SAFETY: the allocator is glibc, and the program passes null or a live allocation.
    allocator::is_steered().then(|| unsafe { heap::mapped_len(pointer) })?
}

#[unsafe(no_mangle)]
pub extern "C" fn malloc(size: usize) -> Pointer {
    #[inline(never)]
    extern "C" fn otherwise(size: usize) -> Pointer {
        watched(size, || allocator::malloc(size))
    }
    let Some(malloc) = allocator::steered_malloc() else { return otherwise(size) };
    let pointer = malloc(size);
    if heap::is_notable(pointer, size) { notice(pointer) } else { pointer }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn free(pointer: Pointer) {
    #[inline(never)]
    unsafe extern "C" fn otherwise(pointer: Pointer) {
        // SAFETY: the program passes null or a live allocation, and its header is read only if it is glibc's.
        unsafe {
            if let Some(len) = mapped_len(pointer) {
                report::note_size(len);
                heap::before_unmapping(pointer);
            } else if let Some(chunk) = allocator::is_steered().then(|| heap::large_in_heap(pointer)).flatten() {
                strays::before_free(chunk);
            }
            allocator::free(pointer);
        }
    }
    // SAFETY: the program passes null or a live allocation, which is glibc's if `free` is steered.
    unsafe {
        match allocator::steered_free() {
            Some(free) if !heap::is_large(pointer) => free(pointer),
            _ => otherwise(pointer),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn realloc(pointer: Pointer, size: usize) -> Pointer {
    // SAFETY: the program passes null or a live allocation.
    unsafe {
        match mapped_len(pointer) {
            Some(len) => {
                report::note_size(len.saturating_sub(size));
                keeping_errno(|| heap::reallocate(pointer, size), |moved| !moved.is_null())
            }
            None => match allocator::is_steered().then(|| heap::large_in_heap(pointer)).flatten() {
                Some(chunk) => watched(size, || strays::reallocate(chunk, pointer, size)),
                None => watched(size, || allocator::realloc(pointer, size)),
            },
        }
    }
}

/// glibc's own goes on to call `realloc`, and so comes back through the hook above.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn reallocarray(pointer: Pointer, count: usize, size: usize) -> Pointer {
    // SAFETY: the signature is C's, and the arguments are the program's.
    unsafe { next!(c"reallocarray", fn(Pointer, usize, usize) -> Pointer)(pointer, count, size) }
}

macro_rules! allocating {
    ($($name:ident($($argument:ident),*) => $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($argument: usize),*) -> Pointer {
            // SAFETY: the signature is C's, and these functions take any arguments.
            watched($size, || unsafe { next!(c_name!($name), fn($($argument: usize),*) -> Pointer)($($argument),*) })
        }
    )*};
}

allocating! {
    calloc(count, size) => count.wrapping_mul(size);
    aligned_alloc(alignment, size) => size;
    memalign(alignment, size) => size;
    valloc(size) => size;
    pvalloc(size) => size;
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn posix_memalign(result: *mut Pointer, alignment: usize, size: usize) -> c_int {
    // SAFETY: the signature is C's, and the arguments are the program's.
    let allocate =
        || unsafe { next!(c"posix_memalign", fn(*mut Pointer, usize, usize) -> c_int)(result, alignment, size) };
    if !allocator::is_steered() {
        return allocate();
    }
    let error = allocate();
    // SAFETY: on success the allocator has just written it.
    if let Some(pointer) = (error == 0).then(|| unsafe { *result }).filter(|&pointer| heap::is_notable(pointer, size)) {
        // SAFETY: as above.
        unsafe { *result = notice(pointer) };
    }
    error
}

/// A profile's mimalloc interposes nothing itself, so this must come through us as well.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn malloc_usable_size(pointer: Pointer) -> usize {
    // SAFETY: the signature is C's, and the argument is the program's.
    unsafe { next!(c"malloc_usable_size", fn(Pointer) -> usize)(pointer) }
}

#[unsafe(no_mangle)]
pub extern "C" fn mallopt(parameter: c_int, value: c_int) -> c_int {
    tuning::before_mallopt(parameter);
    allocator::mallopt(parameter, value)
}

#[unsafe(no_mangle)]
pub extern "C" fn malloc_trim(pad: usize) -> c_int {
    report::note_size(usize::MAX);
    // SAFETY: the signature is C's, and it takes any pad.
    let trim = || unsafe { next!(c"malloc_trim", fn(usize) -> c_int)(pad) != 0 };
    heap::trim::around(trim).into()
}
