//! Which programs are worth tuning, and what to try in each.

use std::collections::BTreeMap;

use crate::profile::{Keys, Profile, Rule};
use crate::report::{NOTABLE_SHARE, Record};
use crate::text;

/// Each program takes a race of its own.
const MOST_PROGRAMS: usize = 3;

/// If the busy programs have less of the CPU time than this, a loss may lie in the others.
const NEARLY_ALL: f64 = 0.9;

const MIMALLOC: (&str, &str) = ("allocator", "mimalloc");
pub const ALWAYS: (&str, &str) = ("policy", "always");
const OFF: (&str, &str) = ("policy", "off");
const COPY: (&str, &str) = ("text", "copy");
const OVERRIDE: (&str, &str) = ("thp-disable", "override");

/// The likelier and the simpler come first: they are the last to be cut for time, and they win a tie.
const USUAL: &[&[(&str, &str)]] = &[&[MIMALLOC], &[ALWAYS], &[OFF], &[MIMALLOC, OFF], &[MIMALLOC, ALWAYS], &[COPY]];
const IF_ATTACHED: &[&[(&str, &str)]] = &[&[ALWAYS], &[OFF]];
const IF_THP_DISABLED: &[&[(&str, &str)]] =
    &[&[OVERRIDE], &[MIMALLOC], &[MIMALLOC, OVERRIDE], &[ALWAYS, OVERRIDE], &[OFF], &[MIMALLOC, ALWAYS, OVERRIDE]];

/// One way to run the command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Candidate {
    Stock,
    Shim(Profile),
}

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// As a rule spells it.
    pub name: String,
    /// Of the tree's CPU time.
    pub share: f64,
    pub has_glibc_malloc: bool,
    pub is_thp_disabled: bool,
    pub is_attached: bool,
}

/// The busiest first.
pub fn busy_programs(records: &[Record]) -> Vec<Program> {
    let total: f64 = records.iter().map(|record| record.cpu_seconds).sum();
    let mut programs = BTreeMap::<&str, Program>::new();
    for record in records.iter().filter(|it| !it.program.is_empty() && (it.is_active() || it.state == "thp-disabled")) {
        let program = programs.entry(&record.program).or_default();
        program.name = Rule::for_program(&record.program, Keys::new()).globs;
        program.share += record.cpu_seconds / total;
        program.has_glibc_malloc |= record.allocator == "glibc";
        program.is_thp_disabled |= !record.is_active();
        program.is_attached |= record.attached;
    }
    let mut busy: Vec<_> = programs.into_values().filter(|program| program.share >= NOTABLE_SHARE).collect();
    busy.sort_by(|one, other| other.share.total_cmp(&one.share));
    busy.truncate(MOST_PROGRAMS);
    busy
}

/// The rule that leaves the command as it is without the shim.
pub fn turned_off(busy: &[Program]) -> Rule {
    let names: Vec<_> = busy.iter().map(|program| program.name.as_str()).collect();
    let is_enough = busy.iter().map(|program| program.share).sum::<f64>() >= NEARLY_ALL;
    Rule { globs: if is_enough { names.join(",") } else { Program::all().name }, keys: vec![(OFF.0, OFF.1.into())] }
}

impl Program {
    /// The whole tree, taken as one.
    pub fn all() -> Self {
        Self { name: "*".into(), share: 1.0, has_glibc_malloc: true, ..Self::default() }
    }

    /// `base`, with each rule that may suit this program.
    pub fn variations(&self, base: &Profile) -> impl Iterator<Item = Profile> {
        let all = match (self.is_attached, self.is_thp_disabled) {
            (true, _) => IF_ATTACHED,
            (false, true) => IF_THP_DISABLED,
            (false, false) => USUAL,
        };
        all.iter().filter(|keys| self.has_glibc_malloc || !keys.contains(&MIMALLOC)).map(|keys| {
            let mut profile = base.clone();
            let keys: Keys = keys.iter().map(|&(key, value)| (key, value.into())).collect();
            profile.rules.push(Rule { globs: self.name.clone(), keys });
            profile
        })
    }
}

impl Candidate {
    pub fn name(&self) -> String {
        let described = |rule: &Rule| {
            let keys: Vec<_> = rule.keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
            format!("{}: {}", text::printable(&rule.globs), keys.join(" "))
        };
        match self {
            Self::Stock => "stock".into(),
            Self::Shim(profile) if profile.rules.is_empty() => "the default settings".into(),
            Self::Shim(profile) => profile.rules.iter().map(described).collect::<Vec<_>>().join("; "),
        }
    }
}
