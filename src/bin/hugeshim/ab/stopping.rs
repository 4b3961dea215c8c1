//! When an experiment ends: after so many pairs, at a width of the intervals, or at a time limit, whichever comes first.

use std::time::{Duration, Instant};

use indicatif::HumanDuration;
use serde::Serialize;

use super::stats::Confidence;
use super::syntax::{Args, MOST_RUNS};

/// With this many pairs, one wild pair on each side does not move the interval.
pub const USUAL_RUNS: usize = 11;
/// Noise can put a width out of reach, so `--width` alone has this limit.
const USUAL_LIMIT: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Runs,
    Width,
    TimeLimit,
    Signal,
}

#[derive(Clone, Copy)]
pub struct Stopping {
    pub most_rounds: usize,
    pub width: Option<f64>,
    pub deadline: Option<Instant>,
}

impl Stopping {
    pub fn new(args: &Args) -> Self {
        let limit = args.time_limit.or(args.width.filter(|_| args.runs.is_none()).map(|_| USUAL_LIMIT));
        let most_rounds = args.runs.or(limit.map(|_| MOST_RUNS)).map_or(USUAL_RUNS, |runs| runs as usize);
        Self { most_rounds, width: args.width, deadline: limit.map(|limit| Instant::now() + limit) }
    }

    pub fn confidence(self) -> Confidence {
        if self.width.is_some() { Confidence::UNTIL_NARROW } else { Confidence::PLANNED }
    }

    /// How many rounds the count and the clock allow in all, when `done` are over.
    pub fn allowed(self, done: usize, round: Duration) -> usize {
        let fitting = |deadline: Instant| deadline.saturating_duration_since(Instant::now()).div_duration_f64(round);
        self.most_rounds.min(self.deadline.map_or(usize::MAX, |end| done.saturating_add(fitting(end) as usize)))
    }

    /// What to expect, once the first runs have shown how long a round takes.
    pub fn forecast(self, round: Duration) -> String {
        let most = self.allowed(0, round).max(1);
        match self.width.filter(|_| most > USUAL_RUNS) {
            Some(width) => format!(
                "measuring until the interval is {width} wide: at least {}, and at most {}",
                cost(USUAL_RUNS, round),
                cost(most, round)
            ),
            None => format!("measuring {}", cost(most, round)),
        }
    }
}

pub fn cost(rounds: usize, round: Duration) -> String {
    let time = (round * rounds as u32).max(Duration::from_secs(1));
    format!("{rounds} pair{}, about {}", if rounds == 1 { "" } else { "s" }, HumanDuration(time))
}

/// Each look at the width is another chance to stop by luck, so the pairs grow by a tenth between two.
pub fn is_time_to_look(rounds: usize) -> bool {
    let mut looks = std::iter::successors(Some(USUAL_RUNS), |look| Some(look + look.div_ceil(10)));
    looks.find(|&look| look >= rounds) == Some(rounds)
}

/// An interval narrows with the square root of the number of pairs.
pub fn rounds_needed(done: usize, width: f64, wanted: f64) -> usize {
    (done as f64 * (width / wanted).powi(2)).ceil().min(f64::from(u32::MAX)) as usize
}
