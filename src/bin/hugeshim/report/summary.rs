//! The coverage of a set of processes: in all, by program, by kind of memory and by cause.

use std::collections::BTreeMap;

use serde::Serialize;

use super::effect::Effects;
use super::record::{Name, Usage};
use super::sample::{Sample, Source};
use super::tally::{CauseTally, LEAST_WEIGHT, Tallies, Tally};
use crate::cause::Cause;

/// Even a large gain in a program with less of the CPU time than this is lost in the whole command's noise.
pub const NOTABLE_SHARE: f64 = 0.1;

#[derive(Debug, Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub total: Group,
    /// Most CPU time first.
    pub programs: Vec<Program>,
    /// Processes that count in the total alone, because there were too many programs to tell apart.
    pub unlisted_processes: usize,
    /// The busy programs that keep most of their memory in glibc's malloc, and may gain from another allocator.
    pub on_glibc_malloc: Vec<String>,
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
    #[serde(flatten)]
    pub effects: Option<Effects>,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub mthp_bytes: u64,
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
        let mut tallies = Tallies::default();
        samples.iter().for_each(|sample| _ = tallies.add(sample));
        tallies.into()
    }
}

impl From<Tallies> for Summary {
    fn from(Tallies { total, programs, .. }: Tallies) -> Self {
        let mut named: Vec<_> = programs.iter().collect();
        named.sort_by(|(_, one), (_, other)| other.cpu_seconds.total_cmp(&one.cpu_seconds));
        let program =
            |&(name, tally): &Named| Program { program: name.to_string(), group: Group::of(tally, &[(name, tally)]) };
        let on_malloc = named.iter().filter(|(_, tally)| tally.malloc_seconds > NOTABLE_SHARE * total.cpu_seconds);
        Self {
            total: Group::of(&total, &named),
            programs: named.iter().map(program).collect(),
            unlisted_processes: total.processes - programs.values().map(|tally| tally.processes).sum::<usize>(),
            on_glibc_malloc: on_malloc.map(|&(name, _)| name.to_string()).collect(),
        }
    }
}

type Named<'a> = (&'a Name, &'a Tally);

impl Group {
    fn of(tally: &Tally, programs: &[Named]) -> Self {
        let weight = tally.weight.max(LEAST_WEIGHT);
        let mean = |sum: f64| (sum / weight).round() as u64;
        let usage = |&(bytes, huge_bytes)| Usage { bytes: mean(bytes), huge_bytes: mean(huge_bytes) };
        let mut causes: Vec<_> =
            tally.causes.iter().map(|(key, cause)| Miss::of(key, cause, weight, programs)).collect();
        // The order of the records must not decide a tie.
        causes.sort_by(|one, other| (one.source, &one.cause.cause).cmp(&(other.source, &other.cause.cause)));
        let is_state = |miss: &Miss| miss.source == Source::State;
        // Shares stop at 1, which several causes reach where most memory is not anonymous.
        let by_size =
            |one: &Miss, other: &Miss| one.share.total_cmp(&other.share).then(one.max_bytes.cmp(&other.max_bytes));
        causes.sort_by(|one, other| is_state(other).cmp(&is_state(one)).then(by_size(other, one)));
        Self {
            processes: tally.processes,
            cpu_seconds: tally.cpu_seconds,
            shim_seconds: tally.shim_seconds,
            effects: tally.effects,
            minor_faults: tally.minor_faults,
            major_faults: tally.major_faults,
            mthp_bytes: tally.mthp_bytes,
            peak_bytes: tally.peak_bytes,
            coverage: tally.coverage / weight,
            kinds: tally.kinds.iter().map(|(kind, sums)| (kind.to_string(), usage(sums))).collect(),
            causes,
        }
    }
}

impl Miss {
    fn of(key @ (source, name): &(Source, Name), cause: &CauseTally, weight: f64, programs: &[Named]) -> Self {
        let seconds = |tally: &Tally| Some(tally.causes.iter().find(|(known, _)| known == key)?.1.cpu_seconds);
        let mut affected: Vec<_> = programs.iter().filter_map(|&(name, tally)| Some((name, seconds(tally)?))).collect();
        affected.sort_by(|one, other| other.1.total_cmp(&one.1));
        Self {
            cause: Cause { detail: cause.detail.clone(), ..Cause::named(name) },
            source: *source,
            processes: cause.processes,
            cpu_seconds: cause.cpu_seconds,
            share: cause.share / weight,
            max_bytes: cause.max_bytes,
            programs: affected.into_iter().map(|(name, _)| name.to_string()).collect(),
        }
    }
}
