//! How much memory a process may still take.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::process::{MountInfos, Process};
use procfs::{Current, Meminfo};
use serde::Serialize;

use super::proc;
use crate::cause::Cause;
use crate::text;

#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    /// The cgroup's file that sets it, or /proc/meminfo.
    pub source: String,
    pub limit_bytes: u64,
    /// File cache that the kernel can drop counts as free.
    pub free_bytes: u64,
}

/// The names that one version of cgroups uses.
struct Files {
    limits: &'static [&'static str],
    usage: &'static str,
    droppable: &'static [&'static str],
}

const V1: Files = Files {
    limits: &["memory.limit_in_bytes"],
    usage: "memory.usage_in_bytes",
    droppable: &["total_inactive_file", "total_active_file"],
};
const V2: Files = Files {
    limits: &["memory.max", "memory.high"],
    usage: "memory.current",
    droppable: &["inactive_file", "active_file"],
};

impl Limit {
    /// The host's memory, and the limits of the process's cgroup and its ancestors.
    pub fn all(process: &Process) -> Vec<Self> {
        let host = Meminfo::current().ok().map(|info| Self {
            source: "/proc/meminfo".into(),
            limit_bytes: info.mem_total,
            free_bytes: info.mem_available.unwrap_or(info.mem_free),
        });
        host.into_iter().chain(cgroup_limits(process).unwrap_or_default()).collect()
    }

    /// The one with least to spare.
    pub fn tightest(process: &Process) -> Option<Self> {
        Self::all(process).into_iter().min_by_key(Self::spare)
    }

    /// What the library's policy would let huge pages take.
    fn spare(&self) -> u64 {
        self.free_bytes.saturating_sub(hugeshim::margin(self.limit_bytes as usize) as u64)
    }

    pub fn describe(&self) -> String {
        format!("{} free of {} ({})", text::size(self.free_bytes), text::size(self.limit_bytes), self.source)
    }

    pub fn shortage(&self) -> Option<Cause> {
        (self.spare() == 0).then(|| Cause::named("headroom").with(self.describe()))
    }
}

fn cgroup_limits(process: &Process) -> Option<Vec<Limit>> {
    let groups = process.cgroups().ok()?.0;
    let mounts: MountInfos = proc::parse(&Process::myself().ok()?, "mountinfo").ok()?;
    let mut limits = Vec::new();
    for mount in mounts {
        let (files, group) = match mount.fs_type.as_str() {
            "cgroup2" => (&V2, groups.iter().find(|group| group.hierarchy == 0)),
            "cgroup" if mount.super_options.contains_key("memory") => {
                (&V1, groups.iter().find(|group| group.controllers.iter().any(|name| name == "memory")))
            }
            _ => continue,
        };
        // A container mounts only its own part of the hierarchy.
        if let Some(inside) = group.and_then(|group| Path::new(&group.pathname).strip_prefix(&mount.root).ok()) {
            limits.extend(inside.ancestors().flat_map(|level| limits_in(mount.mount_point.join(level), files)));
        }
    }
    Some(limits)
}

fn limits_in(folder: PathBuf, files: &Files) -> Vec<Limit> {
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap_or_default();
    let stat = read("memory.stat");
    let counters = stat.lines().filter_map(|line| line.split_once(' '));
    let droppable =
        counters.filter(|(name, _)| files.droppable.contains(name)).filter_map(|(_, n)| n.parse::<u64>().ok());
    let used = droppable.fold(read(files.usage).trim().parse().unwrap_or(0), u64::saturating_sub);
    let limit = |name: &&str| {
        let limit_bytes: u64 = read(name).trim().parse().ok()?;
        Some(Limit {
            source: text::path(&folder.join(name)),
            limit_bytes,
            free_bytes: limit_bytes.saturating_sub(used),
        })
    };
    files.limits.iter().filter_map(limit).collect()
}
