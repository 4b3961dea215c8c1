//! The malloc family. Unless glibc's heap is being steered, each is a jump to the next allocator, which keeps the
//! caller in a sanitizer's traces.

use core::ffi::{c_int, c_void};

use super::keeping_errno;
use crate::engine::{self, Change};
use crate::mechanisms::heap::{self, allocator, large, strays, tuning};
use crate::report;
use crate::sys::chunk::{self, Chunk};
use crate::units::{KIB, LEAST_HUGE, Span};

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

/// The pointer's chunk, if it is glibc's, ours to follow and large.
#[inline(always)]
unsafe fn large_chunk(pointer: Pointer) -> Option<Chunk> {
    if !allocator::is_steered() {
        return None;
    }
    // SAFETY: the allocator is glibc, and the program passes null or a live allocation.
    let chunk = unsafe { heap::large_chunk(pointer) }?;
    if chunk::is_hooked() { None } else { Some(chunk) }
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
            match large_chunk(pointer) {
                Some(chunk) if chunk.is_mapped() => {
                    report::note_size(chunk.size());
                    large::unmapping(chunk);
                }
                Some(chunk) => strays::before_free(chunk),
                None => {}
            }
            allocator::free(pointer);
        }
    }
    // SAFETY: the program passes null or a live allocation, which is glibc's if `free` is steered.
    unsafe {
        match allocator::steered_free() {
            Some(free) if heap::large_chunk(pointer).is_none() => free(pointer),
            _ => otherwise(pointer),
        }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn realloc(pointer: Pointer, size: usize) -> Pointer {
    // SAFETY: the program passes null or a live allocation, which is glibc's if `free` is steered.
    unsafe {
        let is_same_size = |chunk: Chunk| chunk.size().wrapping_sub(chunk::HEADER).wrapping_sub(size) < 4 * KIB;
        if allocator::steered_free().is_some() && heap::large_chunk(pointer).is_some_and(is_same_size) {
            return allocator::realloc(pointer, size);
        }
        resize(pointer, size)
    }
}

#[inline(never)]
unsafe extern "C" fn resize(pointer: Pointer, size: usize) -> Pointer {
    // SAFETY: the program passes null or a live allocation.
    unsafe {
        match large_chunk(pointer) {
            Some(chunk) if chunk.is_mapped() => {
                report::note_size(chunk.size().saturating_sub(size));
                keeping_errno(|| large::reallocate(chunk, pointer, size), |moved| !moved.is_null())
            }
            Some(chunk) if strays::is_stray(chunk) => watched(size, || strays::reallocate(chunk, pointer, size)),
            // A block that does not grow takes no new ground.
            Some(chunk) if size < chunk.size() => allocator::realloc(pointer, size),
            _ => watched(size, || allocator::realloc(pointer, size)),
        }
    }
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
    unsafe {
        if error == 0 && heap::is_notable(*result, size) {
            *result = notice(*result);
        }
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
    tuning::before_mallopt(parameter, value);
    allocator::mallopt(parameter, value)
}

#[unsafe(no_mangle)]
pub extern "C" fn malloc_trim(pad: usize) -> c_int {
    report::note_size(usize::MAX);
    // SAFETY: the signature is C's, and it takes any pad.
    let has_trimmed = unsafe { next!(c"malloc_trim", fn(usize) -> c_int)(pad) };
    if has_trimmed != 0 && engine::board::has_huge_pages() {
        engine::released(Span::at(0, LEAST_HUGE), Change::Trimmed);
    }
    has_trimmed
}
