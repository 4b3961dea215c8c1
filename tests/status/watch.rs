//! `--watch`

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use super::*;

fn watch(process: &Waiting, flags: &[&str]) -> (Child, impl Iterator<Item = String> + use<>) {
    let mut command = launcher();
    command.args(["status", "--watch", "--interval", "0.02", &process.pid()]).args(flags);
    let mut watcher = command.stdout(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(watcher.stdout.take().unwrap()).lines().map(Result::unwrap);
    (watcher, lines)
}

#[test]
fn json_repeats_until_the_process_ends() {
    let process = Waiting::start(stock(steps()).args(["end-main-thread", "wait"]));
    let (mut watcher, mut lines) = watch(&process, &["--json"]);
    let looks: Vec<Value> = lines.by_ref().take(3).map(|line| serde_json::from_str(&line).unwrap()).collect();
    assert!(looks.iter().all(|look| look["processes"] == 1) && looks[0]["time"].as_f64() < looks[2]["time"].as_f64());
    drop(process);
    assert!(lines.all(|line| serde_json::from_str::<Value>(&line).unwrap()["processes"] == 1));
    assert!(watcher.wait().unwrap().success());
}

#[test]
fn the_table_shows_growth_an_exec_and_the_end() {
    if !have_thp() {
        return;
    }
    let mut process = Waiting::start(shimmed(steps(), "always").args(["wait", "fill", "wait", "exec", "cat"]));
    let (mut watcher, mut lines) = watch(&process, &[]);
    assert!(lines.next().unwrap().ends_with("change faults/s  why not more"));
    let first = lines.next().unwrap();
    let words: Vec<_> = first.split_whitespace().collect();
    assert!(words[0].split(':').count() == 3 && words[1..3] == [&process.pid(), "steps"], "{first}");
    for sign in ["% +", " cat "] {
        process.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        let spaced = |line: String| line.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(lines.by_ref().take(3000).any(|line| spaced(line).contains(sign)), "no {sign}");
    }
    drop(process);
    assert!(lines.last().unwrap().ends_with("ended"));
    assert!(watcher.wait().unwrap().success());
}

#[test]
fn a_count_stops_it() {
    let process = Waiting::start(stock(steps()).arg("wait"));
    let (mut watcher, lines) = watch(&process, &["--count", " 3"]);
    assert_eq!(lines.filter(|line| line.ends_with("not-loaded")).count(), 3);
    assert!(watcher.wait().unwrap().success());
}
