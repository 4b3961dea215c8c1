//! Carries out a plan: a checking run, the warm-up, and then the timed rounds, each in a new random order.

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::arm::Role;
use super::check::{self, NotLoaded};
use super::execute::{Bench, Job};
use super::plan::Plan;
use super::results::Sample;
use super::syntax::Args;
use crate::host::Host;

const TRY_THE_TUNABLE: &str = "`--peer glibc` measures glibc's own tunable, which needs no preload.";

pub struct Experiment<'a> {
    args: &'a Args,
    plan: &'a mut Plan,
    bench: Bench<'a>,
    progress: ProgressBar,
    /// Samples that are paired with each other.
    blocks: Vec<Vec<Sample>>,
}

impl<'a> Experiment<'a> {
    pub fn new(args: &'a Args, plan: &'a mut Plan, host: &'a Host) -> Result<Self> {
        let job =
            Job { command: &args.command, prepare: args.prepare.as_deref(), same: &args.same, method: plan.method };
        let bench = Bench::new(job, host)?;
        let runs = plan.arms.len() * args.warmup.max(1) as usize + plan.blocks().concat().len() * args.runs as usize;
        let style =
            ProgressStyle::with_template("{msg:10} {wide_bar} {pos}/{len} runs, {eta} left").expect("it is valid");
        let progress = ProgressBar::new(runs as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { args, plan, bench, progress, blocks: Vec::new() })
    }

    pub fn run(&mut self) -> Result<()> {
        self.progress.set_message("checking");
        let checked = self.check()?;

        self.progress.set_message("warming up");
        for arm in (1..self.args.warmup).flat_map(|_| 0..checked.len()) {
            self.measure(&[arm])?;
        }
        let (mut blocks, method) = (self.plan.blocks(), self.plan.method);
        let groups = blocks.iter().flat_map(|block| method.groups(block));
        self.bench.supply(self.args.pages, groups.map(|group| group.iter().map(|&arm| &checked[arm])))?;

        self.progress.set_message("measuring");
        for _ in 0..self.args.runs {
            fastrand::shuffle(&mut blocks);
            for block in &mut blocks {
                fastrand::shuffle(block);
                let samples: Vec<_> = method.groups(block).map(|group| self.measure(group)).collect::<Result<_>>()?;
                self.blocks.push(samples.concat());
            }
        }
        Ok(())
    }

    /// Each arm's first run. Where the shim cannot load, an arm that nobody asked for gives way to those that were.
    fn check(&mut self) -> Result<Vec<Sample>> {
        let is_implied = self.args.a.is_none() && self.args.b.is_empty() && !self.args.ablate;
        self.plan.arms.iter().try_for_each(check::preloads)?;
        let mut checked = Vec::new();
        while let Some(arm) = self.plan.arms.get(checked.len()) {
            let may_go = is_implied && arm.role == Role::Shim;
            match self.bench.check(arm, &self.plan.arms) {
                Err(error) if may_go && error.is::<NotLoaded>() => {
                    ensure!(self.plan.leave_out(checked.len()), "{error}\n{TRY_THE_TUNABLE}");
                    let why = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
                    self.bench.warnings.push(format!("an arm was left out: {why}"));
                }
                run => checked.push(run??),
            }
            self.progress.inc(1);
        }
        Ok(checked)
    }

    /// Ends every process, and gives up the complete blocks and the warnings.
    pub fn finish(self) -> (Vec<Vec<Sample>>, Vec<String>) {
        (self.blocks, self.bench.warnings)
    }

    fn measure(&mut self, group: &[usize]) -> Result<Vec<Sample>> {
        let runs = self.bench.measure(&group.iter().map(|&arm| &self.plan.arms[arm]).collect::<Vec<_>>())?;
        self.progress.inc(group.len() as u64);
        runs.into_iter().collect()
    }
}
