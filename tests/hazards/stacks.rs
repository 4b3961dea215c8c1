//! A hook needs little more stack than libc's own function.

use std::collections::BTreeMap;

use crate::case::{ALWAYS, AUTO, Case, wrapper};
use crate::common::{self, compile_with};
use crate::outcome::Outcome;

/// The manual promises this figure.
const MOST_EXTRA: u64 = 1536;

programs!(exits_on_signal_stack.without_huge_pages(), handlers_keep_their_stack, mmap_on_signal_stack, smallest_stack);

#[test]
fn handlers_keep_their_stack_under_a_filter() {
    Case::program("handlers_keep_their_stack")
        .inside(&Case::new(wrapper("preload/wrappers/lenient_filter")))
        .matches_stock();
}

fn depths(outcome: &Outcome) -> BTreeMap<&str, u64> {
    assert!(outcome.status.success(), "{outcome:?}");
    let pairs = outcome.stdout.lines().map(|line| line.split_once(' ').unwrap());
    pairs.map(|(name, bytes)| (name, bytes.parse().unwrap())).collect()
}

#[test]
fn every_slow_path_fits() {
    for company in ["alone", "threads"] {
        let case = Case::new(compile_with("cc", "preload/stack_of_each_hook", &["-Wl,-z,now"])).arg(company);
        let (stock, report) = (case.stock(), common::report_file());
        for variant in [AUTO, ALWAYS] {
            let mut command = case.shimmed(variant);
            command.env("HUGESHIM_REPORT", report.path()).env("HUGESHIM_CLEARED_ENV", "override");
            let outcome = Outcome::of(&mut command);
            let (ours, theirs) = (depths(&outcome), depths(&stock));
            assert!(ours.len() >= 20, "{ours:?}");
            assert!(
                ours.iter().all(|(path, &bytes)| bytes <= theirs[path] + MOST_EXTRA),
                "{ours:?} against {theirs:?}"
            );
        }
    }
}
