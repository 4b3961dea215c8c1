//! What a summary needs to know about one process, finished or live.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::{Record, Usage};

pub struct Sample<'a> {
    pub program: &'a str,
    pub cpu_seconds: f64,
    pub shim_seconds: f64,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub anonymous: Usage,
    pub kinds: &'a BTreeMap<String, Usage>,
    pub reasons: Vec<Reason<'a>>,
}

/// One cause of small pages in one process, and how much memory it concerns.
pub struct Reason<'a> {
    pub source: Source,
    pub name: &'a str,
    pub bytes: u64,
    pub detail: Option<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    /// The shim did nothing at all.
    State,
    HeldBack,
    Refused,
    /// Read from a live process's mappings.
    Smaps,
    /// Worked out from other facts, with no exact amount of memory.
    Inferred,
}

impl<'a> Sample<'a> {
    pub fn of(record: &'a Record) -> Self {
        Self {
            program: &record.program,
            cpu_seconds: record.cpu_seconds,
            shim_seconds: record.shim_seconds,
            minor_faults: record.minor_faults,
            major_faults: record.major_faults,
            anonymous: record.anonymous(),
            kinds: &record.kinds,
            reasons: reasons(record),
        }
    }
}

fn reasons(record: &Record) -> Vec<Reason<'_>> {
    let bytes = record.anon_bytes.saturating_sub(record.huge_bytes);
    let for_all = |source, name| Reason { source, name, bytes, detail: None };
    if !record.is_active() {
        return vec![for_all(Source::State, &record.state)];
    }
    let mut reasons: Vec<_> = [(Source::HeldBack, &record.held_back), (Source::Refused, &record.refused)]
        .into_iter()
        .flat_map(|(source, all)| all.iter().map(move |(name, &bytes)| Reason { source, name, bytes, detail: None }))
        .collect();
    // These concern files, and cannot explain why no anonymous memory is huge.
    let is_about_files = |reason: &Reason| matches!(reason.name, "misaligned" | "unsupported" | "denied");
    if record.huge_bytes == 0 && reasons.iter().all(is_about_files) {
        reasons.push(for_all(Source::Inferred, "no-candidates"));
    }
    if record.allocator == "other" {
        reasons.push(for_all(Source::Inferred, "own-allocator"));
    }
    reasons
}
