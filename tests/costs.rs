//! What the shim adds to a program's calls is bounded. The tests count, and never time.

mod common;

use common::counts::{counting_calls, counting_instructions};
use common::shapes::{Outcome, POLICIES, alone, expect_when_warm, have_collapse, oracle, run, shape, warm_pages};

/// Compares a shape's counts under each policy with stock's.
fn assert_calls(name: &str, mebibytes: u64, is_bounded: impl Fn(&Outcome, &Outcome) -> bool) {
    let _alone = alone();
    let Some(plain) = oracle(&mut counting_calls(&shape(name, "stock", mebibytes))) else { return };
    assert!(plain.get("calls") > 0, "{plain:?}");
    for policy in POLICIES {
        warm_pages(128);
        let outcome = run(&mut counting_calls(&shape(name, policy, mebibytes)));
        assert!(is_bounded(&outcome, &plain), "{policy}: {outcome:?} against {plain:?}");
    }
}

/// The slope between two sizes leaves out what a process pays once. The 15 `brk` calls that padding saves earn no credit.
#[test]
fn the_heap_grows_with_at_most_fourteen_extra_calls_a_block() {
    const SIZES: [u64; 2] = [48, 176];
    let _alone = alone();
    let counted = |policy, size| counting_calls(&shape("counted_heap", policy, size));
    let [Some(plain_small), Some(plain_large)] = SIZES.map(|size| oracle(&mut counted("stock", size))) else { return };
    if !have_collapse() {
        return;
    }
    let extra = |outcome: &Outcome, plain: &Outcome| {
        let excused = outcome.get("brk_calls").min(plain.get("brk_calls"));
        (outcome.get("calls") - excused).saturating_sub(plain.get("calls") - plain.get("brk_calls"))
    };
    let small = expect_when_warm(&mut counted("auto", SIZES[0]), |outcome| outcome.huge_percent() >= 75);
    let most = extra(&small, &plain_small) + 14 * (SIZES[1] - SIZES[0]) / 2;
    expect_when_warm(&mut counted("auto", SIZES[1]), |large| {
        large.huge_percent() >= 90 && extra(large, &plain_large) <= most
    });
}

/// A collapse waits for every other CPU, which in a parallel build takes longer than the faults that it saves.
#[test]
fn growth_does_not_wait_for_collapses() {
    const SIZE: u64 = 144;
    let _alone = alone();
    let counted = |policy| counting_calls(&shape("counted_growth", policy, SIZE));
    if have_collapse() && oracle(&mut counted("stock")).is_some() {
        expect_when_warm(&mut counted("auto"), |it| it.huge_percent() >= 85 && it.get("collapses") <= SIZE / 2 / 10);
    }
}

#[test]
fn mappings_that_are_unmapped_at_once_cost_few_calls() {
    for earlier_mappings in [0, 16] {
        assert_calls("short_lived_mmaps", earlier_mappings, |outcome, plain| {
            outcome.get("calls") <= 2 * plain.get("calls")
        });
    }
}

#[test]
fn loops_of_one_call_are_soon_left_alone() {
    assert_calls("repeated_calls", 32, |outcome, plain| outcome.get("calls") <= plain.get("calls") / 10 * 11);
}

/// A split takes half a millisecond.
#[test]
fn a_trim_leaves_the_splits_for_later() {
    assert_calls("trimmed_once", 256, |outcome, _| outcome.get("splits") <= 8);
}

#[test]
fn the_cost_of_a_mapping_does_not_grow_with_their_number() {
    let _alone = alone();
    let counted = |policy, count| counting_instructions(&shape("punctured_mappings", policy, count));
    if oracle(&mut counted("stock", 1)).is_some() {
        let [few, many] = [128, 20_000].map(|count| run(&mut counted("auto", count)).get("instructions"));
        assert!(few > 0 && many <= (few + few / 4).min(250_000), "{many} against {few}");
    }
}

#[test]
fn trimming_a_heap_with_no_huge_page_costs_no_calls() {
    let _alone = alone();
    let counted = |policy| counting_calls(&shape("trims_often", policy, 3));
    let Some(plain) = oracle(&mut counted("stock")) else { return };
    let outcome = run(&mut counted("auto"));
    assert!(plain.get("calls") >= 1000 && outcome.get("calls") <= plain.get("calls") + 100, "{outcome:?}, {plain:?}");
}

/// A copy in each round would take about 150,000 faults.
#[test]
fn a_block_that_grows_and_shrinks_is_not_copied_each_time() {
    let _alone = alone();
    let faults = |policy| run(&mut shape("reserves_and_trims", policy, 16)).get("faults");
    let plain = faults("stock");
    for policy in POLICIES {
        let faults = faults(policy);
        assert!(faults <= 2 * plain, "{policy}: {faults} against {plain}");
    }
}

#[test]
fn switching_user_does_not_restart_a_thread_each_time() {
    assert_calls("switches_user", 64, |outcome, plain| {
        outcome.get("new_threads") <= 8 && outcome.get("calls") <= 3 * plain.get("calls")
    });
}

/// A fork may wait a moment for the watcher to end, but never for the hook that it interrupted.
fn waits_little(outcome: &Outcome, plain: &Outcome) -> bool {
    let forks = plain.get("calls");
    outcome.get("waits") <= 20 + 2 * forks && outcome.get("calls") <= 200 + 40 * forks
}

#[test]
fn a_fork_in_a_handler_does_not_wait_for_its_own_thread() {
    assert_calls("forks_in_handler", 12, waits_little);
}

#[test]
fn a_fork_does_not_wait_for_a_hook_that_was_left_by_siglongjmp() {
    assert_calls("after_siglongjmp", 4, waits_little);
}

/// A walk over the blocks makes no system call, so this counts instructions. The sizes are 128 and 32,768 blocks.
fn assert_cost_ignores_untouched_length(name: &str) {
    let _alone = alone();
    let counted = |policy, mebibytes| counting_instructions(&shape(name, policy, mebibytes));
    let Some(plain) = oracle(&mut counted("stock", 64 << 10)) else { return };
    assert!(plain.get("instructions") > 0, "{plain:?}");
    for policy in POLICIES {
        let short = run(&mut counted(policy, 256)).get("instructions");
        // The tracer stops counting at 300,000. Periodic work may fall into any one run, so there is a second.
        let most = (2 * short + 30_000).min(250_000);
        let mut long = (0..2).map(|_| run(&mut counted(policy, 64 << 10)).get("instructions"));
        assert!(long.any(|count| count <= most), "{policy}: more than {most} instructions, against {short}");
    }
}

#[test]
fn unmapping_does_not_cost_more_for_untouched_length() {
    assert_cost_ignores_untouched_length("untouched_unmapped");
}

#[test]
fn discarding_does_not_cost_more_for_untouched_length() {
    assert_cost_ignores_untouched_length("untouched_discarded");
}

#[test]
fn forbidding_huge_pages_does_not_cost_more_for_untouched_length() {
    assert_cost_ignores_untouched_length("untouched_forbidden");
}
