//! Chooses live processes: by ID, by name, by cgroup, and by descent.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirEntryExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hugeshim::settings::Settings;
use procfs::process::Process;
use walkdir::WalkDir;

use super::proc;
use crate::text;

/// Where a cgroup's own name, such as /system.slice/cron.service, leads: version 2, then the two older layouts.
const CGROUP_ROOTS: [&str; 3] = ["/sys/fs/cgroup", "/sys/fs/cgroup/unified", "/sys/fs/cgroup/systemd"];
const MEMBERS: &str = "cgroup.procs";

#[derive(clap::Args, Clone, Default)]
pub struct Selection {
    /// The IDs of processes
    #[arg(value_name = "PID", value_parser = pids, required_unless_present_any = ["name", "cgroup"])]
    pids: Vec<Pids>,
    /// Every process of this program. It may be a glob, or a list with commas
    #[arg(long, value_name = "GLOBS", value_parser = globs)]
    pub name: Vec<String>,
    /// Every process in this cgroup or below it: a folder, or a name such as /system.slice/redis.service
    #[arg(long, value_name = "PATH", value_parser = cgroup)]
    pub cgroup: Vec<PathBuf>,
    /// Include their descendants
    #[arg(long)]
    pub tree: bool,
}

/// One argument may hold several, as `"$(pidof NAME)"` and `pgrep -d,` give them.
#[derive(Clone)]
struct Pids(Vec<i32>);

impl Selection {
    /// Only the descendants of processes that the caller holds already.
    pub fn descendants() -> Self {
        Self { tree: true, ..Self::default() }
    }

    /// Those that were given by ID. They need not exist.
    pub fn pids(&self) -> impl Iterator<Item = i32> {
        self.pids.iter().flat_map(|list| list.0.iter().copied())
    }

    /// `given`, then the matches, then any descendants that are wanted, each once.
    pub fn extended(&self, given: Vec<i32>, family: &mut Family) -> Vec<i32> {
        let (mut pids, mut seen) = ([given, self.matches()].concat(), HashSet::new());
        if self.tree {
            pids.extend(family.descendants(pids.clone()));
        }
        pids.retain(|&pid| seen.insert(pid));
        pids
    }

    /// Those that now have one of the names, or are in one of the cgroups.
    pub fn matches(&self) -> Vec<i32> {
        let mut found: Vec<_> = self.cgroup.iter().flat_map(|folder| in_cgroup(folder)).collect();
        if !self.name.is_empty() {
            let globs = self.name.join(",");
            found.extend(listing().map(|(pid, _)| pid).filter(|&pid| has_name(pid, &globs)));
        }
        found.retain(|&pid| pid != own_pid());
        found
    }
}

/// `ps -o pid=` pads its numbers with spaces.
pub fn pid(text: &str) -> Result<i32, &'static str> {
    text.trim().parse().ok().filter(|&pid| pid > 0).ok_or("it must be one process ID; `pgrep -o NAME` finds one")
}

fn pids(text: &str) -> Result<Pids, &'static str> {
    let words = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|word| !word.is_empty());
    let list = words.map(pid).collect::<Result<Vec<_>, _>>().ok().filter(|list| !list.is_empty());
    list.map(Pids).ok_or("it must be a process ID; --name takes a program's name")
}

fn globs(text: &str) -> Result<String, &'static str> {
    let is_name = !text.contains('/') && text.contains(|c: char| c != ',' && !c.is_whitespace());
    is_name.then(|| text.into()).ok_or("it must be a program's name, without its folder")
}

fn cgroup(text: &str) -> Result<PathBuf> {
    // A line of /proc/PID/cgroup will do too.
    let name = text.trim().trim_start_matches("0::");
    let below_roots = CGROUP_ROOTS.iter().map(|root| Path::new(root).join(name.trim_start_matches('/')));
    let mut folders = [name.into()].into_iter().chain(below_roots).filter(|_| !name.is_empty());
    folders.find(|folder| folder.join(MEMBERS).is_file()).with_context(|| {
        format!("there is no cgroup {}; `systemctl show -P ControlGroup UNIT` names a service's", text::printable(name))
    })
}

/// A process of another PID namespace is listed as 0, and is left out.
fn in_cgroup(folder: &Path) -> Vec<i32> {
    let files = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_name() == MEMBERS);
    let lists: String = files.filter_map(|entry| fs::read_to_string(entry.path()).ok()).collect();
    lists.lines().filter_map(|line| pid(line).ok()).collect()
}

/// Servers rewrite `argv[0]`, the kernel cuts its own name for a process short, and the file may be an interpreter.
fn has_name(pid: i32, globs: &str) -> bool {
    let Ok(process) = Process::new(pid) else { return false };
    // A zombie or a kernel thread has no arguments.
    let Some(argv0) = proc::argv0(&process).or_else(|| proc::argv0(&proc::live_thread(&process)?)) else {
        return false;
    };
    let names = [Some(argv0), process.stat().ok().map(|stat| stat.comm.into()), process.exe().ok().map(Into::into)];
    let only = Settings { only: globs.as_bytes(), ..Settings::DEFAULT };
    names.iter().flatten().any(|name| only.selects(name.as_bytes()))
}

fn own_pid() -> i32 {
    std::process::id().cast_signed()
}

/// Each process's ID, with the inode of its folder. A later process with the same ID has another inode.
fn listing() -> impl Iterator<Item = (i32, u64)> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name().to_str()?.parse().ok()?, entry.ino())))
}

/// The parent of every process. It is kept between searches, so that a search reads only the processes that are new.
#[derive(Default)]
pub struct Family {
    inodes: HashMap<i32, u64>,
    parents: HashMap<i32, i32>,
}

impl Family {
    /// Leaves out this command, which is a descendant of the user's shell.
    pub fn descendants(&mut self, mut roots: Vec<i32>) -> Vec<i32> {
        self.refresh();
        let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
        for (&pid, &parent) in self.parents.iter().filter(|&(&pid, _)| pid != own_pid()) {
            children.entry(parent).or_default().push(pid);
        }
        let mut found = Vec::new();
        while let Some(parent) = roots.pop() {
            let next = children.remove(&parent).unwrap_or_default();
            found.extend(&next);
            roots.extend(next);
        }
        found.sort_unstable();
        found
    }

    fn refresh(&mut self) {
        let before = std::mem::replace(&mut self.inodes, listing().collect());
        let is_same = |pid: &i32| before.get(pid) == self.inodes.get(pid);
        // An orphan has a new parent.
        self.parents.retain(|pid, parent| is_same(pid) && is_same(parent));
        for &pid in self.inodes.keys() {
            if !self.parents.contains_key(&pid)
                && let Ok(stat) = Process::new(pid).and_then(|process| process.stat())
            {
                self.parents.insert(pid, stat.ppid);
            }
        }
    }
}
