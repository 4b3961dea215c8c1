//! The malloc family. Unless glibc's blocks are being served, each is a jump to the next definition.

use core::ffi::{CStr, c_int};

use once_cell::race::OnceNonZeroUsize;

use crate::pool::blocks::{self, Allocator, Pointer};
use crate::pool::{config, heap};
use crate::sys::chunk::Chunk;
use crate::sys::link::{self, Next};

/// Like `next!`, but it does not ask the standby mimalloc, which could then no longer be started.
macro_rules! next_allocator {
    ($name:ident, fn $($signature:tt)*) => {{
        static ADDRESS: OnceNonZeroUsize = OnceNonZeroUsize::new();
        let address = ADDRESS.get().map_or_else(|| look_up(&ADDRESS, c_name!($name)), usize::from);
        core::mem::transmute::<usize, unsafe extern "C" fn $($signature)*>(address)
    }};
}

#[cold]
fn look_up(known: &OnceNonZeroUsize, name: &'static CStr) -> usize {
    let address = link::next_definition(name).map_or_else(|| Next::new(name).address(), |(_, address)| address);
    if let Ok(address) = address.try_into() {
        let _ = known.set(address);
    }
    address
}

static NEXT: Allocator = Allocator {
    // SAFETY: the signature is C's, and it takes any arguments.
    memalign: |alignment, size| unsafe { next_allocator!(memalign, fn(usize, usize) -> Pointer)(alignment, size) },
    // SAFETY: as above.
    malloc: |size| unsafe { next_allocator!(malloc, fn(usize) -> Pointer)(size) },
    // SAFETY: the signature is C's, and the caller vouches for the pointer.
    free: |pointer| unsafe { next_allocator!(free, fn(Pointer))(pointer) },
};

/// Our own system calls never set errno, but those that we make through the allocator may.
fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: libc gives every thread an errno.
    let before = unsafe { *libc::__errno_location() };
    let result = work();
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = before };
    result
}

/// `allocate` returns null or a live allocation of at least `size` bytes from the next allocator.
#[inline(always)]
fn watched(size: usize, is_new: bool, allocate: impl Fn() -> Pointer) -> Pointer {
    if !config::get().heap {
        return allocate();
    }
    let pointer = allocate();
    if blocks::is_notable(pointer, size) { notice(pointer, is_new) } else { pointer }
}

#[cold]
#[inline(never)]
fn notice(pointer: Pointer, is_new: bool) -> Pointer {
    if !config::serves_malloc() {
        return pointer;
    }
    // SAFETY: the allocator is glibc, and the program has not been given the pointer yet.
    keeping_errno(|| unsafe {
        let pointer = if is_new { blocks::realigned(&NEXT, pointer) } else { pointer };
        blocks::serve(pointer);
        pointer
    })
}

/// # Safety
/// `pointer` is null or a live allocation.
#[inline(always)]
unsafe fn is_mapped(pointer: Pointer) -> bool {
    // SAFETY: the caller vouches for it, and its header is read only if it is glibc's.
    config::get().heap && unsafe { Chunk::of(pointer) }.is_some_and(Chunk::is_mapped) && config::serves_malloc()
}

#[unsafe(no_mangle)]
pub extern "C" fn malloc(size: usize) -> Pointer {
    watched(size, true, || (NEXT.malloc)(size))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn free(pointer: Pointer) {
    #[inline(never)]
    unsafe fn free_mapped(pointer: Pointer) {
        // SAFETY: it is a live allocation of glibc's, which the program is freeing.
        unsafe {
            match blocks::pooled_mapping(pointer) {
                Some(mapping) => blocks::free_pooled(&NEXT, pointer, mapping),
                None => (NEXT.free)(pointer),
            }
        }
    }
    // SAFETY: the program passes null or a live allocation.
    unsafe { if is_mapped(pointer) { free_mapped(pointer) } else { (NEXT.free)(pointer) } }
}

/// glibc's `reallocarray` comes through here too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn realloc(pointer: Pointer, size: usize) -> Pointer {
    // SAFETY: the signature is C's, and the program passes null or a live allocation.
    unsafe {
        let forward = || next_allocator!(realloc, fn(Pointer, usize) -> Pointer)(pointer, size);
        if !is_mapped(pointer) {
            return watched(size, pointer.is_null(), forward);
        }
        let Some(mapping) = blocks::pooled_mapping(pointer) else { return forward() };
        keeping_errno(|| blocks::grow_pooled(&NEXT, pointer, mapping, size)).unwrap_or_else(forward)
    }
}

macro_rules! allocating {
    ($($name:ident($($argument:ident),*) => $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name($($argument: usize),*) -> Pointer {
            // SAFETY: the signature is C's, and these functions take any arguments.
            let allocate = || unsafe { next_allocator!($name, fn($($argument: usize),*) -> Pointer)($($argument),*) };
            watched($size, true, allocate)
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
    // SAFETY: the signature is C's, and the arguments are the program's. On success the allocator has written `result`.
    unsafe {
        let allocate = next_allocator!(posix_memalign, fn(*mut Pointer, usize, usize) -> c_int);
        if !config::get().heap {
            return allocate(result, alignment, size);
        }
        let error = allocate(result, alignment, size);
        if error == 0 && blocks::is_notable(*result, size) {
            *result = notice(*result, true);
        }
        error
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn malloc_trim(pad: usize) -> c_int {
    // SAFETY: the signature is C's, and it takes any pad.
    heap::trim(|| unsafe { next!(c"malloc_trim", fn(usize) -> c_int)(pad) })
}

jumping!(mallopt: |&[parameter, ..]: &[usize; 6]| keeping_errno(|| heap::before_mallopt(parameter as c_int)));
// Only the program's own moves of the break come here.
jumping!(brk: |_| heap::leave());
jumping!(sbrk: |&[increment, ..]: &[usize; 6]| {
    if increment.cast_signed() < 0 {
        heap::leave();
    }
});
