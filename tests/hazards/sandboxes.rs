//! Seccomp filters, missing file systems and resource limits.

use crate::case::{ALWAYS, AUTO, Case, wrapper};
use crate::common::MIB;

/// How much more than stock's need a limit must allow. The manual promises this figure.
const SPARE: u64 = 8 * MIB;
const WAYS_TO_INSTALL: [&str; 3] = ["prctl", "seccomp", "tsync"];

programs!(loses_proc_and_sys.without_report(), takes_the_last_of_the_limit);

/// The kernel refuses strict mode under a filter, such as the one that makes MADV_COLLAPSE fail.
#[test]
fn enters_strict_seccomp() {
    let case = Case::program("enters_strict_seccomp").without_report();
    if let Some(stock) = case.oracle() {
        case.matches(&stock, AUTO);
        case.matches(&stock, ALWAYS);
    }
}

#[test]
fn installs_seccomp_filter() {
    for how in WAYS_TO_INSTALL {
        let case = Case::program("installs_seccomp_filter").arg(how);
        case.clone().arg("cold").without_huge_pages().matches_stock();
        case.arg("warm").without_report().matches_stock();
    }
}

#[test]
fn execs_under_seccomp_filter() {
    for how in WAYS_TO_INSTALL {
        Case::program("churns")
            .inside(&Case::program("execs_under_seccomp_filter").arg(how))
            .without_report()
            .matches_stock();
    }
}

#[test]
fn execs_under_a_second_seccomp_filter() {
    Case::program("churns").inside(&Case::program("execs_under_second_filter")).without_huge_pages().matches_stock();
}

#[test]
fn inherited_seccomp_filter() {
    let filtered = Case::new(wrapper("preload/wrappers/inherited_filter"));
    Case::program("churns").inside(&filtered).matches_stock();
    Case::program("exec_with_watcher").inside(&filtered).matches_stock();
}

#[test]
fn large_text_under_inherited_seccomp_filter() {
    let filtered = Case::new(wrapper("preload/wrappers/inherited_filter"));
    Case::program("reads_large_text").inside(&filtered).matches_stock();
}

/// A filter that the shim saw installed does not pass for a container's, even where process 1 has it too.
#[test]
fn execs_with_one_call_forbidden_as_process_one() {
    let first = Case::new(wrapper("preload/wrappers/as_process_one"));
    for call in [libc::SYS_ioctl, libc::SYS_mincore, libc::SYS_clone, libc::SYS_rt_sigprocmask] {
        let filtered = Case::program("execs_with_one_call_forbidden").arg(call.to_string()).inside(&first);
        Case::program("reads_large_text").inside(&filtered).matches_stock();
    }
}

/// A filter that process 1 has too passes for a container's, but a heap still needs only the basic calls.
#[test]
fn inherited_seccomp_filter_as_process_one() {
    let filtered = Case::new(wrapper("preload/wrappers/inherited_filter"));
    let first = Case::new(wrapper("preload/wrappers/as_process_one"));
    Case::program("grows_the_heap").inside(&filtered.inside(&first)).matches_stock();
}

#[test]
fn no_proc_or_sys() {
    for folder in ["/proc", "/sys"] {
        let hidden = Case::new(wrapper("preload/wrappers/without_folder")).arg(folder);
        for program in ["errno_at_main", "errno_after_success"] {
            Case::program(program).inside(&hidden).without_huge_pages().matches_stock();
        }
    }
}

#[test]
fn mlockall_fits_its_limit() {
    let case = Case::program("mlockall_fits_its_limit").env("HUGESHIM_FLOOR", "2M").without_huge_pages();
    case.clone().arg(case.stock().stdout.trim()).matches_stock();
}

#[test]
fn fits_under_limit() {
    let case = Case::program("fits_under_limit");
    let needs = case.oracle().unwrap().stdout;
    let needs: Vec<u64> = needs.split_whitespace().map(|bytes| bytes.parse().unwrap()).collect();
    for (limit, need) in [("v", needs[0]), ("d", needs[1])] {
        let limited = |bytes: u64, when| case.clone().arg(limit).arg(bytes.to_string()).arg(when);
        assert!(!limited(need - SPARE, "main").stock().status.success(), "ulimit -{limit} has no effect");
        for when in ["exec", "main", "warm"] {
            limited(need + SPARE, when).matches_stock();
        }
    }
}
