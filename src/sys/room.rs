//! How much memory the process uses, and how much more its cgroups, the system and its limits allow.

use super::parse::{self, Cgroups};
use super::text::Buffer;
use super::{file, task};
use crate::units::Sizes;

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub address_space: usize,
    pub resident: usize,
    /// Resident, and neither a file's nor shared.
    pub anonymous: usize,
    pub writable: usize,
}

pub fn footprint(sizes: Sizes) -> Option<Footprint> {
    file::find(c"/proc/thread-self/statm", |line| {
        let field = |index| parse::number(line, index)?.checked_mul(sizes.page);
        let anonymous = field(1)?.saturating_sub(field(2)?);
        Some(Footprint { address_space: field(0)?, resident: field(1)?, anonymous, writable: field(5)? })
    })
}

/// The bytes that `ulimit -v` and `ulimit -d` leave.
pub fn address_space_left(sizes: Sizes) -> usize {
    let soft = |resource| task::limit(resource).map_or(0, |[soft, _]| soft);
    match (soft(libc::RLIMIT_AS), soft(libc::RLIMIT_DATA)) {
        (usize::MAX, usize::MAX) => usize::MAX,
        (all, data) => footprint(sizes)
            .map_or(0, |used| all.saturating_sub(used.address_space).min(data.saturating_sub(used.writable))),
    }
}

/// One limit on memory. Page cache, which the kernel can drop, does not count as used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub size: usize,
    pub used: usize,
}

/// Calls `visit` with the system's memory, and with the limit of each enclosing cgroup that has one.
pub fn each_limit(visit: &mut dyn FnMut(Limit)) {
    let (mut total, mut available) = (None, None);
    let _ = file::each_line(c"/proc/meminfo", &mut |line| {
        total = total.or_else(|| parse::labelled(line, "MemTotal:"));
        available = available.or_else(|| parse::labelled(line, "MemAvailable:"));
    });
    if let (Some(size), Some(available)) = (total, available) {
        visit(Limit { size, used: size.saturating_sub(available) });
    }
    let _ = file::each_line(c"/proc/self/cgroup", &mut |line| {
        let Some((version, path)) = parse::memory_cgroup(line) else { return };
        // In a container the mount's root may be any of the path's ancestors, so missing levels are passed over.
        let ancestors = (0..=path.len()).filter(|&end| path.get(end).map_or(path != b"/", |&byte| byte == b'/'));
        ancestors
            .filter_map(|end| cgroup_limit(version, path.get(..end)?, total.unwrap_or(usize::MAX)))
            .for_each(&mut *visit);
    });
}

fn cgroup_limit(version: Cgroups, folder: &[u8], system: usize) -> Option<Limit> {
    let (mount, limits, usage, cache): (_, &[_], _, _) = match version {
        Cgroups::V1 => ("/memory", &["limit_in_bytes"], "usage_in_bytes", ["total_active_file", "total_inactive_file"]),
        Cgroups::V2 => ("", &["max", "high"], "current", ["active_file", "inactive_file"]),
    };
    let mut path = Buffer::<512>::new();
    let mut sum = |name: &str, parse: &dyn Fn(&[u8]) -> Option<usize>| {
        path.clear().push(b"/sys/fs/cgroup").push(mount.as_bytes()).push(folder).push(b"/memory.");
        let mut sum = None;
        let mut add = |value: usize| sum = Some(value.saturating_add(sum.unwrap_or(0)));
        file::each_line(path.push(name.as_bytes()).whole()?, &mut |line| parse(line).map_or((), &mut add)).ok()?;
        sum
    };
    let number = |line: &[u8]| parse::number(line, 0);
    let size = limits.iter().filter_map(|name| sum(name, &number)).min().filter(|&size| size < system)?;
    let cached = sum("stat", &|line| cache.iter().find_map(|label| parse::labelled(line, label)));
    Some(Limit { size, used: sum(usage, &number)?.saturating_sub(cached.unwrap_or(0)) })
}
