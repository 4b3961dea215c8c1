//! Densely used memory ends up on huge pages, however it was obtained.

mod common;

use common::shapes::{
    POLICIES, alone, expect_when_warm, have_collapse, have_madvise_mode, kernel_is_at_least, run, shape, with_mounts,
    wrapped,
};
use common::{MIB, compile, have_thp, skip, stock};

const SIZE: u64 = 128;

/// Each shape, the toggle that it depends on, and its kind in the report.
const DENSE: [(&str, &str, &str); 18] = [
    ("small_mallocs", "HEAP", "heap"),
    ("threaded_mallocs", "HEAP", "heap"),
    ("medium_mallocs", "HEAP", "heap"),
    ("large_mallocs", "HEAP", "heap"),
    ("growing_realloc", "HEAP", "heap"),
    ("big_calloc", "HEAP", "heap"),
    ("big_mmap", "MMAP", "mmap"),
    ("zeroed_mmap", "MMAP", "mmap"),
    ("populated_mmap", "MMAP", "mmap"),
    ("block_mmaps", "MMAP", "mmap"),
    ("odd_mmaps", "MMAP", "mmap"),
    ("growing_mremap", "MMAP", "mmap"),
    ("committed_by_mprotect", "MMAP", "commit"),
    ("committed_by_mmap", "MMAP", "commit"),
    ("small_mmaps", "PACK", "pack"),
    ("static_array", "DATA", "data"),
    ("shared_mmap", "SHM", "shm"),
    ("sysv_segment", "SHM", "shm"),
];

#[test]
fn always_covers_every_shape_with_no_other_toggle_and_few_more_mappings() {
    if !have_collapse() {
        return;
    }
    let _alone = alone();
    for (name, toggle, kind) in DENSE {
        let mut command = shape(name, "always", SIZE);
        for other in ["HEAP", "MMAP", "PACK", "DATA", "SHM"].into_iter().filter(|&other| other != toggle) {
            command.env(format!("HUGESHIM_{other}"), "off");
        }
        // Shared memory is collapsed by the watcher, which may be a little behind.
        if kind == "shm" {
            command.env("AWAIT_HUGE", ((SIZE - 4) * MIB).to_string());
        }
        let (outcome, plain) = (run(&mut command), run(&mut shape(name, "stock", SIZE)));
        assert!(outcome.huge_percent() >= 94 && outcome.get("misaligned") == 0, "{name}: {outcome:?}");
        assert!(outcome.reported(&format!("/kinds/{kind}/huge_bytes")) >= outcome.huge() / 10 * 9, "{outcome:?}");
        assert!(outcome.get("mappings") <= plain.get("mappings") + 24, "{name}: {outcome:?}");
    }
}

#[test]
fn each_toggle_and_off_switch_their_part_off() {
    if !have_madvise_mode() {
        return;
    }
    let _alone = alone();
    for (name, toggle, _) in DENSE {
        let toggled = run(shape(name, "always", 48).env(format!("HUGESHIM_{toggle}"), "off"));
        // A few shapes also make a small mapping or two.
        assert!(toggled.huge() <= 4 * MIB, "{name}: {toggled:?}");
        let (off, plain) = (run(&mut shape(name, "off", 16)), run(&mut shape(name, "stock", 16)));
        assert!(off.huge() == 0 && off.memory() < plain.memory() + MIB / 4, "{name}: {off:?}");
    }
}

#[test]
fn auto_covers_every_shape_when_pages_are_warm() {
    if !have_collapse() {
        return;
    }
    let _alone = alone();
    for (name, ..) in DENSE {
        expect_when_warm(shape(name, "auto", SIZE).arg("200"), |outcome| outcome.huge_percent() >= 85);
    }
}

/// They are advised as they appear, so no price is asked and no collapse is needed.
#[test]
fn large_regions_are_huge_from_their_first_touch() {
    if !have_madvise_mode() || !kernel_frees_blank_pages() {
        return;
    }
    let _alone = alone();
    let plain = ["big_calloc", "big_mmap", "static_array", "zeroed_mmap", "zeroed_arrays"];
    for name in plain.into_iter().chain(["after_a_burst_of_calls", "after_system", "beside_a_pipe"]) {
        expect_when_warm(&mut shape(name, "auto", 256), |it| it.huge_percent() >= 85 && it.get("faults") < 12_000);
    }
}

#[test]
fn with_nothing_at_risk_large_regions_still_go_huge() {
    let _alone = alone();
    for name in ["big_mmap", "static_array", "filled_at_random"].into_iter().filter(|_| have_collapse()) {
        let mut command = shape(name, "auto", 64);
        command.env("HUGESHIM_RISK", "0").env("AWAIT_HUGE", (56 * MIB).to_string());
        expect_when_warm(&mut command, |outcome| outcome.huge() >= 56 * MIB);
    }
}

#[test]
fn a_table_that_is_filled_at_random_goes_huge() {
    if have_collapse() {
        let _alone = alone();
        let mut command = shape("filled_at_random", "auto", 256);
        expect_when_warm(command.env("AWAIT_HUGE", (230 * MIB).to_string()), |outcome| outcome.huge() >= 230 * MIB);
    }
}

#[test]
fn in_a_container_shared_memory_that_only_workers_touch_is_found_dense() {
    let container = || {
        let mut command = stock(compile("preload/wrappers/as_process_one"));
        command.arg(compile("preload/wrappers/lenient_filter"));
        command
    };
    if !have_collapse() {
        return;
    } else if !container().arg("/bin/true").output().unwrap().status.success() {
        return skip("PID namespaces or seccomp are not available");
    }
    let _alone = alone();
    let mut command = wrapped(container(), shape("shared_by_workers", "auto", SIZE).arg("500"));
    expect_when_warm(&mut command, |outcome| outcome.get("shared_huge") > 0);
}

#[test]
fn chunks_that_the_program_aligns_by_trimming_are_covered() {
    let _alone = alone();
    for policy in POLICIES.into_iter().filter(|_| have_collapse()) {
        expect_when_warm(shape("trimmed_mmaps", policy, SIZE).arg("200"), |outcome| outcome.huge_percent() >= 85);
    }
}

#[test]
fn scattered_reservations_are_gathered_into_whole_blocks() {
    if have_madvise_mode() {
        let _alone = alone();
        let [plain, outcome] = ["stock", "always"].map(|policy| run(&mut shape("scattered_pages", policy, SIZE)));
        assert!(outcome.huge_percent() >= 85 && outcome.get("mappings") < plain.get("mappings") / 4, "{outcome:?}");
        assert_eq!(run(shape("scattered_pages", "always", SIZE).env("HUGESHIM_PACK", "off")).huge(), 0);
    }
}

#[test]
fn memory_that_is_partly_filled_with_zeroes_keeps_saving_faults() {
    if have_madvise_mode() && kernel_frees_blank_pages() {
        let _alone = alone();
        let plain = run(&mut shape("zeroed_tables", "stock", SIZE));
        // The zeroes alone would use up the allowance halfway.
        expect_when_warm(&mut shape("zeroed_tables", "auto", SIZE), |it| it.get("faults") < plain.get("faults") / 5);
    }
}

fn kernel_frees_blank_pages() -> bool {
    let is_new = kernel_is_at_least([6, 12]);
    if !is_new {
        skip("before Linux 6.12, splitting a huge page frees nothing");
    }
    is_new
}

#[test]
fn threads_do_not_discard_one_anothers_slabs() {
    if have_collapse() {
        let _alone = alone();
        expect_when_warm(shape("threaded_mmaps", "always", SIZE).arg("200"), |outcome| outcome.huge_percent() >= 65);
    }
}

#[test]
fn without_collapse_fresh_memory_is_still_covered() {
    if !have_thp() {
        return;
    }
    let _alone = alone();
    for name in ["small_mallocs", "growing_realloc", "big_calloc", "big_mmap", "block_mmaps", "small_mmaps"] {
        let outcome = run(&mut wrapped(stock(compile("shapes/without_collapse")), &shape(name, "always", SIZE)));
        assert!(outcome.huge_percent() >= 90, "{name}: {outcome:?}");
    }
}

#[test]
fn the_heap_grows_by_the_top_pad_and_ends_on_a_boundary() {
    if !have_collapse() {
        return;
    }
    for (pad, step) in [("", 2 * MIB), ("7 MiB", 8 * MIB), ("64m", 64 * MIB)] {
        let outcome = run(shape("heap_step", "always", 20).env("HUGESHIM_TOP_PAD", pad));
        assert_eq!((outcome.get("step"), outcome.get("past_boundary")), (step, 0), "{pad}");
    }
    let tuned = run(shape("heap_step", "always", 20).env("MALLOC_TOP_PAD_", "524288"));
    assert!(tuned.get("step") < MIB, "the user's pad wins: {tuned:?}");
    for (line, is_padded) in [("+glibc.malloc.trim_threshold=131072", false), ("# glibc.malloc.top_pad=0", true)] {
        let script = format!(r#"mount -t tmpfs none /etc; echo '{line}' > /etc/tunables.conf; exec "$@""#);
        let Some(mut command) = with_mounts(&script, &shape("heap_step", "always", 20)) else { return };
        assert_eq!(run(&mut command).get("step") == 2 * MIB, is_padded, "{line}");
    }
}

#[test]
fn glibc_still_raises_its_mmap_threshold() {
    for policy in ["auto", "always"] {
        assert_eq!(run(&mut shape("malloc_churn", policy, 16)).get("mapped_blocks"), 0);
    }
}
