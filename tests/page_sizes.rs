//! What `scripts/kernel-test` asks of each size of base page, and of multi-size THP. The tests go by the kernel's own
//! counts of folios, which are for the whole host, so they are left out of other runs.

mod common;

use std::fs;
use std::process::Command;

use common::shapes::{Outcome, alone, promised, run, shape};
use common::{MIB, compile, huge_page, launcher, succeed};

const THP: &str = "/sys/kernel/mm/transparent_hugepage";

fn setting(file: &str) -> String {
    fs::read_to_string(format!("{THP}/{file}")).unwrap().trim().into()
}

/// The size of folio that is enabled, and whether it comes unasked.
fn folio() -> Option<(u64, bool)> {
    (14..huge_page().ilog2()).map(|shift| 1 << shift).find_map(|size: u64| {
        let mode = fs::read_to_string(format!("{THP}/hugepages-{}kB/enabled", size >> 10)).ok()?;
        (!mode.contains("[never]")).then(|| (size, mode.contains("[always]")))
    })
}

/// Also returns the bytes that the kernel gave out as folios meanwhile.
fn run_counting(command: &mut Command) -> (Outcome, u64) {
    let given = |size: u64| setting(&format!("hugepages-{}kB/stats/anon_fault_alloc", size >> 10)).parse::<u64>();
    let bytes = || folio().map_or(0, |(size, _)| size * given(size).unwrap());
    let before = bytes();
    (run(command), bytes() - before)
}

#[test]
#[ignore = "scripts/kernel-test runs it"]
fn heaps_below_the_floor_get_the_folios_that_the_host_offers() {
    let _alone = alone();
    let cases = [("small_mallocs", 5, "5M", 2), ("threaded_mallocs", 18, "5M", 0), ("small_mallocs", 200, "1G", 160)];
    for (name, mebibytes, floor, least) in cases {
        let plain = run(&mut shape(name, "stock", mebibytes));
        let (outcome, given) = run_counting(shape(name, "auto", mebibytes).env("HUGESHIM_FLOOR", floor));
        let reported = outcome.reported("/mthp_bytes");
        let faults = [&plain, &outcome].map(|it| it.get("faults"));
        println!("guest: {name} {mebibytes}: {given} bytes of folios, {reported} reported; faults {faults:?}");
        assert!(outcome.memory() <= promised(plain.memory()), "{outcome:?} against {plain:?}");
        assert!(outcome.get("mappings") <= plain.get("mappings") + 64, "{outcome:?} against {plain:?}");
        assert!(floor == "5M" || outcome.huge() == 0, "{outcome:?}");
        // How much of an arena is batched depends on the order of threads, and its steps hold only the smaller sizes.
        let of_batches = |size| if size < MIB / 4 { outcome.reported("/prefault_bytes") / 2 } else { 0 };
        let least = folio().map_or(0, |(size, _)| of_batches(size).max(least * MIB));
        assert!((least..=given).contains(&reported), "{given} bytes of folios: {outcome:?}");
    }
}

#[test]
#[ignore = "scripts/kernel-test runs it"]
fn no_folio_is_asked_for_against_the_wish_of_the_user_or_the_program() {
    let _alone = alone();
    let is_unasked = folio().is_some_and(|(_, is_unasked)| is_unasked);
    let (outcome, given) = run_counting(shape("small_mallocs", "auto", 4).env("HUGESHIM_PREFAULT", "off"));
    assert!(outcome.reported("/mthp_bytes") == 0 && (given == 0 || is_unasked), "{given}: {outcome:?}");
    let (outcome, given) = run_counting(&mut shape("disables_thp", "auto", 4));
    assert!(outcome.reported("/mthp_bytes") == 0 && (given == 0 || is_unasked), "{given}: {outcome:?}");
}

#[test]
#[ignore = "scripts/kernel-test runs it"]
fn dense_memory_is_served_ahead_of_use_on_any_pages() {
    let _alone = alone();
    for name in ["small_mallocs", "block_mmaps", "heap_and_mapping"] {
        // How much of a mapping is served depends on when the watcher gets the CPU, so there are five tries.
        let served = || {
            let outcome = run(&mut shape(name, "auto", 128));
            let [batched, huge] = [outcome.reported("/prefault_bytes"), outcome.huge()].map(|bytes| bytes / MIB);
            println!("guest: {name} 128: {batched} MiB in batches, {huge} MiB huge");
            batched + huge
        };
        assert!((0..5).any(|_| served() >= 80), "{name}");
    }
}

#[test]
#[ignore = "scripts/kernel-test runs it"]
fn memory_stays_within_the_promise_on_any_pages() {
    let _alone = alone();
    let sparse = ["alternating", "barely_used_buffers", "dense_heads", "sparse_everything", "discarded_pages"];
    let others = ["freed_heap", "unmapped_holes", "threaded_mallocs"];
    for name in sparse.into_iter().chain(others) {
        let [plain, outcome] = ["stock", "auto"].map(|arm| run(shape(name, arm, 96).arg("100")));
        assert!(outcome.memory() <= promised(plain.memory()), "{name}: {outcome:?} against {plain:?}");
    }
}

#[test]
#[ignore = "scripts/kernel-test runs it"]
fn always_makes_huge_pages_on_any_pages() {
    let _alone = alone();
    for name in ["big_mmap", "small_mallocs"] {
        let outcome = run(&mut shape(name, "always", (9 * huge_page() / 4 / MIB).max(64)));
        assert!(outcome.huge() >= huge_page(), "{name}: {outcome:?}");
    }
}

#[test]
#[ignore = "scripts/kernel-test runs it"]
fn the_launcher_names_the_sizes() {
    let _alone = alone();
    let facts = launcher().args(["doctor", "--json"]).output().unwrap().stdout;
    let facts: serde_json::Value = serde_json::from_slice(&facts).unwrap();
    let thp = &facts["host"]["thp"];
    assert_eq!(thp["huge_page_bytes"], huge_page(), "{facts}");
    assert_eq!(thp["multi_size"][0]["bytes"].as_u64(), folio().map(|(size, _)| size), "{facts}");
    let summary = succeed(launcher().arg("--summary").arg(compile("shapes/small_mallocs")).arg("4")).stderr;
    let summary = String::from_utf8(summary).unwrap();
    assert_eq!(summary.contains("multi-size THP"), folio().is_some(), "{summary}");
}
