//! A sandbox hides files, mounts them read-only, and has process IDs of its own.

use crate::common::shapes::{have_madvise_mode, run, shape, under, with_mounts};
use crate::common::{self, have_bwrap, stdout};
use crate::{COMPILE, assert_compiler_is_covered, assert_missed, summary, user};

const BWRAP: &str = "bwrap --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --unshare-all";
const HIDE_SYS: &str = r#"mount -t tmpfs none /sys; exec "$@""#;

#[test]
fn records_arrive_from_a_private_tmp() {
    for more in ["", "--bind /var /var", "--die-with-parent --tmpfs /sys"].into_iter().filter(|_| have_bwrap()) {
        let script = format!("hugeshim --summary {BWRAP} {more} {COMPILE}");
        assert_compiler_is_covered(user().shell(&script).env_remove("TMPDIR"));
    }
}

#[test]
fn no_record_is_lost_among_sandboxes_with_the_same_process_ids() {
    if have_bwrap() {
        let sandbox = format!("{BWRAP} sh -c 'for n in $(seq 30); do env expr 1; done'");
        let script = format!(
            r#"seq 8 | hugeshim --summary --report records xargs -P 8 -I JOB {sandbox} > /dev/null
            hugeshim report --json records"#
        );
        let report: serde_json::Value = stdout(user().shell(&script).env_remove("TMPDIR")).parse().unwrap();
        let expr = report["programs"].as_array().unwrap().iter().find(|it| it["program"] == "expr");
        assert_eq!(expr.unwrap()["processes"], 240);
    }
}

#[test]
fn the_time_in_a_sandbox_that_hides_the_report_is_counted_and_the_remedy_works() {
    if have_bwrap() {
        let (user, hidden) = (user(), tempfile::tempdir_in("/tmp").unwrap());
        let missed = summary(user.shell(&format!("hugeshim --summary {BWRAP} {COMPILE}")).env("TMPDIR", hidden.path()));
        assert_missed(&missed, "inside a sandbox");
        assert_compiler_is_covered(&mut user.shell(&format!("{BWRAP} hugeshim --summary {COMPILE}")));
    }
}

#[test]
fn a_sandbox_that_clears_the_environment() {
    if have_bwrap() {
        let command = format!("{BWRAP} --clearenv --setenv PATH /usr/bin {COMPILE}");
        let user = user();
        assert_missed(&summary(&mut user.shell(&format!("hugeshim --summary {command}"))), "--cleared-env override");
        let script = format!("hugeshim --summary --cleared-env override {command}");
        assert_compiler_is_covered(user.shell(&script).env_remove("TMPDIR"));
    }
}

#[test]
fn a_process_that_outlives_the_command_is_named_and_not_waited_for() {
    let user = user();
    user.write("server", "for ((n = 0; n < 50000; n++)); do :; done; echo > ready; read < done");
    let script = "mkfifo ready done; hugeshim --summary sh -c 'bash server & read line < ready'; echo > done";
    let text = summary(&mut user.shell(script));
    assert!(text.contains("still-running: bash"), "{text}");
}

#[test]
fn without_sys_doctor_finds_the_mode() {
    let mut doctor = common::launcher();
    if let Some(mut hidden) = with_mounts(HIDE_SYS, doctor.args(["doctor", "--json"])).filter(|_| common::have_thp()) {
        let mode = |command| stdout(command).parse::<serde_json::Value>().unwrap()["host"]["thp"]["mode"].clone();
        let outside = mode(&mut doctor);
        assert!(outside.is_string() && mode(&mut hidden) == outside, "{outside}");
    }
}

/// `scripts/kernel-test` checks the real mode `never`.
#[test]
fn without_sys_the_library_obeys_what_forbids_huge_pages() {
    let cases = [("shapes/ignoring_advice", "thp-never"), ("shapes/without_thp", "thp-disabled")];
    for (wrapper, state) in cases.into_iter().filter(|_| have_madvise_mode()) {
        let program = under(wrapper, &shape("small_mallocs", "always", 16));
        let Some(mut command) = with_mounts(HIDE_SYS, &program) else { return };
        let outcome = run(&mut command);
        assert!(outcome.huge() == 0 && outcome.record["state"] == state, "{outcome:?}");
    }
}

#[test]
fn ab_counts_the_time_in_a_sandbox() {
    for method in ["", "--duet"].into_iter().filter(|_| have_bwrap() && common::have_thp()) {
        let work = "perl -e '1 while (times)[0] < 0.1'";
        let script = format!("hugeshim ab {method} --runs 2 --pages as-is --json - -- {BWRAP} {work}");
        let results: serde_json::Value = stdout(&mut user().shell(&script)).parse().unwrap();
        let samples: Vec<_> =
            results["samples"].as_array().unwrap().iter().flat_map(|it| it.as_array().unwrap()).collect();
        assert!(samples.len() == 4 && samples.iter().all(|it| it["cpu_seconds"].as_f64() >= Some(0.1)), "{results:#}");
    }
}
