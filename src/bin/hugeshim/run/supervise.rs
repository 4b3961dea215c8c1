//! Stands in for the command when the launcher must outlive it and so cannot exec.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::BorrowedFd;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};
use std::time::Duration;
use std::{io, mem};

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGWINCH};
use nix::fcntl::{FcntlArg, fcntl};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, SigmaskHow, Signal, raise, signal};
use nix::sys::wait::{Id, WaitPidFlag, WaitStatus, waitid};
use nix::unistd::{Pid, close, dup2_stdin, dup2_stdout, getpgid, getpgrp, getppid, getsid, tcgetpgrp};

use super::orphans;
use crate::usage;

pub struct Child {
    pid: libc::pid_t,
}

pub struct Ended {
    pub status: ExitStatus,
    /// Of the command and all its descendants.
    pub cpu_time: Duration,
    /// The descendants that have used some of it and are still running.
    pub running: Vec<String>,
}

/// Starts the command. From here on the launcher blocks all signals, and takes them in [`Child::wait`].
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let launcher = Pid::this();
    // It fails only under an emulator, and the time of orphans then goes uncounted.
    let _ = prctl::set_child_subreaper(true);
    let on_child = usage::keep_statuses()?;
    // SAFETY: no handler is installed, and the hook makes only async-signal-safe calls.
    unsafe {
        command.pre_exec(move || {
            // SIGKILL cannot be forwarded, so the kernel has to do it.
            prctl::set_pdeathsig(Signal::SIGKILL)?;
            if getppid() != launcher {
                raise(Signal::SIGKILL)?;
            }
            signal(Signal::SIGCHLD, on_child)?;
            Ok(mask.thread_set_mask()?)
        });
    }
    let pid = command.spawn()?.id().cast_signed();
    // Holding on to them only delays an end of file, which is no reason to abandon the command.
    let _ = release_descriptors();
    Ok(Child { pid })
}

/// Lets go of all that was inherited but stderr, so that when the command closes a pipe the other end sees it.
fn release_descriptors() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    for entry in fs::read_dir("/proc/self/fd")? {
        let Ok(descriptor @ 3..) = entry?.file_name().to_string_lossy().parse() else { continue };
        // SAFETY: the descriptor was just listed, and no other thread closes any.
        let flags = fcntl(unsafe { BorrowedFd::borrow_raw(descriptor) }, FcntlArg::F_GETFD)?;
        // The launcher's own descriptors are all close-on-exec.
        if flags & libc::FD_CLOEXEC == 0 {
            close(descriptor)?;
        }
    }
    Ok(())
}

impl Child {
    pub fn pid(&self) -> i32 {
        self.pid
    }

    /// Forwards signals until the command ends, and stops when it does. `last_look` comes before it is reaped, unless
    /// it ends in the very moment of some other signal.
    pub fn wait(self, mut last_look: impl FnMut()) -> io::Result<Ended> {
        let (mut asked_to_stop, mut stopped) = (false, false);
        let (mut cpu_time, mut ended) = (Duration::ZERO, None);
        loop {
            // SAFETY: all zeros is valid for the structure, and the call writes only to it.
            let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
            // SAFETY: as above.
            let number = unsafe { libc::sigwaitinfo(SigSet::all().as_ref(), &mut info) };
            if let Some(receiver) = self.receiver(&info).filter(|_| number > 0) {
                // SAFETY: the command has not been reaped, so the ID is still its own.
                unsafe { libc::kill(receiver, number) };
            }
            match number {
                SIGTSTP | SIGTTIN | SIGTTOU => asked_to_stop = true,
                SIGCONT => (asked_to_stop, stopped) = (false, false),
                _ => {}
            }

            let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
            if waitid(Id::Pid(Pid::from_raw(self.pid)), peek) != Ok(WaitStatus::StillAlive) {
                last_look();
            }
            // An adopted orphan is our child too.
            while let Some((pid, status, used)) = usage::wait(-1, libc::WNOHANG | libc::WUNTRACED | libc::WCONTINUED) {
                let is_over = status.stopped_signal().is_none() && !status.continued();
                cpu_time += if is_over { used.cpu } else { Duration::ZERO };
                if pid == self.pid {
                    (stopped, ended) = (status.stopped_signal().is_some(), is_over.then_some(status));
                    // A shell is waiting for an editor that suspends itself.
                    asked_to_stop |= status.stopped_signal() == Some(SIGTSTP) && leads_foreground_job();
                }
            }
            if let Some(status) = ended {
                let (rest, running) = orphans::leftovers();
                return Ok(Ended { status, cpu_time: cpu_time + rest, running });
            }
            // Whoever stops the command alone will also continue it alone, and would leave the launcher stopped.
            if stopped && mem::take(&mut asked_to_stop) {
                raise(Signal::SIGSTOP)?;
            }
        }
    }

    /// The process or, if negative, the group that a signal is to be passed on to.
    fn receiver(&self, info: &libc::siginfo_t) -> Option<libc::pid_t> {
        // Without us the command would have led its group already, and could not have left the terminal's signals behind.
        let [command, launcher] = [Pid::from_raw(self.pid), Pid::this()];
        let has_left = getpgrp() == launcher && getpgid(Some(command)) == Ok(command);
        let is_for_group = info.si_code == libc::SI_KERNEL || info.si_signo == SIGCONT;
        if has_left && is_for_group { Some(-self.pid) } else { self.missed(info).then_some(self.pid) }
    }

    /// Whether a signal was meant for the command and has not reached it by another way.
    fn missed(&self, info: &libc::siginfo_t) -> bool {
        match (info.si_code, info.si_signo) {
            // A terminal signals the whole process group, except that a hang-up goes to the session's leader.
            (libc::SI_KERNEL, SIGINT | SIGQUIT | SIGWINCH | SIGTSTP | SIGTTIN | SIGTTOU) => false,
            (libc::SI_KERNEL, SIGHUP | SIGCONT) => getsid(None) == Ok(Pid::this()),
            (1.., number) => number != SIGCHLD,
            // SAFETY: a signal that a process sent carries its ID.
            _ => self.pid != unsafe { info.si_pid() },
        }
    }
}

fn leads_foreground_job() -> bool {
    tcgetpgrp(io::stderr()) == Ok(Pid::this())
}

/// Ends as the command did. Shells and make tell death by a signal from any exit status.
pub fn end_like(status: ExitStatus) -> ExitCode {
    let Some(number) = status.signal() else {
        return ExitCode::from(status.code().unwrap_or_default() as u8);
    };
    // A core file of the launcher would overwrite the command's.
    let _ = prctl::set_dumpable(false);
    let mut others = *SigSet::all().as_ref();
    // SAFETY: no handler is installed, and the set is initialised.
    unsafe {
        libc::signal(number, libc::SIG_DFL);
        libc::sigdelset(&mut others, number);
        libc::sigprocmask(libc::SIG_SETMASK, &others, std::ptr::null_mut());
        libc::raise(number);
    }
    // The first process of a container survives its own signals.
    ExitCode::from(128 + number as u8)
}
