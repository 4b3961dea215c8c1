//! The arms are what was asked for, and the figures are the whole tree's.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::common::{self, MIB};
use crate::{HOLD, ab, allocator, json, need_thp, work};

fn pairings(results: &Value) -> Vec<String> {
    let name = |one: &Value| format!("{} / {}", one["arm"].as_str().unwrap(), one["baseline"].as_str().unwrap());
    results["comparisons"].as_array().unwrap().iter().map(name).collect()
}

/// The baseline's and the arm's medians in the first comparison.
fn medians(results: &Value, metric: &str) -> (f64, f64) {
    let row = results["comparisons"][0]["metrics"].as_array().unwrap().iter().find(|row| row["metric"] == metric);
    (row.unwrap()["baseline"].as_f64().unwrap(), row.unwrap()["arm"].as_f64().unwrap())
}

/// What `script` prints, over all runs.
fn log(options: &[&str], script: &str) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut command = ab(options, &["sh", "-c", &format!("({script}) >>\"$LOG\"")]);
    common::succeed(command.env("LOG", file.path()).env("HUGESHIM_REPORT", "/dev/null"));
    std::fs::read_to_string(file).unwrap().lines().map(String::from).collect()
}

#[test]
fn each_arm_gets_its_own_environment_and_timed_runs_do_not_report() {
    need_thp!();
    let allocator = allocator();
    let stacked = format!("N=b LD_PRELOAD={allocator}");
    let lines = log(&["--b", &stacked, "--plain", "N='p q'"], "echo \"$N|$HUGESHIM_REPORT|$LD_PRELOAD\"");
    let timed: Vec<_> = lines[3..].iter().collect::<BTreeSet<_>>().into_iter().collect();
    assert!(timed[0].starts_with("b||/") && timed[0].ends_with(&format!("/libhugeshim.so:{allocator}")), "{timed:?}");
    assert_eq!(timed[1..], ["p q||", "||"]);
}

#[test]
fn the_order_is_random_and_every_round_has_every_arm() {
    need_thp!();
    let lines = log(&["--a", "N=a", "--b", "N=b", "--runs", "30", "--warmup", "3"], "echo $N");
    assert_eq!(lines.len(), 2 * (3 + 30));
    let orders: BTreeSet<_> = lines[6..].chunks(2).map(<[String]>::concat).collect();
    assert_eq!(Vec::from_iter(orders), ["ab", "ba"]);
}

#[test]
fn prepare_runs_before_every_run_in_the_arms_own_folder() {
    need_thp!();
    let lines = log(&["--duet", "--prepare", "touch {tmp}/ready"], "rm {tmp}/ready && echo {tmp}");
    let folders: BTreeSet<_> = lines.iter().collect();
    assert_eq!((lines.len(), folders.len()), (6, 2));
    assert!(folders.iter().all(|folder| !std::path::Path::new(folder).exists()));
}

#[test]
fn a_duet_runs_both_arms_at_once_on_one_core() {
    need_thp!();
    // After the checking run, an arm ends only once it has met the other.
    let meet = "grep Cpus_allowed_list /proc/self/status; echo >>{tmp}/runs; \
                while [ -z \"$HUGESHIM_REPORT\" ] && [ $(cat {tmp}/../0?/runs | wc -l) -lt $((2 * $(wc -l <{tmp}/runs))) ]; do \
                [ $((tries += 1)) -lt 2000 ] || exit 1; sleep 0.01; done";
    let cores: BTreeSet<_> = log(&["--duet"], meet).into_iter().collect();
    assert_eq!(cores.len(), 1);
    assert!(!cores.first().unwrap().contains(['-', ',']), "{cores:?}");
}

#[test]
fn arms_are_paired_with_the_baselines_and_ablations_with_the_shim() {
    need_thp!();
    assert_eq!(pairings(&json(&["--peer", " ,"], &["true"])), ["hugeshim / stock"]);
    assert_eq!(pairings(&json(&["--a", "", "--b", ""], &["true"])), ["hugeshim (2) / hugeshim"]);

    let options = ["--plain", "pad: A=1", "--baseline", "Stock", "--baseline", "pad"];
    for (method, blocks) in [("--together", 2), ("--duet", 6)] {
        let results = json(&[&options[..], &[method]].concat(), &["true"]);
        assert_eq!(pairings(&results), ["hugeshim / stock", "pad / stock", "stock / pad", "hugeshim / pad"]);
        assert_eq!(results["samples"].as_array().unwrap().len(), blocks);
    }

    let toggles = ["HEAP", "MMAP", "PACK", "DATA", "SHM", "WATCH", "PREFAULT", "TEXT"];
    let ablated = pairings(&json(&["--ablate"], &["true"]));
    assert_eq!(ablated[1..], toggles.map(|toggle| format!("HUGESHIM_{toggle}=off / hugeshim")));
}

#[test]
fn peers_are_set_up_for_huge_pages() {
    need_thp!();
    for (peer, switch) in [("glibc", "hugetlb=1"), (" MiMalloc", "LARGE_OS_PAGES=1"), ("jemalloc", "thp:always")] {
        let output = ab(&["--peer", peer], &["true"]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        if message.contains("is not installed") || message.contains("2.35") {
            common::skip(&message);
            continue;
        }
        assert!(log(&["--peer", peer], "env").iter().any(|line| line.ends_with(switch)), "{peer}");
    }
}

#[test]
fn five_times_the_work_is_slower_and_fails_only_on_request() {
    need_thp!();
    // The interval of 15 pairs is proof against three wild ones.
    let options = ["--duet", "--runs", "15", "--a", "WORK_MS=10", "--b", "WORK_MS=50"];
    assert_eq!(json(&options, &[&work()])["comparisons"][0]["verdict"], "slower");
    let status = |options: &[&str]| ab(options, &[&work()]).output().unwrap().status.code();
    assert_eq!(status(&[&options[..], &["--fail-if-slower"]].concat()), Some(1));
    let slow_peer = ["--b", "WORK_MS=0", "--plain", "WORK_MS=50", "--fail-if-slower"];
    assert_eq!(status(&[&options[..5], &slow_peer].concat()), Some(0));
}

#[test]
fn cpu_time_includes_orphans() {
    need_thp!();
    // The shell cannot wait for the orphan, so it waits for its pipe to close, and then until it has been reaped.
    let script = "pid=$(WORK_MS=100 \"$0\" & echo $!); while [ -e /proc/$pid ]; do sleep 0.05; done";
    let results = json(&["--duet"], &["sh", "-c", script, &work()]);
    let (stock, shim) = medians(&results, "cpu_seconds");
    assert!(stock >= 0.1 && shim >= 0.1, "{stock} {shim}");
}

#[test]
fn workers_that_outlive_the_command_count_towards_their_own_arm() {
    need_thp!();
    // Nothing but descent ties this worker to its command.
    let script = "(setsid env -i WORK_MS=$MS LD_PRELOAD=\"$LD_PRELOAD\" \"$0\" &)";
    let results = json(&["--duet", "--a", "MS=100", "--b", "MS=300"], &["sh", "-c", script, &work()]);
    for run in results["samples"].as_array().unwrap().iter().flat_map(|block| block.as_array().unwrap()) {
        let least = if run["arm"] == "MS=100" { 0.1 } else { 0.3 };
        assert!((least..least + 0.15).contains(&run["cpu_seconds"].as_f64().unwrap()), "{results:#}");
    }
    assert!(!results["warnings"].to_string().contains("killed"), "{results:#}");
}

#[test]
fn a_tmpdir_with_a_space_does_not_split_a_shell_command() {
    need_thp!();
    let folder = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
    common::succeed(ab(&["--prepare", "set -- {tmp}; [ $# = 1 ]"], &["true"]).env("TMPDIR", folder.path()));
}

#[test]
fn memory_is_summed_over_the_tree_and_shared_pages_count_once() {
    need_thp!();
    let forked = &format!("WORK_MIB=32 WORK_FORKS=2 {HOLD}");
    let results = json(
        &["--duet", "--runs", "3", "--a", forked, "--b", &format!("{forked} TWO=1")],
        &["sh", "-c", "[ -z \"$TWO\" ] || \"$0\" & \"$0\"; wait", &work()],
    );
    let (one, two) = medians(&results, "peak_bytes");
    assert!((30.0..45.0).contains(&(one / MIB as f64)) && (60.0..90.0).contains(&(two / MIB as f64)), "{one} {two}");
}

#[test]
fn huge_pages_show_in_coverage_and_faults() {
    need_thp!();
    let options = ["--duet", "--runs", "3", "--pages", "Warm", "--a", "", "--b", "WORK_HUGE=1"];
    let results = json(&options, &["env", "WORK_MIB=32", HOLD, &work()]);
    let (coverage, faults) = (medians(&results, "coverage"), medians(&results, "faults"));
    assert!(coverage.0 < 0.1 && coverage.1 > 0.7, "{coverage:?}");
    assert!(faults.1 < faults.0 / 4.0, "{faults:?}");
}

#[test]
fn idleness_comes_between_prepare_and_each_timed_run_and_is_not_timed() {
    need_thp!();
    let file = tempfile::NamedTempFile::new().unwrap();
    let stamp = format!("date +%s.%N >>'{}'", file.path().display());
    let results = json(&["--duet", "--pages", "idle", "--prepare", &stamp], &["sh", "-c", &stamp]);
    let stamps: Vec<f64> = std::fs::read_to_string(&file).unwrap().lines().map(|line| line.parse().unwrap()).collect();
    // Four stamps from the checking runs, and then for each duet two from --prepare and two from the arms.
    let pauses: Vec<_> = (1..stamps.len()).filter(|&next| stamps[next] - stamps[next - 1] >= 6.0).collect();
    assert_eq!(pauses, [6, 10], "{stamps:?}");
    assert_eq!(results["pages"], "idle");
    assert!(medians(&results, "wall_seconds").0 < 6.0);
}

#[test]
fn cold_pages_are_provided_or_said_not_to_exist() {
    need_thp!();
    let output = ab(&["--duet", "--pages", "cold"], &["true"]).output().unwrap();
    let (said, expected) = if output.status.success() {
        (output.stdout, "; cold huge pages")
    } else {
        (output.stderr, "no cold huge pages")
    };
    assert!(String::from_utf8_lossy(&said).contains(expected), "{}", String::from_utf8_lossy(&said));
}

#[test]
fn every_run_gets_an_empty_ledger_unless_its_arm_says_off() {
    need_thp!();
    let script = r#"[ "$HUGESHIM_LEDGER" = "$WANT" ] || {
        head -c 4096 /dev/zero | cmp - "$HUGESHIM_LEDGER" && echo used 1<>"$HUGESHIM_LEDGER"; }"#;
    let arms = ["--a", "HUGESHIM=off", "--b", "HUGESHIM_LEDGER=off WANT=off"];
    common::succeed(ab(&arms, &["sh", "-c", script]).env("HUGESHIM_LEDGER", "/no/such/ledger"));
}

#[test]
fn an_arm_can_have_a_profile() {
    need_thp!();
    let folder = tempfile::tempdir().unwrap();
    let profile = folder.path().join("hugeshim.toml");
    std::fs::write(&profile, "version = 1\n[[program]]\nname = 'whose_malloc'\nallocator = 'mimalloc'").unwrap();
    let whose = crate::text(common::compile("launcher/whose_malloc"));
    let arm = format!("HUGESHIM_PROFILE={} WANT=other", profile.display());
    common::succeed(&mut ab(&["--b", &arm], &["sh", "-c", r#"[ "$("$0")" = "${WANT-glibc}" ]"#, &whose]));
}
