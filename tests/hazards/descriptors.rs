//! The shim has no descriptor table of its own, and opens no file beside a thread.

use crate::common::counts::counting_calls;
use crate::common::shapes::{POLICIES, oracle, run, shape};

programs! {
    close_is_the_last.warm(),
    descriptors_beside_allocation["dup2", "open"],
    file_is_flushed_once.warm()["alone", "threads"],
    reuses_standard_descriptors,
    unshared_close_range_closes["libc", "syscall"],
}

#[test]
fn no_file_is_opened_after_the_first_thread() {
    let counted = |policy| counting_calls(&shape("threaded_growth", policy, 256));
    let Some(plain) = oracle(&mut counted("stock")) else { return };
    for policy in POLICIES {
        let outcome = run(&mut counted(policy));
        let advice = format!("call_{}", libc::SYS_madvise);
        assert!(outcome.get(&advice) > plain.get(&advice), "the shim took no part: {outcome:?}");
        for call in [libc::SYS_openat, libc::SYS_close_range, libc::SYS_unshare].map(|it| format!("call_{it}")) {
            assert!(outcome.get(&call) <= plain.get(&call), "{policy}, {call}: {outcome:?} against {plain:?}");
        }
    }
}
