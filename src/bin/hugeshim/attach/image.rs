//! One program that a process runs, from one `exec` to the next: the passes over its memory, and the work between them.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use anyhow::{Result, ensure};
use hugeshim::settings::program_name;
use procfs::process::{MemoryMap, MemoryMaps, Stat, VmFlags};

use super::areas::{self, Memory};
use super::handle::Handle;
use super::outcome::{Outcome, Work};
use super::pace::{Pulse, Schedule, Signs};
use super::pagemap::Pagemap;
use super::promoter::{Promoter, Spell};
use super::terms::Terms;
use crate::cause::Cause;
use crate::host::program::{Binaries, executable};
use crate::host::{Thp, proc, program, thread_time};
use hugeshim::settings::Mode;

/// The huge pages that are made outside the time account, for each block of the process's greatest size. A table that
/// grows by doubling fills twice its final size.
const LOAN: u64 = 2;
/// A process with more than this in memory has long since mapped its preloads.
const MOST_LOADING: u64 = 2 << 20;

pub struct Image {
    pub layout: [u64; 3],
    argv0: OsString,
    /// Its file shows that it cannot load the shim.
    is_foreign: bool,
    /// Go's heap is out of the shim's sight even where that is loaded.
    is_go: bool,
    floor: u64,
    signs: Signs,
    schedule: Schedule,
    /// There is none below the floor.
    promoter: Option<Promoter>,
    /// The small pages that the last pass found in blocks too thin to promote.
    thin: u64,
    was_on_loan: bool,
    is_making: bool,
    pub outcome: Outcome,
}

/// Where the code and the stack are. An `exec` moves them.
pub fn layout(stat: &Stat) -> [u64; 3] {
    [stat.startcode, stat.endcode, stat.startstack]
}

impl Image {
    pub fn new(handle: &Handle, stat: &Stat, terms: &Terms, binaries: &mut Binaries) -> Self {
        let argv0 = proc::argv0(&handle.process).unwrap_or_else(|| stat.comm.clone().into());
        let (binary, settings) = (executable(stat.pid, &terms.thp, binaries), terms.variables.settings_for(&argv0));
        let (program, policy) = (String::from_utf8_lossy(program_name(argv0.as_bytes())).into(), settings.mode.name());
        Self {
            layout: layout(stat),
            is_foreign: binary.is_some_and(|binary| !program::obstacles(binary).is_empty()),
            is_go: binary.is_some_and(|binary| binary.go),
            floor: if settings.mode == Mode::Always { 0 } else { settings.floor as u64 },
            outcome: Outcome { program, pid: stat.pid, started: stat.starttime, policy, ..Outcome::default() },
            argv0,
            signs: Signs::default(),
            schedule: Schedule::default(),
            promoter: None,
            thin: 0,
            was_on_loan: false,
            is_making: false,
        }
    }

    /// Takes in the counters of a process that has run.
    pub fn update(&mut self, stat: &Stat, terms: &Terms) {
        let page = terms.sizes.page as u64;
        self.signs = Signs { resident: stat.rss * page, faulted: (stat.minflt + stat.majflt) * page };
        (self.outcome.minor_faults, self.outcome.major_faults) = (stat.minflt, stat.majflt);
        // A block that was shared, busy or too dear may no longer be.
        let is_unfinished = |it: &Promoter| self.thin >= terms.sizes.huge as u64 || it.has_leftovers();
        self.schedule.is_stale |= self.promoter.as_ref().is_some_and(is_unfinished);
    }

    pub fn is_left_to_shim(&self) -> bool {
        self.outcome.has_shim && !self.is_go
    }

    /// Makes a pass if one is due, and works on what the last one found. Returns whether there is more to do at once.
    pub fn serve(&mut self, handle: &Handle, pulse: &Pulse, terms: &Terms) -> Result<bool> {
        let is_passing = self.wants_pass(pulse, terms);
        let has_changed =
            is_passing || self.is_making || !pulse.is_idle || self.is_on_loan(pulse, terms) != self.was_on_loan;
        if !has_changed {
            return Ok(false);
        }
        let (started, mut work) = (thread_time(), Work::default());
        if is_passing {
            self.pass(handle, pulse, terms)?;
        }
        let (is_on_loan, looking) = (self.is_on_loan(pulse, terms), thread_time() - started);
        (self.was_on_loan, self.is_making) = (is_on_loan, false);
        if let Some(promoter) = &mut self.promoter {
            self.is_making = promoter.work(Spell { handle, work: &mut work, is_on_loan });
            promoter.charge(if is_on_loan { Duration::ZERO } else { thread_time() - started }, pulse.cpu);
            if work.promoted_bytes > 0 {
                self.schedule.note_progress(promoter.waiting_bytes() == 0);
            }
        }
        let spent = thread_time() - started;
        self.outcome.add(Work { spent, wasted: if work.promoted_bytes > 0 { looking } else { spent }, ..work });
        Ok(self.is_making)
    }

    fn is_on_loan(&self, pulse: &Pulse, terms: &Terms) -> bool {
        (terms.is_explicit || pulse.is_idle) && self.outcome.work.promoted_bytes < LOAN * self.outcome.peak
    }

    fn wants_pass(&self, pulse: &Pulse, terms: &Terms) -> bool {
        let is_large = self.signs.resident >= self.floor || self.promoter.as_ref().is_some_and(Promoter::has_made);
        if self.schedule.is_first() {
            // A program that can load the shim is given the time to do so.
            return terms.is_explicit
                || self.is_foreign
                || self.is_go
                || is_large && self.signs.resident > MOST_LOADING;
        }
        let is_paid = pulse.is_idle || self.promoter.as_ref().is_none_or(Promoter::is_solvent);
        let is_wanted = is_large && is_paid && !(terms.is_once || self.is_making || self.is_left_to_shim());
        is_wanted && self.schedule.is_due(self.signs, terms.sizes.huge as u64, pulse)
    }

    fn pass(&mut self, handle: &Handle, pulse: &Pulse, terms: &Terms) -> Result<()> {
        let started = thread_time();
        // Unlike smaps, this walks no page tables. 32-bit and musl programs map an empty stand-in of the same name.
        self.outcome.has_shim =
            !self.is_foreign && proc::has_shim(&proc::parse::<MemoryMaps>(&handle.process, "maps")?.0);
        if terms.is_explicit || !self.is_left_to_shim() {
            self.survey(handle, terms)?;
        }
        self.schedule.note_pass(self.signs, pulse, thread_time() - started);
        Ok(())
    }

    fn survey(&mut self, handle: &Handle, terms: &Terms) -> Result<()> {
        let (mappings, settings) = (proc::smaps(&handle.process)?, terms.variables.settings_for(&self.argv0));
        ensure!(!mappings.is_empty(), "it has exited");
        let (areas, refused) = areas::find(&handle.process, &mappings, &settings, terms.sizes);
        let memory = Memory::of(&mappings);
        let anonymous = memory.anonymous.bytes as usize;
        self.outcome.read(memory);
        (self.outcome.aside, self.outcome.refused) = (self.reason_to_stand_aside(handle, &mappings, terms), refused);
        self.thin = areas.iter().map(|area| area.small as u64).sum();
        if self.outcome.aside.is_some() {
            self.promoter = None;
        } else if self.outcome.peak >= self.floor {
            let promoter = match &mut self.promoter {
                Some(promoter) => promoter,
                none => {
                    let pagemap = Pagemap::open(&handle.process, terms.sizes)?;
                    none.insert(Promoter::new(&settings, terms.sizes, pagemap, terms.is_dry))
                }
            };
            self.thin = self.thin.saturating_sub(promoter.review(handle, &areas, anonymous)? as u64);
        }
        Ok(())
    }

    fn reason_to_stand_aside(&self, handle: &Handle, mappings: &[MemoryMap], terms: &Terms) -> Option<Cause> {
        let has_userfaultfd = |it: &MemoryMap| it.extension.vm_flags.intersects(VmFlags::UM | VmFlags::UW);
        let checks = [
            (self.is_left_to_shim(), "has-shim"),
            (proc::status_number(&handle.process, "THP_enabled") == Some(0), "thp-disabled"),
            (mappings.iter().any(has_userfaultfd), "userfaultfd"),
        ];
        let of_process = checks.into_iter().find(|&(applies, _)| applies).map(|(_, name)| Cause::named(name));
        let of_settings = terms.variables.turned_off().or_else(|| terms.variables.skips(&self.argv0));
        // Our settings do not reach the shim inside the process.
        let of_settings = of_settings.map(|it| if self.outcome.has_shim { Cause::named("has-shim") } else { it });
        // The host's mode can change while a service is followed.
        Thp::detect().unavailable_on_host().or(of_settings).or(of_process)
    }

    /// `handle` is there if the program still runs.
    pub fn finish(self, handle: Option<&Handle>, terms: &Terms) -> Outcome {
        let mut outcome = self.outcome;
        let live = handle.filter(|_| self.schedule.is_stale && !terms.is_dry);
        if let Some(mappings) = live.and_then(|handle| proc::smaps(&handle.process).ok()) {
            outcome.read(Memory::of(&mappings));
        }
        outcome.held_back.insert(if self.promoter.is_some() { "sparse" } else { "floor" }, self.thin);
        if let Some(promoter) = self.promoter {
            let waiting = outcome.held_back.entry(promoter.hindrance(self.was_on_loan)).or_default();
            *waiting += promoter.waiting_bytes() as u64;
            promoter.refused.iter().for_each(|(name, bytes)| *outcome.refused.entry(name).or_default() += bytes);
        }
        outcome
    }
}
