//! The samples and what follows from them. These types are the JSON format.

use serde::Serialize;

use super::advice;
use super::arm::{Arm, Role};
use super::experiment::Experiment;
use super::plan::{Method, Pairing};
use super::stats::{self, Confidence, Estimate, Verdict};
use super::stopping::Stop;
use super::syntax::Pages;
use crate::host::Host;

const VERSION: u32 = 1;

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
    /// With it the command is a server, and wall time is the load's.
    pub load: Option<String>,
    /// The options of `run` that every arm with the shim starts from.
    pub options: Vec<String>,
    pub method: Method,
    /// The metric behind each speed-up.
    pub measures: Metric,
    pub pages: Pages,
    /// The most pairs that were allowed.
    pub runs: usize,
    pub width: Option<f64>,
    pub stopped_by: Stop,
    pub interrupted: bool,
    pub host: &'a Host,
    pub arms: &'a [Arm],
    pub comparisons: Vec<Comparison>,
    pub warnings: Vec<String>,
    pub tip: Option<String>,
    pub samples: Vec<Vec<Sample>>,
}

impl Sample {
    pub fn get(&self, metric: Metric) -> Option<f64> {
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

/// The two arms' values, from each block that has both.
pub fn pairs(blocks: &[Vec<Sample>], first: &Arm, second: &Arm, metric: Metric) -> Vec<(f64, f64)> {
    let value = |block: &[Sample], arm: &Arm| block.iter().find(|run| run.arm == arm.name)?.get(metric);
    blocks.iter().filter_map(|block| value(block, first).zip(value(block, second))).collect()
}

impl Comparison {
    fn new(
        baseline: &Arm,
        arm: &Arm,
        blocks: &[Vec<Sample>],
        measures: Metric,
        confidence: Confidence,
    ) -> Option<Self> {
        let row = |metric| {
            let pairs = pairs(blocks, arm, baseline, metric);
            let (arm, baseline): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
            let (difference, ratio) = (confidence.difference(&pairs)?, confidence.ratio(&pairs));
            Some(Row { metric, baseline: stats::median(baseline), arm: stats::median(arm), ratio, difference })
        };
        let times = pairs(blocks, baseline, arm, measures);
        let speedup = confidence.ratio(&times)?;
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

    pub fn estimate(&self) -> Estimate {
        Estimate { estimate: self.speedup, interval: self.interval }
    }
}

impl<'a> Results<'a> {
    /// It ends the experiment's processes.
    pub fn new(experiment: Experiment<'a>, host: &'a Host, stop: Stop, tip: Option<String>) -> Self {
        let Experiment { args, plan, bench, stopping, blocks: samples, .. } = experiment;
        let (measures, confidence) = (args.work.measures(), stopping.confidence());
        let compare = |&Pairing { baseline, arm }| {
            Comparison::new(&plan.arms[baseline], &plan.arms[arm], &samples, measures, confidence)
        };
        let mut results = Self {
            version: VERSION,
            hugeshim: env!("CARGO_PKG_VERSION"),
            command: args.work.command.iter().map(|word| word.to_string_lossy().into()).collect(),
            load: args.work.load.as_ref().map(|load| load.to_string_lossy().into()),
            options: args.options.words(),
            method: plan.method,
            measures,
            pages: args.work.pages,
            runs: stopping.most_rounds,
            width: stopping.width,
            stopped_by: stop,
            interrupted: stop == Stop::Signal,
            host,
            arms: &plan.arms,
            comparisons: plan.pairings.iter().filter_map(compare).collect(),
            warnings: bench.warnings.clone(),
            tip,
            samples,
        };
        results.warnings.extend(advice::warnings(&results));
        results
    }

    pub fn shim_is_slower(&self) -> bool {
        self.comparisons.iter().any(|comparison| comparison.role == Role::Shim && comparison.verdict == Verdict::Slower)
    }
}
