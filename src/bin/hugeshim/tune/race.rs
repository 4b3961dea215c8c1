//! Finds the fastest of a field of candidates in few runs, by dropping the slow ones early.

use anyhow::Result;

use super::candidates::Candidate;
use crate::ab::stats::{self, Estimate, NEGLIGIBLE, Verdict};

/// The rounds in each stage, after which the slower half of the challengers is dropped. Three are the fewest whose
/// median survives one wild run.
const STAGES: [usize; 3] = [3, 2, 2];
/// The best of several noisy candidates looks better than it is, so a challenger must lead by more than is negligible.
const LEAD: f64 = 2.0 * NEGLIGIBLE;

/// The seconds that a run took, or why its candidate is unfit.
pub type Lap = Result<f64, String>;

/// Where the candidates run.
pub trait Track {
    /// Runs each candidate once. It returns `None` if the time ran out.
    fn round(&mut self, field: &[&Candidate]) -> Result<Option<Vec<Lap>>>;
    /// About how many more runs the time limit allows.
    fn runs_left(&self) -> usize;
    fn tell(&self, news: &str);
}

pub struct Entrant {
    pub candidate: Candidate,
    times: Vec<f64>,
}

/// Candidates that have all run the same rounds.
pub struct Field(Vec<Entrant>);

impl Entrant {
    /// This one's speed-up over `other`.
    pub fn against(&self, other: &Self) -> Option<Estimate> {
        Estimate::ratio(&other.times.iter().copied().zip(self.times.iter().copied()).collect::<Vec<_>>())
    }

    pub fn rounds(&self) -> usize {
        self.times.len()
    }
}

impl Field {
    pub fn new(candidates: impl IntoIterator<Item = Candidate>) -> Self {
        Self(candidates.into_iter().map(|candidate| Entrant { candidate, times: Vec::new() }).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn find(&self, candidate: &Candidate) -> Option<&Entrant> {
        self.0.iter().find(|entrant| entrant.candidate == *candidate)
    }

    /// Runs a round and rejects the unfit. It returns whether there was time.
    pub fn run(&mut self, track: &mut impl Track) -> Result<bool> {
        let candidates: Vec<_> = self.0.iter().map(|entrant| &entrant.candidate).collect();
        let Some(laps) = track.round(&candidates)? else { return Ok(false) };
        for (mut entrant, lap) in std::mem::take(&mut self.0).into_iter().zip(laps) {
            match lap {
                Ok(seconds) => {
                    entrant.times.push(seconds);
                    self.0.push(entrant);
                }
                Err(why) => track.tell(&format!("  rejected {}, because {why}", entrant.candidate.name())),
            }
        }
        Ok(true)
    }

    /// Each one's usual time, as a share of its round's average. That cancels the machine's drift.
    fn paces(&self) -> Vec<f64> {
        let average = |round: usize| self.0.iter().map(|it| it.times[round].ln()).sum::<f64>() / self.len() as f64;
        let pace = |it: &Entrant| stats::median((0..it.rounds()).map(|round| it.times[round].ln() - average(round)));
        self.0.iter().map(|entrant| pace(entrant).exp()).collect()
    }

    /// The first of those that are as good as the fastest.
    fn leader(&self) -> Option<&Entrant> {
        let paces = self.paces();
        let best = paces.iter().copied().reduce(f64::min)?;
        self.0.iter().zip(paces).find(|&(_, pace)| pace <= best * (1.0 + LEAD)).map(|(entrant, _)| entrant)
    }

    /// Drops the challengers that are clearly slower than the leader and, if `halve`, their slower half. The holder
    /// stays, since it wins unless another ends well ahead of it.
    fn thin(&mut self, holder: &Candidate, halve: bool, track: &impl Track) {
        let (Some(leader), paces) = (self.leader(), self.paces()) else { return };
        let challengers = self.0.iter().zip(&paces).filter(|(entrant, _)| entrant.candidate != *holder);
        let middle = stats::median(challengers.clone().map(|(_, &pace)| pace));
        let mut dropped = Vec::new();
        for (entrant, &pace) in challengers {
            let lags = halve && pace > middle && entrant.candidate != leader.candidate;
            if let Some(speed) = entrant.against(leader).filter(|speed| lags || speed.verdict() == Verdict::Slower) {
                let (name, share, rounds) = (entrant.candidate.name(), speed.estimate, entrant.rounds());
                track.tell(&format!("  dropped {name}, at {share:.2} of the leader's speed after {rounds} runs"));
                dropped.push(entrant.candidate.clone());
            }
        }
        self.0.retain(|entrant| !dropped.contains(&entrant.candidate));
    }
}

/// The best of `holder` and the challengers, in at most `budget` runs. `effort` multiplies the rounds.
pub fn race(
    track: &mut impl Track,
    holder: Candidate,
    challengers: impl Iterator<Item = Candidate>,
    mut budget: usize,
    effort: usize,
) -> Result<Candidate> {
    let mut field = Field::new([holder.clone()].into_iter().chain(challengers).take(budget / STAGES[0]));
    if field.len() < 2 {
        track.tell("  there is no time for it within --time-limit");
        return Ok(holder);
    }
    'stages: for rounds in STAGES.map(|rounds| rounds * effort) {
        for round in 1..=rounds {
            if field.len() < 2 || field.len() > budget {
                break 'stages;
            }
            budget -= field.len();
            if !field.run(track)? {
                break 'stages;
            }
            if field.0.first().is_some_and(|entrant| entrant.rounds() >= STAGES[0]) {
                field.thin(&holder, round == rounds, track);
            }
        }
    }
    let leads = |leader: &&Entrant| {
        field.find(&holder).is_none_or(|holder| leader.against(holder).is_some_and(|speed| speed.estimate > 1.0 + LEAD))
    };
    Ok(field.leader().filter(leads).map_or(holder.clone(), |leader| leader.candidate.clone()))
}
