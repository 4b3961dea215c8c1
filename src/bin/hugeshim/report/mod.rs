//! `hugeshim report`: the coverage of a finished process tree.

mod read;
mod record;
pub mod render;
mod sample;
mod summary;
mod unseen;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::text;
pub use read::Report;
pub use record::{TextCopy, Usage};
pub use sample::{Reason, Sample, Source};
pub use summary::Summary;
pub use unseen::{Tree, print_summary};

const NO_RECORDS: &str = "No process left a record.\n";
const WHY_NO_RECORD: &str =
    "  A process leaves no record if it is static, set-id, 32-bit or musl; if it is killed or still running;
  if it installs a seccomp filter; or if its environment was cleared (env -i, sudo, a build sandbox).
  -> `hugeshim doctor PROGRAM` checks a program, and `hugeshim status --tree PID` a running tree.
";

#[derive(clap::Args)]
pub struct Args {
    /// A file written through HUGESHIM_REPORT, or - for standard input
    file: PathBuf,
    /// List every program and cause, not only the main ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        summary: &'a Summary,
        lost_after: &'a [String],
        skipped_lines: u64,
        warnings: &'a [read::Warning],
    }
    let report = Report::open(&args.file)?;
    if let ([], [first, ..]) = (&report.records[..], &report.warnings[..]) {
        bail!("{} has no records that can be read: line {} {}", text::path(&args.file), first.line, first.message);
    }
    report.warn();
    let summary = &report.summary();
    let Report { records, lost_after, skipped_lines, warnings } = &report;
    text::print(&if args.json {
        text::json(&Json { summary, lost_after, skipped_lines: *skipped_lines, warnings })?
    } else if records.is_empty() {
        format!("{NO_RECORDS}{WHY_NO_RECORD}")
    } else if lost_after.is_empty() {
        render::summary(summary, args.all)
    } else {
        format!("{}\nNot seen:\n{}{WHY_NO_RECORD}", render::summary(summary, args.all), unseen::lost_after(&report))
    })?;
    Ok(ExitCode::SUCCESS)
}
