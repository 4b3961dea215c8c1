//! `hugeshim report`: the coverage of a finished process tree.

mod compare;
mod effect;
mod execs;
mod line;
mod read;
mod record;
pub mod render;
mod sample;
mod style;
mod summary;
mod tally;
mod tips;
mod unseen;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::text;
use compare::Comparison;
pub use effect::Effect;
pub use read::Report;
pub use record::{Amounts, Record, TextCopy, Usage, VERSION, as_object};
pub use sample::{Reason, Sample, Source};
pub use style::Style;
pub use summary::{NOTABLE_SHARE, Summary};
pub use unseen::{Tree, TreeSummary};

const TITLE: &str = "Huge pages";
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
    /// Show what has changed since this earlier report (repeatable, for its shards)
    #[arg(long, visible_alias = "compare", value_name = "FILE")]
    baseline: Vec<PathBuf>,
    /// List every program and cause, not only the main ones
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let open = |files: &[PathBuf]| Report::open(files, |_| ()).inspect(Report::warn);
    let (report, style) = (open(&args.files)?, if args.markdown { Style::Markdown } else { Style::Plain });
    text::print(&if args.baseline.is_empty() {
        if args.json {
            text::json(&report)?
        } else {
            style.page(TITLE, &(shown(&report, args.all, style) + &skipped(&[&report], style)))
        }
    } else {
        let baseline = open(&args.baseline)?;
        let comparison = Comparison::new(&baseline, &report)?;
        if args.json {
            text::json(&comparison)?
        } else {
            comparison.text(args.all, style) + &skipped(&[&baseline, &report], style)
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn shown(report: &Report, all: bool, style: Style) -> String {
    let why_not_seen = || unseen::why_not_seen(report, unseen::cleared_env(report).as_slice(), style);
    if report.is_empty() {
        format!("{NO_RECORDS}{}", why_not_seen())
    } else if report.lost_after.is_empty() && report.cleared_by.is_empty() {
        render::summary(&report.summary, all, style)
    } else {
        render::summary(&report.summary, all, style) + &style.prose("\nNot seen:\n") + &why_not_seen()
    }
}

/// The reader of a page does not see the warnings on standard error.
fn skipped(reports: &[&Report], style: Style) -> String {
    match (style, reports.iter().map(|report| report.skipped_lines).sum::<u64>()) {
        (Style::Markdown, lines @ 1..) => format!("Lines that could not be read: {lines}.\n\n"),
        _ => String::new(),
    }
}
