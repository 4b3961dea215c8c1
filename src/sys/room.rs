//! How much memory the process uses, and how much more its cgroups, the system and its limits allow.

use core::ffi::CStr;

use super::parse::{self, Cgroups};
use super::text::Buffer;
use super::{file, task};
use crate::units::Sizes;

#[derive(Clone, Copy, Debug, Default)]
pub struct Footprint {
    pub address_space: usize,
    pub resident: usize,
    pub writable: usize,
}

pub fn footprint(sizes: Sizes) -> Option<Footprint> {
    file::find(c"/proc/thread-self/statm", |line| {
        let field = |index| parse::number(line, index)?.checked_mul(sizes.page);
        Some(Footprint { address_space: field(0)?, resident: field(1)?, writable: field(5)? })
    })
}

/// `ulimit -v` and `ulimit -d`.
pub fn address_space_limits() -> [usize; 2] {
    [libc::RLIMIT_AS, libc::RLIMIT_DATA].map(|resource| task::limit(resource).map_or(0, |[soft, _]| soft))
}

/// The bytes that those limits leave.
pub fn address_space_left(sizes: Sizes) -> usize {
    let [all, data] = address_space_limits();
    footprint(sizes).map_or(0, |used| all.saturating_sub(used.address_space).min(data.saturating_sub(used.writable)))
}

/// One limit on memory. Page cache, which the kernel can drop, does not count as used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub size: usize,
    pub used: usize,
}

/// Calls `visit` with the system's memory, and with the limit of each enclosing cgroup that has one.
pub fn each_limit(visit: &mut dyn FnMut(Limit)) {
    each_limit_of(c"/proc/self/cgroup", &mut |limit, _| visit(limit));
}

/// The same for the process whose list of cgroups this is. Each limit comes with the file that sets it.
pub fn each_limit_of(cgroups: &CStr, visit: &mut dyn FnMut(Limit, &[u8])) {
    let mut total = None;
    let available = file::find(c"/proc/meminfo", |line| {
        total = total.or_else(|| parse::labelled(line, "MemTotal:"));
        parse::labelled(line, "MemAvailable:")
    });
    if let (Some(size), Some(available)) = (total, available) {
        visit(Limit { size, used: size.saturating_sub(available) }, b"/proc/meminfo");
    }
    let _ = file::each_line(cgroups, &mut |line| {
        let Some((version, path)) = parse::memory_cgroup(line) else { return };
        // In a container the mount's root may be any of the path's ancestors, so the path may have lost its head.
        let slashes = || (0..=path.len()).filter(|&at| path.get(at).map_or(path != b"/", |&byte| byte == b'/'));
        let mut tails = slashes().filter_map(|start| path.get(start..));
        let visible = tails.find(|tail| folder_exists(version, tail)).unwrap_or_default();
        let ancestors = slashes().filter_map(|end| visible.get(..end.checked_sub(path.len() - visible.len())?));
        for folder in ancestors {
            visit_cgroup(version, folder, total.unwrap_or(usize::MAX), visit);
        }
    });
}

fn folder_path(path: &mut Buffer<512>, version: Cgroups, folder: &[u8]) {
    let mount: &[u8] = if version == Cgroups::V1 { b"/memory" } else { b"" };
    path.clear().push(b"/sys/fs/cgroup").push(mount).push(folder);
}

fn folder_exists(version: Cgroups, folder: &[u8]) -> bool {
    let mut path = Buffer::new();
    folder_path(&mut path, version, folder);
    path.whole().is_some_and(|path| file::exists(path.as_ptr() as usize))
}

fn visit_cgroup(version: Cgroups, folder: &[u8], system: usize, visit: &mut dyn FnMut(Limit, &[u8])) -> Option<()> {
    let (limits, usage, cache): (&[_], _, _) = match version {
        Cgroups::V1 => (&["limit_in_bytes"], "usage_in_bytes", ["total_active_file", "total_inactive_file"]),
        Cgroups::V2 => (&["max", "high"], "current", ["active_file", "inactive_file"]),
    };
    let mut path = Buffer::<512>::new();
    let mut sum = |name: &str, parse: &dyn Fn(&[u8]) -> Option<usize>| {
        folder_path(&mut path, version, folder);
        path.push(b"/memory.");
        let mut sum = None;
        let mut add = |value: usize| sum = Some(value.saturating_add(sum.unwrap_or(0)));
        file::each_line(path.push(name.as_bytes()).whole()?, &mut |line| parse(line).map_or((), &mut add)).ok()?;
        sum
    };
    let number = |line: &[u8]| parse::number(line, 0);
    let own = limits.iter().filter_map(|&name| Some((sum(name, &number)?, name))).min();
    // The limit of an ancestor that is not in view.
    let hierarchical = |line: &[u8]| parse::labelled(line, "hierarchical_memory_limit");
    let is_root = version == Cgroups::V1 && folder.is_empty();
    let inherited = if is_root { sum("stat", &hierarchical).map(|size| (size, "stat")) } else { None };
    let (size, name) = own.into_iter().chain(inherited).min().filter(|&(size, _)| size < system)?;
    let cached = sum("stat", &|line| cache.iter().find_map(|label| parse::labelled(line, label)));
    let used = sum(usage, &number)?.saturating_sub(cached.unwrap_or(0));
    folder_path(&mut path, version, folder);
    visit(Limit { size, used }, path.push(b"/memory.").push(name.as_bytes()).bytes());
    Some(())
}
