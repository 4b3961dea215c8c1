//! Calls that change the process. Each hook does its work first, and then jumps to the next definition.

use core::ffi::{CStr, c_int};

use super::start;
use crate::pool::{events, mappings};
use crate::sys::link::{self, Next};

jumping!(pthread_create thrd_create: |_| events::before_thread());
// libc starts threads of its own for these.
jumping!(aio_read aio_read64 aio_write aio_write64 aio_fsync aio_fsync64: |_| events::before_thread());
jumping!(lio_listio lio_listio64 getaddrinfo_a: |_| events::before_thread());
jumping!(timer_create mq_notify: |&[_, event, ..]: &[usize; 6]| {
    // SAFETY: it is null or the program's `sigevent`, which libc reads itself.
    if unsafe { (event as *const libc::sigevent).as_ref() }.is_some_and(|it| it.sigev_notify == libc::SIGEV_THREAD) {
        events::before_thread();
    }
});
jumping!(clone: |&[_, _, flags, ..]: &[usize; 6]| events::before_clone(flags as c_int));
// A program that tests for it finds ours, even before glibc 2.34.
jumping!(_Fork => |_| {
    static FORK: Next = Next::new(c"fork");
    events::before_bare_fork();
    link::next_definition(c"_Fork").map_or_else(|| FORK.address(), |(_, address)| address)
});

jumping!(mlockall vmsplice process_madvise: |_| events::before_unseen_use());
jumping!(ioctl: |&[_, request, ..]: &[usize; 6]| events::before_ioctl(request));
jumping!(prctl: before_prctl);
jumping!(setrlimit setrlimit64: |&[resource, new, ..]: &[usize; 6]| events::before_limit(resource, new));
jumping!(prlimit prlimit64: |&[_, resource, new, ..]: &[usize; 6]| events::before_limit(resource, new));

// What these load calls libc directly.
jumping!(dlmopen: |_| events::before_unseen_use());
jumping!(dlopen: |&[_, flags, ..]: &[usize; 6]| {
    if flags as c_int & libc::RTLD_DEEPBIND != 0 {
        events::before_unseen_use();
    }
});

pub fn before_prctl(arguments: &[usize]) {
    let &[option, mode, address, len, ..] = arguments else { return };
    match option as c_int {
        // Libraries test for filters by passing none.
        libc::PR_SET_SECCOMP if mode as u32 != libc::SECCOMP_MODE_FILTER || address != 0 => events::before_seccomp(),
        libc::PR_SET_VMA => mappings::before_change(address, len),
        _ => {}
    }
}

/// liburing makes its own system calls. It may be loaded late and unloaded again, so no address is kept.
macro_rules! starting_a_ring {
    ($($name:ident)+) => {$(
        jumping!($name => |_| {
            events::before_unseen_use();
            late_definition(c_name!($name))
        });
    )+};
}

starting_a_ring!(io_uring_queue_init io_uring_queue_init_params io_uring_queue_init_mem io_uring_setup);

fn late_definition(name: &CStr) -> usize {
    extern "C" fn missing() -> c_int {
        -libc::ENOSYS
    }
    unsafe extern "C" fn search(_: *mut libc::dl_phdr_info, _: usize, query: *mut core::ffi::c_void) -> c_int {
        // SAFETY: it is the query below.
        let (name, found) = unsafe { &mut *query.cast::<(&CStr, usize)>() };
        *found = link::next_definition(name).map_or(*found, |(_, address)| address);
        1
    }
    let mut query = (name, missing as *const () as usize);
    // SAFETY: the callback gets the argument that it expects, and it outlives the call.
    unsafe {
        // The library may be loaded and unloaded meanwhile, so this takes the linker's lock, which a fork does not reset.
        if start::is_forked() {
            search(core::ptr::null_mut(), 0, (&raw mut query).cast());
        } else {
            libc::dl_iterate_phdr(Some(search), (&raw mut query).cast());
        }
    }
    query.1
}
