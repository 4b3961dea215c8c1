//! Carries out a plan: a checking run, the warm-up, and then the timed rounds, each in a new random order.

use std::ffi::OsString;
use std::fs::File;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use procfs::process::Process;

use super::artifact::Artifact;
use super::check::{self, Witness};
use super::memory::Gauge;
use super::options::{Arm, Method, Plan};
use super::pages::{Need, Supply};
use super::process::{Outcome, Runner};
use super::results::Sample;
use super::syntax::{Args, expand};
use super::tree;
use crate::host::Host;
use crate::{ledger, text};

/// How much of a failed command's stderr is shown.
const TAIL_LINES: usize = 10;
const TAIL_WIDTH: usize = 400;
const SHARING: &str = "arms that run at once must not share files or ports (see {tmp}): the command passed alone, but";

pub struct Experiment<'a> {
    args: &'a Args,
    plan: &'a Plan,
    host: &'a Host,
    runner: Runner,
    supply: Supply,
    artifacts: Vec<Artifact>,
    progress: ProgressBar,
    /// Samples that are paired with each other.
    blocks: Vec<Vec<Sample>>,
    warnings: Vec<String>,
}

impl<'a> Experiment<'a> {
    pub fn new(args: &'a Args, plan: &'a Plan, host: &'a Host, runner: Runner) -> Self {
        let runs = plan.arms.len() * args.warmup.max(1) as usize + plan.blocks().concat().len() * args.runs as usize;
        let style =
            ProgressStyle::with_template("{msg:10} {wide_bar} {pos}/{len} runs, {eta} left").expect("it is valid");
        let progress = ProgressBar::new(runs as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let artifacts = args.same.iter().cloned().map(Artifact::new).collect();
        let supply = Supply::default();
        Self { args, plan, host, runner, supply, artifacts, progress, blocks: Vec::new(), warnings: Vec::new() }
    }

    pub fn run(&mut self) -> Result<()> {
        let arms = 0..self.plan.arms.len();
        self.progress.set_message("checking");
        self.plan.arms.iter().try_for_each(check::preloads)?;
        let checked: Vec<_> = arms.clone().map(|arm| self.check(arm)).collect::<Result<_>>()?;

        self.progress.set_message("warming up");
        for arm in (1..self.args.warmup).flat_map(|_| arms.clone()) {
            self.measure(&[arm])?;
        }
        let mut blocks = self.plan.blocks();
        let groups = blocks.iter().flat_map(|block| self.groups(block));
        let need = Need::of(groups.map(|group| group.iter().map(|&arm| &checked[arm])));
        self.supply = Supply::new(self.args.pages, need, self.host)?;

        self.progress.set_message("measuring");
        for _ in 0..self.args.runs {
            fastrand::shuffle(&mut blocks);
            for block in &mut blocks {
                fastrand::shuffle(block);
                let samples: Vec<_> = self.groups(block).map(|group| self.measure(group)).collect::<Result<_>>()?;
                self.blocks.push(samples.concat());
            }
        }
        Ok(())
    }

    /// Ends every process, and gives up the complete blocks and the warnings.
    pub fn finish(self) -> (Vec<Vec<Sample>>, Vec<String>) {
        (self.blocks, self.warnings)
    }

    /// A block's arms, in the sets that run at once.
    fn groups<'b>(&self, block: &'b [usize]) -> std::slice::Chunks<'b, usize> {
        block.chunks(if self.plan.method == Method::Wall { 1 } else { block.len() })
    }

    fn check(&mut self, index: usize) -> Result<Sample> {
        let arm = &self.plan.arms[index];
        let mut command = arm.command(&self.args.command);
        let (program, mut witness) = (command.get_program().to_owned(), Witness::attach(arm, &mut command));
        let sample = self.run_group(&[index], vec![command], |tree| witness.poll(tree))?.remove(0);
        let cpu = std::time::Duration::from_secs_f64(sample.cpu_seconds);
        self.warnings.extend(witness.judge(&self.plan.arms, &program, cpu, self.host)?);
        Ok(sample)
    }

    fn measure(&mut self, group: &[usize]) -> Result<Vec<Sample>> {
        let commands = group.iter().map(|&arm| self.plan.arms[arm].command(&self.args.command)).collect();
        self.run_group(group, commands, |_| ())
    }

    fn run_group(
        &mut self,
        group: &[usize],
        mut commands: Vec<Command>,
        mut also_watch: impl FnMut(&[Process]) + Send,
    ) -> Result<Vec<Sample>> {
        let arms: Vec<_> = group.iter().map(|&arm| &self.plan.arms[arm]).collect();
        for (arm, command) in arms.iter().zip(&mut commands) {
            self.args.prepare.iter().try_for_each(|script| self.prepare(arm, script))?;
            redirect(command, arm)?;
            ledger::renew(&arm.ledger())?;
        }
        // A server that --prepare started lives until the end of the experiment.
        let spared: Vec<_> = tree::children().iter().map(|child| child.pid).collect();
        let mut gauges: Vec<_> = group.iter().map(|_| Gauge::default()).collect();
        let watch = |index: usize, tree: &[Process]| {
            gauges[index].poll(tree);
            also_watch(tree);
        };

        // Each core has its own list of free pages, so the supply is set up on the core that the arms use.
        self.runner.pin(self.plan.method != Method::Wall)?;
        self.supply.before_run()?;
        let outcomes = self.runner.run(commands, || self.supply.tend(), watch)?;
        self.supply.after_run()?;
        self.runner.pin(false)?;

        for name in tree::end_all(&spared) {
            let warning = format!(
                "the command left {name} running. It was killed, and its CPU time is not counted; make the command wait \
                 for it, or start it in --prepare"
            );
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        for (arm, outcome) in arms.iter().zip(&outcomes) {
            let what = if group.len() > 1 { SHARING } else { "the command" };
            require_success(what, arm, outcome)?;
            self.artifacts.iter_mut().try_for_each(|artifact| artifact.check(arm))?;
        }
        self.progress.inc(group.len() as u64);
        let runs = arms.iter().zip(&outcomes).zip(&gauges);
        Ok(runs.map(|((arm, outcome), gauge)| Sample::new(arm, outcome, gauge)).collect())
    }

    fn prepare(&self, arm: &Arm, script: &OsString) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        redirect(command.arg("-c").arg(expand(script, &arm.scratch)), arm)?;
        require_success("--prepare", arm, &self.runner.run(vec![command], || Ok(()), |_, _| ())?[0])
    }
}

fn redirect(command: &mut Command, arm: &Arm) -> Result<()> {
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(arm.own_file("stderr"))?);
    Ok(())
}

fn require_success(what: &str, arm: &Arm, Outcome { status, .. }: &Outcome) -> Result<()> {
    let tail = || {
        let bytes = std::fs::read(arm.own_file("stderr")).unwrap_or_default();
        let all = String::from_utf8_lossy(&bytes);
        let lines = all.lines().skip(all.lines().count().saturating_sub(TAIL_LINES));
        lines.flat_map(|line| ["\n  ".into(), text::shortened(line, TAIL_WIDTH)]).collect::<String>()
    };
    ensure!(status.success(), "{what} failed in the arm '{}' ({status}){}", arm.name, tail());
    Ok(())
}
