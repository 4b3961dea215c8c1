//! `hugeshim tune`: finds the profile under which a command is fastest.
//!
//! `candidates` says what to try, `search` and `race` decide what runs next, `course` runs it with `ab`'s machinery,
//! and `outcome` writes the result.

mod candidates;
mod course;
mod outcome;
mod race;
mod search;
mod syntax;
#[cfg(test)]
mod tests;

use std::process::ExitCode;

use anyhow::{Result, bail};

pub use syntax::Args;

use crate::ab::advice::LEAST_CPU;
use crate::ab::check;
use crate::ab::interrupt::{Interrupted, Overdue};
use crate::environment::PROFILE;
use crate::host::Host;
use crate::profile::Profile;
use crate::text;
use candidates::Candidate;
use course::Course;
use outcome::Output;
use race::Track;
use search::Effort;

pub fn run(mut args: Args) -> Result<ExitCode> {
    let host = Host::detect();
    check::surroundings(&host)?;
    let start = args.options.take(PROFILE).map(|path| Profile::read(path.as_ref())).transpose()?.unwrap_or_default();
    let output = Output::new(&args, &start)?;
    let mut course = Course::new(&args, &start, &host)?;
    let (result, warnings) = (tune(&args, &mut course, &output), course.bench.warnings.clone());
    drop(course);
    warnings.iter().for_each(|warning| text::warn(&text::printable(warning)));
    match result {
        Ok(summary) => text::print(&summary)?,
        Err(error) if error.is::<Overdue>() => bail!("{error}; see --time-limit"),
        Err(error) => return Ok(ExitCode::from(128 + error.downcast::<Interrupted>()?.0)),
    }
    Ok(ExitCode::SUCCESS)
}

fn tune(args: &Args, course: &mut Course, output: &Output) -> Result<String> {
    course.tell("Learning which programs use the time");
    let (stock, programs) = course.survey()?;
    let (wall, cpu) = (text::seconds(stock.wall_seconds), text::seconds(stock.cpu_seconds));
    if args.work.load.is_none() && stock.cpu_seconds < LEAST_CPU * stock.wall_seconds {
        let why = format!("there is no gain to be had, since the command computes for only {cpu} of its {wall}");
        return Ok(output.nothing_wins(&why));
    }
    for program in programs.iter().filter(|_| args.work.load.is_none()) {
        course.tell(&format!("  {} uses {} of the CPU time", text::name(&program.name), text::percent(program.share)));
    }
    match search::search(course, &programs, Effort::new(stock.wall_seconds, args.runs))? {
        Some(finding) if finding.wins() => {
            let winner = Candidate::Shim(finding.profile.clone());
            output.winner(&finding, course.peak_bytes(&Candidate::Stock).zip(course.peak_bytes(&winner)))
        }
        Some(finding) if !finding.default_loses() => Ok(output.nothing_wins(&output.why_not(&finding))),
        best => output.turn_off(best.as_ref(), &candidates::turned_off(&programs)),
    }
}
