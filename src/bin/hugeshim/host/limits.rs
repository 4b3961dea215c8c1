//! How much memory a process may still take.

use std::ffi::CString;

use procfs::process::Process;
use serde::Serialize;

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

impl Limit {
    /// The host's memory, and the limits of the process's cgroup and its ancestors.
    pub fn all(process: &Process) -> Vec<Self> {
        let (cgroups, mut all) =
            (CString::new(format!("/proc/{}/cgroup", process.pid)).unwrap_or_default(), Vec::new());
        hugeshim::each_limit_of(&cgroups, &mut |hugeshim::Limit { size, used }, source| {
            let source = text::printable(&String::from_utf8_lossy(source));
            all.push(Self { source, limit_bytes: size as u64, free_bytes: size.saturating_sub(used) as u64 });
        });
        all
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
