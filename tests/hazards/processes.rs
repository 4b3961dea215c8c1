//! Threads, children and signals.

use crate::case::{Case, library};
use crate::common;

programs! {
    bare_fork_does_not_wait.warm().without_report(),
    cancelled_inside_a_hook,
    collector_stops_a_growing_thread,
    dlsym_in_forked_child.without_huge_pages(),
    fork_under_churn,
    mmap_in_signal_handler,
    old_posix_spawn_runs_a_script.without_huge_pages(),
    short_threads,
    spawn_under_churn,
    variadic_calls_pass_through,
    vfork_under_churn,
}

#[test]
fn tls_in_many_libraries() {
    Case::program("tls_in_many_libraries").arg(library("plugin", &[])).matches_stock();
}

#[test]
fn configure_script() {
    if !common::have("autoconf") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/c-tests/toolchain/probes.ac");
    common::succeed(common::stock("autoconf").args(["-o", "configure", source]).current_dir(&folder));
    // config.log names the folder and the time.
    let script = r#""$0" && rm config.log"#;
    Case::new("sh").arg("-c").arg(script).arg(folder.path().join("configure")).without_huge_pages().matches_stock();
}
