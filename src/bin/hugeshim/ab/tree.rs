//! Keeps the books of each *tree*: a command that we started, with all its descendants.
//!
//! We are a subreaper, so an orphan becomes our child. By then it may have left its process group and its session, and
//! have cleared its environment. So each tree also carries its number in `RLIMIT_LOCKS`, which every descendant
//! inherits, a zombie still shows, and Linux has not enforced since 2.4.

use std::collections::HashMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::process::{LimitValue, Process, Stat};

use crate::host::select::Family;
use crate::usage::{self, Usage};

/// The limit of the first tree. It is far from any that a person would set.
const FIRST_LIMIT: u64 = 1 << 30;

/// Trees are numbered in the order of their start.
pub type TreeId = usize;

pub struct Tree {
    /// The command's own process, and how that ended.
    pub leader: i32,
    pub status: Option<ExitStatus>,
    /// Of the processes that we have reaped.
    reaped: Usage,
}

#[derive(Default)]
pub struct Census {
    pub trees: Vec<Tree>,
    family: Family,
    /// Our descendants at the last update, and the tree of each.
    processes: Vec<Stat>,
    owners: HashMap<i32, TreeId>,
}

impl Census {
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<TreeId> {
        let (id, (soft, hard)) = (self.trees.len(), getrlimit(Resource::RLIMIT_LOCKS)?);
        // Under a low hard limit, orphans are known by their process group alone.
        let _ = setrlimit(Resource::RLIMIT_LOCKS, FIRST_LIMIT + id as u64, hard);
        let child = command.process_group(0).spawn();
        setrlimit(Resource::RLIMIT_LOCKS, soft, hard)?;
        self.trees.push(Tree { leader: child?.id().cast_signed(), status: None, reaped: Usage::default() });
        self.owners.insert(self.trees[id].leader, id);
        Ok(id)
    }

    /// Reaps the zombies of the last update, as init would do. It returns whether any was our child.
    pub fn reap(&mut self) -> bool {
        let mut any = false;
        for zombie in self.processes.iter().filter(|process| process.state == 'Z') {
            let Some((pid, status, usage)) = usage::wait(zombie.pid, libc::WNOHANG) else { continue };
            any = true;
            let Some(tree) = self.owners.get(&pid).map(|&id| &mut self.trees[id]) else { continue };
            tree.reaped = tree.reaped.plus(usage);
            if pid == tree.leader {
                tree.status.get_or_insert(status);
            }
        }
        any
    }

    pub fn update(&mut self) {
        let pids = self.family.descendants(vec![Pid::this().as_raw()]);
        self.processes = pids.iter().filter_map(|&pid| Process::new(pid).ok()?.stat().ok()).collect();
        self.owners.retain(|pid, _| pids.contains(pid));
        for process in &self.processes {
            let known = [process.pid, process.ppid].iter().find_map(|pid| self.owners.get(pid).copied());
            // sudo resets limits.
            let by_group = || self.trees.iter().rposition(|tree| tree.leader == process.pgrp);
            if let Some(id) = known.or_else(|| self.tree_in_limit(process.pid)).or_else(by_group) {
                self.owners.insert(process.pid, id);
            }
        }
    }

    fn tree_in_limit(&self, pid: i32) -> Option<TreeId> {
        let limit = Process::new(pid).ok()?.limits().ok()?.max_file_locks.soft_limit;
        let LimitValue::Value(limit) = limit else { return None };
        Some(limit.checked_sub(FIRST_LIMIT)? as usize).filter(|&id| id < self.trees.len())
    }

    /// Of one tree, or of all.
    pub fn processes(&self, id: Option<TreeId>) -> impl Iterator<Item = &Stat> {
        self.processes.iter().filter(move |process| id.is_none() || self.owners.get(&process.pid) == id.as_ref())
    }

    pub fn members(&self, id: TreeId) -> Vec<Process> {
        self.processes(Some(id)).filter_map(|process| Process::new(process.pid).ok()).collect()
    }

    /// The status of a server that has stopped. One that makes itself a daemon exits with 0 and leaves a child.
    pub fn death(&self, id: TreeId) -> Option<ExitStatus> {
        self.trees[id].status.filter(|status| !status.success() || self.members(id).is_empty())
    }

    /// So far, of the living and the dead.
    pub fn usage(&self, id: TreeId) -> Usage {
        self.processes(Some(id)).filter_map(Usage::of_live).fold(self.trees[id].reaped, Usage::plus)
    }

    /// Only children are signalled, because their IDs cannot be reused before we reap them.
    pub fn signal(&self, id: Option<TreeId>, signal: Signal) {
        for child in self.processes(id).filter(|process| process.ppid == Pid::this().as_raw()) {
            // This fails only for a process that has become another user's, which we can do nothing about.
            let _ = kill(Pid::from_raw(child.pid), signal);
        }
    }
}
