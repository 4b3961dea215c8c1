//! Starts commands, follows their trees until they have finished their work, and leaves nothing behind.

use std::io::ErrorKind;
use std::process::{Command, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::guard::Guard;
use super::interrupt::{self, Timer};
use super::tree::{Census, TreeId};
use crate::host::program::shell_hint;
use crate::host::thread_time;
use crate::usage;

/// Between two looks at the trees we rest for at least this long, and for this many times the CPU time of a look.
const POLL: Duration = Duration::from_millis(5);
const POLL_REST: u32 = 10;
/// How long to wait for killed processes. One in uninterruptible sleep may never go.
const DYING: Duration = Duration::from_secs(10);
const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cores {
    All,
    Last,
    AllButLast,
}

pub struct Runner {
    all_cores: Vec<usize>,
    guard: Guard,
    pub census: Census,
}

impl Runner {
    pub fn new() -> Result<Self> {
        usage::keep_statuses()?;
        let (guard, allowed) = (Guard::start(), sched_getaffinity(THIS_THREAD)?);
        nix::sys::prctl::set_child_subreaper(true)?;
        interrupt::listen()?;
        let all_cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect();
        Ok(Self { all_cores, guard, census: Census::default() })
    }

    /// Confines this thread, and whatever it starts from now on. If there is only one core, all share it.
    pub fn pin(&self, cores: Cores) -> Result<()> {
        let chosen = match (cores, self.all_cores.split_at(self.all_cores.len() - 1)) {
            (Cores::All, _) => &self.all_cores,
            (Cores::Last, (_, last)) | (Cores::AllButLast, ([], last)) => last,
            (Cores::AllButLast, (others, _)) => others,
        };
        let mut set = CpuSet::new();
        chosen.iter().try_for_each(|&core| set.set(core))?;
        Ok(sched_setaffinity(THIS_THREAD, &set)?)
    }

    pub fn start(&mut self, mut command: Command) -> Result<TreeId> {
        interrupt::check()?;
        self.census.spawn(&mut command).map_err(|error| {
            let program = command.get_program();
            let hint = if error.kind() == ErrorKind::NotFound { shell_hint(program) } else { "" };
            anyhow!("cannot run {program:?}: {error}{hint}")
        })
    }

    /// Keeps the census up to date until `is_done`, for `limit` at most.
    pub fn poll(&mut self, limit: Duration, mut is_done: impl FnMut(&Census) -> bool) {
        let start = Instant::now();
        loop {
            let used = thread_time();
            self.census.update();
            self.guard.cover(self.census.processes(None).map(|process| process.pgrp));
            if is_done(&self.census) || start.elapsed() >= limit {
                return;
            }
            if !self.census.reap() {
                thread::sleep(POLL.max((thread_time() - used) * POLL_REST));
            }
        }
    }

    /// Runs a command that is not measured. What it leaves behind lives on, unless time is up.
    pub fn run_aside(&mut self, command: Command, timer: Timer) -> Result<ExitStatus> {
        let tree = self.start(command)?;
        self.poll(Duration::MAX, |census| census.trees[tree].status.is_some() || timer.check().is_err());
        timer.check().inspect_err(|_| self.end(Some(tree)))?;
        Ok(self.census.trees[tree].status.expect("it has ended in time"))
    }

    /// Kills and reaps one tree, or all. The children of those that are killed become ours, and go in the next pass.
    pub fn end(&mut self, tree: Option<TreeId>) {
        self.poll(DYING, |census| {
            census.signal(tree, Signal::SIGKILL);
            census.processes(tree).next().is_none()
        });
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.end(None);
    }
}
