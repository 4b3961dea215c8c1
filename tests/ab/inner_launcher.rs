//! Commands that have the launcher inside them.

use crate::{allocator, need_thp, probed};

#[test]
fn it_changes_nothing_in_an_arm_without_the_shim() {
    need_thp!();
    let flags = "--floor 16M --allocator mimalloc --glibc-tunable";
    let shim = "none libhugeshim libhugeshim-standby 16M glibc.malloc.hugetlb=1";
    for launcher in [
        format!("$LAUNCHER {flags}"),
        format!("$LAUNCHER run --summary {flags} -- env $LAUNCHER"),
        format!("eval \"$($LAUNCHER env {flags})\";"),
    ] {
        let lines = probed(&["--plain", "ID=plain"], &launcher, "$HUGESHIM_FLOOR $GLIBC_TUNABLES");
        assert_eq!(lines, ["none", shim, "plain"], "{launcher}");
    }
}

#[test]
fn its_flags_give_way_to_what_an_arm_sets() {
    need_thp!();
    let options = ["--a", "ID=a", "--b", "ID=b HUGESHIM_FLOOR=2M", "--b", "ID=c --policy off"];
    let lines = probed(&options, "$LAUNCHER --floor 16M --policy always", "$HUGESHIM_FLOOR $HUGESHIM");
    assert_eq!(lines, ["a libhugeshim 16M always", "b libhugeshim 2M always", "c libhugeshim 16M off"]);
}

#[test]
fn an_arms_allocator_survives_its_allocator_and_its_profile() {
    need_thp!();
    let launcher = format!("$LAUNCHER --allocator {} --profile p.toml", allocator());
    let lines = probed(&["--allocator", "mimalloc"], &launcher, "$HUGESHIM_RULES");
    assert_eq!(lines, ["none", "none libhugeshim libhugeshim-standby /shm=off//allocator=mimalloc"]);
}
