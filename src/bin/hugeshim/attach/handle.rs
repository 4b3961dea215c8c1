//! One process, held by a pidfd, so that no call reaches a later process with the same ID.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hugeshim::units::Span;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::waitpid;
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::{ForkResult, Pid, fork, getppid, pause};
use procfs::process::Process;

use crate::cause::Cause;
use crate::host::{Thp, proc};

const MADV_COLLAPSE: libc::c_int = 25;

pub struct Handle {
    pidfd: OwnedFd,
    clock: ClockId,
    /// Its open folder in /proc, which is tied to it in the same way.
    pub process: Process,
}

impl Handle {
    pub fn open(pid: i32) -> Result<Self> {
        let pidfd = pidfd_open(pid);
        let process = proc::open(pid)?;
        if let Some(group) = proc::status_number(&process, "Tgid").filter(|&group| group != pid as u64) {
            bail!("{pid} is a thread; give the ID of its process, {group}");
        }
        let held = pidfd.and_then(|pidfd| Ok((pidfd, clock_getcpuclockid(Pid::from_raw(pid))?)));
        let handle = match held {
            Ok((pidfd, clock)) => Self { pidfd, clock, process },
            Err(Errno::ESRCH) => bail!("process {pid} has ended"),
            Err(errno) => bail!("cannot hold process {pid}: {}", errno.desc()),
        };
        // While it lives, its ID has not been given to another, so all three are of one process.
        ensure!(!handle.has_ended(), "process {pid} has ended");
        Ok(handle)
    }

    /// It is readable once the process has ended.
    pub fn ending(&self) -> PollFd<'_> {
        PollFd::new(self.pidfd.as_fd(), PollFlags::POLLIN)
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [self.ending()], PollTimeout::ZERO) == Ok(1)
    }

    /// Of all its threads. The clock is named by the ID, so it counts only while the folder is still there.
    pub fn cpu_time(&self) -> Option<Duration> {
        self.clock.now().ok().map(Into::into)
    }

    pub fn resident_pages(&self) -> u64 {
        self.process.statm().map_or(0, |sizes| sizes.resident)
    }

    pub fn collapse(&self, block: Span) -> nix::Result<()> {
        advise(self.pidfd.as_fd(), block, MADV_COLLAPSE)
    }

    /// Advice for part of a huge page splits it. Holes give an error, and change nothing else.
    pub fn split(&self, block: Span) {
        for start in [block.start, block.start + block.len() / 2] {
            let _ = advise(self.pidfd.as_fd(), Span::at(start, block.len() / 2), libc::MADV_COLD);
        }
    }
}

fn pidfd_open(pid: i32) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointers, and the descriptor that it returns is new.
    unsafe { Errno::result(libc::syscall(libc::SYS_pidfd_open, pid, 0)).map(|raw| OwnedFd::from_raw_fd(raw as i32)) }
}

fn advise(pidfd: BorrowedFd, span: Span, advice: libc::c_int) -> nix::Result<()> {
    let range = libc::iovec { iov_base: span.start as *mut _, iov_len: span.len() };
    // SAFETY: the kernel reads one `iovec`, whose addresses are the other process's. Neither advice changes contents.
    Errno::result(unsafe { libc::syscall(libc::SYS_process_madvise, pidfd.as_raw_fd(), &range, 1, advice, 0) })
        .map(drop)
}

/// Why this process can give no huge pages to others. The system call itself would ignore the THP mode.
pub fn obstacle() -> Option<Cause> {
    Thp::detect().unavailable_on_host().or_else(|| match try_on_a_child() {
        Err(Errno::EPERM | Errno::EACCES) => Some(Cause::named("attach-denied")),
        Err(Errno::ENOSYS | Errno::EINVAL) => Some(Cause::named("attach-unsupported")),
        _ => None,
    })
}

/// Asks for the collapse of no bytes. The kernel asks for no rights if the process is the caller's own.
fn try_on_a_child() -> nix::Result<()> {
    let parent = Pid::this();
    // SAFETY: the child makes only async-signal-safe calls.
    let ForkResult::Parent { child } = (unsafe { fork() })? else {
        if prctl::set_pdeathsig(Signal::SIGKILL).is_ok() && getppid() == parent {
            pause();
        }
        // SAFETY: it runs none of the parent's exit handlers.
        unsafe { libc::_exit(0) }
    };
    let tried = pidfd_open(child.as_raw()).and_then(|pidfd| advise(pidfd.as_fd(), Span::default(), MADV_COLLAPSE));
    let _ = kill(child, Signal::SIGKILL).and_then(|()| waitpid(child, None));
    tried
}
