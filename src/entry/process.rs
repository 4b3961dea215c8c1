//! Calls that change the process: its privileges, its namespaces, its sandbox and its end.

use core::ffi::{c_int, c_long, c_void};

use super::mmap::{advised_ranges, remapping};
use super::{end, exec, keeping_errno};
use crate::mechanisms::mapping::Remap;
use crate::mechanisms::{image, lifecycle, mapping};
use crate::process::host::{self, Fact};
use crate::process::{self, tasks};
use crate::sys::link::Next;

jumping!(syscall => route_syscall);
jumping!(dlopen: |_| image::before_dlopen());
jumping!(dlsym: |_| image::after_dlopen());
jumping!(thrd_create: |_| lifecycle::before_thread());
jumping!(vfork: |_| lifecycle::before_clone(libc::CLONE_VM | libc::CLONE_VFORK));
jumping!(clone: |&[_, _, flags, ..]: &[usize; 6]| lifecycle::before_clone(flags as i32));
jumping!(sigaction: |&[_, action, ..]: &[usize; 6]| tasks::note_handler(action != 0));
jumping!(signal __sysv_signal: |&[_, handler, ..]: &[usize; 6]| tasks::note_handler(handler > libc::SIG_IGN));

/// Each takes at most four integers or pointers, so passing on four registers passes on its arguments.
macro_rules! waiting {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(a: usize, b: usize, c: usize, d: usize) -> c_int {
            // SAFETY: see above. The arguments are the program's.
            let child = unsafe { next!(c_name!($name), fn(usize, usize, usize, usize) -> c_int)(a, b, c, d) };
            if child > 0 {
                lifecycle::after_wait();
            }
            child
        }
    )*};
}

waiting!(wait waitpid);

/// With its flag for unsharing, it would leave the closed descriptors open in the watcher.
#[unsafe(no_mangle)]
pub extern "C" fn close_range(first: u32, last: u32, flags: c_int) -> c_int {
    // SAFETY: the arguments are the program's.
    unsafe { wrapped_syscall(libc::SYS_close_range, first as usize, last as usize, flags as usize, 0, 0) as c_int }
}

/// Each takes at most three integers or pointers, so passing on three registers passes on its arguments.
macro_rules! without_watcher {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name(a: usize, b: usize, c: usize) -> c_int {
            // SAFETY: see above. The arguments are the program's.
            lifecycle::without_watcher(|| unsafe { next!(c_name!($name), fn(usize, usize, usize) -> c_int)(a, b, c) })
        }
    )*};
}

without_watcher! {
    unshare setns setuid setgid seteuid setegid setreuid setregid setresuid setresgid setgroups initgroups capset
}

macro_rules! exiting {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(status: c_int) -> ! {
            end();
            // SAFETY: the signature is C's.
            unsafe { next!(c_name!($name), fn(c_int) -> !)(status) }
        }
    )*};
}

exiting!(_exit _Exit quick_exit);

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(thread: usize, attributes: usize, main: usize, argument: usize) -> c_int {
    // SAFETY: the signature is C's, and the arguments are the program's.
    lifecycle::around_new_thread(|| unsafe {
        next!(c"pthread_create", fn(usize, usize, usize, usize) -> c_int)(thread, attributes, main, argument)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn dlclose(handle: *mut c_void) -> c_int {
    // SAFETY: the signature is C's, and the argument is the program's.
    image::around_dlclose(|| unsafe { next!(c"dlclose", fn(*mut c_void) -> c_int)(handle) })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn prctl(option: c_int, a: usize, b: usize, c: usize, d: usize) -> c_int {
    // SAFETY: the signature is C's, and the arguments are the program's.
    let call = || unsafe { next!(c"prctl", fn(c_int, ...) -> c_int)(option, a, b, c, d) };
    around_prctl(option, a, b, &|| call().into()) as c_int
}

fn around_prctl(option: c_int, a: usize, b: usize, call: &dyn Fn() -> c_long) -> c_long {
    match option {
        libc::PR_SET_SECCOMP => around_seccomp(if a as u32 == libc::SECCOMP_MODE_FILTER { b } else { 0 }, call),
        libc::PR_SET_NO_NEW_PRIVS | libc::PR_CAPBSET_DROP | libc::PR_SET_SECUREBITS | libc::PR_CAP_AMBIENT => {
            lifecycle::without_watcher(call)
        }
        libc::PR_SET_THP_DISABLE => {
            let result = call();
            // With a flag, it spares advised memory and collapses.
            if result == 0 && process::configure() {
                host::note_thp_disable(a != 0 && b == 0);
            }
            result
        }
        _ => call(),
    }
}

fn around_seccomp(program: usize, call: &dyn Fn() -> c_long) -> c_long {
    let mut result = 0;
    lifecycle::entering_sandbox(program, || {
        result = call();
        result >= 0
    });
    result
}

static SYSCALL: Next = Next::new(c"syscall");

/// Chooses where `syscall` goes on to. Most calls, `clone` among them, must reach libc with the caller's own frame.
#[allow(non_upper_case_globals, reason = "libc names them so")]
fn route_syscall(arguments: &mut [usize; 6]) -> usize {
    use libc::*;
    let [number, a, b, c, d, _] = *arguments;
    let mut execute = |at| exec::exec(SYSCALL.address(), arguments, at, 0);
    match number as c_long {
        SYS_madvise
        | SYS_process_madvise
        | SYS_mremap
        | SYS_mlockall
        | SYS_close_range
        | SYS_seccomp
        | SYS_prctl
        | SYS_unshare
        | SYS_setns
        | SYS_capset
        | SYS_landlock_restrict_self
        | SYS_setuid
        | SYS_setgid
        | SYS_setreuid
        | SYS_setregid
        | SYS_setresuid
        | SYS_setresgid
        | SYS_setgroups => {
            return wrapped_syscall as *const () as usize;
        }
        SYS_userfaultfd => lifecycle::before_userfaultfd(),
        SYS_mbind => mapping::before_mbind(a, b, c as c_int),
        SYS_set_mempolicy => Fact::Interleaves.set(host::interleaves(a as c_int)),
        SYS_rt_sigaction => tasks::note_handler(b != 0),
        SYS_clone => lifecycle::before_clone(a as c_int),
        SYS_clone3 => lifecycle::before_clone(-1),
        SYS_munmap => mapping::before_unmap(a, b),
        SYS_mmap if d as c_int & MAP_FIXED != 0 => mapping::before_replace(a, b),
        SYS_mmap | SYS_mprotect => mapping::before_use(a, b),
        SYS_exit => lifecycle::before_thread_exit(),
        SYS_exit_group => end(),
        SYS_execve => return execute(3),
        SYS_execveat => return execute(4),
        _ => {}
    }
    SYSCALL.address()
}

fn next_syscall() -> unsafe extern "C" fn(c_long, ...) -> c_long {
    // SAFETY: that is the signature of `syscall`.
    unsafe { core::mem::transmute::<usize, unsafe extern "C" fn(c_long, ...) -> c_long>(SYSCALL.address()) }
}

/// None of the calls that come here has a sixth argument.
unsafe extern "C" fn wrapped_syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize) -> c_long {
    // SAFETY: the signature is C's, and the arguments are the program's.
    let call = || unsafe { next_syscall()(number, a, b, c, d, e) };
    match (number, a as u32) {
        (libc::SYS_madvise, _) => mapping::around_advice(a, b, c as c_int, call),
        // SAFETY: they are that call's arguments and result.
        (libc::SYS_process_madvise, _) => unsafe { advised_ranges(call(), b, c, d as c_int) },
        (libc::SYS_mremap, _) => {
            // SAFETY: the signature is C's. The request is the program's, or a piece of it.
            let call = |it: Remap| unsafe {
                next_syscall()(number, it.address, it.len, it.new_len, it.flags as usize, it.new_address) as usize
            };
            remapping(Remap { address: a, len: b, new_len: c, flags: d as c_int, new_address: e }, false, &call)
                as c_long
        }
        (libc::SYS_mlockall, _) => {
            c_long::from(keeping_errno(|| lifecycle::around_mlockall(a as c_int, || call() == 0), |&it| it)) - 1
        }
        (libc::SYS_close_range, _) if c as u32 & libc::CLOSE_RANGE_UNSHARE == 0 => call(),
        (libc::SYS_prctl, _) => around_prctl(a as c_int, b, c, &call),
        (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_STRICT) => around_seccomp(0, &call),
        (libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER) => around_seccomp(c, &call),
        _ => lifecycle::without_watcher(call),
    }
}
