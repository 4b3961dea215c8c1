//! Times commands side by side. Each one's figures are those of its whole tree, or of the server that it loads.

use std::process::{Command, ExitStatus};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::sys::signal::Signal;
use nix::sys::wait::{Id, WaitPidFlag, waitid};
use nix::unistd::Pid;
use procfs::process::Process;

use super::counter::Counter;
use super::interrupt::Timer;
use super::memory::Gauge;
use super::process::{Cores, Runner};
use super::results::Sample;
use super::tree::{Census, TreeId};
use crate::usage::Usage;

/// After the commands, a tree has finished its work once it has been idle for the first time, or after the second.
/// An orphan may be between two steps, and a server has only its last requests to finish.
const ORPHANS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(10)];
const SERVERS: [Duration; 2] = [Duration::from_millis(10), Duration::from_secs(1)];
/// An idle daemon's timers take less than one part in this many of a core.
const IDLE_PARTS: u32 = 20;

pub struct Task {
    command: TreeId,
    /// That tree or the server's, and what it had used before.
    measured: TreeId,
    before: Usage,
    wall: JoinHandle<Duration>,
    counter: Option<Counter>,
    gauge: Gauge,
}

pub struct Outcome {
    pub status: ExitStatus,
    pub sample: Sample,
    /// The name of a process that had to be killed.
    pub left_running: Option<String>,
}

impl Task {
    /// A counter follows whatever its thread starts, so this takes a new thread.
    pub fn begin(runner: &mut Runner, command: Command, server: Option<TreeId>, cores: Cores) -> Result<Self> {
        // A load keeps off the core that the servers share.
        runner.pin(if server.is_some() && cores == Cores::Last { Cores::AllButLast } else { cores })?;
        let (before, counter) = match server {
            Some(server) => (runner.census.usage(server), None),
            None => (Usage::default(), Counter::tlb_misses()),
        };
        let (start, command) = (Instant::now(), runner.start(command)?);
        let leader = Pid::from_raw(runner.census.trees[command].leader);
        let wall = thread::spawn(move || {
            // Even if it fails, it returns when the leader has ended.
            let _ = waitid(Id::Pid(leader), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT);
            start.elapsed()
        });
        Ok(Self { command, measured: server.unwrap_or(command), before, wall, counter, gauge: Gauge::default() })
    }

    /// Ends what is left of it.
    pub fn conclude(self, runner: &mut Runner, arm: &str) -> Outcome {
        let usage = runner.census.usage(self.measured);
        let left_running =
            runner.census.processes(Some(self.command)).find(|it| it.state != 'Z').map(|it| it.comm.clone());
        runner.end(Some(self.command));
        let sample = Sample {
            arm: arm.into(),
            wall_seconds: self.wall.join().expect("waiting does not panic").as_secs_f64(),
            cpu_seconds: usage.cpu.saturating_sub(self.before.cpu).as_secs_f64(),
            faults: usage.faults.saturating_sub(self.before.faults),
            peak_bytes: self.gauge.peak_bytes(),
            coverage: self.gauge.coverage(),
            tlb_misses: self.counter.and_then(Counter::read),
        };
        Outcome { status: runner.census.trees[self.command].status.unwrap_or_default(), sample, left_running }
    }
}

/// Waits for the commands, and then for the rest of the work. `watch` sees the measured processes at each look.
pub fn follow(runner: &mut Runner, tasks: &mut [Task], timer: Timer, mut watch: impl FnMut(&[Process])) -> Result<()> {
    runner.pin(Cores::AllButLast)?;
    let commands: Vec<_> = tasks.iter().map(|task| task.command).collect();
    let servers = tasks.iter().map(|task| task.measured).filter(|tree| !commands.contains(tree)).collect();
    let mut look = |census: &Census| {
        for task in tasks.iter_mut() {
            let members = census.members(task.measured);
            task.gauge.poll(&members);
            watch(&members);
            // A load might wait for ever for a server that has died.
            if task.measured != task.command && census.death(task.measured).is_some() {
                census.signal(Some(task.command), Signal::SIGKILL);
            }
        }
        timer.check()
    };
    let have_ended = |census: &Census| commands.iter().all(|&tree| census.trees[tree].status.is_some());
    runner.poll(Duration::MAX, |census| look(census).is_err() || have_ended(census));
    for (trees, [idle, most]) in [(commands, ORPHANS), (servers, SERVERS)] {
        let cpu = |census: &Census| trees.iter().map(|&tree| census.usage(tree).cpu).sum::<Duration>();
        let (mut since, mut before) = (Instant::now(), cpu(&runner.census));
        runner.poll(most, |census| {
            let members: Vec<_> = trees.iter().flat_map(|&tree| census.members(tree)).collect();
            if cpu(census).saturating_sub(before) > idle / IDLE_PARTS {
                (since, before) = (Instant::now(), cpu(census));
            }
            look(census).is_err() || members.is_empty() || since.elapsed() > idle && !members.iter().any(is_busy)
        });
    }
    timer.check()
}

/// Whether a thread is running, or is waiting for a core or a disk.
fn is_busy(process: &Process) -> bool {
    let mut threads = process.tasks().into_iter().flatten().flatten();
    threads.any(|thread| thread.stat().is_ok_and(|stat| matches!(stat.state, 'R' | 'D')))
}
