//! What the tools say about `HUGESHIM_POOL` on a host whose pools are empty. `scripts/kernel-test pool` has real ones.

mod common;
mod explain;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use common::{LAUNCHER, MIB, compile, launcher, skip, succeed};
use explain::*;
use serde_json::json;

const POOL_OBJECT: &str = env!("LIBHUGESHIM_POOL_SO");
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

fn with_pool_object(library: PathBuf) -> OsString {
    std::env::join_paths([POOL_OBJECT.into(), library]).unwrap()
}

/// The last record of a shape that fills 64 MiB.
fn record(shape: &str, pool: &str) -> serde_json::Value {
    let report = common::report_file();
    let mut command = common::shimmed(compile(&format!("shapes/{shape}")), "always");
    command.env("LD_PRELOAD", with_pool_object(common::tested_library()));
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
    assert!(record("big_mmap", "4M")["pool_missed"]["pool-unavailable"].as_u64() > Some(48 * MIB));
}

#[test]
fn it_stands_down_where_the_library_does() {
    let missed = |shape: &str, name: &str, value: &str| {
        let report = common::report_file();
        let mut command = common::shimmed(compile(&format!("shapes/{shape}")), "always");
        command.env("LD_PRELOAD", with_pool_object(common::tested_library())).env("HUGESHIM_REPORT", report.path());
        // No kernel has this pool, so all that is asked of it is counted.
        let output = succeed(command.arg("16").env("HUGESHIM_POOL", "4M").env(name, value));
        assert_eq!(output.stderr, b"");
        let record: serde_json::Value = serde_json::from_slice(&fs::read(report.path()).unwrap()).unwrap();
        record["pool_missed"]["pool-unavailable"].as_u64() > Some(0)
    };
    assert!(missed("big_mmap", "HUGESHIM_ONLY", "big_*") && missed("big_calloc", "HUGESHIM_MMAP", "off"));
    for (shape, name, value) in [
        ("big_mmap", "HUGESHIM", "off"),
        ("big_mmap", "HUGESHIM_POOL", "off"),
        ("big_mmap", "HUGESHIM_ONLY", "cc1"),
        ("big_mmap", "HUGESHIM_SKIP", "big_*"),
        ("big_mmap", "HUGESHIM_MMAP", "off"),
        ("big_mmap", "HUGESHIM_RULES", "//big_*/pool=off"),
        ("big_calloc", "HUGESHIM_HEAP", "off"),
        ("static_array", "HUGESHIM_DATA", "off"),
    ] {
        assert!(!missed(shape, name, value), "{name}={value}");
    }
}

/// The file names in the `LD_PRELOAD` that a launcher gives its command.
fn preloads(command: &mut Command) -> Vec<String> {
    let list = common::stdout(command.args(["printenv", "LD_PRELOAD"]));
    list.trim().split(':').map(|entry| entry.rsplit('/').next().unwrap().into()).collect()
}

#[test]
fn the_launcher_loads_the_object_only_when_asked_and_once() {
    let (alone, both) = (["libhugeshim.so"], ["libhugeshim-pool.so", "libhugeshim.so"]);
    assert_eq!(preloads(&mut launcher()), alone);
    assert_eq!(preloads(launcher().args(["--pool", "2M"])), both);
    assert_eq!(preloads(launcher().env("HUGESHIM_POOL", "1g")), both);
    assert_eq!(preloads(launcher().args(["--pool", "2M", LAUNCHER])), both);
    assert_eq!(preloads(launcher().args([LAUNCHER, "--pool", "2M"])), both);
    assert_eq!(preloads(launcher().args(["--pool", "2M", LAUNCHER, "--pool", "off"])), alone);

    let profile = tempfile::NamedTempFile::new().unwrap();
    for (size, expected) in [("2M", &both[..]), ("off", &alone)] {
        fs::write(&profile, format!("version = 1\n[[program]]\nname = 'solver'\npool = '{size}'\n")).unwrap();
        assert_eq!(preloads(launcher().arg("--profile").arg(profile.path())), expected);
        assert_eq!(preloads(launcher().arg("--profile").arg(profile.path()).arg(LAUNCHER)), expected);
    }
}

#[test]
fn env_unset_takes_the_object_out_again() {
    let script = r#"eval "$("$0" env --pool 2M)"; grep -q libhugeshim-pool /proc/self/maps
        eval "$("$0" env --unset)"; echo "${LD_PRELOAD-unset} ${HUGESHIM_POOL-unset}""#;
    assert_eq!(common::stdout(common::stock("sh").args(["-ec", script, LAUNCHER])), "unset unset\n");
}

#[test]
fn lib_prints_both_paths() {
    let [plain, off, both] = [&[][..], &["--pool", "off"], &["--pool", "2M"]]
        .map(|flags| common::stdout(launcher().arg("lib").args(flags).env("HUGESHIM_POOL", "2M")));
    let (object, library) = both.split_once(':').unwrap();
    assert!(plain == off && plain == library && fs::read(object).unwrap() == fs::read(POOL_OBJECT).unwrap());
    assert!(refusal(launcher().args(["lib", "--pool", "3M"])).contains("such as 2M or 1G"));
}

#[test]
fn the_carried_mimalloc_starts_behind_the_object() {
    let started = |flags: &[&str]| {
        let mut command = launcher();
        command.args(flags).args(["--allocator", "mimalloc", "ls", "/"]).env("MIMALLOC_VERBOSE", "1");
        String::from_utf8_lossy(&succeed(&mut command).stderr).contains("mimalloc:")
    };
    assert!(started(&[]) && started(&["--pool", "2M"]));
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
