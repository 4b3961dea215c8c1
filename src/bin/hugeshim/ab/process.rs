//! Runs commands side by side, measures each one's whole tree, and leaves nothing behind.
#![allow(unsafe_code)]

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use anyhow::{Result, anyhow};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::{self, SigHandler, Signal};
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use procfs::process::Process;

use super::counter::Counter;
use super::guard::Guard;
use super::interrupt;
use super::tree::{self, Census};
use crate::host::program::shell_hint;
use crate::host::thread_time;

/// How often a run is tended: often enough to keep ahead of a program that faults in 20 GB a second.
const TEND: Duration = Duration::from_millis(3);
/// Between two looks at the trees we rest for at least this long, and for this many times the CPU time of a look.
const POLL: Duration = Duration::from_millis(5);
const POLL_REST: u32 = 10;
const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Default)]
pub struct Outcome {
    pub status: ExitStatus,
    pub wall: Duration,
    pub cpu: Duration,
    pub faults: u64,
    pub tlb_misses: Option<u64>,
}

pub struct Runner {
    all_cores: CpuSet,
    guard: Guard,
}

struct Started {
    leader: i32,
    at: Instant,
    counter: Option<Counter>,
}

impl Runner {
    pub fn new() -> Result<Self> {
        // SAFETY: no handler is installed. If SIGCHLD were left ignored, the kernel would discard the children's usage.
        unsafe { signal::signal(Signal::SIGCHLD, SigHandler::SigDfl) }?;
        let guard = Guard::start();
        nix::sys::prctl::set_child_subreaper(true)?;
        interrupt::listen()?;
        Ok(Self { all_cores: sched_getaffinity(THIS_THREAD)?, guard })
    }

    /// Confines this thread, and whatever it starts from now on, to the last core; or frees it again.
    pub fn pin(&self, pinned: bool) -> Result<()> {
        let mut cores = self.all_cores;
        if pinned {
            cores = CpuSet::new();
            cores.set(self.last_core())?;
        }
        Ok(sched_setaffinity(THIS_THREAD, &cores)?)
    }

    fn last_core(&self) -> usize {
        (0..CpuSet::count()).rfind(|&core| self.all_cores.is_set(core) == Ok(true)).unwrap_or(0)
    }

    /// Runs the commands at once. Meanwhile `tend` is called on this thread's cores, and `watch`, with a command's index
    /// and its live processes, away from the last core. It is called once more with the command's zombie.
    pub fn run(
        &self,
        commands: Vec<Command>,
        mut tend: impl FnMut() -> Result<()> + Send,
        watch: impl FnMut(usize, &[Process]) + Send,
    ) -> Result<Vec<Outcome>> {
        interrupt::check()?;
        let (census, done) = (Mutex::new(Census::new()), AtomicBool::new(false));
        let watch = Mutex::new(watch);
        let watch = |index, tree: &[Process]| watch.lock().unwrap()(index, tree);
        let servers = tree::groups();
        let runs: Vec<_> = commands.into_iter().map(start).collect::<Result<_>>()?;
        let leaders: Vec<_> = runs.iter().map(|run| run.leader).collect();
        self.guard.cover(servers.into_iter().chain(leaders.iter().copied()));
        let (outcomes, tended) = thread::scope(|scope| {
            let tender = scope.spawn(|| {
                while !done.load(Relaxed) {
                    interrupt::check().map_err(Into::into).and_then(|()| tend()).inspect_err(|_| kill(&leaders))?;
                    thread::sleep(TEND);
                }
                anyhow::Ok(())
            });
            let watcher = scope.spawn(|| {
                let mut others = self.all_cores;
                // With only one core this fails, and the core is shared.
                let _ = others.unset(self.last_core()).and_then(|()| sched_setaffinity(THIS_THREAD, &others));
                while !done.load(Relaxed) {
                    let start = thread_time();
                    census.lock().unwrap().refresh();
                    for index in 0..leaders.len() {
                        let members = census.lock().unwrap().members(|leader| owner(&leaders, leader) == Some(index));
                        watch(index, &members);
                    }
                    thread::park_timeout(POLL.max((thread_time() - start) * POLL_REST));
                }
            });
            let outcomes = reap(runs, &leaders, &census, watch);
            done.store(true, Relaxed);
            watcher.thread().unpark();
            (outcomes, tender.join().expect("tending does not panic"))
        });
        self.guard.cover(tree::groups());
        interrupt::check()?;
        tended.and(outcomes)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        tree::end_all(&[]);
        self.guard.cover([]);
    }
}

/// A counter follows whatever its thread starts, so each command is started by a thread of its own.
fn start(mut command: Command) -> Result<Started> {
    let spawn = move || {
        let (counter, at) = (Counter::tlb_misses(), Instant::now());
        let child = command.process_group(0).spawn().map_err(|error| {
            let program = command.get_program();
            let hint = if error.kind() == io::ErrorKind::NotFound { shell_hint(program) } else { "" };
            anyhow!("cannot run {program:?}: {error}{hint}")
        })?;
        Ok(Started { leader: child.id() as i32, at, counter })
    };
    thread::spawn(spawn).join().expect("spawning does not panic")
}

fn kill(leaders: &[i32]) {
    for child in tree::children().iter().filter(|child| leaders.contains(&child.pid)) {
        // It may have ended by itself.
        let _ = signal::kill(Pid::from_raw(child.pid), Signal::SIGKILL);
    }
}

/// A daemon that left its process group unseen can be placed only when there is one run.
fn owner(leaders: &[i32], leader: i32) -> Option<usize> {
    leaders.iter().position(|&known| known == leader).or((leaders.len() == 1).then_some(0))
}

/// Waits for every leader. Orphans are reaped as they end, as init would do, and count towards their run.
fn reap(
    runs: Vec<Started>,
    leaders: &[i32],
    census: &Mutex<Census>,
    watch: impl Fn(usize, &[Process]),
) -> Result<Vec<Outcome>> {
    let mut outcomes: Vec<_> = runs.iter().map(|_| Outcome::default()).collect();
    let mut running = runs.len();
    while running > 0 || tree::sandbox_has_ended() {
        // A process can be traced to its run only while it is still a zombie.
        let pid = match waitid(Id::All, WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) {
            Err(nix::Error::EINTR) => continue,
            ended => ended.ok().and_then(|ended| ended.pid()).map_or(-1, Pid::as_raw),
        };
        let ended_at = Instant::now();
        let leader = census.lock().unwrap().leader(pid);
        if let Some((index, zombie)) = leaders.iter().position(|&known| known == pid).zip(Process::new(pid).ok()) {
            watch(index, &[zombie]);
        }
        let (pid, status, usage) = wait(pid)?;
        let led = leaders.iter().position(|&known| known == pid);
        let Some(index) = led.or_else(|| owner(leaders, leader?)) else { continue };
        let outcome = &mut outcomes[index];
        for time in [usage.ru_utime, usage.ru_stime] {
            outcome.cpu += Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
        }
        outcome.faults += (usage.ru_minflt + usage.ru_majflt) as u64;
        if led.is_some() {
            (outcome.status, outcome.wall) = (status, ended_at - runs[index].at);
            running -= 1;
        }
    }
    for (outcome, run) in outcomes.iter_mut().zip(runs) {
        outcome.tlb_misses = run.counter.and_then(Counter::read);
    }
    Ok(outcomes)
}

fn wait(pid: i32) -> io::Result<(i32, ExitStatus, libc::rusage)> {
    // SAFETY: `rusage` is plain integers, for which zero is valid.
    let (mut status, mut usage) = (0, unsafe { std::mem::zeroed() });
    // SAFETY: both pointers are to live values of the right types.
    match unsafe { libc::wait4(pid, &mut status, 0, &mut usage) } {
        -1 => Err(io::Error::last_os_error()),
        pid => Ok((pid, ExitStatus::from_raw(status), usage)),
    }
}
