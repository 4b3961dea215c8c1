//! The options of `run`, in `ab`.

use crate::{ab, allocator, common, json, need_thp, probed, text, work};

#[test]
fn they_reach_every_arm_with_the_shim_and_no_other() {
    need_thp!();
    let options = ["--policy", "always", "--allocator", "mimalloc", "--glibc-tunable", "--plain", "ID=plain"];
    let shim = "none libhugeshim libhugeshim-standby always glibc.malloc.hugetlb=1";
    assert_eq!(probed(&options, "", "$HUGESHIM $GLIBC_TUNABLES"), ["none", shim, "plain"]);
    let results = json(&["--policy=always"], &["true"]);
    assert_eq!(results["options"], serde_json::json!(["--policy", "always"]));
    assert_eq!(results["arms"][1]["settings"]["HUGESHIM"], "always");
}

#[test]
fn an_arms_own_win_over_those_for_all() {
    need_thp!();
    let stacked = format!("ID=c --allocator {} --floor 3M", allocator());
    let options =
        ["--floor", "1M", "--a", "ID=a", "--b", "ID=b HUGESHIM_FLOOR=2M", "--b", &stacked, "--b", "--floor=4M"];
    let expected = ["a libhugeshim 1M", "b libhugeshim 2M", "c allocator libhugeshim 3M", "none libhugeshim 4M"];
    assert_eq!(probed(&options, "", "$HUGESHIM_FLOOR"), expected);
    let ablated = probed(&["--b", "--heap on", "--ablate"], "", "$HUGESHIM_HEAP");
    assert_eq!(ablated, ["none", "none libhugeshim off", "none libhugeshim on"]);
}

#[test]
fn a_report_gets_the_untimed_run_alone() {
    need_thp!();
    let report = common::report_file();
    common::succeed(&mut ab(&["--report", &text(report.path().into())], &["true"]));
    assert_eq!(std::fs::read_to_string(report).unwrap().lines().count(), 1);
}

#[test]
fn glibcs_tunable_is_measured_on_a_static_program() {
    need_thp!();
    let fixed = text(common::compile_with("cc", "ab/work", &["-static"]));
    for command in [&[fixed.as_str()][..], &["env", "WORK_MS=300", &fixed]] {
        let results = json(&["--peer", "glibc"], command);
        let [comparison] = &results["comparisons"].as_array().unwrap()[..] else { panic!("{results:#}") };
        assert_eq!([&comparison["baseline"], &comparison["arm"]], ["stock", "glibc"]);
        assert!(results["warnings"][0].as_str().unwrap().contains("; static: "), "{results:#}");
    }
    assert_eq!(json(&["--glibc-tunable"], &[&fixed])["comparisons"][0]["arm"], "hugeshim");
    assert_eq!(json(&["--peer", "glibc"], &[&work()])["comparisons"].as_array().unwrap().len(), 2);
}
