//! One look at one live process, with or without the shim.

use std::collections::{BTreeMap, HashMap};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use hugeshim::settings::{Mode, program_name};
use procfs::process::{MemoryMap, Process, VmFlags};
use serde::Serialize;

use super::memory::Memory;
use crate::cause::Cause;
use crate::host::elf::{self, Binary};
use crate::host::limits::Limit;
use crate::host::variables::Variables;
use crate::host::{Thp, proc, program};
use crate::report::{Reason, Sample, Source, Usage};

#[derive(Serialize)]
pub struct Snapshot {
    pub pid: i32,
    pub program: String,
    pub shim_loaded: bool,
    cpu_seconds: f64,
    minor_faults: u64,
    major_faults: u64,
    anon_bytes: u64,
    huge_bytes: u64,
    kinds: BTreeMap<String, Usage>,
    causes: Vec<Found>,
}

#[derive(Serialize)]
struct Found {
    #[serde(flatten)]
    cause: Cause,
    source: Source,
    bytes: u64,
}

/// Executables by device and inode, since a tree runs the same few large files many times.
pub type Binaries = HashMap<(u64, u64), Option<Binary>>;

impl Snapshot {
    pub fn take(process: &Process, thp: &Thp, binaries: &mut Binaries) -> Result<Self> {
        let (pid, thread) = (process.pid, proc::live_thread(process));
        let process = thread.as_ref().unwrap_or(process);
        let mappings = proc::smaps(process)?;
        ensure!(!mappings.is_empty(), "process {pid} has no memory: it has exited, or is a kernel thread");
        let (stat, memory) = (process.stat()?, Memory::of(&mappings, thp));
        let argv0 = proc::argv0(process).unwrap_or_else(|| stat.comm.clone().into());
        let variables = Variables::new(process.environ().unwrap_or_default());
        let binary = executable(process.pid, thp, binaries);

        let mut states = binary.map(program::obstacles).unwrap_or_default();
        // 32-bit and musl programs map an empty stand-in of the same name.
        let shim_loaded = states.is_empty() && proc::has_shim(&mappings);
        if shim_loaded {
            states.extend(variables.turned_off().or_else(|| variables.skips(&argv0)));
            states.extend(stands_aside(process, stat.ppid, binary, &mappings));
        } else if states.is_empty() {
            let secure = process.auxv().is_ok_and(|auxv| auxv.get(&libc::AT_SECURE).is_some_and(|&flag| flag != 0));
            let cause = if secure { Some(Cause::named("set-id")) } else { variables.failed_preload() };
            states.push(cause.unwrap_or_else(|| Cause::named("not-loaded")));
        }
        let disabled = proc::status_number(process, "THP_enabled") == Some(0);
        states.extend(thp.unavailable_on_host().or_else(|| disabled.then(|| Cause::named("thp-disabled"))));

        let (settings, mut hints) = variables.settings();
        let Usage { bytes: anon_bytes, huge_bytes } = memory.anonymous;
        let found = |source, cause| Found { cause, source, bytes: anon_bytes.saturating_sub(huge_bytes) };
        let causes = if !states.is_empty() {
            // Advice of its own keeps memory small whatever becomes of the state.
            let advised = memory.small.get("program").map(|&bytes| smaps_cause("program", bytes));
            states.into_iter().map(|cause| found(Source::State, cause)).chain(advised).collect()
        } else {
            if settings.mode == Mode::Auto {
                hints.extend((huge_bytes == 0 && anon_bytes < settings.floor as u64).then(|| Cause::named("floor")));
                hints.extend(Limit::tightest(process).and_then(|limit| limit.shortage()));
            }
            let preloaded = || mappings.iter().filter_map(proc::file_name).find_map(elf::allocator_named);
            let allocator = binary.and_then(|binary| binary.allocator).or_else(preloaded);
            hints.extend(allocator.map(|name| Cause::named("own-allocator").with(name)));
            hints.extend(variables.malloc_tuning());
            hints.extend(binary.is_some_and(|binary| binary.go).then(|| Cause::named("go-runtime")));
            let measured = memory.small.iter().map(|(name, &bytes)| smaps_cause(name, bytes));
            hints.into_iter().map(|cause| found(Source::Inferred, cause)).chain(measured).collect()
        };
        Ok(Self {
            pid,
            program: String::from_utf8_lossy(program_name(argv0.as_bytes())).into(),
            shim_loaded,
            cpu_seconds: (stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64,
            minor_faults: stat.minflt,
            major_faults: stat.majflt,
            anon_bytes,
            huge_bytes,
            kinds: memory.kinds,
            causes,
        })
    }

    pub fn sample(&self) -> Sample<'_> {
        let reasons = self.causes.iter().map(|Found { cause, source, bytes }| Reason {
            source: *source,
            name: &cause.cause,
            bytes: *bytes,
            detail: cause.detail.as_deref(),
        });
        Sample {
            program: &self.program,
            cpu_seconds: self.cpu_seconds,
            shim_seconds: 0.0,
            minor_faults: self.minor_faults,
            major_faults: self.major_faults,
            anonymous: Usage { bytes: self.anon_bytes, huge_bytes: self.huge_bytes },
            kinds: &self.kinds,
            reasons: reasons.collect(),
        }
    }
}

fn smaps_cause(name: &str, bytes: u64) -> Found {
    Found { cause: Cause::named(name), source: Source::Smaps, bytes }
}

fn executable<'a>(pid: i32, thp: &Thp, binaries: &'a mut Binaries) -> Option<&'a Binary> {
    let path = PathBuf::from(format!("/proc/{pid}/exe"));
    let file = path.metadata().ok()?;
    binaries
        .entry((file.dev(), file.ino()))
        .or_insert_with(|| Binary::inspect(&path, thp.huge_page_bytes).ok())
        .as_ref()
}

/// Why a loaded shim would have stopped working.
fn stands_aside(process: &Process, parent: i32, binary: Option<&Binary>, mappings: &[MemoryMap]) -> Option<Cause> {
    let mapped = || mappings.iter().filter_map(proc::file_name).find_map(elf::sanitizer_named);
    if let Some(sanitizer) = binary.and_then(|binary| binary.sanitizer).or_else(mapped) {
        return Some(Cause::named("sanitizer").with(sanitizer));
    }
    if mappings.iter().any(|mapping| mapping.extension.vm_flags.intersects(VmFlags::UM | VmFlags::UW)) {
        return Some(Cause::named("userfaultfd"));
    }
    // A filter that the parent has too was inherited, and does not stop the shim.
    let filters = |process: &Process| proc::status_number(process, "Seccomp_filters");
    let own_filter = filters(process)? > filters(&Process::new(parent).ok()?)?;
    own_filter.then(|| Cause::named("seccomp").with("it has a filter that its parent lacks"))
}
