//! For every cause that the tools can name, `try` provokes it, follows the printed remedy, and sees it go.

#[path = "../common/mod.rs"]
mod common;

use std::path::Path;
use std::sync::Mutex;

use common::{LAUNCHER, SKIPPED, have_thp, launcher, skip, stdout, stock};
use serde_json::Value;

const AT_ONCE: usize = 3;

#[test]
fn every_remedy_works() {
    if !have_thp() {
        return;
    }
    let listed: Value = serde_json::from_str(&stdout(launcher().args(["doctor", "--causes", "--json"]))).unwrap();
    let waiting = Mutex::new(listed["causes"].as_array().unwrap().iter().map(|it| it["cause"].as_str().unwrap()));
    let (programs, outcomes) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), Mutex::new(Vec::new()));
    let work = || {
        while let Some(cause) = { waiting.lock().unwrap().next() } {
            let mut command = stock(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/remedies/try"));
            let output = command.arg(LAUNCHER).arg(programs.path()).arg(cause).output().unwrap();
            outcomes.lock().unwrap().push((cause, output));
        }
    };
    std::thread::scope(|scope| (0..AT_ONCE).for_each(|_| _ = scope.spawn(work)));

    let mut failures = String::new();
    for (cause, output) in outcomes.into_inner().unwrap() {
        let said = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => {}
            Some(SKIPPED) => skip(&format!("{cause}: {said}")),
            _ => failures += &format!("\n== {cause}: {said}"),
        }
    }
    assert!(failures.is_empty(), "{failures}");
}
