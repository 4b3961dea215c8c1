//! The samples and what follows from them. These types are the JSON format.

use serde::Serialize;

use super::arm::{Arm, Role};
use super::memory::Gauge;
use super::plan::{Method, Pairing, Plan};
use super::process::Outcome;
use super::stats::{self, Estimate, FEWEST_FOR_RANKS, Verdict};
use super::syntax::{Args, Pages};
use crate::host::Host;

const VERSION: u32 = 1;
/// Below this, starting the process is a large part of what is timed.
const BRIEF_SECONDS: f64 = 0.02;

/// One run of one arm.
#[derive(Clone, Debug, Serialize)]
pub struct Sample {
    pub arm: String,
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    pub faults: u64,
    pub peak_bytes: Option<u64>,
    pub coverage: Option<f64>,
    pub tlb_misses: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    WallSeconds,
    CpuSeconds,
    Faults,
    PeakBytes,
    Coverage,
    TlbMisses,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub metric: Metric,
    /// The two medians.
    pub baseline: f64,
    pub arm: f64,
    /// The arm's value over the baseline's, and the arm's less the baseline's.
    pub ratio: Option<Estimate>,
    pub difference: Estimate,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub baseline: String,
    pub arm: String,
    pub pairs: usize,
    /// The baseline's time over the arm's.
    pub speedup: f64,
    pub interval: Option<[f64; 2]>,
    pub verdict: Verdict,
    pub more_runs: Option<usize>,
    pub metrics: Vec<Row>,
    #[serde(skip)]
    pub each_speedup: Vec<f64>,
    #[serde(skip)]
    role: Role,
}

#[derive(Serialize)]
pub struct Results<'a> {
    version: u32,
    hugeshim: &'static str,
    pub command: Vec<String>,
    /// The options of `run` that every arm with the shim starts from.
    pub options: Vec<String>,
    pub method: Method,
    /// The metric behind each speed-up.
    pub measures: Metric,
    pub pages: Pages,
    pub runs: u32,
    pub interrupted: bool,
    pub host: &'a Host,
    arms: &'a [Arm],
    pub comparisons: Vec<Comparison>,
    pub warnings: Vec<String>,
    samples: Vec<Vec<Sample>>,
}

impl Sample {
    pub fn new(arm: &Arm, outcome: &Outcome, gauge: &Gauge) -> Self {
        Self {
            arm: arm.name.clone(),
            wall_seconds: outcome.wall.as_secs_f64(),
            cpu_seconds: outcome.cpu.as_secs_f64(),
            faults: outcome.faults,
            peak_bytes: gauge.peak_bytes(),
            coverage: gauge.coverage(),
            tlb_misses: outcome.tlb_misses,
        }
    }

    fn get(&self, metric: Metric) -> Option<f64> {
        match metric {
            Metric::WallSeconds => Some(self.wall_seconds),
            Metric::CpuSeconds => Some(self.cpu_seconds),
            Metric::Faults => Some(self.faults as f64),
            Metric::PeakBytes => self.peak_bytes.map(|bytes| bytes as f64),
            Metric::Coverage => self.coverage,
            Metric::TlbMisses => self.tlb_misses.map(|misses| misses as f64),
        }
    }
}

impl Metric {
    const ALL: [Self; 6] =
        [Self::WallSeconds, Self::CpuSeconds, Self::Faults, Self::PeakBytes, Self::Coverage, Self::TlbMisses];
}

impl Comparison {
    fn new(baseline: &Arm, arm: &Arm, blocks: &[Vec<Sample>], measures: Metric) -> Option<Self> {
        let value = |block: &[Sample], arm: &Arm, metric| block.iter().find(|run| run.arm == arm.name)?.get(metric);
        let pairs = |first, second, metric| -> Vec<_> {
            blocks.iter().filter_map(|block| value(block, first, metric).zip(value(block, second, metric))).collect()
        };
        let row = |metric| {
            let pairs = pairs(arm, baseline, metric);
            let (arm, baseline): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let (difference, ratio) = (Estimate::difference(&pairs)?, Estimate::ratio(&pairs));
            Some(Row { metric, baseline: stats::median(baseline), arm: stats::median(arm), ratio, difference })
        };
        let times = pairs(baseline, arm, measures);
        let speedup = Estimate::ratio(&times)?;
        Some(Self {
            baseline: baseline.name.clone(),
            arm: arm.name.clone(),
            pairs: times.len(),
            speedup: speedup.estimate,
            interval: speedup.interval,
            verdict: speedup.verdict(),
            more_runs: speedup.more_runs(times.len()),
            metrics: Metric::ALL.into_iter().filter_map(row).collect(),
            each_speedup: times.iter().map(|(baseline, arm)| baseline / arm).collect(),
            role: arm.role,
        })
    }
}

impl<'a> Results<'a> {
    pub fn new(
        args: &Args,
        plan: &'a Plan,
        host: &'a Host,
        samples: Vec<Vec<Sample>>,
        warnings: Vec<String>,
        interrupted: bool,
    ) -> Self {
        let measures = if plan.method == Method::Wall { Metric::WallSeconds } else { Metric::CpuSeconds };
        let compare =
            |&Pairing { baseline, arm }| Comparison::new(&plan.arms[baseline], &plan.arms[arm], &samples, measures);
        let mut results = Self {
            version: VERSION,
            hugeshim: env!("CARGO_PKG_VERSION"),
            command: args.command.iter().map(|word| word.to_string_lossy().into()).collect(),
            options: args.options.words(),
            method: plan.method,
            measures,
            pages: args.pages,
            runs: args.runs,
            interrupted,
            host,
            arms: &plan.arms,
            comparisons: plan.pairings.iter().filter_map(compare).collect(),
            warnings,
            samples,
        };
        results.warnings.extend(results.advice());
        results
    }

    pub fn shim_is_slower(&self) -> bool {
        self.comparisons.iter().any(|comparison| comparison.role == Role::Shim && comparison.verdict == Verdict::Slower)
    }

    fn advice(&self) -> Vec<String> {
        let time = stats::median(self.samples.iter().flatten().filter_map(|sample| sample.get(self.measures)));
        let any = |test: fn(&Comparison) -> bool| self.comparisons.iter().any(test);
        let advice = [
            (time < BRIEF_SECONDS, "the command is so brief that this mostly measures starting it; try a larger input"),
            (
                any(|comparison| comparison.pairs < FEWEST_FOR_RANKS),
                "with fewer than 6 pairs the intervals assume normal noise; try more --runs",
            ),
            (
                self.method == Method::Wall && any(|comparison| comparison.verdict == Verdict::Inconclusive),
                "wall time is too noisy here for a verdict; --duet resolves far smaller differences in CPU time",
            ),
            (
                self.host.thp.mode.as_deref() == Some("always"),
                "this host's THP mode is always, so the arms without the shim get huge pages too",
            ),
        ];
        advice.into_iter().filter(|&(applies, _)| applies).map(|(_, text)| text.into()).collect()
    }
}
