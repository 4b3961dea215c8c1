//! What one pass makes huge, and what it leaves.

use crate::common::cgroup::Cgroup;
use crate::common::{self, MIB, compile_with, shimmed, stdout, stock, succeed};
use crate::{Running, attach, bytes, can_attach, json, most_of, once, static_target, with_failing};

fn promotes_only_dense_memory(program: std::path::PathBuf) {
    let target = Running::start(&mut stock(program)).after(&["dense 256", "sparse 1024"]);
    let (before, result) = (target.size("Rss"), once(&target));
    assert!(target.huge() >= most_of(256) && target.size("Rss") <= before + 32 * MIB, "{result}");
    assert_eq!(bytes(&result, "/total/after/huge_bytes"), target.huge());
    target.finish();
}

#[test]
fn static_program() {
    if can_attach() {
        promotes_only_dense_memory(static_target());
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn program_of_32_bits() {
    if !std::fs::exists("/usr/lib32/libc.so").unwrap() {
        return common::skip("gcc-multilib is not installed");
    }
    if can_attach() {
        // The package that links the kernel's headers into place cannot be installed beside a cross compiler.
        let flags = ["-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"];
        promotes_only_dense_memory(compile_with("cc", "attach/target", &flags));
    }
}

#[test]
fn musl_program() {
    if can_attach() && common::have("musl-gcc") {
        promotes_only_dense_memory(compile_with("musl-gcc", "attach/target", &[]));
    }
}

#[test]
fn kernel_without_pagemap_scan() {
    if can_attach() {
        let target = Running::target(&["alternate 64", "sparse 256", "read 32"]);
        let pass = |flag| json(with_failing(libc::SYS_ioctl, libc::ENOTTY).args(["attach", flag, &target.pid()]));
        assert_eq!(bytes(&pass("--once"), "/total/promoted_bytes"), 32 * MIB);
        assert_eq!(target.huge(), 32 * MIB);
        assert_eq!(bytes(&pass("--dry-run"), "/total/promoted_bytes"), 0);
    }
}

#[test]
fn dry_run_foretells_the_result_and_changes_nothing() {
    if can_attach() {
        let target = Running::target(&["dense 32", "nearly 16", "sparse 16384"]);
        let (before, foretold) = (target.size("Rss"), json(&mut attach(&["--dry-run", &target.pid()])));
        assert_eq!((target.huge(), target.size("Rss")), (0, before));
        let said = stdout(&mut attach(&["--dry-run", &target.pid()]));
        assert!(said.contains("would promote 48.0 MiB and add 2.0 MiB"), "{said}");
        assert_eq!(once(&target)["total"]["after"], foretold["total"]["after"]);
    }
}

#[test]
fn nearly_dense_blocks_keep_to_the_memory_promise() {
    if can_attach() {
        let target = Running::target(&["nearly 384"]);
        let (before, result) = (target.size("Anonymous"), once(&target));
        assert!(target.huge() >= 128 * MIB && target.size("Anonymous") <= common::shapes::promised(before), "{result}");
        assert_eq!(bytes(&result, "/total/added_bytes"), target.size("Anonymous") - before);
    }
}

#[test]
fn more_ranges_than_the_policy_has_room_for() {
    if can_attach() {
        let target = Running::target(&["alternate 2200"]);
        assert_eq!(bytes(&json(&mut attach(&["--dry-run", &target.pid()])), "/total/promoted_bytes"), 1100 * MIB);
    }
}

#[test]
fn memory_that_a_huge_page_would_add_to_or_that_the_program_wants_small() {
    if can_attach() {
        let target = Running::target(&["dense 32", "fork", "read 32", "forbidden 32", "lazy 32"]);
        let (before, result) = (target.size("Pss_Anon"), once(&target));
        assert_eq!((target.huge(), target.size("Pss_Anon")), (0, before), "{result}");
        for cause in ["sparse", "program", "released"] {
            assert!(bytes(&result, &format!("/causes/{cause}")) >= 30 * MIB, "{result}");
        }
    }
}

#[test]
fn shared_memory() {
    if can_attach() {
        let target = Running::target(&["shared 32"]);
        let result = once(&target);
        assert_eq!(target.size("ShmemPmdMapped"), 32 * MIB, "{result}");
    }
}

#[test]
fn processes_that_are_left_alone_say_why() {
    if !can_attach() {
        return;
    }
    let with_shim = || Running::start(&mut shimmed(common::compile("attach/target"), "off")).after(&["dense 16"]);
    let cases = [
        (Running::target(&["dense 16", "no-thp"]), "--policy=auto", "thp-disabled"),
        (Running::target(&["dense 16", "userfaultfd 2"]), "--policy=auto", "userfaultfd"),
        (Running::target(&["dense 16"]), "--skip=targ*", "skipped"),
        (Running::target(&["dense 16"]), "--policy=off", "off"),
        (with_shim(), "--policy=auto", "has-shim"),
        (with_shim(), "--policy=off", "has-shim"),
        (with_shim(), "--skip=targ*", "has-shim"),
    ];
    for (target, flag, cause) in cases {
        let output = attach(&[flag, &target.pid()]).output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        assert!(said.contains(&format!("  {cause}: ")), "{said}");
        assert_eq!((output.status.code(), target.huge()), (Some(1), 0), "{cause}");
    }
}

#[test]
fn the_longest_stall_is_that_of_one_copy() {
    if can_attach() {
        let (one, other) = (Running::target(&["dense 64"]), Running::target(&["dense 16"]));
        let total = &once(&one)["total"];
        let [longest, all] = ["longest_stall_seconds", "stalled_seconds"].map(|name| total[name].as_f64().unwrap());
        let copies = (bytes(total, "/promoted_bytes") / common::huge_page()) as f64;
        assert!(longest < all && longest >= all / (copies + 1.0), "{total}");
        assert!(stdout(&mut attach(&["--once", &other.pid()])).contains("The longest stall was "));
    }
}

#[test]
fn small_process_stays_below_the_floor() {
    if can_attach() {
        let target = Running::target(&["dense 4"]);
        assert!(bytes(&once(&target), "/causes/floor") >= 4 * MIB && target.huge() == 0);
        succeed(&mut attach(&["--once", "--floor", "1 MiB", &target.pid()]));
        assert_eq!(target.huge(), 4 * MIB);
    }
}

#[test]
fn nothing_is_made_near_the_limit_of_the_targets_own_cgroup() {
    let Some(cgroup) = can_attach().then(Cgroup::new).flatten() else { return };
    let target = Running::start(&mut cgroup.containing(&stock(static_target()))).after(&["nearly 64"]);
    let pass_under = |limit: u64| {
        std::fs::write(cgroup.file(["limit_in_bytes", "max"]).unwrap(), limit.to_string()).unwrap();
        json(attach(&["--once", "--cgroup"]).arg(cgroup.0.path()))
    };
    assert_eq!((bytes(&pass_under(62 * MIB), "/causes/headroom"), target.huge()), (64 * MIB, 0));
    // Its huge pages may add 4% of the limit.
    let added = bytes(&pass_under(100 * MIB), "/total/added_bytes");
    assert!((MIB..=4 * MIB).contains(&added), "{added}");
    target.finish();
}
