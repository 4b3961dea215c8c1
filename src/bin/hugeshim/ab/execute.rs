//! Runs arms once each: it prepares, measures, cleans up and checks the result.

use std::fs::File;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant, SystemTime};
use std::{io, thread};

use anyhow::{Context, Result, ensure};
use procfs::process::Process;

use super::arm::Arm;
use super::artifact::Artifact;
use super::check::Witness;
use super::interrupt::Timer;
use super::pages::Supply;
use super::plan::Method;
use super::process::{Cores, Runner};
use super::results::Sample;
use super::service::Servers;
use super::sharing::{self, Written};
use super::shirking::{self, CCACHE_LOG};
use super::syntax::Work;
use super::timing::{self, Outcome, Task};
use crate::environment::REPORT;
use crate::host::{Host, proc};
use crate::{in_arm, ledger};

pub const SHARING: &str =
    "arms that run at once must not share files or ports (see {tmp}): the command passed alone, but";

/// One arm's run. It is an error if the command failed or left other files, which need not stop the other arms.
pub type Run = Result<Sample>;

/// Dropping it ends every process.
pub struct Bench<'a> {
    work: &'a Work,
    host: &'a Host,
    runner: Runner,
    servers: Servers,
    supply: Supply,
    artifacts: Vec<Artifact>,
    /// The very first run, and the files that it wrote.
    first: Option<Sample>,
    written: Option<Written>,
    /// Nothing runs beyond this, and no command for longer than that.
    pub deadline: Option<Instant>,
    pub patience: Option<Duration>,
    /// The time that the latest `--prepare` took.
    pub preparing: Duration,
    pub warnings: Vec<String>,
}

impl<'a> Bench<'a> {
    pub fn new(work: &'a Work, host: &'a Host, deadline: Option<Instant>) -> Result<Self> {
        work.check()?;
        Ok(Self {
            work,
            host,
            runner: Runner::new()?,
            servers: Servers::default(),
            supply: Supply::default(),
            artifacts: work.same.iter().cloned().map(Artifact::new).collect(),
            first: None,
            written: None,
            deadline,
            patience: None,
            preparing: Duration::ZERO,
            warnings: Vec::new(),
        })
    }

    /// From now on, keeps the free pages as asked. It takes a sample of each arm, in the sets that run at once.
    pub fn supply(&mut self, groups: Vec<Vec<&Sample>>) -> Result<()> {
        self.supply = Supply::new(self.work.pages, &groups, self.host)?;
        Ok(())
    }

    /// An untimed run, which refuses an arm that is not what it claims to be among `all`.
    pub fn check(&mut self, arm: &Arm, all: &[Arm]) -> Result<Run> {
        if let Err(error) = self.start_server(arm)? {
            return Ok(Err(error));
        }
        self.prepare(arm)?;
        let (mut command, mut witness, start) = (self.command(arm)?, Witness::new(arm), SystemTime::now());
        if self.work.load.is_none() {
            command.env(REPORT, arm.own_file("report"));
        }
        thread::sleep(sharing::TICK);
        let run = self.run_group(&[arm], vec![command], |tree| witness.poll(tree))?.remove(0);
        if let Ok(sample) = &run {
            // The witness sees a server's time since its start.
            let in_all = self.servers.of(arm).map(|server| self.runner.census.usage(server).cpu);
            let cpu = in_all.unwrap_or(Duration::from_secs_f64(sample.cpu_seconds));
            self.warn(witness.judge(all, arm.command(&self.work.command).get_program(), cpu, self.host)?);
            self.warn(shirking::in_records(&arm.records()?));
            let is_barred = arm.has_shim() && self.server_disables_thp(arm);
            self.warn(is_barred.then_some("the server has turned huge pages off for itself; see --thp-disable"));
        }
        if let Some(written) = &self.written {
            written.check_untouched(start)?;
        } else if self.work.method() != Method::Wall && self.work.load.is_none() {
            self.written = Some(Written::since(start, &self.work.command, witness.folders));
        }
        if let Some(path) = &arm.report {
            keep_records(arm, path).with_context(|| format!("cannot write {path:?}"))?;
        }
        Ok(run)
    }

    /// Runs the arms at once.
    pub fn measure(&mut self, arms: &[&Arm]) -> Result<Vec<Run>> {
        arms.iter().try_for_each(|arm| self.prepare(arm))?;
        self.run_group(arms, arms.iter().map(|arm| self.command(arm)).collect::<Result<_>>()?, |_| ())
    }

    pub fn start_server(&mut self, arm: &Arm) -> Result<Result<()>> {
        self.servers.start(&mut self.runner, self.work, arm, Timer::new(self.deadline, None))
    }

    pub fn stop_servers_except(&mut self, kept: &[&Arm]) {
        self.servers.stop(&mut self.runner, kept);
    }

    /// Whether one of its processes has turned huge pages off for itself, as Redis can.
    pub fn server_disables_thp(&self, arm: &Arm) -> bool {
        let processes = self.servers.of(arm).map_or(Vec::new(), |server| self.runner.census.members(server));
        processes.iter().any(|process| proc::status_number(process, "THP_enabled") == Some(0))
    }

    fn prepare(&mut self, arm: &Arm) -> Result<()> {
        let Some(script) = &self.work.prepare else { return Ok(()) };
        let timer = Timer::new(self.deadline, None);
        let status = self.runner.run_aside(arm.shell(script)?, timer)?;
        self.preparing = timer.start.elapsed();
        self.servers.check_alive(&self.runner, arm)?;
        require_success("--prepare", arm, status)
    }

    /// What one run starts: the load, or else the command.
    fn command(&self, arm: &Arm) -> Result<Command> {
        if let Some(script) = &self.work.load {
            let mut load = arm.shell(script)?;
            load.env(in_arm::VARIABLE, in_arm::NO_SHIM);
            return Ok(load);
        }
        ledger::renew(&arm.ledger())?;
        File::create(arm.own_file(CCACHE_LOG))?;
        let mut command = arm.command(&self.work.command);
        command.env("CCACHE_STATSLOG", arm.own_file(CCACHE_LOG));
        arm.redirect(command)
    }

    fn run_group(
        &mut self,
        arms: &[&Arm],
        all: Vec<Command>,
        watch: impl FnMut(&[Process]) + Send,
    ) -> Result<Vec<Run>> {
        // Each core has its own list of free pages, so the supply is set up on the core that the arms use.
        let (runner, cores) = (&mut self.runner, self.work.method().cores());
        runner.pin(cores)?;
        let outcomes = self.supply.during(|| {
            let (timer, mut tasks) = (Timer::new(self.deadline, self.patience), Vec::new());
            for (arm, command) in arms.iter().zip(all) {
                let begin = || Task::begin(runner, command, self.servers.of(arm), cores);
                tasks.push(thread::scope(|scope| scope.spawn(begin).join().expect("spawning does not panic"))?);
            }
            let followed = timing::follow(runner, &mut tasks, timer, watch);
            let outcomes: Vec<_> = arms.iter().zip(tasks).map(|(arm, task)| task.conclude(runner, &arm.name)).collect();
            followed.and(Ok(outcomes))
        });
        self.runner.pin(Cores::All)?;
        Ok(arms.iter().zip(outcomes?).map(|(arm, outcome)| self.judge(arm, outcome, arms.len() > 1)).collect())
    }

    fn judge(&mut self, arm: &Arm, Outcome { status, sample, left_running }: Outcome, had_company: bool) -> Run {
        if self.work.load.is_some() {
            self.servers.check_alive(&self.runner, arm)?;
            require_success("--load", arm, status)?;
            ensure!(sample.cpu_seconds > 0.0, "--load gave the server nothing to do in the arm '{}'", arm.name);
        } else {
            require_success(if had_company { SHARING } else { "the command" }, arm, status)?;
            let warning = shirking::in_run(arm, &sample, self.first.get_or_insert_with(|| sample.clone()));
            self.warn(warning);
        }
        self.warn(left_running.map(|name| {
            format!(
                "the command left {name} running. It was killed, and only its CPU time until then is counted; make the \
                 command wait for it, or start it in --prepare"
            )
        }));
        self.artifacts.iter_mut().try_for_each(|artifact| artifact.check(arm))?;
        Ok(sample)
    }

    fn warn(&mut self, warning: Option<impl Into<String>>) {
        self.warnings.extend(warning.map(Into::into).filter(|warning| !self.warnings.contains(warning)));
    }
}

impl Drop for Bench<'_> {
    fn drop(&mut self) {
        self.stop_servers_except(&[]);
    }
}

fn keep_records(arm: &Arm, path: &Path) -> io::Result<()> {
    let mut kept = File::options().append(true).create(true).open(path)?;
    File::open(arm.own_file("report")).map_or(Ok(()), |mut records| io::copy(&mut records, &mut kept).map(drop))
}

fn require_success(what: &str, arm: &Arm, status: ExitStatus) -> Result<()> {
    ensure!(status.success(), "{what} failed in the arm '{}' ({status}){}", arm.name, arm.last_lines("stderr"));
    Ok(())
}
