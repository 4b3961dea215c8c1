//! The real track: it makes each candidate an arm, and runs it as `ab` would.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::ProgressBar;

use super::candidates::{Candidate, Program, busy_programs};
use super::race::{Lap, Track};
use super::syntax::Args;
use crate::ab::arm::{Arm, Role};
use crate::ab::check;
use crate::ab::execute::{Bench, Run, SHARING};
use crate::ab::experiment::progress;
use crate::ab::interrupt::Overdue;
use crate::ab::places::Places;
use crate::ab::plan::Method;
use crate::ab::results::Sample;
use crate::ab::stats;
use crate::ab::syntax::ArmSpec;
use crate::host::Host;
use crate::profile::Profile;
use crate::{environment, text};

/// A run is taken to hang after this many times stock's, and a margin for a machine that stalls.
const PATIENCE: u32 = 10;
const STALL: Duration = Duration::from_secs(10);
/// The largest field, for the memory that it needs when it runs together.
const MOST_AT_ONCE: usize = 7;

pub struct Course<'a> {
    args: &'a Args,
    /// The user's profile, to which each candidate adds its rules.
    start: &'a Profile,
    /// It is dropped first, so that no server outlives its folder.
    pub bench: Bench<'a>,
    places: Places,
    deadline: Instant,
    /// Both have each candidate so far, in the same order.
    arms: Vec<Arm>,
    standings: Vec<Standing>,
    /// Those in the latest round.
    field: Vec<usize>,
    /// The time that runs have taken, with their preparation.
    spent: Duration,
    stock_time: Duration,
    progress: ProgressBar,
}

struct Standing {
    candidate: Candidate,
    /// Of the latest run.
    seconds: f64,
    peaks: Vec<f64>,
    /// Once unfit, always unfit: a failure that comes only now and then must not get a second chance.
    unfit: Option<String>,
}

impl<'a> Course<'a> {
    pub fn new(args: &'a Args, start: &'a Profile, host: &'a Host) -> Result<Self> {
        let deadline = Instant::now() + args.time_limit;
        Ok(Self {
            args,
            start,
            bench: Bench::new(&args.work, host, Some(deadline))?,
            places: Places::new(args.work.load.is_some())?,
            deadline,
            arms: Vec::new(),
            standings: Vec::new(),
            field: Vec::new(),
            spent: Duration::ZERO,
            stock_time: Duration::ZERO,
            progress: progress("{spinner} {pos} runs in {elapsed}  {wide_msg}"),
        })
    }

    /// Checks the command as `ab` does. It returns stock's run, and the programs that are worth tuning.
    pub fn survey(&mut self) -> Result<(Sample, Vec<Program>)> {
        let (stock, shim) = (self.enter(&Candidate::Stock)?, self.enter(&Candidate::Shim(Profile::default()))?);
        check::preloads(&self.arms[shim])?;
        let start = Instant::now();
        let sample = self.bench.check(&self.arms[stock], &self.arms)??;
        self.count(1, start);
        self.judge(stock, Ok(sample.clone()))?;
        self.stock_time = Duration::from_secs_f64(sample.wall_seconds);

        let start = Instant::now();
        let run = self.bench.check(&self.arms[shim], &self.arms)?;
        self.count(1, start);
        let larger = run.as_ref().ok().filter(|it| it.peak_bytes > sample.peak_bytes).unwrap_or(&sample);
        let at_once = if self.args.work.method() == Method::Wall { 1 } else { MOST_AT_ONCE };
        self.bench.supply(vec![vec![larger; at_once]])?;
        self.judge(shim, run)?;
        if self.args.work.load.is_some() {
            // A live server has written no records, and many rewrite their names.
            let is_thp_disabled = self.bench.server_disables_thp(&self.arms[shim]);
            return Ok((sample, vec![Program { is_thp_disabled, ..Program::all() }]));
        }
        Ok((sample, busy_programs(&self.arms[shim].records()?)))
    }

    /// The median over all its runs.
    pub fn peak_bytes(&self, candidate: &Candidate) -> Option<u64> {
        let peaks = &self.standings.iter().find(|known| known.candidate == *candidate)?.peaks;
        (!peaks.is_empty()).then(|| stats::median(peaks.iter().copied()) as u64)
    }

    /// A candidate runs from a profile on disk, so that what is measured is what the user gets.
    fn enter(&mut self, candidate: &Candidate) -> Result<usize> {
        if let Some(known) = self.standings.iter().position(|known| known.candidate == *candidate) {
            return Ok(known);
        }
        let (index, mut spec, mut role) = (self.arms.len(), ArmSpec::default(), Role::Stock);
        if let Candidate::Shim(profile) = candidate {
            let file = self.places.folder.path().join("candidate.toml");
            std::fs::write(&file, self.start.with(&profile.rules).to_toml())?;
            spec.settings.push((environment::PROFILE.into(), file.to_string_lossy().into()));
            role = Role::Shim;
        }
        self.arms.push(Arm::new(role, candidate.name(), &spec, &self.args.options, self.places.add()?)?);
        self.standings.push(Standing { candidate: candidate.clone(), seconds: 0.0, peaks: Vec::new(), unfit: None });
        Ok(index)
    }

    fn count(&mut self, runs: usize, start: Instant) {
        self.spent += start.elapsed();
        self.progress.inc(runs as u64);
    }

    /// What is wrong with stock is wrong with the command, and ends the search.
    fn judge(&mut self, index: usize, run: Run) -> Result<()> {
        let within_limit = |sample: Sample| match sample.peak_bytes.zip(self.args.max_memory) {
            Some((peak, limit)) if peak > limit => {
                let name = &sample.arm;
                anyhow::bail!("'{name}' held {}, and --max-memory is {}", text::size(peak), text::size(limit))
            }
            _ => Ok(sample),
        };
        let standing = &mut self.standings[index];
        match run.and_then(within_limit) {
            Ok(sample) => {
                standing.peaks.extend(sample.peak_bytes.map(|bytes| bytes as f64));
                standing.seconds = sample.get(self.args.work.measures()).expect("every run has its times");
            }
            Err(error) if self.arms[index].role == Role::Stock => return Err(error),
            Err(error) => {
                // The news names the candidate already, and unlike an arm of `ab` it has not passed alone.
                let name = format!("'{}'", self.arms[index].name);
                let why =
                    format!("{error:#}").replace(SHARING, "the command").replace(&format!(" in the arm {name}"), "");
                standing.unfit = Some(why.replace(&name, "it"));
            }
        }
        Ok(())
    }
}

impl Track for Course<'_> {
    fn round(&mut self, field: &[&Candidate]) -> Result<Option<Vec<Lap>>> {
        let indexes: Vec<_> = field.iter().map(|candidate| self.enter(candidate)).collect::<Result<_>>()?;
        // Servers are compared only with others of the same age, so a newcomer restarts them all.
        let has_newcomer = indexes.iter().any(|index| !self.field.contains(index));
        let kept: Vec<_> = indexes.iter().filter(|_| !has_newcomer).map(|&index| &self.arms[index]).collect();
        self.bench.stop_servers_except(&kept);
        self.field.clone_from(&indexes);
        let is_fit = |index: &usize| self.standings[*index].unfit.is_none();
        let mut order = Vec::new();
        for index in indexes.iter().copied().filter(is_fit).collect::<Vec<_>>() {
            match self.bench.start_server(&self.arms[index]) {
                Err(error) if error.is::<Overdue>() => return Ok(None),
                Ok(Err(failure)) => self.judge(index, Err(failure))?,
                Ok(Ok(())) => order.push(index),
                Err(error) => return Err(error),
            }
        }
        fastrand::shuffle(&mut order);
        for group in self.args.work.method().groups(&order) {
            let arms: Vec<_> = group.iter().map(|&index| &self.arms[index]).collect();
            self.progress.set_message(arms.iter().map(|arm| arm.name.as_str()).collect::<Vec<_>>().join(", "));
            // Among arms that run together, the one that hangs cannot be told.
            self.bench.patience = (group.len() == 1).then_some(self.stock_time * PATIENCE + STALL);
            let start = Instant::now();
            let runs = match self.bench.measure(&arms) {
                Err(error) if error.is::<Overdue>() && Instant::now() >= self.deadline => return Ok(None),
                Err(error) if error.is::<Overdue>() => vec![Err(error)],
                runs => runs?,
            };
            self.count(group.len(), start);
            for (&index, run) in group.iter().zip(runs) {
                self.judge(index, run)?;
            }
        }
        let lap = |index: usize| self.standings[index].unfit.clone().map_or(Ok(self.standings[index].seconds), Err);
        Ok(Some(indexes.into_iter().map(lap).collect()))
    }

    fn runs_left(&self) -> usize {
        let left = self.deadline.saturating_duration_since(Instant::now());
        (left.div_duration_f64(self.spent) * self.progress.position() as f64) as usize
    }

    fn tell(&self, news: &str) {
        // There is nowhere to report a failure to write to standard error.
        let _ = self.progress.suspend(|| writeln!(io::stderr(), "{news}"));
    }
}
