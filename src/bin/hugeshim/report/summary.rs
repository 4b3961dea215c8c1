//! Adds samples up by program, by kind of memory and by cause. Each sample weighs as much as its CPU time.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::Usage;
use super::sample::{Reason, Sample, Source};
use crate::cause::Cause;

/// The resolution of `getrusage`. It keeps a sample that shows no time from having no weight.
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
    /// States first, then by share.
    pub causes: Vec<Miss>,
}

#[derive(Debug, Serialize)]
pub struct Miss {
    #[serde(flatten)]
    pub cause: Cause,
    pub source: Source,
    pub processes: usize,
    pub cpu_seconds: f64,
    /// Its memory as a share of each process's anonymous memory, weighted like coverage.
    pub share: f64,
    /// The most in one process.
    pub max_bytes: u64,
    /// Most CPU time first.
    pub programs: Vec<String>,
}

impl Summary {
    pub fn of(samples: &[Sample]) -> Self {
        let mut by_name: BTreeMap<&str, Vec<&Sample>> = BTreeMap::new();
        for sample in samples {
            by_name.entry(sample.program).or_default().push(sample);
        }
        let program = |(name, samples): (&str, Vec<_>)| Program { program: name.into(), group: Group::of(&samples) };
        let mut programs: Vec<_> = by_name.into_iter().map(program).collect();
        programs.sort_by(|a, b| b.group.cpu_seconds.total_cmp(&a.group.cpu_seconds));
        Self { total: Group::of(&samples.iter().collect::<Vec<_>>()), programs }
    }
}

fn weight(sample: &Sample) -> f64 {
    sample.cpu_seconds.max(LEAST_WEIGHT)
}

impl Group {
    fn of(samples: &[&Sample]) -> Self {
        // `sum` would start from -0.0, which prints with its sign.
        let sum = |value: fn(&Sample) -> f64| samples.iter().fold(0.0, |sum, sample| sum + value(sample));
        let count = |value: fn(&Sample) -> u64| samples.iter().fold(0, |sum, r| value(r).saturating_add(sum));
        let total_weight = sum(weight).max(LEAST_WEIGHT);
        Self {
            processes: samples.len(),
            cpu_seconds: sum(|sample| sample.cpu_seconds),
            shim_seconds: sum(|sample| sample.shim_seconds),
            minor_faults: count(|sample| sample.minor_faults),
            major_faults: count(|sample| sample.major_faults),
            peak_bytes: samples.iter().map(|sample| sample.anonymous.bytes).max().unwrap_or(0),
            coverage: sum(|sample| weight(sample) * sample.anonymous.coverage()) / total_weight,
            kinds: mean_kinds(samples, total_weight),
            causes: misses(samples, total_weight),
        }
    }
}

fn mean_kinds(samples: &[&Sample], total_weight: f64) -> BTreeMap<String, Usage> {
    let mut means: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
    for sample in samples {
        let share = weight(sample) / total_weight;
        for (kind, usage) in sample.kinds.iter().filter(|(_, usage)| usage.bytes > 0) {
            let mean = means.entry(kind).or_default();
            mean.0 += share * usage.bytes as f64;
            mean.1 += share * usage.huge_bytes as f64;
        }
    }
    let usage = |(bytes, huge): (f64, f64)| Usage { bytes: bytes.round() as u64, huge_bytes: huge.round() as u64 };
    means.into_iter().map(|(kind, mean)| (kind.into(), usage(mean))).collect()
}

fn misses(samples: &[&Sample], total_weight: f64) -> Vec<Miss> {
    #[derive(Default)]
    struct Tally<'a> {
        processes: usize,
        max_bytes: u64,
        share: f64,
        detail: Option<&'a str>,
        seconds: BTreeMap<&'a str, f64>,
    }
    let mut tallies: BTreeMap<(Source, &str), Tally> = BTreeMap::new();
    for sample in samples {
        for &Reason { source, name, bytes, detail } in &sample.reasons {
            let tally = tallies.entry((source, name)).or_default();
            tally.processes += 1;
            tally.detail = tally.detail.or(detail);
            tally.max_bytes = tally.max_bytes.max(bytes);
            // Untouched address space is counted too, but cannot matter more than all that is resident.
            tally.share +=
                weight(sample) / total_weight * (bytes as f64 / sample.anonymous.bytes.max(1) as f64).min(1.0);
            *tally.seconds.entry(sample.program).or_default() += sample.cpu_seconds;
        }
    }
    let mut tallies: Vec<_> = tallies.into_iter().collect();
    tallies.sort_by(|((a_source, _), a), ((b_source, _), b)| {
        (*b_source == Source::State).cmp(&(*a_source == Source::State)).then(b.share.total_cmp(&a.share))
    });
    let miss = |((source, name), tally): ((Source, &str), Tally)| {
        let mut programs: Vec<_> = tally.seconds.into_iter().collect();
        programs.sort_by(|a, b| b.1.total_cmp(&a.1));
        Miss {
            cause: Cause { detail: tally.detail.map(Into::into), ..Cause::named(name) },
            source,
            processes: tally.processes,
            cpu_seconds: programs.iter().map(|(_, seconds)| seconds).sum(),
            share: tally.share,
            max_bytes: tally.max_bytes,
            programs: programs.into_iter().map(|(name, _)| name.into()).collect(),
        }
    };
    tallies.into_iter().map(miss).collect()
}
