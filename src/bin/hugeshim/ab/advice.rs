//! What the user should know about a result before relying on it, and what to try next.

use super::arm::Arm;
use super::plan::Method;
use super::results::{Comparison, Metric, Results, Sample};
use super::stats::{self, FEWEST_FOR_RANKS, Verdict};
use super::stopping::Stop;

/// Below this, starting the process is a large part of what is timed.
const BRIEF_SECONDS: f64 = 0.02;
/// Huge pages save a part of the CPU time. With less than this share of the wall time, that is negligible.
pub const LEAST_CPU: f64 = 0.05;
/// A heap of this size has room for several huge pages.
const ROOMY_BYTES: f64 = (16 << 20) as f64;

pub fn warnings(results: &Results) -> Vec<String> {
    let usual = |metric| usual(results, metric, |_| true);
    let any = |test: &dyn Fn(&Comparison) -> bool| results.comparisons.iter().any(test);
    let is_too_wide = |it: &Comparison| results.width.is_some_and(|wanted| it.estimate().width() > wanted);
    let is_brief = usual(results.measures) < BRIEF_SECONDS;
    let waits = usual(Metric::CpuSeconds) < LEAST_CPU * usual(Metric::WallSeconds);
    let is_service = results.load.is_some();
    let advice = [
        (
            is_service && (is_brief || waits),
            "the server had little to do; check that --load reaches it, or make it heavier",
        ),
        (!is_service && is_brief, "the command is so brief that this mostly measures starting it; try a larger input"),
        (
            !is_service && waits,
            "the command mostly waits. A daemon that works for it shows only in wall time, and may not get an arm's settings",
        ),
        (
            any(&|comparison| comparison.pairs < FEWEST_FOR_RANKS),
            "with fewer than 6 pairs the intervals assume normal noise; try more --runs",
        ),
        (
            results.stopped_by != Stop::Signal && any(&is_too_wide),
            "the runs ended before the interval was as narrow as --width asks; raise --time-limit or --runs",
        ),
        (
            results.method == Method::Wall && any(&|comparison| comparison.verdict == Verdict::Inconclusive),
            "taking turns is too noisy here for a verdict; --duet resolves far smaller differences in CPU time",
        ),
        (
            results.host.thp.mode.as_deref() == Some("always"),
            "this host's THP mode is always, so the arms without the shim get huge pages too",
        ),
    ];
    let general = advice.into_iter().filter(|&(applies, _)| applies).map(|(_, text)| text.into());
    let tunables = results.arms.iter().filter_map(|arm| idle_tunable(results, arm));
    tunables.chain(general).collect()
}

/// The median over the chosen runs. It is NaN if there are none, and so passes no test.
fn usual(results: &Results, metric: Metric, is_chosen: impl Fn(&Sample) -> bool) -> f64 {
    stats::median(results.samples.iter().flatten().filter(|run| is_chosen(run)).filter_map(|run| run.get(metric)))
}

/// No preload shows whether the tunable reached the program, so only its effect can.
fn idle_tunable(results: &Results, arm: &Arm) -> Option<String> {
    let usual = |metric| usual(results, metric, |run| run.arm == arm.name);
    (arm.has_glibc_tunable() && usual(Metric::PeakBytes) > ROOMY_BYTES && usual(Metric::Coverage) == 0.0).then(|| {
        format!("the arm '{}' got no huge pages: the tunable reaches only the malloc of glibc 2.35 or later", arm.name)
    })
}
