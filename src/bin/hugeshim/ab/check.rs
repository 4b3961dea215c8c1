//! Refuses an experiment whose arms are not what they claim to be.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, bail, ensure};
use procfs::process::{MMapPath, Process};

use super::arm::{Arm, Role, asks_for_huge_pages};
use crate::cause::Cause;
use crate::host::elf::Binary;
use crate::host::pools::Pool;
use crate::host::{Host, program};
use crate::report::Record;
use crate::{environment, in_arm, library, text};

/// With more of the CPU time than this in programs that a library cannot reach, the arms are as good as the same.
const MOSTLY: f64 = 0.75;
/// CPU time is seen in clock ticks, so a share of less than this says nothing.
const LEAST_CPU: Duration = Duration::from_millis(50);

/// The error for an arm whose library cannot reach the command's work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotLoaded(String);

/// What would spoil any experiment.
pub fn surroundings(host: &Host) -> Result<()> {
    if let Some(cause) = host.thp.unavailable().filter(|_| !Pool::all().iter().any(Pool::can_serve)) {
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
    ensure!(
        !asks_for_huge_pages(&env::var_os("GLIBC_TUNABLES").unwrap_or_default()),
        "GLIBC_TUNABLES turns on huge pages, and would leak into the stock arm. Unset it, and use --peer glibc"
    );
    Ok(())
}

fn listed(causes: &[Cause]) -> String {
    causes.iter().map(Cause::paragraph).collect::<String>().trim_end().into()
}

/// The loader ignores a preload that it cannot load, so each arm's are tried on this program.
pub fn preloads(arm: &Arm) -> Result<()> {
    let output = arm.command(&[env::current_exe()?.into(), "--version".into()]).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    if let Some(complaint) = stderr.lines().find(|line| line.contains("cannot be preloaded")) {
        bail!("a library did not load in the arm '{}'\n  {}", text::printable(&arm.name), text::printable(complaint));
    }
    Ok(())
}

/// Watches an arm's untimed first run. The shim's report tells whether it was loaded, even into the briefest process; a
/// look at the live processes tells whether a library reached the ones that did the work.
pub struct Witness<'a> {
    arm: &'a Arm,
    processes: HashMap<i32, Sighting>,
    /// Those that the processes worked in.
    pub folders: BTreeSet<PathBuf>,
}

struct Sighting {
    name: String,
    program: PathBuf,
    ticks: u64,
    files: BTreeSet<PathBuf>,
    preload: OsString,
}

impl<'a> Witness<'a> {
    pub fn new(arm: &'a Arm) -> Self {
        Self { arm, processes: HashMap::new(), folders: BTreeSet::new() }
    }

    pub fn poll(&mut self, tree: &[Process]) {
        for process in tree {
            self.folders.extend(process.cwd());
            let preload = process.environ().ok().and_then(|mut all| all.remove(OsStr::new("LD_PRELOAD")));
            let Ok(stat) = process.stat() else { continue };
            let (name, ticks) = (stat.comm, stat.utime + stat.stime);
            // The program is read last: a process that has begun to exit has none, and has lost its mappings too.
            let (Ok(maps), Ok(program)) = (process.maps(), process.exe()) else {
                // Its final time belongs to the last sighting, unless that was of the loader or of an earlier program.
                if let Some(last) = self.processes.get_mut(&process.pid).filter(|it| it.ticks > 0 && it.name == name) {
                    last.ticks = ticks;
                }
                continue;
            };
            let file = |path| if let MMapPath::Path(path) = path { Some(path) } else { None };
            let files = maps.into_iter().filter_map(|map| file(map.pathname)).collect();
            self.processes
                .insert(process.pid, Sighting { name, program, ticks, files, preload: preload.unwrap_or_default() });
        }
    }

    /// Refuses the arm, or returns what the user should know about it.
    pub fn judge(&self, arms: &[Arm], command: &OsStr, cpu: Duration, host: &Host) -> Result<Option<String>> {
        let records = self.arm.records()?;
        self.check_leaks(arms, &records)?;
        // Neither needs a preload.
        if self.arm.has_glibc_tunable() || self.arm.launcher.is_some() {
            return Ok(self.why_idle(&records));
        }
        // A static program may start dynamic ones, and a sandboxed one writes no record, so neither sign is enough alone.
        if self.arm.has_shim() && records.is_empty() {
            let causes = program::obstacles_to_running(command);
            let message = format!("the shim did not load in the arm '{}'\n{}", self.arm.name, listed(&causes));
            ensure!(causes.is_empty(), NotLoaded(message));
        }
        if let Some(&entry) = self.arm.preloads().first().filter(|_| self.arm.role != Role::Plain) {
            self.check_reach(entry, cpu, host)?;
        }
        Ok(self.why_idle(&records))
    }

    fn check_leaks(&self, arms: &[Arm], records: &[Record]) -> Result<()> {
        let name = &self.arm.name;
        // A command that clears its environment loses the report, and what we tell a launcher inside it.
        let seen = self.processes.values().find(|sighting| sighting.files.iter().any(|file| library::is_shim(file)));
        let program = records.first().map(|record| &record.program).or(seen.map(|sighting| &sighting.name));
        if let Some(program) = program.filter(|_| !self.arm.preloads().into_iter().any(library::is_shim)) {
            bail!(
                "a preload leaked into the {name} arm: the command itself loads the shim into {program:?}. Let it do so \
                 through the launcher, and pass {} on to that",
                in_arm::VARIABLE
            );
        }
        let others: Vec<_> = arms.iter().flat_map(Arm::preloads).collect();
        for sighting in self.processes.values().filter(|_| self.arm.role == Role::Stock) {
            if let Some(leak) = library::preload_entries(&sighting.preload).find(|entry| others.contains(entry)) {
                bail!("a preload leaked into the {name} arm: the command itself puts {leak:?} in LD_PRELOAD");
            }
        }
        Ok(())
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
            let library = if library::is_shim(entry) { "the shim".into() } else { format!("{entry:?}") };
            let causes = listed(&causes);
            bail!(NotLoaded(format!(
                "in the arm '{name}', {library} did not load in {program:?}, which does most of the work\n{causes}"
            )));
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
    fn why_idle(&self, records: &[Record]) -> Option<String> {
        let busiest = records.iter().max_by(|one, other| one.cpu_seconds.total_cmp(&other.cpu_seconds));
        let asked_for = |state: &str| {
            state == "off"
                && ["HUGESHIM", environment::PROFILE].iter().any(|&name| self.arm.settings.contains_key(name))
        };
        let had_pool = |record: &Record| record.state.starts_with("thp-") && record.huge_bytes > 0;
        busiest.filter(|record| !record.is_active() && !had_pool(record) && !asked_for(&record.state)).map(|record| {
            let (program, cause) = (text::name(&record.program), Cause::named(&record.state));
            format!(
                "in the arm '{}', the shim did nothing in {program}. {} {}",
                self.arm.name, cause.meaning, cause.remedy
            )
        })
    }
}
