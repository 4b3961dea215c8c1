//! Dense memory goes huge whatever else the program has done, unless it has said no.

mod common;

use std::process::Command;

use common::MIB;
use common::shapes::{
    Outcome, POLICIES, alone, expect_when_warm, have_collapse, oracle, run, shape, under, warm_pages, with_mounts,
};

const SIZE: u64 = 128;

fn dense(name: &str, policy: &str) -> Command {
    let mut command = shape(name, policy, SIZE);
    command.arg("200");
    command
}

/// It bounds what stays small, since huge pages that a program does not use would raise a percentage.
fn is_covered(outcome: &Outcome) -> bool {
    outcome.small() <= SIZE * MIB * 15 / 100 && outcome.memory() >= SIZE * MIB
}

macro_rules! covered {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            let _alone = alone();
            if have_collapse() && oracle(&mut shape(stringify!($name), "stock", 2)).is_some() {
                for policy in POLICIES {
                    expect_when_warm(&mut dense(stringify!($name), policy), is_covered);
                }
            }
        }
    )*};
}

covered!(advised_only, after_setuid, after_siglongjmp, after_undumpable, after_vfork, heap_and_mapping);
covered!(gaps_after_setuid);

#[test]
fn without_sys() {
    let _alone = alone();
    for policy in POLICIES.into_iter().filter(|_| have_collapse()) {
        let script = r#"mount -t tmpfs none /sys; exec "$@""#;
        let Some(mut command) = with_mounts(script, &dense("heap_and_mapping", policy)) else { return };
        expect_when_warm(&mut command, is_covered);
    }
}

/// A program that calls PR_SET_THP_DISABLE, and one that inherits it, with `HUGESHIM_THP_DISABLE` set to `value`.
fn with_thp_disabled(policy: &str, value: &str) -> [Command; 2] {
    [dense("disables_thp", policy), under("shapes/without_thp", &dense("heap_and_mapping", policy))].map(
        |mut command| {
            command.env("HUGESHIM_THP_DISABLE", value);
            command
        },
    )
}

#[test]
fn thp_disable_is_respected_by_default() {
    let _alone = alone();
    for (policy, value) in [("auto", ""), ("always", ""), ("always", "respect")] {
        for mut command in with_thp_disabled(policy, value) {
            warm_pages(SIZE);
            let outcome = run(&mut command);
            assert!(outcome.huge() == 0 && outcome.record["policy"] == policy, "{command:?}: {outcome:?}");
        }
    }
}

#[test]
fn thp_disable_can_be_overridden() {
    let _alone = alone();
    for policy in POLICIES.into_iter().filter(|_| have_collapse()) {
        for mut command in with_thp_disabled(policy, "override") {
            expect_when_warm(&mut command, is_covered);
        }
    }
}

/// Copying the pages back together saves no faults, so the default policy may leave them small.
#[test]
fn always_recovers_what_copy_on_write_broke_up() {
    let _alone = alone();
    if have_collapse() && oracle(&mut shape("rewritten_after_fork", "stock", 2)).is_some() {
        expect_when_warm(&mut shape("rewritten_after_fork", "always", SIZE), is_covered);
    }
}
