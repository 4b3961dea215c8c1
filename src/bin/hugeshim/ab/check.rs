//! Refuses an experiment whose arms are not what they claim to be.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use procfs::process::{MMapPath, Process};

use super::options::{Arm, Role};
use crate::host::elf::Binary;
use crate::host::{Host, program};
use crate::report::{Cause, Report, text};
use crate::{environment, library};

/// With more of the CPU time than this in programs that a library cannot reach, the arms are as good as the same.
const MOSTLY: f64 = 0.75;
/// CPU time is seen in clock ticks, so a share of less than this says nothing.
const LEAST_CPU: Duration = Duration::from_millis(50);

/// What would spoil any experiment.
pub fn surroundings(host: &Host) -> Result<()> {
    if let Some(cause) = host.thp.unavailable() {
        bail!("transparent huge pages are unavailable, so every arm would be the same\n{}", listed(&[cause]));
    }
    let inherited = env::var_os("LD_PRELOAD").unwrap_or_default();
    ensure!(
        library::preload_entries(&inherited).next().is_none(),
        "LD_PRELOAD is set to {inherited:?}, and would leak into the stock arm and every other. Unset it; an arm that \
         needs a preload takes it in --b or --plain"
    );
    let system = fs::read_to_string("/etc/ld.so.preload").unwrap_or_default();
    if let Some(entry) = system.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')) {
        bail!("/etc/ld.so.preload names {entry:?}, which would leak into the stock arm and every other");
    }
    let tunables = env::var("GLIBC_TUNABLES").unwrap_or_default();
    ensure!(
        tunables.split(':').filter_map(|one| one.strip_prefix("glibc.malloc.hugetlb=")).all(|value| value == "0"),
        "GLIBC_TUNABLES turns on huge pages, and would leak into the stock arm. Unset it, and use --peer glibc"
    );
    Ok(())
}

fn listed(causes: &[Cause]) -> String {
    causes.iter().map(Cause::paragraph).collect::<String>().trim_end().into()
}

/// Watches an arm's untimed first run. The loader's log tells what was loaded, even into the briefest process; a look
/// at the live processes tells whether those were the ones that did the work.
pub struct Witness<'a> {
    arm: &'a Arm,
    processes: HashMap<i32, Sighting>,
}

struct Sighting {
    program: PathBuf,
    ticks: u64,
    files: BTreeSet<PathBuf>,
}

impl<'a> Witness<'a> {
    pub fn attach(arm: &'a Arm, command: &mut Command) -> Result<Self> {
        fs::create_dir(arm.own_file("loader"))?;
        command.env("LD_DEBUG", "files").env("LD_DEBUG_OUTPUT", arm.own_file("loader").join("log"));
        if arm.has_shim() {
            command.env(environment::REPORT, arm.own_file("report"));
        }
        Ok(Self { arm, processes: HashMap::new() })
    }

    pub fn poll(&mut self, tree: &[Process]) {
        for process in tree {
            // The program is read last: a process that has begun to exit has none, and has lost its mappings too.
            let (Ok(stat), Ok(maps), Ok(program)) = (process.stat(), process.maps(), process.exe()) else { continue };
            let file = |path| if let MMapPath::Path(path) = path { Some(path) } else { None };
            let files = maps.into_iter().filter_map(|map| file(map.pathname)).collect();
            self.processes.insert(process.pid, Sighting { program, ticks: stat.utime + stat.stime, files });
        }
    }

    /// Refuses the arm, or returns what the user should know about it.
    pub fn judge(&self, arms: &[Arm], command: &OsStr, cpu: Duration, host: &Host) -> Result<Option<String>> {
        let (name, loaded) = (&self.arm.name, self.loaded()?);
        let own = self.arm.preloads();
        let foreign = |file: &&PathBuf| match self.arm.role {
            _ if own.contains(&file.as_path()) => false,
            Role::Stock if file.is_absolute() && arms.iter().any(|arm| arm.preloads().contains(&file.as_path())) => {
                true
            }
            _ => !self.arm.has_shim() && library::is_shim(file),
        };
        if let Some(leak) = loaded.iter().find(foreign) {
            bail!("a preload leaked into the {name} arm: the command itself loads {leak:?}");
        }
        if let Some(entry) = own.iter().find(|entry| !loaded.contains(**entry)) {
            let mut causes = listed(&program::obstacles_to_running(command));
            if causes.is_empty() {
                causes = "  Check that the file exists, and is a library for this machine.".into();
            }
            bail!("{} did not load in the arm '{name}'\n{causes}", described(entry));
        }
        if let Some(&entry) = own.first().filter(|_| self.arm.role != Role::Plain) {
            self.check_reach(entry, cpu, host)?;
        }
        self.why_idle()
    }

    /// Each file that a loader mapped, spelt as it was asked for.
    fn loaded(&self) -> Result<BTreeSet<PathBuf>> {
        let mut files = BTreeSet::new();
        for log in fs::read_dir(self.arm.own_file("loader"))? {
            let log = fs::read(log?.path())?;
            let log = String::from_utf8_lossy(&log);
            let mapped = log.lines().filter(|line| line.ends_with("generating link map"));
            files.extend(mapped.filter_map(|line| Some(line.split_once("file=")?.1.rsplit_once(" [")?.0.into())));
        }
        Ok(files)
    }

    fn check_reach(&self, entry: &Path, cpu: Duration, host: &Host) -> Result<()> {
        let (name, real) = (&self.arm.name, entry.canonicalize().ok());
        let is_ours =
            |file: &PathBuf| if self.arm.has_shim() { library::is_shim(file) } else { Some(file) == real.as_ref() };
        if let Some(program) = self.dominant(cpu, |sighting| !sighting.files.iter().any(is_ours)) {
            let mut causes = program::obstacles_to_running(program.as_os_str());
            if causes.is_empty() {
                causes.push(Cause::named("not-loaded"));
            }
            let (library, causes) = (described(entry), listed(&causes));
            bail!("in the arm '{name}', {library} did not load in {program:?}, which does most of the work\n{causes}");
        }
        let programs: BTreeSet<_> = self.processes.values().map(|sighting| &sighting.program).collect();
        let overrides = |program: &&PathBuf| {
            self.arm.role == Role::Peer
                && Binary::inspect(program, host.thp.huge_page_bytes).is_ok_and(|binary| binary.exports_malloc)
        };
        let overriding: Vec<_> = programs.into_iter().filter(overrides).collect();
        if let Some(program) = self.dominant(cpu, |sighting| overriding.contains(&&sighting.program)) {
            bail!(
                "the peer '{name}' does not provide malloc to {program:?}, which has its own and does most of the work"
            );
        }
        Ok(())
    }

    /// The busiest of the chosen programs, if between them they used most of `cpu`.
    fn dominant(&self, cpu: Duration, chosen: impl Fn(&Sighting) -> bool) -> Option<&Path> {
        let chosen: Vec<_> = self.processes.values().filter(|sighting| chosen(sighting)).collect();
        let seconds =
            chosen.iter().map(|sighting| sighting.ticks).sum::<u64>() as f64 / procfs::ticks_per_second() as f64;
        let busiest = chosen.into_iter().max_by_key(|sighting| sighting.ticks)?;
        (cpu >= LEAST_CPU && seconds > MOSTLY * cpu.as_secs_f64()).then_some(&busiest.program)
    }

    /// A shim that loaded and stood aside is a fair thing to measure, but rarely what was meant.
    fn why_idle(&self) -> Result<Option<String>> {
        let records = Report::appended(&self.arm.own_file("report"), 0)?.records;
        let busiest = records.iter().max_by(|one, other| one.cpu_seconds.total_cmp(&other.cpu_seconds));
        let asked_for = |state: &str| state == "off" && self.arm.settings.contains_key("HUGESHIM");
        Ok(busiest.filter(|record| !record.is_active() && !asked_for(&record.state)).map(|record| {
            let (program, cause) = (text::name(&record.program), Cause::named(&record.state));
            format!(
                "in the arm '{}', the shim did nothing in {program}. {} {}",
                self.arm.name, cause.meaning, cause.remedy
            )
        }))
    }
}

fn described(entry: &Path) -> String {
    if library::is_shim(entry) { "the shim".into() } else { format!("{entry:?}") }
}
