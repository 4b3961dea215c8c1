//! The outcomes added up by program, so that following a service for a year takes no more memory than for a day.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::outcome::{Outcome, Work, sum};
use crate::cause::Cause;
use crate::report::Usage;
use crate::text;

/// Programs beyond this many share one row.
const MOST_ROWS: usize = 1000;
const OTHERS: &str = "(others)";
const ROWS_SHOWN: usize = 20;
/// A cause that concerns less is not shown, unless it kept a whole process out.
const LEAST_SHOWN: u64 = 4 << 20;

#[derive(Default)]
pub struct Totals {
    programs: BTreeMap<String, Row>,
    all: Row,
    /// The bytes on small pages, and whether whole processes were left alone.
    causes: BTreeMap<String, (Cause, u64, bool)>,
}

#[derive(Clone, Copy, Default)]
struct Row {
    processes: usize,
    before: Usage,
    after: Usage,
    work: Work,
}

impl Row {
    fn add(&mut self, outcome: &Outcome, before: Usage) {
        (self.before, self.after) = (sum(self.before, before), sum(self.after, outcome.after));
        self.processes += 1;
        self.work += outcome.work;
    }

    fn json(&self) -> serde_json::Value {
        let Work { promoted_bytes, added_bytes, spent, stalled, longest_stall, .. } = self.work;
        serde_json::json!({
            "processes": self.processes, "before": self.before, "after": self.after, "promoted_bytes": promoted_bytes,
            "added_bytes": added_bytes, "cpu_seconds": spent.as_secs_f64(), "stalled_seconds": stalled.as_secs_f64(),
            "longest_stall_seconds": longest_stall.as_secs_f64(),
        })
    }

    fn cells(&self, name: &str) -> Vec<String> {
        let [before, after] = [self.before, self.after].map(|usage| text::percent(usage.coverage()));
        let [memory, added] = [self.after.bytes, self.work.added_bytes].map(text::size);
        vec![text::name(name), self.processes.to_string(), memory, before, after, added]
    }
}

impl Extend<Outcome> for Totals {
    fn extend<T: IntoIterator<Item = Outcome>>(&mut self, outcomes: T) {
        for outcome in outcomes {
            let Some(before) = outcome.before else { continue };
            let has_row = self.programs.len() < MOST_ROWS || self.programs.contains_key(&outcome.program);
            let name = if has_row { &outcome.program } else { OTHERS };
            self.programs.entry(name.into()).or_default().add(&outcome, before);
            self.all.add(&outcome, before);
            if let Some(cause) = outcome.aside {
                self.blame(cause, outcome.after.bytes.saturating_sub(outcome.after.huge_bytes), true);
                continue;
            }
            for (name, &bytes) in outcome.held_back.iter().chain(&outcome.refused).filter(|&(_, &bytes)| bytes > 0) {
                self.blame(Cause::named(name), bytes, false);
            }
        }
    }
}

impl Totals {
    fn blame(&mut self, cause: Cause, bytes: u64, is_whole: bool) {
        self.causes.entry(cause.cause.clone()).or_insert((cause, 0, is_whole)).1 += bytes;
    }

    pub fn render(&self, is_dry: bool) -> String {
        let Row { processes, before, after, work } = self.all;
        if processes == 0 {
            return "The processes ended before they could be looked at.\n".into();
        }
        let [before, now] = [before, after].map(|usage| text::percent(usage.coverage()));
        let [size, promoted, added] = [after.bytes, work.promoted_bytes, work.added_bytes].map(text::size);
        let (spent, stall) = (text::seconds(work.spent.as_secs_f64()), work.longest_stall.as_secs_f64() * 1e3);
        let mut out = format!("{}, {size}: {before} on huge pages before, and ", text::processes(processes));
        out += &if is_dry {
            format!("{now} would be.\nIt would promote {promoted} and add {added} of memory. The pass took {spent}.\n")
        } else {
            format!("{now} after.\nPromoted {promoted} and added {added} of memory, ")
                + &format!("in {spent} of CPU time. The longest stall was {stall:.1} ms.\n")
        };
        if self.programs.len() > 1 {
            let mut rows: Vec<_> = self.programs.iter().collect();
            rows.sort_by_key(|(_, row)| Reverse(row.after.bytes));
            let cells = rows.iter().take(ROWS_SHOWN).map(|(name, row)| row.cells(name));
            out += "\n";
            out += &text::table(&["Program", ">Processes", ">Memory", ">Before", ">After", ">Added"], cells);
        }
        let shown = self.causes.values().filter(|&&(_, bytes, is_whole)| is_whole || bytes >= LEAST_SHOWN);
        let causes: String =
            shown.map(|(cause, bytes, _)| cause.clone().with(text::size(*bytes)).paragraph()).collect();
        if causes.is_empty() { out } else { out + "\nLeft on small pages:\n" + &causes }
    }

    pub fn json(&self, is_dry: bool) -> impl Serialize {
        let programs: BTreeMap<_, _> = self.programs.iter().map(|(name, row)| (name, row.json())).collect();
        let causes: BTreeMap<_, _> = self.causes.iter().map(|(name, (_, bytes, _))| (name, bytes)).collect();
        serde_json::json!({ "dry_run": is_dry, "total": self.all.json(), "programs": programs, "causes": causes })
    }
}
