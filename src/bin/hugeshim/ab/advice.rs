//! What the user should know about a result before relying on it, and what to try next.

use super::arm::Arm;
use super::plan::Method;
use super::results::{Comparison, Metric, Results, Sample};
use super::stats::{self, FEWEST_FOR_RANKS, Verdict};
use super::stopping::Stop;
use crate::report::{Summary, render};
use crate::text;

/// Below this, starting the process is a large part of what is timed.
const BRIEF_SECONDS: f64 = 0.02;
/// Huge pages save a part of the CPU time. With less than this share of the wall time, that is negligible.
pub const LEAST_CPU: f64 = 0.05;
/// Cold caches do not make a first run take this many times the CPU time of the rest, unless those are brief.
const FIRST_RUN_FACTOR: f64 = 3.0;
const FIRST_RUN_SECONDS: f64 = 0.1;
/// A heap of this size has room for several huge pages.
const ROOMY_BYTES: f64 = (16 << 20) as f64;

/// Nothing, if an arm has tried another allocator already.
pub fn tip(summaries: &[(&Arm, Summary)]) -> Option<String> {
    summaries.iter().map(|(_, summary)| render::tip(summary)).collect::<Option<Vec<_>>>()?.pop()
}

/// `first` is the very first run of the command.
pub fn warnings(results: &Results, first: Option<&Sample>) -> Vec<String> {
    let usual = |metric| usual(results, metric, |_| true);
    let any = |test: &dyn Fn(&Comparison) -> bool| results.comparisons.iter().any(test);
    let is_too_wide = |it: &Comparison| results.width.is_some_and(|wanted| it.estimate().width() > wanted);
    let advice = [
        (
            usual(results.measures) < BRIEF_SECONDS,
            "the command is so brief that this mostly measures starting it; try a larger input",
        ),
        (
            usual(Metric::CpuSeconds) < LEAST_CPU * usual(Metric::WallSeconds),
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
            "wall time is too noisy here for a verdict; --duet resolves far smaller differences in CPU time",
        ),
        (
            results.host.thp.mode.as_deref() == Some("always"),
            "this host's THP mode is always, so the arms without the shim get huge pages too",
        ),
    ];
    let general = advice.into_iter().filter(|&(applies, _)| applies).map(|(_, text)| text.into());
    let tunables = results.arms.iter().filter_map(|arm| idle_tunable(results, arm));
    first.and_then(|first| work_not_repeated(results, first)).into_iter().chain(tunables).chain(general).collect()
}

/// The median over the chosen runs. It is NaN if there are none, and so passes no test.
fn usual(results: &Results, metric: Metric, is_chosen: impl Fn(&Sample) -> bool) -> f64 {
    stats::median(results.samples.iter().flatten().filter(|run| is_chosen(run)).filter_map(|run| run.get(metric)))
}

fn work_not_repeated(results: &Results, first: &Sample) -> Option<String> {
    let later = usual(results, Metric::CpuSeconds, |run| run.arm == first.arm);
    (first.cpu_seconds > FIRST_RUN_FACTOR * later + FIRST_RUN_SECONDS).then(|| {
        format!(
            "the first run used {} of CPU and the timed ones {}, so they did not repeat its work. Clean the build in \
             --prepare, and any compiler cache too (ccache -C)",
            text::seconds(first.cpu_seconds),
            text::seconds(later)
        )
    })
}

/// No preload shows whether the tunable reached the program, so only its effect can.
fn idle_tunable(results: &Results, arm: &Arm) -> Option<String> {
    let usual = |metric| usual(results, metric, |run| run.arm == arm.name);
    (arm.has_glibc_tunable() && usual(Metric::PeakBytes) > ROOMY_BYTES && usual(Metric::Coverage) == 0.0).then(|| {
        format!("the arm '{}' got no huge pages: the tunable reaches only the malloc of glibc 2.35 or later", arm.name)
    })
}
