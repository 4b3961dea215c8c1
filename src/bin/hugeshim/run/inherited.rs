//! Undoes, for the command, what Rust's runtime does before `main`: it ignores SIGPIPE, and it opens /dev/null on
//! any of descriptors 0 to 2 that was closed.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::OnceLock;
use std::{mem, ptr};

#[derive(Clone, Copy)]
struct Start {
    ignores_sigpipe: bool,
    closed: [bool; 3],
}

static START: OnceLock<Start> = OnceLock::new();

// SAFETY: `record` needs nothing from Rust's runtime, and the loader's arguments can be ignored.
#[unsafe(link_section = ".init_array")]
#[used]
static RECORD: extern "C" fn() = record;

extern "C" fn record() {
    // SAFETY: both calls only read the process's state, and all zeros is a valid `sigaction`.
    START.get_or_init(|| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGPIPE, ptr::null(), &mut action);
        let closed = [0, 1, 2].map(|descriptor| libc::fcntl(descriptor, libc::F_GETFD) < 0);
        Start { ignores_sigpipe: action.sa_sigaction == libc::SIG_IGN, closed }
    });
}

/// Makes a write beyond `ulimit -f` fail, where it would kill the launcher. Unlike ignoring, a handler ends at exec.
pub fn survive_file_size_limit() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe {
        if libc::signal(libc::SIGXFSZ, do_nothing as *const () as libc::sighandler_t) == libc::SIG_IGN {
            libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        }
    }
}

/// Makes `command` start as the launcher itself was started.
pub fn restore(command: &mut Command) {
    let start = *START.get().expect("the loader runs constructors");
    // SAFETY: the hook makes only async-signal-safe calls. The descriptors stay open until exec succeeds.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGPIPE, if start.ignores_sigpipe { libc::SIG_IGN } else { libc::SIG_DFL });
            for (descriptor, _) in (0..).zip(start.closed).filter(|&(_, closed)| closed) {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        });
    }
}
