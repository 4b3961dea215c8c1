//! `hugeshim status`: how much of live processes is on huge pages, and why not more. It only reads /proc.

pub mod card;
mod guess;
mod prometheus;
mod snapshot;
mod survey;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::host::select::Selection;
use crate::text;
use survey::{Status, Survey};
use table::Table;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Repeat until the processes end, as a table of changes
    #[arg(long)]
    watch: bool,
    /// The pause between repeats
    #[arg(long, value_name = "SECONDS", default_value = "1", requires = "watch", value_parser = interval)]
    interval: Duration,
    /// Stop after this many looks
    #[arg(long, value_name = "N", requires = "watch", value_parser = count)]
    count: Option<u64>,
    /// List every process, program and cause, not only the main ones
    #[arg(long)]
    all: bool,
    /// Print JSON, one line for each look
    #[arg(long)]
    json: bool,
    /// Print metrics in Prometheus's text format
    #[arg(long, conflicts_with = "json")]
    prometheus: bool,
    /// Replace this file with the metrics in one step, as node_exporter's textfile collector needs
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    output: Option<PathBuf>,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().trim_end_matches('s').parse().ok().filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds from 0.01 to 3600")
}

fn count(text: &str) -> Result<u64, &'static str> {
    text.trim().parse().ok().filter(|&count| count > 0).ok_or("it must be a whole number from 1 up")
}

pub fn run(args: Args) -> Result<ExitCode> {
    let is_repeated_on_stdout = args.watch && args.prometheus && args.output.is_none();
    ensure!(!is_repeated_on_stdout, "metrics cannot follow one another, so --watch --prometheus needs --output FILE");
    let (mut survey, mut table) = (Survey::new(&args.selection), Table::new(args.all));
    // A service that is down may come back, and its metrics must follow it.
    let outlasts = args.watch && args.output.is_some() && survey.is_open_ended();
    let looks = if args.watch { args.count.unwrap_or(u64::MAX) } else { 1 };
    for look in 0..looks {
        std::thread::sleep(if look == 0 { Duration::ZERO } else { args.interval });
        let status = survey.look();
        if let Some(file) = &args.output {
            // Also when nothing is left, or the collector would serve the old figures for ever.
            prometheus::replace(file, &prometheus::render(&status, &survey.describe()))?;
        }
        let is_over = status.tree.is_empty() && (status.changing.is_empty() || !args.watch) && !outlasts;
        if is_over && (look == 0 || !status.unreadable.is_empty()) {
            return Err(survey.why_none(status));
        } else if look == 0 {
            status.errors.iter().for_each(|error| text::warn(&error.to_string()));
        }
        text::print(&args.render(&status, &survey, &mut table)?)?;
        if is_over {
            break;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn render(&self, status: &Status, survey: &Survey, table: &mut Table) -> Result<String> {
        Ok(match self {
            Self { output: Some(_), .. } => String::new(),
            Self { prometheus: true, .. } => prometheus::render(status, &survey.describe()),
            Self { json: true, .. } if status.tree.is_empty() => String::new(),
            Self { json: true, .. } => text::json(status)?,
            Self { watch: true, .. } => table.rows(status),
            _ => status.render(self.all),
        })
    }
}
