//! `hugeshim ab`: compares a command's speed and memory between arms, with intervals and a verdict.
//!
//! `syntax` reads the command line, `plan` makes a plan of it, `experiment` carries that out, `execute` makes each
//! run, `results` and `stats` draw the conclusions, and `export` shows them.

pub mod arm;
mod artifact;
pub mod check;
mod counter;
pub mod execute;
mod experiment;
pub mod export;
mod guard;
pub mod interrupt;
mod memory;
mod pages;
mod peer;
pub mod plan;
mod process;
pub mod results;
pub mod stats;
pub mod syntax;
mod tree;

use std::process::ExitCode;

use anyhow::{Context, Result};

pub use syntax::Args;

use crate::host::Host;
use experiment::Experiment;
use export::Exports;
use interrupt::Interrupted;
use plan::Plan;
use results::Results;

const SLOWER: u8 = 1;

pub fn run(args: Args) -> Result<ExitCode> {
    let host = Host::detect();
    check::surroundings(&host)?;
    let exports = Exports::new(&args)?;
    let scratch = tempfile::Builder::new().prefix("hugeshim-ab-").tempdir().context("cannot make a scratch folder")?;
    let mut plan = Plan::new(&args, &std::path::absolute(scratch.path())?)?;

    let mut experiment = Experiment::new(&args, &mut plan, &host)?;
    let signal = match experiment.run() {
        Ok(()) => None,
        Err(error) => Some(error.downcast::<Interrupted>()?.0),
    };
    let (rounds, warnings) = experiment.finish();
    let results = Results::new(&args, &plan, &host, rounds, warnings, signal.is_some());
    exports.write(&results)?;

    Ok(match signal {
        Some(signal) => ExitCode::from(128 + signal),
        None if args.fail_if_slower && results.shim_is_slower() => ExitCode::from(SLOWER),
        None => ExitCode::SUCCESS,
    })
}
