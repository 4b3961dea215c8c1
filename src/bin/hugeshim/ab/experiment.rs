//! Carries out a plan: a checking run, the warm-up, and then the timed rounds, each in a new random order.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::arm::Role;
use super::check::{self, NotLoaded};
use super::execute::Bench;
use super::pages::IDLENESS;
use super::plan::{Method, Pairing, Plan};
use super::results::{self, Sample};
use super::stats::Estimate;
use super::stopping::{self, Stop, Stopping, USUAL_RUNS};
use super::syntax::{Args, Pages};
use crate::host::Host;
use crate::text;

const TRY_THE_TUNABLE: &str = "`--peer glibc` measures glibc's own tunable, which needs no preload.";

pub fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("it is valid");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}

pub struct Experiment<'a> {
    pub args: &'a Args,
    pub plan: &'a mut Plan,
    pub bench: Bench<'a>,
    pub stopping: Stopping,
    pub progress: ProgressBar,
    /// Each arm's first run.
    first: Vec<Sample>,
    /// Samples that are paired with each other.
    pub blocks: Vec<Vec<Sample>>,
}

impl<'a> Experiment<'a> {
    pub fn new(args: &'a Args, plan: &'a mut Plan, host: &'a Host) -> Result<Self> {
        let stopping = Stopping::new(args);
        let bench = Bench::new(&args.work, host, stopping.deadline)?;
        let progress = progress("{msg:10} {wide_bar} {pos}/{len}, {eta} left");
        Ok(Self { args, plan, bench, stopping, progress, first: Vec::new(), blocks: Vec::new() })
    }

    pub fn run(&mut self) -> Result<Stop> {
        self.begin("checking", self.plan.arms.len());
        self.check()?;
        let round = self.expected_round();
        self.tell(&self.stopping.forecast(round));

        let (arms, more) = (self.plan.arms.len(), self.args.warmup.saturating_sub(1) as usize);
        self.begin("warming up", arms * more);
        for arm in (0..more).flat_map(|_| 0..arms) {
            self.measure(&[arm])?;
            self.progress.inc(1);
        }
        let blocks = self.plan.blocks();
        let groups = blocks.iter().flat_map(|block| self.plan.method.groups(block));
        self.bench.supply(groups.map(|group| group.iter().map(|&arm| &self.first[arm]).collect()).collect())?;

        let most = self.stopping.allowed(0, round);
        self.begin("measuring", if self.stopping.width.is_some() { most.min(USUAL_RUNS) } else { most });
        self.run_rounds()
    }

    /// Each arm's first run. Where the shim cannot load, an arm that nobody asked for gives way to those that were.
    fn check(&mut self) -> Result<()> {
        let is_implied = self.args.a.is_none() && self.args.b.is_empty() && !self.args.ablate;
        self.plan.arms.iter().try_for_each(check::preloads)?;
        while let Some(arm) = self.plan.arms.get(self.first.len()) {
            let may_go = is_implied && arm.role == Role::Shim;
            match self.bench.check(arm, &self.plan.arms) {
                Err(error) if may_go && error.is::<NotLoaded>() => {
                    ensure!(self.plan.leave_out(self.first.len()), "{error}\n{TRY_THE_TUNABLE}");
                    self.bench.stop_servers_except(&self.plan.arms.iter().collect::<Vec<_>>());
                    let why = error.to_string().lines().take(2).map(str::trim).collect::<Vec<_>>().join("; ");
                    self.bench.warnings.push(format!("an arm was left out: {why}"));
                }
                run => self.first.push(run??),
            }
            self.progress.inc(1);
        }
        Ok(())
    }

    /// Arms that run at once wait together, but take turns on their one core.
    fn expected_round(&self) -> Duration {
        let idle = if self.args.work.pages == Pages::Idle { IDLENESS } else { Duration::ZERO };
        let expected = |group: &[usize]| {
            let runs = || group.iter().map(|&arm| &self.first[arm]);
            let cpu = if self.plan.method == Method::Wall { 0.0 } else { runs().map(|run| run.cpu_seconds).sum() };
            let running = runs().map(|run| run.wall_seconds).fold(cpu, f64::max);
            idle + self.bench.preparing * group.len() as u32 + Duration::from_secs_f64(running)
        };
        self.plan.blocks().iter().flat_map(|block| self.plan.method.groups(block)).map(expected).sum()
    }

    fn run_rounds(&mut self) -> Result<Stop> {
        let start = Instant::now();
        for done in 1..self.stopping.most_rounds {
            self.run_round()?;
            let round = start.elapsed() / done as u32;
            if self.is_narrow(done, round) {
                return Ok(Stop::Width);
            }
            if self.stopping.allowed(done, round) == done {
                return Ok(Stop::TimeLimit);
            }
        }
        self.run_round().map(|()| Stop::Runs)
    }

    fn run_round(&mut self) -> Result<()> {
        let (mut blocks, method) = (self.plan.blocks(), self.plan.method);
        fastrand::shuffle(&mut blocks);
        for block in &mut blocks {
            fastrand::shuffle(block);
            let samples: Vec<_> = method.groups(block).map(|group| self.measure(group)).collect::<Result<_>>()?;
            self.blocks.push(samples.concat());
        }
        self.progress.inc(1);
        Ok(())
    }

    /// Whether every interval is as narrow as asked. If not, the forecast is renewed.
    fn is_narrow(&self, done: usize, round: Duration) -> bool {
        let Some(wanted) = self.stopping.width.filter(|_| stopping::is_time_to_look(done)) else { return false };
        let speedup = |&Pairing { baseline, arm }| {
            let (arms, metric) = (&self.plan.arms, self.args.work.measures());
            self.stopping.confidence().ratio(&results::pairs(&self.blocks, &arms[baseline], &arms[arm], metric))
        };
        let widest = self.plan.pairings.iter().filter_map(speedup).map(Estimate::width).fold(0.0, f64::max);
        let (needed, allowed) = (stopping::rounds_needed(done, widest, wanted), self.stopping.allowed(done, round));
        self.progress.set_length(needed.min(allowed) as u64);
        if done == USUAL_RUNS && widest > wanted {
            let more = stopping::cost(needed.saturating_sub(done), round);
            let beyond = if needed > allowed { ", which is beyond the limit" } else { "" };
            self.tell(&format!("the interval is {widest:.3} wide so far, and may need another {more}{beyond}"));
        }
        widest <= wanted
    }

    fn measure(&mut self, group: &[usize]) -> Result<Vec<Sample>> {
        self.bench.measure(&group.iter().map(|&arm| &self.plan.arms[arm]).collect::<Vec<_>>())?.into_iter().collect()
    }

    fn begin(&self, stage: &'static str, steps: usize) {
        self.progress.reset();
        self.progress.set_length(steps as u64);
        self.progress.set_message(stage);
    }

    fn tell(&self, news: &str) {
        self.progress.suspend(|| text::note(news));
    }
}
