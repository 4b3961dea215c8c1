//! `--load`: the command is a server, which lives through all of its arm's runs.

use std::collections::HashMap;
use std::fs::File;
use std::net::{Ipv4Addr, TcpStream};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use nix::sys::signal::Signal;

use super::arm::Arm;
use super::interrupt::{Overdue, Timer};
use super::process::{Cores, Runner};
use super::syntax::Work;
use super::tree::TreeId;
use crate::{ledger, text};

/// Between two tries of `--ready`.
const RETRY: Duration = Duration::from_millis(25);
/// Enough for a server to give back what a kill would leak, such as System V memory. Its data is of no value.
const GRACE: Duration = Duration::from_secs(2);
const LOG: &str = "server";

/// Each arm's server, by the arm's name.
#[derive(Default)]
pub struct Servers(HashMap<String, TreeId>);

impl Servers {
    pub fn of(&self, arm: &Arm) -> Option<TreeId> {
        self.0.get(&arm.name).copied()
    }

    /// Starts the arm's server, if it needs one, and waits until it is ready. The inner error is the server's failure.
    pub fn start(&mut self, runner: &mut Runner, work: &Work, arm: &Arm, timer: Timer) -> Result<Result<()>> {
        if work.load.is_none() || self.of(arm).is_some() {
            return Ok(Ok(()));
        }
        // Many servers log their errors on stdout.
        let (mut command, log) = (arm.command(&work.command), File::create(arm.own_file(LOG))?);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        ledger::renew(&arm.ledger())?;
        runner.pin(work.method().cores())?;
        let server = runner.start(command)?;
        runner.pin(Cores::All)?;
        self.0.insert(arm.name.clone(), server);

        let readiness = Timer::new(timer.end, Some(work.ready_timeout));
        while readiness.check().is_ok() {
            let is_ready = match &work.ready {
                Some(script) => match runner.run_aside(arm.shell(script)?, readiness) {
                    Err(error) if error.is::<Overdue>() => false,
                    status => status?.success(),
                },
                None => arm.place.port.is_some_and(|port| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok()),
            };
            runner.poll(RETRY, |_| is_ready);
            if is_ready || runner.census.death(server).is_some() {
                return Ok(self.check_alive(runner, arm));
            }
        }
        timer.check()?;
        let sign = if work.ready.is_some() { "--ready did not succeed" } else { "it did not listen on {port}" };
        let (name, time) = (&arm.name, text::seconds(work.ready_timeout.as_secs_f64()));
        let said = arm.last_lines(LOG) + &arm.last_lines("stderr");
        Ok(Err(anyhow!("the server never got ready in the arm '{name}': {sign} in {time} (see --ready-timeout){said}")))
    }

    pub fn check_alive(&self, runner: &Runner, arm: &Arm) -> Result<()> {
        if let Some(status) = self.of(arm).and_then(|server| runner.census.death(server)) {
            bail!("the server died in the arm '{}' ({status}){}", arm.name, arm.last_lines(LOG));
        }
        Ok(())
    }

    /// Stops all but those of the `kept` arms.
    pub fn stop(&mut self, runner: &mut Runner, kept: &[&Arm]) {
        let is_kept = |name: &String| kept.iter().any(|arm| arm.name == *name);
        let servers: Vec<_> = self.0.extract_if(|name, _| !is_kept(name)).map(|(_, server)| server).collect();
        for &server in &servers {
            runner.census.signal(Some(server), Signal::SIGTERM);
        }
        for server in servers {
            runner.poll(GRACE, |census| census.members(server).is_empty());
            runner.end(Some(server));
        }
    }
}
