//! `hugeshim perf-map` on text that the library has copied.

mod common;
mod explain;

use std::fs;
use std::path::PathBuf;

use common::{have, have_thp, launcher, shimmed, skip, stock, succeed};
use explain::*;

/// The map of a process that the test started, removed afterwards.
struct Map(PathBuf);

impl Map {
    fn of(process: &Waiting) -> Self {
        let path = PathBuf::from(format!("/tmp/perf-{}.map", process.pid()));
        let _ = fs::remove_file(&path);
        Self(path)
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap()
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn copied(flags: &[&str], report: &str) -> Waiting {
    Waiting::start(shimmed(big_text(flags), "always").env("HUGESHIM_TEXT", "copy").env("HUGESHIM_REPORT", report))
}

#[test]
fn a_live_process_and_its_report_give_the_function_its_true_address() {
    if !have_thp() {
        return;
    }
    // The library copies only what it cannot collapse, so the fixed address is a misaligned one.
    let fixed = "-Wl,-Ttext-segment=0x401000";
    let mut layouts =
        vec![vec!["-pie", "-fPIE"], vec!["-no-pie", fixed], vec!["-Wl,-z,noseparate-code"], vec!["-s", "-rdynamic"]];
    layouts.extend(have("ld.lld").then(|| vec!["-fuse-ld=lld"]));
    for flags in layouts {
        let folder = scratch();
        let report = folder.path().join("report").display().to_string();
        let process = copied(&flags, &report);
        let (map, start) = (Map::of(&process), format!("{} ", process.line));
        succeed(launcher().args(["perf-map", &process.pid()]));
        let live = map.text();
        assert!(
            live.lines().any(|line| line.starts_with(&start) && line.ends_with(" deep::middle")),
            "{flags:?}\n{live}"
        );

        fs::remove_file(&map.0).unwrap();
        drop(process);
        succeed(launcher().args(["perf-map", &report]));
        assert_eq!(map.text(), live, "{flags:?}");
    }
}

#[test]
fn other_lines_stay_and_links_are_not_followed() {
    if !have_thp() {
        return;
    }
    let (process, folder) = (copied(&[], ""), scratch());
    let (map, other) = (Map::of(&process), folder.path().join("other"));
    fs::write(&map.0, "1000 10 jitted").unwrap();
    for _ in 0..2 {
        succeed(launcher().args(["perf-map", &process.pid()]));
        assert!(map.text().starts_with("1000 10 jitted\n") && map.text().matches("deep::middle").count() == 1);
    }
    fs::remove_file(&map.0).unwrap();
    std::os::unix::fs::symlink(&other, &map.0).unwrap();
    assert!(refusal(launcher().args(["perf-map", &process.pid()])).contains("symbolic link"));
    assert!(!other.exists());
}

#[test]
fn perf_names_the_function() {
    if !have_thp() || !have("perf") {
        return;
    }
    let (process, folder) = (copied(&[], ""), scratch());
    let _map = Map::of(&process);
    let perf = |arguments: &str| {
        let mut command = stock("perf");
        command.args(arguments.split(' ')).current_dir(&folder);
        command
    };
    if !perf(&format!("record -o perf.data -N -e cpu-clock:u -p {} -- sleep 1", process.pid()))
        .output()
        .unwrap()
        .status
        .success()
    {
        return skip("perf may not record here");
    }
    assert!(!stdout(&mut perf("report --stdio -i perf.data")).contains("deep::middle"));
    succeed(launcher().args(["perf-map", &process.pid()]));
    assert!(stdout(&mut perf("report --stdio -i perf.data")).contains("deep::middle"));
}

#[test]
fn a_process_without_copies_gets_no_map() {
    let process = Waiting::start(&mut stock(big_text(&[])));
    let map = Map::of(&process);
    assert!(refusal(launcher().args(["perf-map", &process.pid()])).contains("HUGESHIM_TEXT=copy"));
    assert!(!map.0.exists());
}
