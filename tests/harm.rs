//! The harm that huge pages can do, and that the default policy must not.

mod common;

use std::process::Command;

use common::cgroup::Cgroup;
use common::shapes::{
    POLICIES, alone, expect_when_warm, have_collapse, have_madvise_mode, oracle, promised, run, shape, under,
    warm_pages, with_mounts, wrapped,
};
use common::{MIB, have_thp};

const SIZE: u64 = 200;

/// Warm pages let the shim do as much as it ever would.
fn warm_up() {
    warm_pages(2 * SIZE);
}

fn assert_over_stock_by_at_most(name: &str, figure: fn(&common::shapes::Outcome) -> u64, mebibytes: u64) {
    let _alone = alone();
    let plain = run(&mut shape(name, "stock", SIZE));
    let awaited = (plain.get("anon") + mebibytes * MIB - MIB / 2).to_string();
    // With nothing at risk the bound holds at once. Otherwise it holds once the watcher has been at work.
    for (variable, value) in [("HUGESHIM_RISK", "0"), ("AWAIT_ANON", &awaited)] {
        warm_up();
        let outcome = run(shape(name, "auto", SIZE).env(variable, value));
        assert!(figure(&outcome) <= figure(&plain) + mebibytes * MIB, "{variable}: {outcome:?} against {plain:?}");
    }
}

macro_rules! within {
    ($($name:ident: $mebibytes:expr,)*) => {$(
        #[test]
        fn $name() {
            if have_madvise_mode() {
                assert_over_stock_by_at_most(stringify!($name), |outcome| outcome.memory(), $mebibytes);
            }
        }
    )*};
}

within! {
    tiny: 1,
    idle_threads: 4,
    read_only_scan: 4,
    sparse_everything: 32,
    fibre_stacks: 32,
    barely_used_buffers: 32,
    dense_heads: 32,
    alternating: 32,
    freed_heap: 32,
    discarded_pages: 32,
    discarded_by_steps: 32,
    unmapped_holes: 32,
    freed_blocks: 32,
    freed_after_heap: 32,
    resized_after_heap: 32,
    grown_after_heap: 32,
    callocs_in_a_row: 32,
    callocs_among_mallocs: 32,
    cleared_buffers: 32,
    shrunk_reallocs: 32,
    populated_beside_untouched: 32,
    idle_arenas: 32,
    regrown_arenas: 32,
    discarded_after_churn: 32,
    jumps_out_of_mremap: 32,
}

#[test]
fn a_snapshot_costs_about_what_it_does_on_small_pages() {
    if have_madvise_mode() {
        assert_over_stock_by_at_most("snapshot", |outcome| outcome.get("both"), 32);
    }
}

/// Both policies must let go of huge pages that are only partly mapped. `was_huge` is a figure from before that.
fn assert_holds_no_more_than_promised(name: &str, was_huge: &str) {
    let _alone = alone();
    let Some(plain) = have_madvise_mode().then(|| oracle(&mut shape(name, "stock", 128))).flatten() else { return };
    for policy in POLICIES {
        let outcome = expect_when_warm(&mut shape(name, policy, 128), |outcome| outcome.get(was_huge) >= 64 * MIB);
        assert!(outcome.get("held") <= promised(plain.get("held")), "{outcome:?} against {plain:?}");
    }
}

#[test]
fn huge_pages_that_a_fork_left_partly_mapped_are_freed() {
    assert_holds_no_more_than_promised("rewritten_after_fork", "huge_at_fork");
}

#[test]
fn holes_that_were_made_beside_a_child_return_their_memory_when_it_ends() {
    assert_holds_no_more_than_promised("discards_beside_a_child", "huge_at_fork");
    assert_holds_no_more_than_promised("trims_beside_a_child", "huge_at_fork");
}

#[test]
fn mappings_that_are_cut_down_return_their_memory() {
    assert_holds_no_more_than_promised("shrunk_mappings", "huge_before");
}

#[test]
fn a_child_grows_a_block_without_copying_it() {
    let _alone = alone();
    let Some(plain) = oracle(&mut shape("grown_in_a_child", "stock", 64)) else { return };
    let outcome = run(&mut shape("grown_in_a_child", "auto", 64));
    assert!(outcome.memory() <= promised(plain.memory()), "{outcome:?}");
}

#[test]
fn holes_that_process_madvise_makes_return_their_memory() {
    assert_holds_no_more_than_promised("discards_by_pidfd", "huge_before");
}

/// The peak depends on how soon the watcher gets a core, so there it is the best of a few runs.
#[test]
fn a_byte_in_each_block_stops_the_advice_early() {
    let _alone = alone();
    let command = |policy| shape("one_byte_a_block", policy, 2048);
    let Some(plain) = have_madvise_mode().then(|| oracle(&mut command("stock"))).flatten() else { return };
    expect_when_warm(&mut command("auto"), |it| {
        it.get("peak") < 128 * MIB && it.get("held") <= promised(plain.get("held"))
    });
    for (name, value) in [("HUGESHIM_RISK", "0"), ("HUGESHIM_WATCH", "off")] {
        let outcome = run(command("auto").env(name, value));
        assert!(outcome.get("peak") <= promised(plain.get("peak")), "{name}: {outcome:?}");
    }
}

#[test]
fn holes_in_locked_memory_return_their_memory() {
    assert_holds_no_more_than_promised("holes_in_locked_memory", "huge_when_locked");
}

#[test]
fn temporary_mappings_do_not_keep_the_others_from_merging() {
    for (policy, before) in POLICIES.into_iter().flat_map(|policy| [(policy, 0), (policy, 16)]) {
        let [plain, outcome] = ["stock", policy].map(|arm| run(&mut shape("kept_between_temporaries", arm, before)));
        assert!(outcome.get("mappings") <= plain.get("mappings") + 48, "{outcome:?} against {plain:?}");
    }
}

/// A huge page lies on one node, so it would defeat the policy.
#[test]
fn interleaved_memory_stays_on_small_pages() {
    let _alone = alone();
    if !have_madvise_mode() || oracle(&mut shape("interleaved_process", "stock", 2)).is_none() {
        return;
    }
    for policy in POLICIES {
        let inherited = under("shapes/with_interleave", &shape("heap_and_mapping", policy, 60));
        for mut command in
            [shape("interleaved_ranges", policy, 60), shape("interleaved_process", policy, 60), inherited]
        {
            warm_up();
            let outcome = run(command.arg("100"));
            assert!(outcome.huge() <= 2 * MIB, "{command:?}: {outcome:?}");
        }
    }
}

#[test]
fn interleaving_puts_no_advice_on_memory_that_is_not_served() {
    let command = |policy| shape("interleaved_after_vast", policy, 64 << 10);
    let Some(plain) = oracle(&mut command("stock")) else { return };
    assert_eq!(plain.get("allowed"), 1);
    for policy in POLICIES {
        assert_eq!(run(&mut command(policy)).get("allowed"), 1, "{policy}");
    }
}

#[test]
fn a_small_process_has_no_huge_page_and_says_why() {
    if have_madvise_mode() {
        let outcome = run(&mut shape("tiny", "auto", 0));
        assert!(outcome.huge() == 0 && outcome.reported("/held_back/floor") > 0, "{outcome:?}");
        let raised = run(shape("small_mallocs", "auto", 48).env("HUGESHIM_FLOOR", "1G"));
        assert!(raised.huge() == 0 && raised.reported("/held_back/floor") >= 48 * MIB, "{raised:?}");
    }
}

#[test]
fn the_watcher_exists_only_while_much_is_unproven() {
    if have_collapse() {
        let _alone = alone();
        // On cold pages the heap stays small, and then waits for the watcher's collapses.
        expect_when_warm(&mut shape("small_mallocs", "auto", 64), |dense| dense.get("threads") == 1);
        let sparse = run(&mut shape("sparse_everything", "auto", 64));
        assert!(sparse.get("threads") == 2 && sparse.reported("/held_back/density") > 300 * MIB, "{sparse:?}");
        assert_eq!(run(shape("sparse_everything", "auto", 64).env("HUGESHIM_WATCH", "off")).get("threads"), 1);
    }
}

#[test]
fn the_programs_own_advice_wins() {
    for policy in ["auto", "always"].into_iter().filter(|_| have_thp()) {
        let outcome = run(shape("no_huge_pages", policy, 100).arg("50"));
        assert!(outcome.huge() <= 2 * MIB && outcome.reported("/refused/program") >= 100 * MIB, "{outcome:?}");
    }
}

const PEAK: [&str; 2] = ["max_usage_in_bytes", "peak"];

#[test]
fn a_job_fits_a_limit_a_tenth_above_its_stock_peak() {
    let _alone = alone();
    let dense = ["small_mallocs", "threaded_mallocs", "big_calloc", "saves_beside_rewrites"];
    for name in dense.into_iter().chain(["alternating", "dense_heads", "fibre_stacks"]) {
        assert_fits_with_a_tenth_to_spare(|policy| shape(name, policy, SIZE));
    }
}

/// Each of the processes would stay within an allowance of its own.
#[test]
fn a_parallel_job_fits_such_a_limit_too() {
    let _alone = alone();
    let script = r#"for job in 1 2 3 4 5 6 7 8; do "$@" >/dev/null & jobs="$jobs $!"; done; for job in $jobs; do wait $job; done"#;
    for name in ["dense_heads", "small_mallocs"] {
        assert_fits_with_a_tenth_to_spare(|policy| {
            let mut jobs = common::stock("sh");
            jobs.args(["-ec", script, "sh"]);
            wrapped(jobs, shape(name, policy, 64).arg("1500"))
        });
    }
}

/// A job that does not fit is killed.
fn assert_fits_with_a_tenth_to_spare(job: impl Fn(&str) -> Command) {
    let (Some(first), Some(second)) = (Cgroup::new(), Cgroup::new()) else { return };
    run(&mut first.containing(&job("stock")));
    let limit = first.bytes(PEAK) / 10 * 11;
    std::fs::write(second.file(["limit_in_bytes", "max"]).unwrap(), limit.to_string()).unwrap();
    warm_up();
    let outcome = run(&mut second.containing(&job("auto")));
    assert!(outcome.memory() < limit, "{outcome:?}");
}

/// RSS would not show a huge page that is still held for the sake of a small part of it. The cgroup's count does.
#[test]
fn holes_really_return_their_memory() {
    let _alone = alone();
    for name in ["unmapped_holes", "freed_blocks", "discarded_pages", "freed_heap"] {
        let Some(cgroup) = Cgroup::new().filter(|_| have_collapse()) else { return };
        let mut command = cgroup.containing(&shape(name, "always", SIZE));
        let charged = cgroup.file(["usage_in_bytes", "current"]).unwrap();
        let outcome = run(command.env("CHARGED_FILE", charged));
        assert!(outcome.get("charged") <= outcome.memory() + 32 * MIB, "{name}: {outcome:?}");
    }
}

#[test]
fn nothing_is_promoted_near_a_v2_limit_or_when_the_system_is_short() {
    let full_cgroup = r#"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        echo max > memory.max; echo 1000000000 > memory.high; echo 990000000 > memory.current
        echo 0::/job > membership; mount --bind membership /proc/$$/cgroup; exec "$@""#;
    let full_system = r#"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        printf 'MemTotal: 8000000 kB\nMemAvailable: 90000 kB\n' > meminfo; mount --bind meminfo /proc/meminfo; exec "$@""#;
    for script in [full_cgroup, full_system].into_iter().filter(|_| have_madvise_mode()) {
        let Some(mut command) = with_mounts(script, &shape("small_mallocs", "auto", 48)) else { return };
        let outcome = run(&mut command);
        assert!(outcome.huge() == 0 && outcome.reported("/held_back/headroom") > 0, "{outcome:?}");
    }
}

/// Mock files of a container's v1 hierarchy. The mount's root is /pod, with no limit, and the process is in /pod/job.
fn in_v1_cgroup(own_limit: u64, inherited_limit: u64, usage: u64) -> Option<Command> {
    let script = format!(
        r#"mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir -p memory/job
        describe() {{
            echo $2 > $1/memory.limit_in_bytes; echo {usage} > $1/memory.usage_in_bytes
            printf 'hierarchical_memory_limit %s\ntotal_inactive_file 0\ntotal_active_file 0\n' $3 > $1/memory.stat
        }}
        describe memory {NO_V1_LIMIT} {inherited_limit}; describe memory/job {own_limit} {least}
        echo 4:memory:/pod/job > cgroup
        echo '30 20 0:30 /pod /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory' > mountinfo
        for file in cgroup mountinfo; do
            mount --bind $file /proc/$$/task/$$/$file; mount --bind $file /proc/$$/$file
        done
        exec "$@""#,
        least = own_limit.min(inherited_limit)
    );
    with_mounts(&script, &shape("small_mallocs", "auto", 48))
}

const NO_V1_LIMIT: u64 = 0x7fff_ffff_ffff_f000;

fn assert_v1_limit_is_seen(own_limit: u64, inherited_limit: u64) {
    let _alone = alone();
    let with_usage = |usage| have_madvise_mode().then(|| in_v1_cgroup(own_limit, inherited_limit, usage)).flatten();
    let (Some(mut roomy), Some(mut full)) = (with_usage(100 * MIB), with_usage(990 * MIB)) else { return };
    expect_when_warm(&mut roomy, |outcome| outcome.huge() > 0);
    let outcome = run(&mut full);
    assert!(outcome.huge() == 0 && outcome.reported("/held_back/headroom") > 0, "{outcome:?}");
}

#[test]
fn nothing_is_promoted_near_the_limit_of_a_v1_cgroup_below_the_mounts_root() {
    assert_v1_limit_is_seen(1000 * MIB, NO_V1_LIMIT);
}

#[test]
fn nothing_is_promoted_near_the_limit_of_a_v1_cgroup_above_the_mounts_root() {
    assert_v1_limit_is_seen(NO_V1_LIMIT, 1000 * MIB);
}

#[test]
fn the_hosts_settings_are_read_at_run_time() {
    let cases = [("never", 2 * MIB, "always", "thp-never"), ("madvise", 512 * MIB, "auto", "active")];
    for (mode, size, policy, state) in cases.into_iter().filter(|_| have_madvise_mode()) {
        let script = format!(
            r#"cd /sys/kernel/mm; mount -t tmpfs none transparent_hugepage; cd transparent_hugepage
            echo '[{mode}]' > enabled; echo {size} > hpage_pmd_size; exec "$@""#
        );
        let Some(mut command) = with_mounts(&script, &shape("small_mallocs", policy, 32)) else { return };
        let outcome = run(&mut command);
        assert!(outcome.huge() == 0 && outcome.memory() < 34 * MIB && outcome.record["state"] == state, "{outcome:?}");
    }
}
