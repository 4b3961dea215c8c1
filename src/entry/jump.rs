//! Hooks that do their work first and then jump to the next definition, leaving the caller's frame as it was.
//!
//! `dlopen` and `dlsym` take their search path from the return address, `vfork` returns twice, and others are variadic.

use super::exec;
use crate::mechanisms::{image, lifecycle, small_pages, watcher};
use crate::process::tasks;
use crate::report::{self, End};
use crate::sys::file;
use crate::sys::link::{self, Next};

/// Before glibc 2.15, these ran a file of unknown format with the shell.
macro_rules! spawning {
    ($($name:ident)+) => {$(
        jumping!($name => |arguments| {
            static NEXT: Next = Next::new(c_name!($name));
            exec::with_list(NEXT.address_as_linked(c"GLIBC_2.15"), arguments, 5, lifecycle::before_child)
        });
    )+};
}

/// `$route` also gets the next definition.
macro_rules! routing {
    ($($name:ident)+: $route:expr) => {$(
        jumping!($name => |arguments: &mut [usize; 6]| {
            static NEXT: Next = Next::new(c_name!($name));
            $route(NEXT.address(), arguments)
        });
    )+};
}

/// The argument `$at` is the environment.
macro_rules! executing {
    ($($name:ident[$at:literal])+: $before:expr) => {$(
        jumping!($name => |arguments: &mut [usize; 6]| {
            static NEXT: Next = Next::new(c_name!($name));
            let given = *arguments;
            exec::with_list(NEXT.address(), arguments, $at, || $before(&given))
        });
    )+};
}

/// An integer argument of a variadic call, given the address of the six that its route got.
///
/// # Safety
/// The program has passed that many.
pub(super) unsafe fn nth_argument(saved: usize, index: usize) -> usize {
    const IN_REGISTERS: usize = if cfg!(target_arch = "x86_64") { 6 } else { 8 };
    // Two words lie between the saved registers and the arguments on the stack: see `jumping`.
    let word = if index < IN_REGISTERS { index } else { index + 2 };
    // SAFETY: the word is in the hook's frame or the caller's.
    unsafe { (saved as *const usize).add(word).read() }
}

jumping!(syscall => crate::entry::process::route_syscall);
jumping!(dlopen: |_| image::before_dlopen());
jumping!(dlsym: |_| image::after_dlopen());
jumping!(sigaltstack: |_| tasks::note_signal_stack());
jumping!(ioctl: |&[_, request, argument, ..]: &[usize; 6]| small_pages::before_ioctl(request as u32, argument));
jumping!(setrlimit setrlimit64: |_| crate::process::host::forget_limits());
jumping!(prlimit prlimit64: |_| crate::process::host::forget_limits());
jumping!(thrd_create: |_| lifecycle::before_thread());
jumping!(vfork: |_| lifecycle::before_clone(libc::CLONE_VM | libc::CLONE_VFORK));
jumping!(clone: |&[_, _, flags, ..]: &[usize; 6]| lifecycle::before_clone(flags as i32));
routing!(system popen: |next, arguments| exec::with_shell(next, arguments, lifecycle::before_child));
spawning!(posix_spawn posix_spawnp);
jumping!(wait waitpid poll select epoll_wait sleep usleep nanosleep: |_| watcher::resume());
routing!(execv: |next, arguments| exec_by_form(next, arguments, "v"));
routing!(execvp: |next, arguments| exec_by_form(next, arguments, "vp"));
routing!(execl: |next, arguments| exec_by_form(next, arguments, "l"));
routing!(execlp: |next, arguments| exec_by_form(next, arguments, "lp"));
routing!(execle: |next, arguments| exec_by_form(next, arguments, "le"));
executing!(execve[2]: before_exec_of_path);
executing!(execvpe[2] fexecve[2] execveat[3]: |_| report::write(End::Exec));

/// liburing makes its own system calls. It may be loaded late and unloaded again, so no address is kept.
macro_rules! liburing {
    ($($name:ident($($argument:pat),*) => $before:expr;)*) => {$(
        jumping!($name => |&[$($argument),*, ..]: &[usize; 6]| {
            $before;
            late_definition(c_name!($name))
        });
    )*};
}

fn late_definition(name: &core::ffi::CStr) -> usize {
    extern "C" fn missing() -> i32 {
        -libc::ENOSYS
    }
    // `fork` does not reset the linker's lock.
    let found =
        if tasks::is_forked() { link::next_definition(name).map(|it| it.1) } else { link::late_definition(name) };
    found.unwrap_or(missing as *const () as usize)
}

liburing! {
    io_uring_register_buffers(_, vectors, count) => small_pages::before_pinning(vectors, count as u32);
    io_uring_register_buffers_tags(_, vectors, _, count) => small_pages::before_pinning(vectors, count as u32);
    io_uring_register_buffers_update_tag(_, _, vectors, _, count) => small_pages::before_pinning(vectors, count as u32);
    io_uring_register(_, opcode, argument, count) => small_pages::before_io_uring_register(opcode as u32, argument, count as u32);
}

#[inline(always)]
fn exec_by_form(next: usize, arguments: &mut [usize; 6], letters: &str) -> usize {
    let [is_listed, has_environment, searches] = [b'l', b'e', b'p'].map(|letter| letters.as_bytes().contains(&letter));
    let given = *arguments;
    let before = || if searches { report::write(End::Exec) } else { before_exec_of_path(&given) };
    exec::with_stand_in(next, arguments, exec::Form { is_listed, has_environment, searches }, before)
}

/// Shells try each folder of the PATH in turn, and only an attempt that can succeed deserves a line.
fn before_exec_of_path(&[path, ..]: &[usize; 6]) {
    if report::is_wanted() && file::exists(path) {
        report::write(End::Exec);
    }
}
