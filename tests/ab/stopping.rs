//! `--width`, `--time-limit` and the forecast.

use serde_json::Value;

use crate::{common, need_thp};

/// The results, and what was said on stderr.
fn run(arguments: &str) -> (Value, String) {
    let output = common::succeed(common::launcher().args(["ab", "--json", "-"]).args(arguments.split(' ')));
    (serde_json::from_slice(&output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn the_runs_end_once_the_interval_is_as_narrow_as_asked() {
    need_thp!();
    let (results, said) = run("--duet --width 60% -- true");
    let comparison = &results["comparisons"][0];
    let end = |index: usize| comparison["interval"][index].as_f64().unwrap();
    assert!(results["stopped_by"] == "width" && end(1) - end(0) <= 0.6, "{results:#}");
    assert!(comparison["pairs"].as_u64().unwrap() >= 11);
    assert!(said.starts_with("hugeshim: measuring until the interval is 0.6 wide: at least 11 pairs, about"), "{said}");
}

#[test]
fn a_width_that_is_out_of_reach_is_foretold_and_owned_up_to() {
    need_thp!();
    let (results, said) = run("--width 0.0001% --runs 14 -- true");
    assert!(results["stopped_by"] == "runs" && results["comparisons"][0]["pairs"] == 14, "{results:#}");
    assert!(said.contains("beyond the limit") && said.contains("as narrow as --width asks"), "{said}");
}

#[test]
fn a_time_limit_keeps_the_pairs_that_were_complete() {
    need_thp!();
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("hangs");
    std::fs::write(&script, "echo >>$1/count; [ $(wc -l <$1/count) -lt 4 ] || sleep 600").unwrap();
    let (results, _) = run(&format!("--time-limit 4s -- sh {} {{tmp}}", script.display()));
    assert!(results["stopped_by"] == "time-limit" && results["interrupted"] == false, "{results:#}");
    assert_eq!(results["comparisons"][0]["pairs"], 2);
}

#[test]
fn the_forecast_comes_before_the_timed_runs_and_counts_the_preparation() {
    need_thp!();
    // The first timed run fails, so that nobody waits for the rest.
    let mut ab = common::launcher();
    ab.args(["ab", "--runs", "9000", "--prepare", "sleep 0.3", "--", "mkdir", "{tmp}/once"]);
    let said = String::from_utf8(ab.output().unwrap().stderr).unwrap();
    let forecast = said.lines().next().unwrap();
    assert!(forecast.starts_with("hugeshim: measuring 9000 pairs, about ") && forecast.ends_with(" hours"), "{said}");
}
