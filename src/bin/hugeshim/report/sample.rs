//! What a summary needs to know about one process, finished or live.

use hugeshim::{HELD_BACK, REFUSED};
use serde::Serialize;

use super::effect::Effect;
use super::record::{Name, Record, Usage};

pub struct Sample<'a> {
    pub program: &'a str,
    pub cpu_seconds: f64,
    pub shim_seconds: f64,
    pub effect: Option<Effect>,
    pub minor_faults: u64,
    pub major_faults: u64,
    pub mthp_bytes: u64,
    pub anonymous: Usage,
    pub kinds: &'a [(Name, Usage)],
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
    /// Read from the process's mappings.
    Smaps,
    /// Worked out from other facts, with no exact amount of memory.
    Inferred,
}

impl<'a> Sample<'a> {
    pub fn of(record: &'a Record) -> Self {
        let pool_missed = record.pool_missed.iter().map(|(name, bytes)| (name.as_str(), *bytes));
        Self {
            program: &record.program,
            cpu_seconds: record.cpu_seconds,
            shim_seconds: record.shim_seconds,
            effect: record.effect(),
            minor_faults: record.minor_faults,
            major_faults: record.major_faults,
            mthp_bytes: record.mthp_bytes,
            anonymous: record.anonymous(),
            kinds: &record.kinds,
            reasons: reasons(record).into_iter().chain(Reason::of_pool(pool_missed, &record.kinds)).collect(),
        }
    }
}

impl<'a> Reason<'a> {
    /// From the library's account of the bytes on small pages. Every process has some crumbs, which are left out.
    pub fn list(
        missed: impl Iterator<Item = (&'a str, u64)>,
        kinds: &[(Name, Usage)],
        has_own_allocator: bool,
    ) -> Vec<Self> {
        let crumb = kinds.iter().fold(0, |sum, (_, kind)| kind.bytes.saturating_add(sum)) / 100;
        let reason = |(name, bytes)| {
            let (source, name) = match name {
                _ if HELD_BACK.contains(&name) => (Source::HeldBack, name),
                _ if REFUSED.contains(&name) => (Source::Refused, name),
                "unseen" if has_own_allocator => (Source::Smaps, "own-allocator"),
                _ => (Source::Smaps, name),
            };
            Self { source, name, bytes, detail: None }
        };
        missed.filter(|&(_, bytes)| bytes > crumb).map(reason).collect()
    }

    /// Misses of a hugetlb pool count over the process's life, and matter only for what is on small pages.
    pub fn of_pool(
        missed: impl Iterator<Item = (&'a str, u64)>,
        kinds: &[(Name, Usage)],
    ) -> impl Iterator<Item = Self> {
        let small =
            kinds.iter().map(|(_, kind)| kind.bytes.saturating_sub(kind.huge_bytes)).fold(0, u64::saturating_add);
        let reasons = Self::list(missed.map(|(name, bytes)| (name, bytes.min(small))), kinds, false);
        reasons.into_iter().map(|reason| Self { source: Source::Refused, ..reason })
    }
}

fn reasons(record: &Record) -> Vec<Reason<'_>> {
    let bytes = record.anon_bytes.saturating_sub(record.huge_bytes);
    let for_all = |source, name| Reason { source, name, bytes, detail: None };
    if !record.is_active() {
        return vec![for_all(Source::State, &record.state)];
    } else if !record.missed.is_empty() {
        let missed = record.missed.iter().map(|(name, bytes)| (name.as_str(), *bytes));
        return Reason::list(missed, &record.kinds, record.allocator == "other");
    }
    let mut reasons: Vec<_> = [(Source::HeldBack, &record.held_back), (Source::Refused, &record.refused)]
        .into_iter()
        .flat_map(|(source, all)| {
            all.iter().map(move |(name, bytes)| Reason { source, name, bytes: *bytes, detail: None })
        })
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
