//! `report --baseline`: what has changed between two reports.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::render::{self, MAX_PROGRAMS};
use super::summary::{Group, Miss};
use super::{Report, Style};
use crate::text::{self, percent, seconds, size};

const NOT_A_TEST: &str = "\nEach time is from one run. `hugeshim ab` tells a gain from noise.\n";

/// This is what `--json` prints.
#[derive(Serialize)]
pub struct Comparison<'a> {
    total: Change<'a>,
    /// Most CPU time, on either side, first.
    programs: Vec<Change<'a>>,
    /// Those that matter now and did not before, and the reverse.
    new_causes: Vec<&'a Miss>,
    gone_causes: Vec<&'a Miss>,
    baseline: &'a Report,
    current: &'a Report,
}

#[derive(Serialize)]
struct Change<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    program: Option<&'a str>,
    /// Now less before, and now over before. A program that is on one side only has neither.
    coverage_change: Option<f64>,
    cpu_ratio: Option<f64>,
    #[serde(skip)]
    sides: Sides<'a>,
}

/// Before and now.
type Sides<'a> = [Option<&'a Group>; 2];

impl<'a> Change<'a> {
    fn new(program: Option<&'a str>, sides: Sides<'a>) -> Self {
        let both = sides[0].zip(sides[1]);
        let coverage_change = both.map(|(before, now)| now.coverage - before.coverage);
        let cpu_ratio =
            both.map(|(before, now)| now.cpu_seconds / before.cpu_seconds).filter(|ratio| ratio.is_finite());
        Self { program, coverage_change, cpu_ratio, sides }
    }

    fn most_seconds(&self) -> f64 {
        self.sides.iter().flatten().map(|group| group.cpu_seconds).fold(0.0, f64::max)
    }

    fn both(&self, show: fn(&Group) -> String) -> String {
        self.sides.map(|side| side.map_or("none".into(), show)).join(" to ")
    }

    fn row(&self) -> Vec<String> {
        vec![
            self.program.map_or("(all)".into(), text::name),
            self.both(|group| group.processes.to_string()),
            self.both(|group| seconds(group.cpu_seconds)),
            self.cpu_ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default(),
            self.both(|group| size(group.peak_bytes)),
            self.both(|group| percent(group.coverage)),
        ]
    }
}

impl<'a> Comparison<'a> {
    pub fn new(baseline: &'a Report, current: &'a Report) -> Result<Self> {
        ensure!(!baseline.is_empty(), "the baseline has no records, so there is nothing to compare");
        ensure!(!current.is_empty(), "the report has no records, so there is nothing to compare");
        let mut by_name = BTreeMap::<&str, Sides>::new();
        for (side, report) in [baseline, current].into_iter().enumerate() {
            for program in &report.summary.programs {
                by_name.entry(&program.program).or_default()[side] = Some(&program.group);
            }
        }
        let mut programs: Vec<_> = by_name.into_iter().map(|(name, sides)| Change::new(Some(name), sides)).collect();
        programs.sort_by(|one, other| other.most_seconds().total_cmp(&one.most_seconds()));
        let (before, now) = (&baseline.summary.total, &current.summary.total);
        let (new_causes, gone_causes) = (causes_only_in(now, before), causes_only_in(before, now));
        Ok(Self {
            total: Change::new(None, [Some(before), Some(now)]),
            programs,
            new_causes,
            gone_causes,
            baseline,
            current,
        })
    }

    pub fn text(&self, all: bool, style: Style) -> String {
        let coverage = self.total.both(|group| percent(group.coverage));
        let mut out = style.prose(&format!("The share of anonymous memory on huge pages went from {coverage}.\n\n"));
        let (shown, rest) =
            self.programs.split_at(self.programs.len().min(if all { usize::MAX } else { MAX_PROGRAMS }));
        let headings = ["program", ">count", ">CPU", ">ratio", ">largest", ">huge"];
        out += &style.table(&headings, [&self.total].into_iter().chain(shown).map(Change::row));
        if !rest.is_empty() {
            out += &style.prose(&format!("  and {} more\n", rest.len()));
        }
        if !self.new_causes.is_empty() {
            out += &style.prose("\nNew causes:\n");
            out.extend(self.new_causes.iter().map(|miss| style.cause(&render::particular(miss))));
        }
        if !self.gone_causes.is_empty() {
            let names: Vec<_> = self.gone_causes.iter().map(|miss| text::name(&miss.cause.cause)).collect();
            out += &style.prose(&format!("\nCauses that no longer matter: {}.\n", names.join(", ")));
        }
        style.page(&format!("{}, against the baseline", super::TITLE), &(out + &style.prose(NOT_A_TEST)))
    }
}

fn causes_only_in<'a>(one: &'a Group, other: &Group) -> Vec<&'a Miss> {
    let is_in_other =
        |miss: &Miss| other.causes.iter().any(|it| render::matters(it) && it.cause.cause == miss.cause.cause);
    one.causes.iter().filter(|miss| render::matters(miss) && !is_in_other(miss)).collect()
}
