//! `--watch`: a row for each process at each look, with what has changed since the last. Rows scroll, as in vmstat.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::SystemTime;

use super::snapshot::Snapshot;
use super::survey::Status;
use crate::report::Usage;
use crate::text;

/// With more, one look would fill a terminal.
const MOST_PROCESSES: usize = 10;
/// On a terminal, the headings come again before they scroll out of sight.
const ROWS_UNDER_HEADINGS: usize = 20;
const CAUSES_IN_A_ROW: usize = 2;
/// The kernel's own limit on a process's name.
const NAME_WIDTH: usize = 15;

pub struct Table {
    all: bool,
    rows: usize,
    /// The last look.
    time: Option<SystemTime>,
    before: BTreeMap<i32, Earlier>,
}

struct Earlier {
    program: String,
    huge_bytes: u64,
    faults: u64,
    was_shown: bool,
}

fn line([time, pid, program, memory, huge, share, change, faults, why]: [&str; 9]) -> String {
    let figures = format!("{memory:>10} {huge:>10} {share:>5} {change:>11} {faults:>8}");
    format!("{time:8} {pid:>7} {program:NAME_WIDTH$} {figures}  {why}").trim_end().to_owned() + "\n"
}

impl Table {
    pub fn new(all: bool) -> Self {
        Self { all, rows: 0, time: None, before: BTreeMap::new() }
    }

    pub fn rows(&mut self, status: &Status) -> String {
        let stamp = humantime::format_rfc3339_seconds(status.time).to_string();
        let clock = stamp.split(['T', 'Z']).nth(1).unwrap_or_default();
        let mut largest: Vec<_> = status.tree.iter().collect();
        largest.sort_by_key(|process| std::cmp::Reverse(process.anon_bytes));
        let shown = if self.all { largest.len() } else { largest.len().min(MOST_PROCESSES) };

        let mut out = self.headings(status);
        out.extend(largest[..shown].iter().map(|process| self.row(clock, process, status.time)));
        if shown < largest.len() {
            out += &line([clock, "", &format!("and {} more", largest.len() - shown), "", "", "", "", "", ""]);
        }
        let now = largest.iter().enumerate().map(|(rank, &process)| {
            let (program, huge_bytes) = (process.program.clone(), process.huge_bytes);
            (process.pid, Earlier { program, huge_bytes, faults: faults(process), was_shown: rank < shown })
        });
        let before = std::mem::replace(&mut self.before, now.collect());
        for (pid, earlier) in before.into_iter().filter(|(_, earlier)| earlier.was_shown) {
            if status.changing.contains(&pid) {
                self.before.insert(pid, earlier);
            } else if !self.before.contains_key(&pid) {
                let fate = if status.unreadable.contains(&pid) { "no-access" } else { "ended" };
                out += &line([clock, &pid.to_string(), &name(&earlier.program), "", "", "", "", "", fate]);
            }
        }
        (self.rows, self.time) = (self.rows + out.lines().count(), Some(status.time));
        out
    }

    fn headings(&mut self, status: &Status) -> String {
        let is_first = self.time.is_none();
        if !(is_first || self.rows > ROWS_UNDER_HEADINGS && io::stdout().is_terminal()) {
            return String::new();
        }
        self.rows = 0;
        let left_out = status.refusal().filter(|_| is_first).map(|cause| cause.paragraph()).unwrap_or_default();
        left_out + &line(["UTC", "PID", "program", "memory", "huge", "share", "change", "faults/s", "why not more"])
    }

    fn row(&self, clock: &str, process: &Snapshot, now: SystemTime) -> String {
        let (earlier, usage) = (self.before.get(&process.pid), process.anonymous());
        let seconds = self.time.and_then(|time| now.duration_since(time).ok()).map(|time| time.as_secs_f64());
        let change = earlier.map(|earlier| change(earlier.huge_bytes, usage));
        let rate = earlier.zip(seconds).map(|(it, seconds)| faults(process).saturating_sub(it.faults) as f64 / seconds);
        let causes: Vec<_> = process.causes.iter().take(CAUSES_IN_A_ROW).map(|it| it.cause.cause.as_str()).collect();
        line([
            clock,
            &process.pid.to_string(),
            &name(&process.program),
            &text::size(usage.bytes),
            &text::size(usage.huge_bytes),
            &text::percent(usage.coverage()),
            &change.unwrap_or_default(),
            &rate.map(|rate| format!("{rate:.0}")).unwrap_or_default(),
            &causes.join(", "),
        ])
    }
}

fn name(program: &str) -> String {
    text::name(program).chars().take(NAME_WIDTH).collect()
}

fn faults(process: &Snapshot) -> u64 {
    process.minor_faults + process.major_faults
}

fn change(before: u64, Usage { huge_bytes: now, .. }: Usage) -> String {
    match now.abs_diff(before) {
        0 => "0".into(),
        bytes => format!("{}{}", if now > before { '+' } else { '-' }, text::size(bytes)),
    }
}
