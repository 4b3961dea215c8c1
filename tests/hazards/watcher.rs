//! The helper thread is never in the program's way.

use crate::case::{ALWAYS, AUTO, Case};
use crate::common;
use crate::outcome::Outcome;

programs! {
    closed_pipe_reaches_its_end,
    exec_with_watcher,
    fork_with_watcher,
    gets_the_lowest_descriptor,
    main_exits_with_watcher["alone", "last", "raw"],
    raw_exit_keeps_its_status,
    setns_with_watcher,
    setuid_with_watcher,
    signals_stay_with_the_program,
    starter_exits_before_watcher,
    unshare_with_watcher,
    wait_with_watcher,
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
    // Where the kernel makes everything huge unasked, nothing waits on probation.
    let mode = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap();
    assert!(auto.starts_with("2 ") || mode.contains("[always]"), "threads and huge KiB: {auto}");
    assert!(always.split_whitespace().nth(1).is_some_and(|huge| huge != "0"), "threads and huge KiB: {always}");
}
