//! Medians of paired differences, their intervals, and the verdict.
//!
//! Timings have one-sided outliers: a neighbour's burst, or a VM's host taking pages back in the middle of a pair. So
//! the estimate is a median and the interval comes from order statistics, which assume no shape for the noise.

use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

use super::syntax::MOST_RUNS;

const CONFIDENCE: f64 = 0.95;
/// With fewer values, even their whole range holds the median less than 95% of the time.
pub const FEWEST_FOR_RANKS: usize = 6;
/// A ratio within this of 1 is too small to act on.
pub const NEGLIGIBLE: f64 = 0.01;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Estimate {
    pub estimate: f64,
    /// A single pair has none.
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Faster,
    Slower,
    NoDifference,
    Inconclusive,
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    Data::new(values.into_iter().collect::<Vec<_>>()).median()
}

impl Estimate {
    /// The median of `first - second`.
    pub fn difference(pairs: &[(f64, f64)]) -> Option<Self> {
        Self::median_of(pairs.iter().map(|(first, second)| first - second).collect())
    }

    /// The median of `first / second`, unless a value is zero. Logarithms make it treat both arms alike.
    pub fn ratio(pairs: &[(f64, f64)]) -> Option<Self> {
        let logs = Self::median_of(pairs.iter().map(|(first, second)| (first / second).ln()).collect())?;
        Some(Self { estimate: logs.estimate.exp(), interval: logs.interval.map(|ends| ends.map(f64::exp)) })
    }

    fn median_of(mut values: Vec<f64>) -> Option<Self> {
        if values.is_empty() || !values.iter().all(|value| value.is_finite()) {
            return None;
        }
        values.sort_by(f64::total_cmp);
        let interval = match values.len() {
            1 => None,
            ..FEWEST_FOR_RANKS => Some(student_interval(&values)),
            _ => Some(rank_interval(&values)),
        };
        Some(Self { estimate: median(values), interval })
    }

    /// Reads the estimate as a speed-up.
    pub fn verdict(self) -> Verdict {
        match self.interval {
            Some([low, _]) if low > 1.0 && self.estimate > 1.0 + NEGLIGIBLE => Verdict::Faster,
            Some([_, high]) if high < 1.0 && self.estimate < 1.0 - NEGLIGIBLE => Verdict::Slower,
            Some([low, high]) if low >= 1.0 - NEGLIGIBLE && high <= 1.0 + NEGLIGIBLE => Verdict::NoDifference,
            _ => Verdict::Inconclusive,
        }
    }

    /// About how many pairs beyond `pairs` would settle an inconclusive speed-up, if the estimate holds and the
    /// interval narrows with the square root of their number.
    pub fn more_runs(self, pairs: usize) -> Option<usize> {
        if self.verdict() != Verdict::Inconclusive {
            return None;
        }
        let Some([low, high]) = self.interval else { return Some(FEWEST_FOR_RANKS - pairs) };
        let effect = (self.estimate - 1.0).abs();
        let room = if effect > NEGLIGIBLE { effect } else { NEGLIGIBLE - effect };
        let needed = (pairs as f64 * ((high - low) / 2.0 / room).powi(2)).ceil() as usize;
        // A lopsided interval can be narrow enough and still not decide; a handful of runs would not change that.
        Some(needed.saturating_sub(pairs).clamp(pairs.div_ceil(2), MOST_RUNS as usize))
    }
}

/// The sign test's interval, interpolated between neighbouring ranks to reach the wanted confidence (the method of
/// Hettmansperger and Sheather).
fn rank_interval(sorted: &[f64]) -> [f64; 2] {
    let count = sorted.len();
    let signs = Binomial::new(0.5, count as u64).expect("a half is a probability");
    let confidence = |rank: usize| 1.0 - 2.0 * signs.cdf(rank as u64 - 1);
    let rank = (1..count).take_while(|&rank| confidence(rank) >= CONFIDENCE).count();
    let excess = (confidence(rank) - CONFIDENCE) / (confidence(rank) - confidence(rank + 1));
    let inward = (count - rank) as f64 * excess / (rank as f64 + (count - 2 * rank) as f64 * excess);
    let between = |outer: f64, inner: f64| outer + inward * (inner - outer);
    [between(sorted[rank - 1], sorted[rank]), between(sorted[count - rank], sorted[count - rank - 1])]
}

/// For five values or fewer this is wider than their standard deviation, so it holds their median too.
fn student_interval(values: &[f64]) -> [f64; 2] {
    let count = values.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0).expect("there are two values or more");
    let margin = student.inverse_cdf(0.5 + CONFIDENCE / 2.0) * values.std_dev() / count.sqrt();
    [values.mean() - margin, values.mean() + margin]
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Faster => "faster",
            Self::Slower => "slower",
            Self::NoDifference => "no-difference",
            Self::Inconclusive => "inconclusive",
        }
    }
}

#[cfg(test)]
mod tests;
