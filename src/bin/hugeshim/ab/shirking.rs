//! Notices runs that did not do the work that the user means to measure.

use super::arm::Arm;
use super::results::Sample;
use crate::report::Record;

/// Where ccache 4.4 and later notes what became of each compile.
pub const CCACHE_LOG: &str = "ccache";
/// Cold caches do not make a first run take this many times the CPU time of the rest, unless those are brief.
const FIRST_RUN_FACTOR: f64 = 3.0;
const FIRST_RUN_SECONDS: f64 = 0.1;
/// Programs that only decide what to build. Even in a build of one small file, they take less than this share.
const BUILD_TOOLS: [&str; 8] = ["make", "gmake", "ninja", "ninja-build", "samu", "cmake", "cargo", "rustup"];
const MOSTLY: f64 = 0.85;

const NOT_REPEATED: &str = "the first run used over three times the CPU time of a later one, so the timed runs did not \
                            repeat its work. Clean the build in --prepare";
const CACHED: &str = "ccache answered from its cache, so the runs did not do the compiler's work. Set CCACHE_RECACHE=1";
const SCCACHE: &str = "sccache answers from its cache, or compiles in a server that is not measured. Build without it";
const UP_TO_DATE: &str = "little but the build tool ran, so the runs did not do the work. Clean the build in --prepare";

/// What any run shows. `first` is the very first run of the command.
pub fn in_run(arm: &Arm, run: &Sample, first: &Sample) -> Option<&'static str> {
    let log = std::fs::read(arm.own_file(CCACHE_LOG)).unwrap_or_default();
    if String::from_utf8_lossy(&log).lines().any(|line| ["direct_cache_hit", "preprocessed_cache_hit"].contains(&line))
    {
        return Some(CACHED);
    }
    let is_far_less = first.cpu_seconds > FIRST_RUN_FACTOR * run.cpu_seconds + FIRST_RUN_SECONDS;
    (run.arm == first.arm && is_far_less).then_some(NOT_REPEATED)
}

/// What the shim's records of a run show, even if the work was done before the first run.
pub fn in_records(records: &[Record]) -> Option<&'static str> {
    if records.iter().any(|record| record.program == "sccache") {
        return Some(SCCACHE);
    }
    let all: f64 = records.iter().map(|record| record.cpu_seconds).sum();
    let tools = records.iter().filter(|record| BUILD_TOOLS.contains(&record.program.as_str()));
    (tools.map(|record| record.cpu_seconds).sum::<f64>() > MOSTLY * all).then_some(UP_TO_DATE)
}
