//! `hugeshim ab`: compares a command's speed and memory between arms, with intervals and a verdict.
//!
//! `syntax` reads the command line, `plan` makes a plan of it, `experiment` carries that out until `stopping` ends it,
//! `execute` makes each run and `timing` measures it, `results`, `stats` and `advice` draw the conclusions,
//! and `export` shows them.

pub mod advice;
pub mod arm;
mod artifact;
pub mod check;
mod counter;
pub mod execute;
pub mod experiment;
pub mod export;
mod guard;
pub mod interrupt;
mod memory;
mod pages;
mod peer;
pub mod places;
pub mod plan;
mod process;
pub mod results;
mod service;
mod sharing;
mod shirking;
pub mod stats;
mod stopping;
pub mod syntax;
mod timing;
mod tree;

use std::process::ExitCode;

use anyhow::{Result, ensure};

pub use syntax::Args;

use crate::host::Host;
use crate::report::{Style, render};
use crate::text;
use experiment::Experiment;
use export::Exports;
use interrupt::{Interrupted, Overdue};
use plan::Plan;
use results::Results;
use stopping::Stop;

const SLOWER: u8 = 1;

pub fn run(args: Args) -> Result<ExitCode> {
    let host = Host::detect();
    check::surroundings(&host)?;
    let exports = Exports::new(&args)?;
    let mut plan = Plan::new(&args)?;

    let mut experiment = Experiment::new(&args, &mut plan, &host)?;
    let (stop, signal) = match experiment.run() {
        Ok(stop) => (stop, None),
        Err(error) if error.is::<Overdue>() => (Stop::TimeLimit, None),
        Err(error) => (Stop::Signal, Some(error.downcast::<Interrupted>()?.0)),
    };
    ensure!(stop != Stop::TimeLimit || !experiment.blocks.is_empty(), "--time-limit is too short for one pair of runs");
    experiment.progress.finish_and_clear();
    let summaries = experiment.plan.summaries()?;
    for (arm, summary) in summaries.iter().filter(|_| args.summary) {
        let (name, summary) = (text::printable(&arm.name), render::summary(summary, false, Style::Plain));
        text::note(&format!("in the arm '{name}', {summary}"));
    }
    // There is none if an arm has tried another allocator already.
    let tips: Option<Vec<_>> = summaries.iter().map(|(_, summary)| render::tip(summary)).collect();
    let results = Results::new(experiment, &host, stop, tips.and_then(|mut tips| tips.pop()));
    exports.write(&results)?;

    Ok(match signal {
        Some(signal) => ExitCode::from(128 + signal),
        None if args.fail_if_slower && results.shim_is_slower() => ExitCode::from(SLOWER),
        None => ExitCode::SUCCESS,
    })
}
