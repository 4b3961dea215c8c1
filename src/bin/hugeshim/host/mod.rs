//! Facts about this host and about the programs on it.

pub mod elf;
pub mod limits;
pub mod pools;
pub mod proc;
pub mod program;
pub mod select;
mod thp;
pub mod variables;

use std::time::Duration;

use nix::time::ClockId;
use procfs::{CpuInfo, Current, Meminfo};
use serde::Serialize;

pub use thp::Thp;

#[derive(Clone, Debug, Serialize)]
pub struct Host {
    pub kernel: String,
    pub arch: &'static str,
    pub cpu: String,
    /// How many this process may use.
    pub cpus: usize,
    pub memory_bytes: u64,
    pub page_bytes: u64,
    pub thp: Thp,
}

impl Host {
    /// What cannot be read is `unknown` or 0.
    pub fn detect() -> Self {
        let unknown = || "unknown".to_string();
        let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease");
        Self {
            kernel: kernel.map_or_else(|_| unknown(), |release| release.trim().into()),
            arch: std::env::consts::ARCH,
            cpu: CpuInfo::current().ok().and_then(|info| info.model_name(0).map(Into::into)).unwrap_or_else(unknown),
            cpus: std::thread::available_parallelism().map_or(0, usize::from),
            memory_bytes: Meminfo::current().map_or(0, |info| info.mem_total),
            page_bytes: procfs::page_size(),
            thp: Thp::detect(),
        }
    }
}

/// This thread's CPU time. Unlike wall time, it does not make work look costly because the machine is busy.
pub fn thread_time() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("Linux has this clock").into()
}
