//! Running sums of samples, in memory that does not grow with their number. Each sample weighs as much as its CPU time.

use std::collections::BTreeMap;

use super::record::Record;
use super::sample::{Reason, Sample, Source};

/// How many programs, or processes, are told apart at once. Their sums take some 15 MiB.
pub const MOST_KEPT: usize = 10_000;
/// Several times the kinds, or the causes, that there are. Further names share one entry.
const MOST_NAMES: usize = 128;
const FURTHER_NAMES: &str = "other";
/// The resolution of `getrusage`. It keeps a sample that shows no time from having no weight.
pub const LEAST_WEIGHT: f64 = 1e-6;

#[derive(Default)]
pub struct Tallies {
    pub total: Tally,
    /// When there are too many, those with the least CPU time stay in the total alone.
    pub programs: BTreeMap<String, Tally>,
}

#[derive(Default)]
pub struct Tally {
    pub processes: usize,
    pub weight: f64,
    pub cpu_seconds: f64,
    pub shim_seconds: f64,
    /// Of the processes that live on glibc's malloc.
    pub malloc_seconds: f64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub peak_bytes: u64,
    /// Times the weight, as are each kind's bytes and huge bytes, and each cause's share.
    pub coverage: f64,
    pub kinds: BTreeMap<String, (f64, f64)>,
    pub causes: BTreeMap<Source, BTreeMap<String, CauseTally>>,
}

#[derive(Default)]
pub struct CauseTally {
    pub processes: usize,
    pub cpu_seconds: f64,
    pub max_bytes: u64,
    pub share: f64,
    pub detail: Option<String>,
}

impl Tallies {
    /// Returns the sample's program.
    pub fn add(&mut self, sample: &Sample) -> &mut Tally {
        self.total.add(sample);
        if self.programs.len() >= MOST_KEPT && !self.programs.contains_key(sample.program) {
            lighter_half(&mut self.programs, |program| program.cpu_seconds);
        }
        let program = self.programs.entry(sample.program.into()).or_default();
        program.add(sample);
        program
    }

    pub fn add_record(&mut self, record: &Record) {
        let program = self.add(&Sample::of(record));
        if record.lives_on_malloc() {
            program.malloc_seconds += record.cpu_seconds;
        }
    }
}

impl Tally {
    fn add(&mut self, sample: &Sample) {
        let weight = sample.cpu_seconds.max(LEAST_WEIGHT);
        self.processes += 1;
        self.weight += weight;
        self.cpu_seconds += sample.cpu_seconds;
        self.shim_seconds += sample.shim_seconds;
        self.minor_faults = self.minor_faults.saturating_add(sample.minor_faults);
        self.major_faults = self.major_faults.saturating_add(sample.major_faults);
        self.peak_bytes = self.peak_bytes.max(sample.anonymous.bytes);
        self.coverage += weight * sample.anonymous.coverage();
        for (kind, usage) in sample.kinds.iter().filter(|(_, usage)| usage.bytes > 0) {
            update(&mut self.kinds, kind, |(bytes, huge_bytes)| {
                *bytes += weight * usage.bytes as f64;
                *huge_bytes += weight * usage.huge_bytes as f64;
            });
        }
        for &Reason { source, name, bytes, detail } in &sample.reasons {
            update(self.causes.entry(source).or_default(), name, |cause| {
                cause.processes += 1;
                cause.cpu_seconds += sample.cpu_seconds;
                cause.max_bytes = cause.max_bytes.max(bytes);
                // Untouched address space is counted too, but cannot matter more than all that is resident.
                cause.share += weight * (bytes as f64 / sample.anonymous.bytes.max(1) as f64).min(1.0);
                cause.detail = cause.detail.take().or_else(|| detail.map(Into::into));
            });
        }
    }
}

/// Unlike `entry`, this copies a name only when it is new.
fn update<T: Default>(sums: &mut BTreeMap<String, T>, name: &str, change: impl FnOnce(&mut T)) {
    let has_room = sums.len() < MOST_NAMES;
    change(match sums.get_mut(name) {
        Some(known) => known,
        None => sums.entry(if has_room { name } else { FURTHER_NAMES }.into()).or_default(),
    });
}

/// Removes that half of the entries, and returns it.
pub fn lighter_half<K: Ord, V>(all: &mut BTreeMap<K, V>, weight: impl Fn(&V) -> f64) -> Vec<V> {
    let mut lighter: Vec<_> = std::mem::take(all).into_iter().collect();
    lighter.sort_by(|(_, one), (_, other)| weight(one).total_cmp(&weight(other)));
    *all = lighter.drain(lighter.len() / 2..).collect();
    lighter.into_iter().map(|(_, value)| value).collect()
}
