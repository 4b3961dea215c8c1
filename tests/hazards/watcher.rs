//! The watcher is never in the program's way.

use crate::case::{ALWAYS, AUTO, Case};
use crate::common;
use crate::outcome::Outcome;

programs! {
    closed_pipe_reaches_its_end,
    exec_with_watcher,
    fork_with_watcher,
    gets_the_lowest_descriptor,
    main_exits_with_watcher.without_report()["alone", "last", "raw"],
    parent_death_signal_comes_once,
    raw_exit_keeps_its_status.without_huge_pages(),
    setns_with_watcher,
    setuid_with_watcher,
    signals_stay_with_the_program,
    starter_exits_before_watcher,
    takes_the_last_task_slot["pthread_create", "fork", "vfork", "posix_spawn", "system"],
    unshare_with_watcher,
    wait_with_watcher,
}

/// The other programs assert this under `always`, which does not depend on what pages cost.
#[test]
fn warming_up_sets_the_default_policy_to_work() {
    let case = Case::program("churns").warm();
    let stock = case.oracle().unwrap();
    let has_worked = |_| {
        let record = &case.matches(&stock, AUTO.reporting())[0];
        ["huge_bytes", "prefault_bytes"].iter().any(|field| record[field].as_u64() > Some(0))
    };
    assert!(!common::have_thp() || (0..5).any(has_worked));
}

#[test]
fn warming_up_starts_the_watcher_and_makes_huge_pages() {
    if !common::have_thp() {
        return;
    }
    if !std::fs::read_to_string("/proc/self/status").unwrap().contains("Seccomp:\t0") {
        return common::skip("there is no watcher under an inherited seccomp filter");
    }
    let run = |variant| Outcome::of(&mut Case::program("reaches_every_state").shimmed(variant)).stdout;
    let (auto, always) = (run(AUTO), run(ALWAYS));
    // Where the kernel makes everything huge unasked, nothing needs watching.
    let mode = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap();
    assert!(auto.starts_with("2 ") || mode.contains("[always]"), "threads and huge KiB: {auto}");
    let has_huge_pages = always.split_whitespace().nth(1).is_some_and(|huge| huge != "0");
    assert_eq!(has_huge_pages, common::huge_pages_fit("always"), "threads and huge KiB: {always}");
}
