//! Calls that arrive before the library's constructor has run, and errno.

use crate::case::{ALWAYS, AUTO, Case, library};

programs!(errno_at_main.without_huge_pages(), errno_after_success);

#[test]
fn errno_after_success_with_no_descriptors() {
    Case::program("errno_after_success").arg("no-descriptors").without_huge_pages().matches_stock();
}

/// Runs `case` with the name of each hook as its argument.
fn each_hook_can_come_first(case: &Case) {
    let names = Case::program("first_call_from_preinit").oracle().unwrap().stdout;
    assert!(names.lines().any(|name| name == "free"), "{names}");
    for name in names.lines() {
        let case = case.clone().arg(name).without_huge_pages();
        let stock = case.oracle().unwrap();
        case.matches(&stock, AUTO);
        let report = case.matches(&stock, ALWAYS);
        // A process that ends before the C library has an environment has nowhere to report to.
        if name != "_exit" {
            assert_eq!(report.last().expect(name)["policy"], "always", "settings were lost after an early {name}");
        }
    }
}

#[test]
fn first_call_from_preinit() {
    each_hook_can_come_first(&Case::program("first_call_from_preinit"));
}

#[test]
fn first_call_from_constructor() {
    let [after_the_shim, _] = Case::program("errno_at_main").beside(&library("first_call_from_constructor", &[]));
    each_hook_can_come_first(&after_the_shim);
}
