//! Finds out what the kernel can do, and at what cost, by trying it.
#![allow(unsafe_code)]

use std::fmt;
use std::fs::File;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, fork};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::region::{Backing, Region};
use crate::host::thread_time;

/// The same on every architecture, and missing from the libc crate on some.
const MADV_COLLAPSE: libc::c_int = 25;
/// The kernel keeps a few recently freed huge pages warm, so a smaller sample would flatter it.
const COST_SAMPLE_BYTES: usize = 32 << 20;
/// A collapse fails for a moment while the kernel holds one of the pages.
const COLLAPSE_TRIES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Support {
    Works,
    /// Supported, but no huge page was to be had.
    Busy,
    Unsupported,
    Untested,
}

/// The CPU time that one huge page's worth of fresh memory takes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Cost {
    pub huge_seconds: f64,
    pub small_seconds: f64,
    /// How much of the memory that asked for huge pages got them, from 0 to 1.
    pub granted: f64,
}

impl fmt::Display for Support {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Runs a probe in a child, which a seccomp filter or a memory limit may kill without harm.
fn in_child<T: Serialize + DeserializeOwned>(probe: impl FnOnce() -> Option<T>) -> Option<T> {
    let (reader, writer) = std::io::pipe().ok()?;
    // SAFETY: `doctor` has one thread, so the child may allocate.
    match unsafe { fork() }.ok()? {
        ForkResult::Child => {
            let failed = serde_json::to_writer(writer, &probe()).is_err();
            // SAFETY: ending the process is always sound. `exit` would run the parent's handlers.
            unsafe { libc::_exit(failed.into()) }
        }
        ForkResult::Parent { child } => {
            drop(writer);
            let result = serde_json::from_reader(reader);
            // With SIGCHLD ignored there is no child to wait for.
            let _ = waitpid(child, None);
            result.ok()?
        }
    }
}

pub fn collapse(huge: usize, backing: Backing) -> Support {
    let probe = || {
        let region = Region::map(huge, huge, backing).ok()?;
        region.touch(procfs::page_size() as usize);
        let attempt = |_| match region.advise(MADV_COLLAPSE) {
            Ok(()) if region.huge_bytes() > 0 => Support::Works,
            Ok(()) | Err(Errno::EAGAIN | Errno::ENOMEM | Errno::EBUSY) => Support::Busy,
            Err(_) => Support::Unsupported,
        };
        Some((0..COLLAPSE_TRIES).map(attempt).find(|&support| support != Support::Busy).unwrap_or(Support::Busy))
    };
    in_child(probe).unwrap_or(Support::Untested)
}

/// Whether the start of a file can be mapped as huge code. That depends on its file system.
pub fn collapse_file(path: &Path, huge: usize) -> Support {
    match File::open(path) {
        Ok(file) if file.metadata().is_ok_and(|file| file.len() >= huge as u64) => {
            // The kernel refuses pages that are not yet written back. A read-only file system has none.
            let _ = file.sync_data();
            collapse(huge, Backing::Code(&file))
        }
        _ => Support::Untested,
    }
}

/// `None` if the memory cannot be had, or cannot be spared out of `free_bytes`.
pub fn cost(huge: usize, free_bytes: u64) -> Option<Cost> {
    let length = COST_SAMPLE_BYTES.next_multiple_of(huge);
    let page = procfs::page_size() as usize;
    // The library advises memory and lets the program fault it in, so that is what is timed.
    let fault = |advice| {
        let (region, before) = (Region::map(length, huge, Backing::Private).ok()?, thread_time());
        region.advise(advice).ok()?;
        region.touch(page);
        Some(((thread_time() - before).as_secs_f64() / (length / huge) as f64, region))
    };
    let probe = || {
        let (huge_seconds, region) = fault(libc::MADV_HUGEPAGE)?;
        let (small_seconds, _) = fault(libc::MADV_NOHUGEPAGE)?;
        Some(Cost { huge_seconds, small_seconds, granted: region.huge_bytes() as f64 / length as f64 })
    };
    if free_bytes < 4 * length as u64 { None } else { in_child(probe) }
}
