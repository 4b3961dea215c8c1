//! Buffers that the kernel pins keep their pages, and are charged as they are on small ones.

use std::process::Stdio;

use crate::case::Case;
use crate::common;

programs! {
    io_uring_registers_buffers.warm().without_report()["plain", "tagged", "update"],
    pinned_buffer_survives_userfaultfd.warm().without_report(),
}

#[test]
fn liburing_registers_buffers() {
    let mut probe = common::stock("cc");
    probe.args(["-fsyntax-only", "-D_GNU_SOURCE", "-include", "liburing.h", "-xc", "/dev/null"]).stderr(Stdio::null());
    if !probe.status().unwrap().success() {
        return common::skip("liburing is not installed");
    }
    let case = Case::new(common::compile_with("cc", "preload/liburing_registers_buffers", &["-luring"]));
    for function in ["plain", "tagged", "update", "generic"] {
        case.clone().warm().without_report().arg(function).matches_stock();
    }
}
