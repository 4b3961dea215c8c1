//! What the tools say about `HUGESHIM_POOL` on a host whose pools are empty. `scripts/kernel-test pool` has real ones.

mod common;
mod explain;

use std::fs;

use common::{MIB, compile, launcher, skip, succeed};
use explain::*;
use serde_json::json;

const FOLDER: &str = "/sys/kernel/mm/hugepages";

fn is_empty() -> bool {
    let is_zero =
        |name| fs::read_to_string(format!("{FOLDER}/hugepages-2048kB/{name}")).is_ok_and(|it| it.trim() == "0");
    let is_empty = is_zero("nr_hugepages") && is_zero("nr_overcommit_hugepages");
    if !is_empty {
        skip("this host has no empty pool of 2 MiB pages");
    }
    is_empty
}

/// The last record of a shape that fills 64 MiB.
fn record(shape: &str, pool: &str) -> serde_json::Value {
    let report = common::report_file();
    let mut command = common::shimmed(compile(&format!("shapes/{shape}")), "always");
    succeed(command.arg("64").env("HUGESHIM_POOL", pool).env("HUGESHIM_REPORT", report.path()));
    serde_json::from_str(fs::read_to_string(report.path()).unwrap().lines().last().unwrap()).unwrap()
}

#[test]
fn an_empty_pool_falls_back_and_is_named() {
    if !is_empty() || !common::have_thp() {
        return;
    }
    for shape in ["big_mmap", "big_calloc", "small_mallocs", "static_array", "shared_mmap"] {
        let record = record(shape, " 2 mib");
        assert!(record["pool_missed"]["pool-empty"].as_u64() > Some(48 * MIB), "{shape}: {record}");
        assert!(shape == "shared_mmap" || record["huge_bytes"].as_u64() > Some(0), "{shape}: {record}");
    }
    assert!(record("big_mmap", "off").get("pool_missed").is_none());
    assert!(record("big_mmap", "4M")["pool_missed"]["pool-unavailable"].as_u64() > Some(48 * MIB));
}

#[test]
fn the_summary_gives_the_cause() {
    if is_empty() {
        let mut command = launcher();
        command.args(["--summary", "--pool", "2M", "--floor", "0", "--"]).arg(compile("shapes/without_thp"));
        let summary = String::from_utf8(succeed(command.arg(compile("shapes/big_mmap")).arg("64")).stderr).unwrap();
        assert!(summary.contains("\n  pool-empty: "), "{summary}");
    }
}

#[test]
fn a_size_that_no_pool_has_is_refused() {
    for size in ["3M", "4K", "2", "huge"] {
        assert!(refusal(launcher().args(["--pool", size, "true"])).contains("such as 2M or 1G"), "{size}");
    }
}

#[test]
fn doctor_shows_the_pools_and_how_to_size_them() {
    let fill = "mkdir hugepages-2048kB hugepages-1048576kB && for count in nr free resv surplus nr_overcommit; do
            echo 0 | tee hugepages-2048kB/${count}_hugepages >hugepages-1048576kB/${count}_hugepages; done &&
        cd hugepages-2048kB && echo 100 >nr_hugepages && echo 40 >free_hugepages && echo 10 >resv_hugepages";
    let doctor = |pool, flags: &[&str]| {
        with_fake_folder(FOLDER, fill, launcher().arg("doctor").args(flags).env("HUGESHIM_POOL", pool))
    };
    let Some(mut plain) = doctor("off", &[]) else { return };
    let text = common::stdout(&mut plain);
    assert!(text.contains("30 of 100 pages of 2.0 MiB free") && text.contains("--pool 2M"), "{text}");
    assert!(common::stdout(&mut doctor("1G", &[]).unwrap()).contains("hugepages-1048576kB/nr_hugepages"));

    let diagnose = |pool| json(&mut doctor(pool, &["--json"]).unwrap());
    let served = diagnose("2M");
    assert_eq!(
        served["pools"][0],
        json!({"page_bytes": 2 * MIB, "pages": 100, "free_pages": 30, "overcommit_pages": 0})
    );
    assert!(!names(&served["limitations"]).iter().any(|name| name.starts_with("pool-")), "{served:#}");
    cause(&diagnose("1G")["limitations"], "pool-empty");
    cause(&diagnose("32M")["limitations"], "pool-unavailable");
}
