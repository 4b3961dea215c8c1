//! Batched faults serve memory that cannot have huge pages. The kernel counts a populated page as a fault too, so the
//! tests look at the report, and at what is resident ahead of the program.

mod common;

use std::process::Command;

use common::shapes::{
    Outcome, POLICIES, alone, expect_when_warm, have_madvise_mode, kernel_is_at_least, promised, run, shape, under,
};
use common::{MIB, skip};

fn have_populate() -> bool {
    let is_new = kernel_is_at_least([5, 14]);
    if !is_new {
        skip("this kernel has no MADV_POPULATE_WRITE");
    }
    is_new
}

fn without_thp(name: &str, policy: &str, mebibytes: u64) -> Command {
    under("shapes/without_thp", &shape(name, policy, mebibytes))
}

fn is_batched(outcome: &Outcome, least: u64) -> bool {
    outcome.huge() == 0 && outcome.get("ahead") >= 32 << 10 && outcome.reported("/prefault_bytes") >= least
}

#[track_caller]
fn assert_not_batched(command: &mut Command) {
    let outcome = run(command);
    assert!(outcome.get("ahead") == 0 && outcome.reported("/prefault_bytes") == 0, "{command:?}: {outcome:?}");
}

#[test]
fn a_heap_without_thp_is_filled_ahead_of_use() {
    let _alone = alone();
    for policy in POLICIES.into_iter().filter(|_| have_populate()) {
        expect_when_warm(&mut without_thp("ahead_of_the_heap", policy, 32), |outcome| is_batched(outcome, 16 * MIB));
    }
}

#[test]
fn mappings_without_thp_are_filled_ahead_of_use() {
    let _alone = alone();
    for name in ["block_mmaps", "small_mmaps"].into_iter().filter(|_| have_populate()) {
        expect_when_warm(&mut without_thp(name, "auto", 64), |outcome| {
            outcome.huge() == 0 && outcome.reported("/prefault_bytes") >= 16 * MIB
        });
    }
}

#[test]
fn a_heap_below_the_floor_is_filled_ahead_of_use() {
    let _alone = alone();
    if have_populate() && have_madvise_mode() {
        expect_when_warm(&mut shape("ahead_of_the_heap", "auto", 4), |outcome| is_batched(outcome, MIB));
        let mut raised = shape("ahead_of_the_heap", "auto", 32);
        expect_when_warm(raised.env("HUGESHIM_FLOOR", "1G"), |outcome| is_batched(outcome, 16 * MIB));
    }
}

#[test]
fn the_toggle_and_the_policy_switch_it_off() {
    for policy in POLICIES {
        assert_not_batched(without_thp("ahead_of_the_heap", policy, 32).env("HUGESHIM_PREFAULT", "off"));
    }
    assert_not_batched(&mut without_thp("ahead_of_the_heap", "off", 32));
    if have_madvise_mode() {
        assert_not_batched(shape("ahead_of_the_heap", "auto", 4).env("HUGESHIM_PREFAULT", "off"));
    }
}

#[test]
fn nothing_happens_on_a_kernel_without_it() {
    for policy in POLICIES {
        assert_not_batched(&mut under("shapes/without_populate", &without_thp("ahead_of_the_heap", policy, 32)));
    }
}

#[test]
fn sparse_memory_stays_within_the_promise() {
    let shapes = [
        "alternating",
        "barely_used_buffers",
        "cleared_buffers",
        "dense_heads",
        "discarded_pages",
        "fibre_stacks",
        "idle_threads",
        "read_only_scan",
        "sparse_everything",
    ];
    let _alone = alone();
    let outcomes = shapes.map(|name| {
        let [plain, outcome] = ["stock", "auto"].map(|arm| run(without_thp(name, arm, 200).arg("100")));
        assert!(outcome.memory() <= promised(plain.memory()), "{name}: {outcome:?} against {plain:?}");
        outcome
    });
    assert!(!have_populate() || outcomes.iter().any(|outcome| outcome.reported("/prefault_bytes") > 0));
}
