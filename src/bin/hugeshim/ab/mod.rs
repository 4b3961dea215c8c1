//! `hugeshim ab`: compares a command's speed and memory between arms, with intervals and a verdict.
//!
//! `syntax` reads the command line, `plan` makes a plan of it, `experiment` carries that out until `stopping` ends it,
//! `execute` makes each run, `results`, `stats` and `advice` draw the conclusions, and `export` shows them.

pub mod advice;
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
mod stopping;
pub mod syntax;
mod tree;

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

pub use syntax::Args;

use crate::host::Host;
use crate::report::{Style, render};
use crate::text;
use execute::Overdue;
use experiment::Experiment;
use export::Exports;
use interrupt::Interrupted;
use plan::Plan;
use results::Results;
use stopping::Stop;

const SLOWER: u8 = 1;

pub fn run(args: Args) -> Result<ExitCode> {
    let host = Host::detect();
    check::surroundings(&host)?;
    let exports = Exports::new(&args)?;
    let scratch = tempfile::Builder::new().prefix("hugeshim-ab-").tempdir().context("cannot make a scratch folder")?;
    let mut plan = Plan::new(&args, &std::path::absolute(scratch.path())?)?;

    let mut experiment = Experiment::new(&args, &mut plan, &host)?;
    let (stop, signal) = match experiment.run() {
        Ok(stop) => (stop, None),
        Err(error) if error.is::<Overdue>() => (Stop::TimeLimit, None),
        Err(error) => (Stop::Signal, Some(error.downcast::<Interrupted>()?.0)),
    };
    let measured = experiment.finish(stop);
    ensure!(stop != Stop::TimeLimit || !measured.blocks.is_empty(), "--time-limit is too short for one pair of runs");
    let summaries = plan.summaries()?;
    for (arm, summary) in summaries.iter().filter(|_| args.summary) {
        text::note(&format!(
            "in the arm '{}', {}",
            text::printable(&arm.name),
            render::summary(summary, false, Style::Plain)
        ));
    }
    let results = Results::new(&args, &plan, &host, measured, advice::tip(&summaries));
    exports.write(&results)?;

    Ok(match signal {
        Some(signal) => ExitCode::from(128 + signal),
        None if args.fail_if_slower && results.shim_is_slower() => ExitCode::from(SLOWER),
        None => ExitCode::SUCCESS,
    })
}
