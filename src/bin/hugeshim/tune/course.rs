//! The real track: it makes each candidate an arm, and runs it as `ab` would.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::candidates::Candidate;
use super::race::{Lap, Track};
use super::syntax::Args;
use crate::ab::arm::{Arm, Role};
use crate::ab::check;
use crate::ab::execute::{Bench, Job, Overdue, Run, SHARING};
use crate::ab::plan::Method;
use crate::ab::results::Sample;
use crate::ab::stats;
use crate::ab::syntax::ArmSpec;
use crate::host::Host;
use crate::profile::Profile;
use crate::report::Record;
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
    method: Method,
    folder: &'a Path,
    bench: Bench<'a>,
    deadline: Instant,
    /// The candidates so far. `arms` and `standings` are in the same order.
    candidates: Vec<Candidate>,
    arms: Vec<Arm>,
    standings: Vec<Standing>,
    /// The time that runs have taken, with their preparation.
    spent: Duration,
    stock_time: Duration,
    progress: ProgressBar,
}

#[derive(Default)]
struct Standing {
    /// Of the latest run.
    seconds: f64,
    peaks: Vec<f64>,
    /// Once unfit, always unfit: a failure that comes only now and then must not get a second chance.
    unfit: Option<String>,
}

impl<'a> Course<'a> {
    pub fn new(args: &'a Args, start: &'a Profile, host: &'a Host, folder: &'a Path) -> Result<Self> {
        let method = if args.together { Method::Together } else { Method::Wall };
        method.check_paths(&args.same)?;
        let job = Job { command: &args.command, prepare: args.prepare.as_deref(), same: &args.same, method };
        let (mut bench, deadline) = (Bench::new(job, host)?, Instant::now() + args.time_limit);
        bench.deadline = Some(deadline);
        let style = ProgressStyle::with_template("{spinner} {pos} runs in {elapsed}  {wide_msg}").expect("it is valid");
        let progress = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        let (candidates, arms, standings, spent, stock_time) = Default::default();
        Ok(Self {
            args,
            start,
            method,
            folder,
            bench,
            deadline,
            candidates,
            arms,
            standings,
            spent,
            stock_time,
            progress,
        })
    }

    /// Checks the command as `ab` does. It returns stock's run, and the records of a run with the default settings.
    pub fn survey(&mut self) -> Result<(Sample, Vec<Record>)> {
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
        let at_once = if self.method == Method::Wall { 1 } else { MOST_AT_ONCE };
        self.bench.supply(self.args.pages, [std::iter::repeat_n(larger, at_once)].into_iter())?;
        self.judge(shim, run)?;
        Ok((sample, self.arms[shim].records()?))
    }

    /// The median over all its runs.
    pub fn peak_bytes(&self, candidate: &Candidate) -> Option<u64> {
        let peaks = &self.standings[self.candidates.iter().position(|known| known == candidate)?].peaks;
        (!peaks.is_empty()).then(|| stats::median(peaks.iter().copied()) as u64)
    }

    pub fn warnings(&self) -> &[String] {
        &self.bench.warnings
    }

    /// A candidate runs from a profile on disk, so that what is measured is what the user gets.
    fn enter(&mut self, candidate: &Candidate) -> Result<usize> {
        if let Some(known) = self.candidates.iter().position(|known| known == candidate) {
            return Ok(known);
        }
        let (index, mut spec, mut role) = (self.arms.len(), ArmSpec::default(), Role::Stock);
        if let Candidate::Shim(profile) = candidate {
            let file = self.folder.join("candidate.toml");
            std::fs::write(&file, self.start.with(&profile.rules).to_toml())?;
            let path = file.to_str().context("TMPDIR must be UTF-8")?;
            spec.settings.push((environment::PROFILE.into(), path.into()));
            role = Role::Shim;
        }
        self.arms.push(Arm::new(role, candidate.name(), &spec, &self.args.options, self.folder, index)?);
        self.candidates.push(candidate.clone());
        self.standings.push(Standing::default());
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
                standing.seconds = if self.method == Method::Wall { sample.wall_seconds } else { sample.cpu_seconds };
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
        let mut order: Vec<_> =
            indexes.iter().copied().filter(|&index| self.standings[index].unfit.is_none()).collect();
        fastrand::shuffle(&mut order);
        for group in self.method.groups(&order) {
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
