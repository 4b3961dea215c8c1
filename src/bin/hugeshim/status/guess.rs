//! What /proc alone says about a process: one without the shim, or whose card cannot be read.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use hugeshim::settings::program_name;
use procfs::process::{MemoryMap, Process, VmFlags};

use crate::cause::Cause;
use crate::host::elf::{self, Binary};
use crate::host::variables::Variables;
use crate::host::{Thp, proc, program};

pub struct Outside<'a> {
    pub process: &'a Process,
    pub mappings: &'a [MemoryMap],
    pub binary: Option<&'a Binary>,
    /// A program that changes its title may have overwritten them.
    pub variables: Variables,
}

impl Outside<'_> {
    /// The last part of `argv[0]`, unless that has become a title such as `redis-server unixsocket:/run/redis.sock`.
    pub fn name(&self) -> OsString {
        let last_part = |path: &OsStr| OsStr::from_bytes(program_name(path.as_bytes())).to_owned();
        let is_its_file = |argv0: &OsStr| self.process.exe().is_ok_and(|file| file.ends_with(last_part(argv0)));
        let argv0 = proc::argv0(self.process).filter(|argv0| !argv0.as_bytes().contains(&b' ') || is_its_file(argv0));
        argv0.map_or_else(|| self.process.stat().map(|stat| stat.comm.into()).unwrap_or_default(), |it| last_part(&it))
    }

    /// 32-bit and musl programs map an empty stand-in of the same name.
    pub fn has_shim(&self) -> bool {
        self.obstacles().is_empty() && proc::has_shim(self.mappings)
    }

    pub fn has_own_allocator(&self) -> bool {
        self.binary.is_some_and(|binary| binary.allocator.is_some())
            || self.files().any(|name| elf::allocator_named(name).is_some())
    }

    fn files(&self) -> impl Iterator<Item = &str> {
        self.mappings.iter().filter_map(proc::file_name)
    }

    fn obstacles(&self) -> Vec<Cause> {
        self.binary.map(program::obstacles).unwrap_or_default()
    }

    /// Why the shim is not at work, if the process is the reason.
    pub fn states(&self) -> Vec<Cause> {
        if self.has_shim() {
            let turned_off = self.variables.turned_off().or_else(|| self.variables.skips(&self.name()));
            return turned_off.into_iter().chain(self.stands_aside()).collect();
        }
        Some(self.obstacles()).filter(|causes| !causes.is_empty()).unwrap_or_else(|| vec![self.why_not_loaded()])
    }

    pub fn host_state(&self, thp: &Thp) -> Option<Cause> {
        let is_disabled = proc::status_number(self.process, "THP_enabled") == Some(0);
        thp.unavailable_on_host().or_else(|| is_disabled.then(|| Cause::named("thp-disabled")))
    }

    fn why_not_loaded(&self) -> Cause {
        let secure = self.process.auxv().is_ok_and(|auxv| auxv.get(&libc::AT_SECURE).is_some_and(|&flag| flag != 0));
        let root = PathBuf::from(format!("/proc/{}/root", self.process.pid));
        let cause = if secure { Some(Cause::named("set-id")) } else { self.variables.failed_preload(&root) };
        cause.unwrap_or_else(|| Cause::named("not-loaded"))
    }

    fn stands_aside(&self) -> Option<Cause> {
        let mapped = || self.files().find_map(elf::sanitizer_named);
        if let Some(sanitizer) = self.binary.and_then(|binary| binary.sanitizer).or_else(mapped) {
            return Some(Cause::named("sanitizer").with(sanitizer));
        }
        if self.mappings.iter().any(|mapping| mapping.extension.vm_flags.intersects(VmFlags::UM | VmFlags::UW)) {
            return Some(Cause::named("userfaultfd"));
        }
        // A filter that the parent has too was inherited, and does not stop the shim.
        let filters = |process: &Process| proc::status_number(process, "Seccomp_filters");
        let own_filter = filters(self.process)? > filters(&Process::new(self.process.stat().ok()?.ppid).ok()?)?;
        own_filter.then(|| Cause::named("seccomp").with("it has a filter that its parent lacks"))
    }
}
