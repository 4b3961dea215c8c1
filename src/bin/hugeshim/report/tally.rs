//! Running sums of samples, in memory that does not grow with their number. Each sample weighs as much as its CPU time.

use std::collections::BTreeMap;

use super::effect::Effects;
use super::record::{Amounts, Name, Record};
use super::sample::{Reason, Sample, Source};

/// How many programs are told apart at once.
pub const MOST_KEPT: usize = 10_000;
/// Beyond that, one brief process in so many still gets its program a place, so that a frequent one is found. It is a
/// prime, to stay out of step with a build's rhythm.
const SAMPLING: usize = 61;
/// Several times the kinds, or the causes, that there are. Further names share one entry.
const MOST_NAMES: usize = 128;
const FURTHER_NAMES: Name = Name::const_new("other");
/// The resolution of `getrusage`. It keeps a sample that shows no time from having no weight.
pub const LEAST_WEIGHT: f64 = 1e-6;

#[derive(Default)]
pub struct Tallies {
    pub total: Tally,
    /// When there are too many, those with the least CPU time stay in the total alone.
    pub programs: BTreeMap<Name, Tally>,
    /// The most CPU time with which a program has lost its place.
    cut: Option<f64>,
}

#[derive(Default)]
pub struct Tally {
    pub processes: usize,
    pub weight: f64,
    pub cpu_seconds: f64,
    pub shim_seconds: f64,
    pub effects: Option<Effects>,
    /// Of the processes that live on glibc's malloc.
    pub malloc_seconds: f64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub mthp_bytes: u64,
    pub peak_bytes: u64,
    /// Times the weight, as are each kind's bytes and huge bytes, and each cause's share.
    pub coverage: f64,
    pub kinds: Amounts<(f64, f64)>,
    pub causes: Vec<((Source, Name), CauseTally)>,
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
    /// Returns the sample's program, if that has a place.
    pub fn add(&mut self, sample: &Sample) -> Option<&mut Tally> {
        self.total.add(sample);
        if !self.programs.contains_key(sample.program) {
            if self.cut.is_some_and(|cut| sample.cpu_seconds <= cut) && !self.total.processes.is_multiple_of(SAMPLING) {
                return None;
            }
            if self.programs.len() >= MOST_KEPT {
                self.cut = lighter_half(&mut self.programs, |it| it.cpu_seconds).last().map(|it| it.cpu_seconds);
            }
        }
        let program = self.programs.entry(sample.program.into()).or_default();
        program.add(sample);
        Some(program)
    }

    pub fn add_record(&mut self, record: &Record) {
        if let Some(program) = self.add(&Sample::of(record)).filter(|_| record.lives_on_malloc()) {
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
        if let Some(effect) = sample.effect {
            self.effects.get_or_insert_default().add(effect, sample);
        }
        self.minor_faults = self.minor_faults.saturating_add(sample.minor_faults);
        self.major_faults = self.major_faults.saturating_add(sample.major_faults);
        self.mthp_bytes = self.mthp_bytes.saturating_add(sample.mthp_bytes);
        self.peak_bytes = self.peak_bytes.max(sample.anonymous.bytes);
        self.coverage += weight * sample.anonymous.coverage();
        for (kind, usage) in sample.kinds.iter().filter(|(_, usage)| usage.bytes > 0) {
            let (bytes, huge_bytes) = entry(&mut self.kinds, kind.clone(), FURTHER_NAMES);
            *bytes += weight * usage.bytes as f64;
            *huge_bytes += weight * usage.huge_bytes as f64;
        }
        for &Reason { source, name, bytes, detail } in &sample.reasons {
            let cause = entry(&mut self.causes, (source, name.into()), (source, FURTHER_NAMES));
            cause.processes += 1;
            cause.cpu_seconds += sample.cpu_seconds;
            cause.max_bytes = cause.max_bytes.max(bytes);
            // Untouched address space is counted too, but cannot matter more than all that is resident.
            cause.share += weight * (bytes as f64 / sample.anonymous.bytes.max(1) as f64).min(1.0);
            cause.detail = cause.detail.take().or_else(|| detail.map(Into::into));
        }
    }
}

/// The sum for `key` or, if that is new and the list is full, for `further`.
fn entry<K: PartialEq, T: Default>(sums: &mut Vec<(K, T)>, key: K, further: K) -> &mut T {
    let place = |wanted: &K| sums.iter().position(|(known, _)| known == wanted);
    let (found, key) = match place(&key) {
        None if sums.len() >= MOST_NAMES => (place(&further), further),
        found => (found, key),
    };
    let index = found.unwrap_or(sums.len());
    sums.extend(found.is_none().then(|| (key, T::default())));
    &mut sums[index].1
}

/// Removes that half of the entries, and returns it with the lightest first.
pub fn lighter_half<K: Ord, V>(all: &mut BTreeMap<K, V>, weight: impl Fn(&V) -> f64) -> Vec<V> {
    let mut lighter: Vec<_> = std::mem::take(all).into_iter().collect();
    lighter.sort_by(|(_, one), (_, other)| weight(one).total_cmp(&weight(other)));
    *all = lighter.drain(lighter.len() / 2..).collect();
    lighter.into_iter().map(|(_, value)| value).collect()
}
