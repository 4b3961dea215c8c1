//! `--load`, on a server whose cost is known.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use crate::{ab, common, need_thp, text};

/// Runs an experiment in which `start` is a shell command. `$SERVER` is the program, and `$LOG` a file, whose lines are
/// returned after the exit status and all that `ab` said. No server may be left.
fn experiment(options: &[&str], start: &str) -> (i32, String, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap_or_default();
    let options = [&["--json", "-", "--load", "$SERVER ask {port}"], options].concat();
    let mut command = ab(&options, &["sh", "-c", &format!("echo $$ >>pids; {start}")]);
    command.current_dir(&folder).env("SERVER", text(common::compile("ab/server"))).env("LOG", "log");
    let output = command.output().unwrap();
    assert!(read("pids").lines().all(|pid| !Path::new("/proc").join(pid).exists()), "a server was left");
    let said = String::from_utf8(if output.status.success() { output.stdout } else { output.stderr }).unwrap();
    (output.status.code().unwrap(), said, read("log").lines().map(String::from).collect())
}

const SERVE: &str = "exec $SERVER serve {port}";

#[test]
fn a_planted_five_percent_is_found_and_twins_do_not_differ() {
    need_thp!();
    let arms = ["--a", "SERVER_MS=60", "--b", "SERVER_MS=63", "--b", "twin: SERVER_MS=60", "--runs", "15"];
    let (_, said, _) = experiment(&arms, SERVE);
    let results: Value = said.parse().expect(&said);
    let [planted, twin] = [0, 1].map(|index| &results["comparisons"][index]);
    assert!(planted["verdict"] == "slower" && (0.94..0.965).contains(&planted["speedup"].as_f64().unwrap()), "{said}");
    assert_eq!(twin["verdict"], "no-difference", "{said}");
}

#[test]
fn each_arm_has_one_server_and_only_that_has_the_shim() {
    need_thp!();
    let note = |who| format!("echo {who} {{port}} {{tmp}} $(grep -c libhugeshim /proc/self/maps) >>$LOG");
    let load = format!("{}; $SERVER ask {{port}}", note("load"));
    // This one makes itself a daemon.
    let start = format!("{}; setsid $SERVER serve {{port}} & echo $! >>pids", note("server"));
    let (status, said, log) = experiment(&["--duet", "--load", &load, "--ready", "$SERVER ask {port}"], &start);
    assert_eq!(status, 0, "{said}");
    let column = |who, index| -> Vec<_> {
        log.iter().filter(|line| line.starts_with(who)).map(|line| line.split(' ').nth(index).unwrap()).collect()
    };
    assert!(matches!(column("server", 3)[..], ["0", mappings] if mappings != "0"), "{log:?}");
    assert_eq!(column("load", 3), ["0"; 6]);
    for place in [1, 2] {
        let [servers, loads] = ["server", "load"].map(|who| BTreeSet::from_iter(column(who, place)));
        assert!(servers.len() == 2 && servers == loads, "{log:?}");
    }
    let results: Value = said.parse().unwrap();
    assert!(results["samples"][0][0]["cpu_seconds"].as_f64().unwrap() >= 0.02, "{said}");
}

#[test]
fn a_server_that_dies_or_never_gets_ready_and_a_load_that_fails_are_named() {
    need_thp!();
    let hangs = "$SERVER ask {port} || sleep 600";
    let cases: [(&[&str], &str, &[&str]); 7] = [
        (&[], "echo no licence; exit 4", &["the server died in the arm 'stock'", "4", "no licence"]),
        (&["--b", "SERVER_LIFE=3"], SERVE, &["the server died in the arm 'SERVER_LIFE=3'", "out of cheese"]),
        (&["--b", "SERVER_LIFE=3", "--load", hangs], SERVE, &["the server died"]),
        (&["--ready-timeout", "0.3"], "exec sleep 600", &["never got ready", "did not listen"]),
        (&["--ready-timeout", "0.3", "--ready", "sleep 600"], SERVE, &["never got ready", "--ready did not succeed"]),
        (&["--load", "echo {port} is shut >&2; false"], SERVE, &["--load failed in the arm 'stock'", "is shut"]),
        (&["--load", "true {port}", "--ready", "true"], "exec sleep 600", &["gave the server nothing to do"]),
    ];
    for (options, start, phrases) in cases {
        let (status, said, _) = experiment(&[&["--runs", "5"], options].concat(), start);
        assert!(status == 2 && phrases.iter().all(|phrase| said.contains(phrase)), "{options:?}: {said}");
    }
}

#[test]
fn an_interrupt_stops_even_a_server_that_ignores_sigterm() {
    need_thp!();
    let options = ["--load", "kill -INT $PPID; sleep 600 # {port}"];
    assert_eq!(experiment(&options, &format!("trap '' TERM; {SERVE}")).0, 130);
}
