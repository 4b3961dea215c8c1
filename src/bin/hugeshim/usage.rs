//! What processes have used, whether they are still running or are ready to be reaped.
#![allow(unsafe_code)]

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::{SigHandler, Signal, signal};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use procfs::process::Stat;

/// Of a process, and of the children that it has waited for.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu: Duration,
    pub faults: u64,
}

impl Usage {
    /// The process's own time is exact. Linux shows its children's only in clock ticks.
    pub fn of_live(stat: &Stat) -> Option<Self> {
        let own = Duration::from(clock_getcpuclockid(Pid::from_raw(stat.pid)).ok()?.now().ok()?);
        let children = (stat.cutime + stat.cstime) as f64 / procfs::ticks_per_second() as f64;
        let faults = stat.minflt + stat.majflt + stat.cminflt + stat.cmajflt;
        Some(Self { cpu: own + Duration::from_secs_f64(children), faults })
    }

    pub fn plus(self, other: Self) -> Self {
        Self { cpu: self.cpu + other.cpu, faults: self.faults + other.faults }
    }
}

/// While SIGCHLD is ignored, the kernel throws away children's statuses and usage. It returns the earlier handling.
pub fn keep_statuses() -> nix::Result<SigHandler> {
    // SAFETY: no handler is installed.
    unsafe { signal(Signal::SIGCHLD, SigHandler::SigDfl) }
}

/// `wait4`: the child that has changed, with its status and usage.
pub fn wait(pid: i32, flags: i32) -> Option<(i32, ExitStatus, Usage)> {
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it and to the status.
    let (pid, status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(pid, &mut status, flags, &mut usage), status, usage)
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let (cpu, faults) = (time(usage.ru_utime) + time(usage.ru_stime), (usage.ru_minflt + usage.ru_majflt) as u64);
    (pid > 0).then_some((pid, ExitStatus::from_raw(status), Usage { cpu, faults }))
}
