//! `run --summary`: the report of one finished tree, and the CPU time that is missing from it.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::{Report, Source, Style, WHY_NO_RECORD, render};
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

/// This is what `--summary-json` writes.
#[derive(Serialize)]
pub struct TreeSummary {
    command: String,
    #[serde(flatten)]
    report: Report,
    tree_cpu_seconds: f64,
    unseen_cpu_seconds: f64,
    unseen_causes: Vec<Cause>,
    /// Whether exiting accounts for the unseen time.
    #[serde(skip)]
    is_explained: bool,
}

impl TreeSummary {
    /// The report file need not exist.
    pub fn read(report: &Path, tree: &Tree) -> Result<Self> {
        let (mut exit_seconds, mut has_attached) = (0.0, false);
        let mut report = Report::if_written(report, |record| {
            let small_mib = record.anon_bytes.saturating_sub(record.huge_bytes) >> 20;
            exit_seconds += EXIT_SECONDS + EXIT_SECONDS_PER_MIB * small_mib as f64;
            has_attached |= record.attached;
        })?;
        report.warn();
        let seen = report.summary.total.cpu_seconds;
        let missing = (tree.cpu_seconds - seen).max(0.0);
        let mut causes = if has_attached { Vec::new() } else { program::obstacles_to_running(tree.program) };
        causes
            .extend(tree.signal.map(|signal| Cause::named("killed").with(format!("the command got signal {signal}"))));
        let is_explained =
            causes.is_empty() && missing < EXIT_SHARE * seen + exit_seconds && report.lost_after.is_empty();
        if !is_explained {
            causes.splice(..0, cleared_env(&report));
            causes.extend(
                (!tree.running.is_empty()).then(|| Cause::named("still-running").with(text::names(&tree.running))),
            );
        }
        if !is_explained && seen < LEAST_SEEN * tree.cpu_seconds {
            report.summary.total.causes.retain(|miss| miss.source == Source::State);
        }
        Ok(Self {
            command: tree.program.to_string_lossy().into(),
            report,
            tree_cpu_seconds: tree.cpu_seconds,
            unseen_cpu_seconds: missing,
            unseen_causes: causes,
            is_explained,
        })
    }

    pub fn text(&self, style: Style) -> String {
        let (summary, unseen) = (&self.report.summary, self.unseen(style));
        let body = if self.report.is_empty() {
            format!("{}\n{unseen}", super::NO_RECORDS)
        } else if !self.is_explained && summary.total.cpu_seconds < LEAST_SEEN * self.tree_cpu_seconds {
            format!("{unseen}\nIn the rest, {}", render::summary(summary, false, style))
        } else {
            format!("{}\n{unseen}", render::summary(summary, false, style))
        };
        style.page(&format!("{} in {}", super::TITLE, self.command), &body)
    }

    fn unseen(&self, style: Style) -> String {
        let (part, whole) = (self.unseen_cpu_seconds, self.tree_cpu_seconds);
        let share = percent(if part > 0.0 { part / whole } else { 0.0 });
        let headline =
            format!("The shim never saw {} of the tree's {} of CPU ({share})", seconds(part), seconds(whole));
        if self.is_explained {
            return style.prose(&(headline + ", about what exiting takes.\n"));
        }
        style.prose(&(headline + ":\n")) + &why_not_seen(&self.report, &self.unseen_causes, style)
    }
}

pub fn cleared_env(Report { cleared_by, .. }: &Report) -> Option<Cause> {
    (!cleared_by.is_empty()).then(|| Cause::named("cleared-env").with(format!("by {}", text::names(cleared_by))))
}

/// The `known` causes or, failing those, where the trail ends and all that may have happened.
pub fn why_not_seen(report: &Report, known: &[Cause], style: Style) -> String {
    match (known, &report.lost_after[..]) {
        ([], []) => style.prose(WHY_NO_RECORD),
        ([], last) => {
            style.prose(&format!("  What {} ran by exec left no record.\n{WHY_NO_RECORD}", text::names(last)))
        }
        _ => known.iter().map(|cause| style.cause(cause)).collect(),
    }
}
