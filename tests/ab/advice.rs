//! What `ab` says beside its numbers.

use crate::{HOLD, ab, common, json, need_thp, work};

#[test]
fn timed_runs_that_find_the_work_done_are_pointed_out() {
    need_thp!();
    let cached = format!("[ -e {{tmp}}/built ] || WORK_MS=400 {}; : >{{tmp}}/built", work());
    let warnings = |options| json(options, &["sh", "-c", &cached])["warnings"].to_string();
    assert!(warnings(&[]).contains("did not repeat its work"));
    assert!(!warnings(&["--prepare", "rm -f {tmp}/built"]).contains("did not repeat"));
}

#[test]
fn a_command_that_waits_and_a_tunable_that_does_nothing_are_pointed_out() {
    need_thp!();
    assert!(json(&[], &["sleep", "0.2"])["warnings"].to_string().contains("mostly waits"));
    let results = json(&["--peer", "glibc", "--together"], &["env", "WORK_MIB=32", HOLD, &work()]);
    assert!(results["warnings"].to_string().contains("the arm 'glibc' got no huge pages"), "{results:#}");
}

#[test]
fn a_program_that_lives_on_malloc_is_pointed_to_another_allocator_until_it_has_one() {
    if !common::have_thp() || !common::have("perl") {
        return;
    }
    let perl = ["perl", "-e", "$words{$_} = 'x' x 200 for 1..100_000"];
    let output = common::succeed(&mut ab(&["--summary"], &perl));
    for said in [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()) {
        assert!(
            said.contains("memory of perl is in glibc's malloc") && said.contains("--allocator mimalloc"),
            "{said}"
        );
    }
    assert!(json(&["--allocator", "mimalloc"], &perl)["tip"].is_null());
}
