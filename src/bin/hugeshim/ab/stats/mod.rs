//! Medians of paired differences, their intervals, and the verdict.
//!
//! Timings have one-sided outliers: a neighbour's burst, or a VM's host taking pages back in the middle of a pair. So
//! the estimate is a median and the interval comes from order statistics, which assume no shape for the noise.

use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

use super::syntax::MOST_RUNS;

/// With fewer values, even their whole range holds the median less than 95% of the time.
pub const FEWEST_FOR_RANKS: usize = 6;
/// A ratio within this of 1 is too small to act on.
pub const NEGLIGIBLE: f64 = 0.01;

/// The level at which an interval is drawn, so that it holds the truth 95% of the time.
#[derive(Clone, Copy)]
pub struct Confidence(f64);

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

impl Confidence {
    /// For a number of pairs that does not depend on how they turn out.
    pub const PLANNED: Self = Self(0.95);
    /// For pairs that end once the interval is narrow. That favours runs that agree by luck: in simulation, a 95%
    /// interval then misses up to 1.7 times as often as it should.
    pub const UNTIL_NARROW: Self = Self(0.975);

    /// The median of `first - second`.
    pub fn difference(self, pairs: &[(f64, f64)]) -> Option<Estimate> {
        self.median_of(pairs.iter().map(|(first, second)| first - second).collect())
    }

    /// The median of `first / second`, unless a value is zero. Logarithms make it treat both arms alike.
    pub fn ratio(self, pairs: &[(f64, f64)]) -> Option<Estimate> {
        let logs = self.median_of(pairs.iter().map(|(first, second)| (first / second).ln()).collect())?;
        Some(Estimate { estimate: logs.estimate.exp(), interval: logs.interval.map(|ends| ends.map(f64::exp)) })
    }

    fn median_of(self, mut values: Vec<f64>) -> Option<Estimate> {
        if values.is_empty() || !values.iter().all(|value| value.is_finite()) {
            return None;
        }
        values.sort_by(f64::total_cmp);
        let interval = (values.len() > 1)
            .then(|| rank_interval(&values, self.0).unwrap_or_else(|| student_interval(&values, self.0)));
        Some(Estimate { estimate: median(values), interval })
    }
}

impl Estimate {
    /// For a planned number of pairs.
    pub fn ratio(pairs: &[(f64, f64)]) -> Option<Self> {
        Confidence::PLANNED.ratio(pairs)
    }

    pub fn width(self) -> f64 {
        self.interval.map_or(f64::INFINITY, |[low, high]| high - low)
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
/// Hettmansperger and Sheather). There is none if even the whole range falls short.
fn rank_interval(sorted: &[f64], wanted: f64) -> Option<[f64; 2]> {
    let count = sorted.len();
    let signs = Binomial::new(0.5, count as u64).expect("a half is a probability");
    let confidence = |rank: usize| 1.0 - 2.0 * signs.cdf(rank as u64 - 1);
    let ranks: Vec<_> = (1..=count / 2).collect();
    let rank = *ranks[..ranks.partition_point(|&rank| confidence(rank) >= wanted)].last()?;
    let excess = (confidence(rank) - wanted) / (confidence(rank) - confidence(rank + 1));
    let inward = (count - rank) as f64 * excess / (rank as f64 + (count - 2 * rank) as f64 * excess);
    let between = |outer: f64, inner: f64| outer + inward * (inner - outer);
    Some([between(sorted[rank - 1], sorted[rank]), between(sorted[count - rank], sorted[count - rank - 1])])
}

/// For so few values this is wider than their standard deviation, so it holds their median too.
fn student_interval(values: &[f64], wanted: f64) -> [f64; 2] {
    let count = values.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0).expect("there are two values or more");
    let margin = student.inverse_cdf(0.5 + wanted / 2.0) * values.std_dev() / count.sqrt();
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
