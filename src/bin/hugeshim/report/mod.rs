//! `hugeshim report`: the coverage of a finished process tree.

mod execs;
mod line;
mod read;
mod record;
pub mod render;
mod sample;
mod summary;
mod tally;
mod unseen;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::text;
pub use read::Report;
pub use record::{Record, TextCopy, Usage};
pub use sample::{Reason, Sample, Source};
pub use summary::{NOTABLE_SHARE, Summary};
pub use unseen::{Tree, print_summary};

const NO_RECORDS: &str = "No process left a record.\n";
const WHY_NO_RECORD: &str =
    "  A process leaves no record if it is static, set-id, 32-bit or musl; if it is killed or still running;
  if it installs a seccomp filter; if its environment was cleared; or if a sandbox hides the library or the report.
  -> `--cleared-env override` keeps the shim in the environment. Put hugeshim itself after `sudo`, or inside a sandbox.
  -> `hugeshim doctor PROGRAM` checks a program, and `hugeshim status --tree PID` a running tree.
";

#[derive(clap::Args)]
pub struct Args {
    /// Files written through HUGESHIM_REPORT, which are merged, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// List every program and cause, not only the main ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let report = Report::open(&args.files, |_| ())?;
    report.warn();
    let summary = &report.summary;
    text::print(&if args.json {
        text::json(&report)?
    } else if report.is_empty() {
        format!("{NO_RECORDS}{WHY_NO_RECORD}")
    } else if report.lost_after.is_empty() && report.cleared_by.is_empty() {
        render::summary(summary, args.all)
    } else {
        format!("{}\nNot seen:\n{}", render::summary(summary, args.all), unseen::why_not_seen(&report, Vec::new()))
    })?;
    Ok(ExitCode::SUCCESS)
}
