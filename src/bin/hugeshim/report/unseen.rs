//! `run --summary`: the report of one finished tree, and the CPU time that is missing from it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;

use super::{Report, Source, render};
use crate::cause::Cause;
use crate::host::program;
use crate::text::{self, percent, seconds};

/// A process writes its record before the kernel tears it down, which took up to 2 ms, and 0.13 ms for
/// each MiB of small pages, on a VM. The share allows for slower hosts.
const EXIT_SHARE: f64 = 0.05;
const EXIT_SECONDS: f64 = 0.002;
const EXIT_SECONDS_PER_MIB: f64 = 0.000_13;
/// With less of the tree's time than this in the records, they describe only wrappers such as `env` and `make`.
const LEAST_SEEN: f64 = 0.5;

/// What the launcher knows about a process tree that has finished.
pub struct Tree<'a> {
    /// The command's name or path, as typed.
    pub program: &'a OsStr,
    /// User and system time of the command and all its descendants.
    pub cpu_seconds: f64,
    /// The signal that killed the command.
    pub signal: Option<i32>,
    /// The descendants that are still at work.
    pub running: Vec<String>,
}

/// Prints the summary on standard error. The report file need not exist.
pub fn print_summary(report: &Path, tree: &Tree) -> Result<()> {
    let mut exit_seconds = 0.0;
    let mut report = Report::if_written(report, |record| {
        let small_mib = record.anon_bytes.saturating_sub(record.huge_bytes) >> 20;
        exit_seconds += EXIT_SECONDS + EXIT_SECONDS_PER_MIB * small_mib as f64;
    })?;
    report.warn();
    let (unseen, is_explained) = unseen(&report, exit_seconds, tree);
    let text = if report.is_empty() {
        format!("{}\n{unseen}", super::NO_RECORDS)
    } else if !is_explained && report.summary.total.cpu_seconds < LEAST_SEEN * tree.cpu_seconds {
        report.summary.total.causes.retain(|miss| miss.source == Source::State);
        format!("{unseen}\nIn the rest, {}", render::summary(&report.summary, false))
    } else {
        format!("{}\n{unseen}", render::summary(&report.summary, false))
    };
    // The command's exit status matters more than a closed standard error.
    let _ = write!(io::stderr(), "hugeshim: {text}");
    Ok(())
}

/// The text, and whether exiting accounts for the missing time.
fn unseen(report: &Report, exit_seconds: f64, tree: &Tree) -> (String, bool) {
    let seen_seconds = report.summary.total.cpu_seconds;
    let missing = (tree.cpu_seconds - seen_seconds).max(0.0);
    let share = if missing > 0.0 { missing / tree.cpu_seconds } else { 0.0 };
    let (part, whole) = (seconds(missing), seconds(tree.cpu_seconds));
    let headline = format!("The shim never saw {part} of the tree's {whole} of CPU ({})", percent(share));

    let mut causes = program::obstacles_to_running(tree.program);
    causes.extend(tree.signal.map(|signal| Cause::named("killed").with(format!("the command got signal {signal}"))));
    if causes.is_empty() && missing < EXIT_SHARE * seen_seconds + exit_seconds && report.lost_after.is_empty() {
        return (headline + ", about what exiting takes.\n", true);
    }
    causes.extend((!tree.running.is_empty()).then(|| Cause::named("still-running").with(text::names(&tree.running))));
    (format!("{headline}:\n{}", why_not_seen(report, causes)), false)
}

/// The `known` causes and the report's own or, failing those, where the trail ends and all that may have happened.
pub fn why_not_seen(report: &Report, mut known: Vec<Cause>) -> String {
    if !report.cleared_by.is_empty() {
        known.insert(0, Cause::named("cleared-env").with(format!("by {}", text::names(&report.cleared_by))));
    }
    match (&known[..], &report.lost_after[..]) {
        ([], []) => super::WHY_NO_RECORD.into(),
        ([], last) => format!("  What {} ran by exec left no record.\n{}", text::names(last), super::WHY_NO_RECORD),
        _ => known.iter().map(Cause::paragraph).collect(),
    }
}
