//! What the loaded objects are: whose allocator comes after ours, and where their large .bss lie.

use core::ffi::{CStr, c_char, c_int, c_void};

use crate::settings::program_name;
use crate::sys::link::{self, Object};
use crate::units::{LEAST_HUGE, Span, align_up};

/// The public head of `struct link_map`, which is what an [`Object`] is.
#[repr(C)]
struct Link {
    bias: usize,
    name: *const c_char,
    dynamic: usize,
    next: *const Link,
}

impl Link {
    fn defines(&self, name: &CStr) -> bool {
        // SAFETY: both types describe the same structure of the dynamic linker's.
        unsafe { &*core::ptr::from_ref(self).cast::<Object>() }.find(name).is_some()
    }

    fn is_shim(&self) -> bool {
        // SAFETY: the linker gives every object a terminated name.
        program_name(unsafe { CStr::from_ptr(self.name) }.to_bytes()).starts_with(b"libhugeshim.so")
    }
}

/// `object` and those after it.
fn chain(object: &'static Object) -> impl Iterator<Item = &'static Link> {
    // SAFETY: both types describe the same structure, whose `next` is null or another object.
    unsafe { core::iter::successors(core::ptr::from_ref(object).cast::<Link>().as_ref(), |link| link.next.as_ref()) }
}

/// Whether the C library is glibc, and the program's calls reach us before it. They do not after a `dlopen`.
pub fn precedes_glibc() -> bool {
    let Some((glibc, _)) = link::next_definition(c"gnu_get_libc_version") else { return false };
    !chain(glibc).any(|link| link.defines(c"hugeshim_pool_tally"))
}

/// Whether the blocks that pass through us are glibc's. The default library only forwards.
pub fn malloc_is_glibcs() -> bool {
    [c"malloc", c"free", c"calloc", c"realloc", c"memalign"].into_iter().all(|name| {
        let Some((next, _)) = link::next_definition(name) else { return false };
        let allocator = chain(next).find(|link| link.defines(name) && !link.is_shim());
        allocator.is_some_and(|link| link.defines(c"gnu_get_libc_version"))
    })
}

/// Calls `visit` with the pages of each .bss that is sure to hold a huge page.
pub fn each_large_bss(page: usize, visit: fn(Span)) {
    unsafe extern "C" fn visit_object(info: *mut libc::dl_phdr_info, _: usize, query: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker passes a valid description, and our own argument.
        let (info, (page, visit)) = unsafe { (&*info, *query.cast::<(usize, fn(Span))>()) };
        // SAFETY: it has this many program headers.
        let headers = (0..info.dlpi_phnum.into()).map(|index| unsafe { &*info.dlpi_phdr.add(index) });
        for header in headers.filter(|header| header.p_type == libc::PT_LOAD) {
            let base = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
            let [start, end] = [header.p_filesz, header.p_memsz].map(|len| align_up(base + len as usize, page));
            if end.saturating_sub(start) >= 2 * LEAST_HUGE {
                visit(Span { start, end });
            }
        }
        0
    }
    let mut query = (page, visit);
    // SAFETY: the callback gets the argument that it expects, and it outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit_object), (&raw mut query).cast()) };
}
