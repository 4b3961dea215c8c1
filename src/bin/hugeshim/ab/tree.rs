//! Finds and ends the processes that we started. We are a subreaper, so a daemon stays our descendant too.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use procfs::process::{Process, Stat};

/// How often to look whether killed processes have gone, and for how long: one in uninterruptible sleep may never go.
const KILL_POLL: Duration = Duration::from_millis(2);
const KILL_POLLS: usize = 5000;
/// Half a second, since the sandbox may instead hold a server.
const SANDBOX_POLLS: usize = 250;

fn all_pids() -> HashSet<i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

fn stat(pid: i32) -> Option<Stat> {
    Process::new(pid).ok()?.stat().ok()
}

/// Tells which run each process belongs to. It reads only the processes that are new, so it can be asked often.
pub struct Census {
    /// Each process seen, with the first process of its run if it is part of one.
    leaders: HashMap<i32, Option<i32>>,
}

impl Census {
    /// Must come before the runs start.
    pub fn new() -> Self {
        Self { leaders: all_pids().into_iter().map(|pid| (pid, None)).collect() }
    }

    pub fn refresh(&mut self) {
        let pids = all_pids();
        self.leaders.retain(|pid, _| pids.contains(pid));
        for pid in pids {
            self.leader(pid);
        }
    }

    pub fn leader(&mut self, pid: i32) -> Option<i32> {
        if let Some(&known) = self.leaders.get(&pid) {
            return known;
        }
        let stat = stat(pid)?;
        let leader = if stat.ppid != Pid::this().as_raw() {
            let leader = self.leader(stat.ppid);
            // If its parent has just ended, it is about to be adopted, and can be placed then.
            self.leaders.get(&stat.ppid)?;
            leader
        } else if stat.pgrp != nix::unistd::getpgrp().as_raw() {
            Some(stat.pgrp)
        } else {
            // It is being spawned, and is about to get a process group of its own.
            return None;
        };
        self.leaders.insert(pid, leader);
        leader
    }

    pub fn members(&self, is_wanted_leader: impl Fn(i32) -> bool) -> Vec<Process> {
        let members = self.leaders.iter().filter(|(_, leader)| leader.is_some_and(&is_wanted_leader));
        members.filter_map(|(&pid, _)| Process::new(pid).ok()).collect()
    }
}

/// Our children, with the orphans that we have adopted.
pub fn children() -> Vec<Stat> {
    // Asking the kernel whether there are any is far cheaper than reading /proc.
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    if nix::sys::wait::waitid(nix::sys::wait::Id::All, peek) == Err(nix::Error::ECHILD) {
        return Vec::new();
    }
    all_pids().into_iter().filter_map(stat).filter(|stat| stat.ppid == Pid::this().as_raw()).collect()
}

/// Waits a moment for a child that is the first process of a PID namespace. bubblewrap exits just before it, and it
/// holds the CPU time of the whole sandbox.
pub fn sandbox_has_ended() -> bool {
    let ids = |child: &Stat| Process::new(child.pid).ok()?.status().ok()?.nspid;
    for _ in 0..SANDBOX_POLLS {
        let firsts: Vec<_> =
            children().into_iter().filter(|it| ids(it).is_some_and(|ids| ids.ends_with(&[1]))).collect();
        if firsts.is_empty() || firsts.iter().any(|first| first.state == 'Z') {
            return !firsts.is_empty();
        }
        std::thread::sleep(KILL_POLL);
    }
    false
}

/// The process groups of our children.
pub fn groups() -> Vec<i32> {
    children().iter().map(|child| child.pgrp).collect()
}

/// Kills and reaps every descendant, but for `spared` and theirs. Returns the names of those that were still running.
///
/// Only children are signalled, because their IDs cannot be reused before we reap them. Their own children then become
/// ours, and go in the next pass.
pub fn end_all(spared: &[i32]) -> Vec<String> {
    let mut names = Vec::new();
    for _ in 0..KILL_POLLS {
        let doomed: Vec<_> = children().into_iter().filter(|child| !spared.contains(&child.pid)).collect();
        if doomed.is_empty() {
            break;
        }
        for child in doomed {
            // Both calls fail only for a process that has become another user's, which we can do nothing about.
            let _ = kill(Pid::from_raw(child.pid), Signal::SIGKILL);
            let _ = waitpid(Pid::from_raw(child.pid), Some(WaitPidFlag::WNOHANG));
            if child.state != 'Z' && !names.contains(&child.comm) {
                names.push(child.comm);
            }
        }
        std::thread::sleep(KILL_POLL);
    }
    names
}
