//! Adds records up by program, by kind of memory and by cause. Each record weighs as much as its CPU time.

use std::collections::BTreeMap;

use hugeshim::settings::Settings;
use serde::Serialize;

use super::cause::Cause;
use super::record::{Record, Usage};

/// The resolution of `getrusage`. It keeps a record that shows no time from having no weight.
const LEAST_WEIGHT: f64 = 1e-6;

#[derive(Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub total: Group,
    /// Most CPU time first.
    pub programs: Vec<Program>,
}

#[derive(Debug, Serialize)]
pub struct Program {
    pub program: String,
    #[serde(flatten)]
    pub group: Group,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub processes: usize,
    pub cpu_seconds: f64,
    pub shim_seconds: f64,
    pub minor_faults: u64,
    pub major_faults: u64,
    /// The anonymous memory of the largest process.
    pub peak_bytes: u64,
    pub coverage: f64,
    /// Weighted means for one process.
    pub kinds: BTreeMap<String, Usage>,
    /// States first, then by how much memory each kept small, and for how long.
    pub causes: Vec<Miss>,
}

#[derive(Debug, Serialize)]
pub struct Miss {
    #[serde(flatten)]
    pub cause: Cause,
    pub source: Source,
    pub processes: usize,
    pub cpu_seconds: f64,
    /// The most in one process.
    pub max_bytes: u64,
    /// Most CPU time first.
    pub programs: Vec<String>,
}

/// The field of the record that gave a cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    State,
    HeldBack,
    Refused,
    Inferred,
}

impl Summary {
    pub fn of(records: &[Record]) -> Self {
        let mut by_name: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
        for record in records {
            by_name.entry(&record.program).or_default().push(record);
        }
        let program = |(name, records): (&str, Vec<_>)| Program { program: name.into(), group: Group::of(&records) };
        let mut programs: Vec<_> = by_name.into_iter().map(program).collect();
        programs.sort_by(|a, b| b.group.cpu_seconds.total_cmp(&a.group.cpu_seconds));
        Self { total: Group::of(&records.iter().collect::<Vec<_>>()), programs }
    }
}

fn weight(record: &Record) -> f64 {
    record.cpu_seconds.max(LEAST_WEIGHT)
}

impl Group {
    fn of(records: &[&Record]) -> Self {
        // `sum` would start from -0.0, which prints with its sign.
        let sum = |value: fn(&Record) -> f64| records.iter().fold(0.0, |sum, record| sum + value(record));
        let count = |value: fn(&Record) -> u64| records.iter().fold(0, |sum, r| value(r).saturating_add(sum));
        let total_weight = sum(weight).max(LEAST_WEIGHT);
        Self {
            processes: records.len(),
            cpu_seconds: sum(|record| record.cpu_seconds),
            shim_seconds: sum(|record| record.shim_seconds),
            minor_faults: count(|record| record.minor_faults),
            major_faults: count(|record| record.major_faults),
            peak_bytes: records.iter().map(|record| record.anon_bytes).max().unwrap_or(0),
            coverage: sum(|record| weight(record) * record.anonymous().coverage()) / total_weight,
            kinds: mean_kinds(records, total_weight),
            causes: misses(records),
        }
    }
}

fn mean_kinds(records: &[&Record], total_weight: f64) -> BTreeMap<String, Usage> {
    let mut means: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for record in records {
        let share = weight(record) / total_weight;
        for (kind, usage) in record.kinds.iter().filter(|(_, usage)| usage.bytes > 0) {
            let mean = means.entry(kind).or_default();
            mean.0 += share * usage.bytes as f64;
            mean.1 += share * usage.huge_bytes as f64;
        }
    }
    let usage = |(bytes, huge): (f64, f64)| Usage { bytes: bytes.round() as u64, huge_bytes: huge.round() as u64 };
    means.into_iter().map(|(kind, mean)| (kind.into(), usage(mean))).collect()
}

/// Why one record has memory on small pages, and how much.
fn causes_in(record: &Record) -> Vec<(Source, &str, u64)> {
    let small = record.anon_bytes.saturating_sub(record.huge_bytes);
    if !record.is_active() {
        return vec![(Source::State, &record.state, small)];
    }
    let mut causes: Vec<_> = [(Source::HeldBack, &record.held_back), (Source::Refused, &record.refused)]
        .into_iter()
        .flat_map(|(source, reasons)| reasons.iter().map(move |(name, &bytes)| (source, name.as_str(), bytes)))
        .filter(|&(.., bytes)| bytes > 0)
        .collect();
    if record.huge_bytes == 0 && causes.iter().all(|&(source, ..)| source != Source::HeldBack) {
        // A process that never grew to a whole block gave the policy nothing to hold back.
        if record.policy == "auto" && record.anon_bytes < Settings::DEFAULT.floor as u64 {
            causes.push((Source::HeldBack, "floor", small));
        } else if causes.is_empty() {
            causes.push((Source::Inferred, "no-candidates", small));
        }
    }
    if record.allocator == "other" {
        causes.push((Source::Inferred, "own-allocator", small));
    }
    causes
}

fn misses(records: &[&Record]) -> Vec<Miss> {
    #[derive(Default)]
    struct Tally<'a> {
        processes: usize,
        max_bytes: u64,
        byte_seconds: f64,
        seconds: BTreeMap<&'a str, f64>,
    }
    let mut tallies: BTreeMap<(Source, &str), Tally> = BTreeMap::new();
    for record in records {
        for (source, name, bytes) in causes_in(record) {
            let tally = tallies.entry((source, name)).or_default();
            tally.processes += 1;
            tally.max_bytes = tally.max_bytes.max(bytes);
            // Untouched address space is counted too, but cannot matter more than all that is resident.
            tally.byte_seconds += weight(record) * bytes.min(record.anon_bytes) as f64;
            *tally.seconds.entry(&record.program).or_default() += record.cpu_seconds;
        }
    }
    let mut tallies: Vec<_> = tallies.into_iter().collect();
    tallies.sort_by(|((a_source, _), a), ((b_source, _), b)| {
        (*b_source == Source::State).cmp(&(*a_source == Source::State)).then(b.byte_seconds.total_cmp(&a.byte_seconds))
    });
    let miss = |((source, name), tally): ((Source, &str), Tally)| {
        let mut programs: Vec<_> = tally.seconds.into_iter().collect();
        programs.sort_by(|a, b| b.1.total_cmp(&a.1));
        Miss {
            cause: Cause::named(name),
            source,
            processes: tally.processes,
            cpu_seconds: programs.iter().map(|(_, seconds)| seconds).sum(),
            max_bytes: tally.max_bytes,
            programs: programs.into_iter().map(|(name, _)| name.into()).collect(),
        }
    };
    tallies.into_iter().map(miss).collect()
}
