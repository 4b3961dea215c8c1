//! Follows many processes from one thread, and finds those that join them.

use std::collections::HashSet;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use anyhow::Result;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::target::{BUSY_NAP, Target, next_tick};
use super::terms::Terms;
use super::totals::Totals;
use crate::host::program::Binaries;
use crate::host::select::{Family, Selection};
use crate::host::{proc, thread_time};
use crate::text;

/// A search for new processes is followed by this many times its cost, which keeps it to 0.25% of a core.
const SEARCH_FACTOR: u32 = 400;
/// Where processes come from outside those that are followed, there is no sign of them to wait for.
const SEARCH_NAP: Duration = Duration::from_millis(500);

pub struct Follower {
    pub terms: Terms,
    pub targets: Vec<Target>,
    /// Of the programs that have ended.
    pub totals: Totals,
    selection: Selection,
    family: Family,
    /// Those that the last search found, whether or not they could be followed.
    found: HashSet<i32>,
    /// The earliest time of the next search. There is none before the first.
    next_search: Option<Instant>,
    /// Some process has run since the last search, so there may be a new child.
    may_have_forked: bool,
    binaries: Binaries,
    epoch: Instant,
}

impl Follower {
    pub fn new(terms: Terms, selection: Selection) -> Self {
        // Each process takes two descriptors. One that finds none left says so.
        let _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
        let (targets, totals, family, found, binaries) = Default::default();
        let (next_search, may_have_forked, epoch) = (None, true, Instant::now());
        Self { terms, targets, totals, selection, family, found, next_search, may_have_forked, binaries, epoch }
    }

    pub fn add(&mut self, pid: i32) -> Result<()> {
        if self.found.insert(pid) {
            let target = Target::open(pid)?;
            // Under `run`, a process that is out of reach now may not be after its next exec.
            self.terms.is_explicit.then(|| target.check(&self.terms)).transpose()?;
            self.targets.push(target);
        }
        Ok(())
    }

    fn pids(&self) -> impl Iterator<Item = i32> {
        self.targets.iter().map(|target| target.handle.process.pid)
    }

    /// Whether processes can join that descend from none of the others.
    fn is_open(&self) -> bool {
        !self.selection.name.is_empty() || !self.selection.cgroup.is_empty()
    }

    /// Adds the processes that have joined the selection, and returns why any could not be.
    pub fn search(&mut self) -> Vec<anyhow::Error> {
        let (started, mut found) = (thread_time(), self.selection.matches());
        found.extend(self.pids());
        if self.selection.tree {
            // `run` adopts the orphans of its command.
            let adopter = (!self.terms.is_explicit).then(|| std::process::id().cast_signed());
            found.extend(self.family.descendants(found.iter().copied().chain(adopter).collect()));
        }
        // The first search reads every process, and the others only those that are new.
        let rest = if self.next_search.is_some() { (thread_time() - started) * SEARCH_FACTOR } else { Duration::ZERO };
        (self.next_search, self.may_have_forked) = (Some(Instant::now() + rest), false);
        // Many end before they can be held, which is no failure.
        let is_running = |pid| proc::open(pid).and_then(|it| Ok(it.stat()?.vsize > 0)).unwrap_or(false);
        let failures = found.iter().filter_map(|&pid| self.add(pid).err().filter(|_| is_running(pid))).collect();
        self.found = found.into_iter().collect();
        failures
    }

    pub fn may_grow(&self) -> bool {
        self.selection.tree || self.is_open()
    }

    fn search_time(&self) -> Option<Instant> {
        let nap = if self.selection.tree && self.may_have_forked { BUSY_NAP } else { SEARCH_NAP };
        let is_wanted = self.is_open() || self.selection.tree && self.may_have_forked;
        let tick = next_tick(self.epoch, nap);
        (is_wanted && !self.terms.is_once).then(|| self.next_search.map_or(tick, |earliest| earliest.max(tick)))
    }

    /// Gives each process that is due its turn.
    pub fn round(&mut self) {
        let now = Instant::now();
        for target in self.targets.iter_mut().filter(|target| target.due <= now) {
            let cpu = target.pulse.cpu;
            self.totals.extend(target.turn(self.epoch, &self.terms, &mut self.binaries));
            self.may_have_forked |= target.pulse.cpu > cpu;
        }
    }

    /// Sleeps until there is more to do. Returns false if there will be none, or if `stop` has become readable.
    pub fn wait(&mut self, stop: BorrowedFd) -> bool {
        if self.terms.is_once && self.targets.iter().all(|target| target.is_settled) {
            return false;
        }
        let search = self.search_time();
        let wake = self.targets.iter().map(|target| target.due).chain(search).min();
        let mut watched: Vec<_> = self.targets.iter().map(|target| target.handle.ending()).collect();
        watched.push(PollFd::new(stop, PollFlags::POLLIN));
        // An interrupted wait shows no events, and is only short.
        let _ = ppoll(&mut watched, wake.map(|wake| wake.saturating_duration_since(Instant::now()).into()), None);
        let mut events = watched.iter().map(|it| it.any() == Some(true)).collect::<Vec<_>>().into_iter();
        for ended in self.targets.extract_if(.., |_| events.next() == Some(true)) {
            self.totals.extend(ended.finish(&self.terms));
            self.may_have_forked = true;
        }
        if events.next() == Some(true) {
            return false;
        }
        if self.targets.is_empty() && !self.terms.is_once || search.is_some_and(|time| time <= Instant::now()) {
            let failures = self.search();
            failures.iter().filter(|_| self.terms.is_explicit).for_each(|error| text::warn(&format!("{error:#}")));
        }
        !self.targets.is_empty()
    }

    pub fn finish(mut self) -> Totals {
        self.totals.extend(self.targets.into_iter().filter_map(|target| target.finish(&self.terms)));
        self.totals
    }
}
