//! The whole search: a race for each busy program, and then fresh runs of the winner against stock.
//!
//! The winner of a race is partly the luckiest, so none of its times there counts towards the gain.

use anyhow::{Result, ensure};

use super::candidates::{Candidate, Program};
use super::race::{Field, Track, race};
use crate::ab::stats::{Estimate, NEGLIGIBLE, Verdict};
use crate::profile::Profile;
use crate::text;

/// Stock, the default settings and the winner.
const FINALISTS: usize = 3;
/// The first stage of a race among four. Where time is short, the busier program gets this before the next gets any.
const LEAST_BUDGET: usize = 12;
/// With nine pairs, the interval survives one wild run on each side.
const CONFIRMING_ROUNDS: usize = 9;
/// A brief command is noisier, and more runs of it cost little.
const MOST_EFFORT: f64 = 3.0;
/// How often an unclear gain has its pairs doubled. Each further look is another chance to be fooled, so they are few,
/// and only for an estimate of at least `PROMISING`.
const EXTENSIONS: usize = 2;
const PROMISING: f64 = 1.03;
const TOO_BRIEF: &str = "--time-limit is too short to measure this command; allow for twenty runs of it";

#[derive(Clone, Copy)]
pub struct Effort {
    /// Multiplies the rounds of a race.
    racing: usize,
    confirming_rounds: usize,
    extensions: usize,
}

impl Effort {
    pub fn new(seconds_per_run: f64, runs: Option<u32>) -> Self {
        let racing = seconds_per_run.recip().clamp(1.0, MOST_EFFORT) as usize;
        Self {
            racing,
            confirming_rounds: runs.map_or(CONFIRMING_ROUNDS * racing, |runs| runs as usize),
            extensions: if runs.is_some() { 0 } else { EXTENSIONS },
        }
    }
}

/// A profile's speed-ups, on fresh runs.
#[derive(Debug)]
pub struct Finding {
    pub profile: Profile,
    pub pairs: usize,
    pub over_stock: Estimate,
    pub over_default: Option<Estimate>,
    /// There is none if the default settings were rejected.
    pub default_over_stock: Option<Estimate>,
}

impl Finding {
    pub fn wins(&self) -> bool {
        self.over_stock.verdict() == Verdict::Faster
    }

    /// Where nothing is shown to gain, a likely loss is reason enough to turn the shim off.
    pub fn default_loses(&self) -> bool {
        self.default_over_stock.is_none_or(|speed| speed.estimate < 1.0 - NEGLIGIBLE)
    }

    fn is_promising(&self) -> bool {
        !self.wins() && self.over_stock.estimate >= PROMISING
    }
}

/// The best profile, which may not win. There is none if all were rejected.
pub fn search(track: &mut impl Track, programs: &[Program], effort: Effort) -> Result<Option<Finding>> {
    let reserved = (effort.confirming_rounds * FINALISTS).min(track.runs_left() / 2).max(2 * FINALISTS);
    let mut best = Profile::default();
    for (done, program) in programs.iter().enumerate() {
        track.tell(&format!("Racing settings for {}", text::name(&program.name)));
        let left = track.runs_left().saturating_sub(reserved);
        let budget = (left / (programs.len() - done)).max(left.min(LEAST_BUDGET));
        let challengers = program.variations(&best).map(Candidate::Shim);
        if let Candidate::Shim(winner) = race(track, Candidate::Shim(best.clone()), challengers, budget, effort.racing)?
        {
            best = winner;
        }
    }
    confirm(track, best, effort)
}

fn confirm(track: &mut impl Track, best: Profile, effort: Effort) -> Result<Option<Finding>> {
    let tuned = Candidate::Shim(best.clone());
    track.tell(&format!("Confirming {} on fresh runs", tuned.name()));
    let mut finalists = vec![Candidate::Stock, Candidate::Shim(Profile::default()), tuned.clone()];
    finalists.dedup();
    let mut field = Field::new(finalists);
    let mut in_time = run_rounds(track, &mut field, effort.confirming_rounds)?;
    for _ in 0..effort.extensions {
        match conclude(&field, &best)? {
            Some(finding) if in_time && finding.is_promising() => {
                track.tell(&format!("  the gain is still unclear after {} pairs, so doubling them", finding.pairs));
                in_time = run_rounds(track, &mut field, finding.pairs)?;
            }
            _ => break,
        }
    }
    let finding = conclude(&field, &best)?;
    if field.find(&tuned).is_some() && finding.as_ref().is_some_and(|finding| finding.profile != best) {
        track.tell(&format!("  dropped {}, whose lead over the default settings did not hold up", tuned.name()));
    }
    Ok(finding)
}

/// Returns whether all of them were run.
fn run_rounds(track: &mut impl Track, field: &mut Field, rounds: usize) -> Result<bool> {
    for _ in 0..rounds {
        if field.len() < 2 || field.len() > track.runs_left() || !field.run(track)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The finding for `best`, or for the default settings if it does not improve on them.
fn conclude(field: &Field, best: &Profile) -> Result<Option<Finding>> {
    let default = Candidate::Shim(Profile::default());
    let Some(stock) = field.find(&Candidate::Stock).filter(|_| field.len() > 1) else { return Ok(None) };
    ensure!(stock.rounds() > 1, TOO_BRIEF);
    let finding = |profile: Profile| {
        let entrant = field.find(&Candidate::Shim(profile.clone()))?;
        let over_default =
            field.find(&default).filter(|_| !profile.rules.is_empty()).and_then(|it| entrant.against(it));
        let (pairs, default_over_stock) = (entrant.rounds(), field.find(&default).and_then(|it| it.against(stock)));
        Some(Finding { profile, pairs, over_stock: entrant.against(stock)?, over_default, default_over_stock })
    };
    let (tuned, default) = (finding(best.clone()), finding(Profile::default()));
    let is_worth_it = |tuned: &Finding| {
        let is_ahead = tuned.over_default.is_none_or(|speed| speed.estimate > 1.0 + NEGLIGIBLE);
        let default_wins = default.as_ref().is_some_and(Finding::wins);
        if tuned.wins() == default_wins { is_ahead } else { tuned.wins() }
    };
    Ok(tuned.filter(is_worth_it).or(default))
}
