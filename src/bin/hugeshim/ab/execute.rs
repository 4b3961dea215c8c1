//! Runs arms once each: it prepares, measures, cleans up and checks the result.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io};

use anyhow::{Context, Result, ensure};
use procfs::process::Process;

use super::arm::Arm;
use super::artifact::Artifact;
use super::check::Witness;
use super::memory::Gauge;
use super::pages::{Need, Supply};
use super::plan::Method;
use super::process::{Outcome, Runner};
use super::results::Sample;
use super::syntax::{Pages, expand};
use super::tree;
use crate::host::Host;
use crate::{ledger, text};

/// How much of a failed command's stderr is shown.
const TAIL_LINES: usize = 10;
const TAIL_WIDTH: usize = 400;
pub const SHARING: &str =
    "arms that run at once must not share files or ports (see {tmp}): the command passed alone, but";

/// What every arm does.
pub struct Job<'a> {
    pub command: &'a [OsString],
    pub prepare: Option<&'a OsStr>,
    pub same: &'a [PathBuf],
    pub method: Method,
}

/// One arm's run. It is an error if the command failed or left other files, which need not stop the other arms.
pub type Run = Result<Sample>;

/// The error for runs that were ended by the bench's `deadline` or `patience`.
#[derive(Debug)]
pub struct Overdue(Duration);

impl fmt::Display for Overdue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a run was still going after {}", text::seconds(self.0.as_secs_f64()))
    }
}

impl std::error::Error for Overdue {}

/// Dropping it ends every process.
pub struct Bench<'a> {
    job: Job<'a>,
    host: &'a Host,
    runner: Runner,
    supply: Supply,
    artifacts: Vec<Artifact>,
    /// Nothing runs beyond this, and no command for longer than that.
    pub deadline: Option<Instant>,
    pub patience: Option<Duration>,
    pub warnings: Vec<String>,
}

impl<'a> Bench<'a> {
    pub fn new(job: Job<'a>, host: &'a Host) -> Result<Self> {
        let artifacts = job.same.iter().cloned().map(Artifact::new).collect();
        let (runner, supply) = (Runner::new()?, Supply::default());
        Ok(Self { job, host, runner, supply, artifacts, deadline: None, patience: None, warnings: Vec::new() })
    }

    /// From now on, keeps the free pages in `state`. It takes a sample of each arm, in the sets that run at once.
    pub fn supply<'s>(
        &mut self,
        state: Pages,
        groups: impl Iterator<Item = impl Iterator<Item = &'s Sample>>,
    ) -> Result<()> {
        self.supply = Supply::new(state, Need::of(groups), self.host)?;
        Ok(())
    }

    /// An untimed run, which refuses an arm that is not what it claims to be among `all`.
    pub fn check(&mut self, arm: &Arm, all: &[Arm]) -> Result<Run> {
        let mut command = arm.command(self.job.command);
        let (program, mut witness) = (command.get_program().to_owned(), Witness::attach(arm, &mut command));
        let run = self.run_group(&[arm], vec![command], |tree| witness.poll(tree))?.remove(0);
        if let Ok(sample) = &run {
            let cpu = Duration::from_secs_f64(sample.cpu_seconds);
            self.warnings.extend(witness.judge(all, &program, cpu, self.host)?);
        }
        arm.report
            .iter()
            .try_for_each(|path| keep_records(arm, path).with_context(|| format!("cannot write {path:?}")))?;
        Ok(run)
    }

    /// Runs the arms at once.
    pub fn measure(&mut self, arms: &[&Arm]) -> Result<Vec<Run>> {
        self.run_group(arms, arms.iter().map(|arm| arm.command(self.job.command)).collect(), |_| ())
    }

    fn run_group(
        &mut self,
        arms: &[&Arm],
        mut commands: Vec<Command>,
        mut also_watch: impl FnMut(&[Process]) + Send,
    ) -> Result<Vec<Run>> {
        for (arm, command) in arms.iter().zip(&mut commands) {
            self.job.prepare.iter().try_for_each(|script| self.prepare(arm, script))?;
            redirect(command, arm)?;
            ledger::renew(&arm.ledger())?;
        }
        // A server that --prepare started lives until the end of the experiment.
        let spared: Vec<_> = tree::children().iter().map(|child| child.pid).collect();
        let mut gauges: Vec<_> = arms.iter().map(|_| Gauge::default()).collect();
        let watch = |index: usize, tree: &[Process]| {
            gauges[index].poll(tree);
            also_watch(tree);
        };

        // Each core has its own list of free pages, so the supply is set up on the core that the arms use.
        self.runner.pin(self.job.method != Method::Wall)?;
        self.supply.before_run()?;
        let in_time = timer(self.deadline, self.patience);
        let outcomes = self.runner.run(commands, || in_time().and_then(|()| self.supply.tend()), watch);
        let outcomes = outcomes.inspect_err(|_| drop(tree::end_all(&spared)));
        self.supply.after_run()?;
        self.runner.pin(false)?;
        let outcomes = outcomes?;

        for name in tree::end_all(&spared) {
            let warning = format!(
                "the command left {name} running. It was killed, and its CPU time is not counted; make the command wait \
                 for it, or start it in --prepare"
            );
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        let what = if arms.len() > 1 { SHARING } else { "the command" };
        let runs = arms.iter().zip(&outcomes).zip(&gauges).map(|((arm, outcome), gauge)| {
            require_success(what, arm, outcome)?;
            self.artifacts.iter_mut().try_for_each(|artifact| artifact.check(arm))?;
            Ok(Sample::new(arm, outcome, gauge))
        });
        Ok(runs.collect())
    }

    fn prepare(&self, arm: &Arm, script: &OsStr) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        redirect(command.arg("-c").arg(expand(script, &arm.scratch)), arm)?;
        require_success("--prepare", arm, &self.runner.run(vec![command], timer(self.deadline, None), |_, _| ())?[0])
    }
}

fn keep_records(arm: &Arm, path: &Path) -> io::Result<()> {
    let mut kept = File::options().append(true).create(true).open(path)?;
    File::open(arm.own_file("report")).map_or(Ok(()), |mut records| io::copy(&mut records, &mut kept).map(drop))
}

/// A test that fails once the deadline has come, or `patience` from now.
fn timer(deadline: Option<Instant>, patience: Option<Duration>) -> impl Fn() -> Result<()> + Send + Sync {
    let start = Instant::now();
    let end = deadline.into_iter().chain(patience.map(|patience| start + patience)).min();
    move || if end.is_some_and(|end| Instant::now() >= end) { Err(Overdue(start.elapsed()).into()) } else { Ok(()) }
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
