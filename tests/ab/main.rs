//! `hugeshim ab`, from the outside.

mod advice;
#[path = "../common/mod.rs"]
mod common;
mod export;
mod inner_launcher;
mod lifetime;
mod manual;
mod measure;
mod options;
mod refusals;
mod service;
mod stopping;

use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// Makes `work` hold its memory for a hundred of the polls that measure it, of which a busy machine may lose most.
const HOLD: &str = "WORK_HOLD_MS=500";

/// `hugeshim ab OPTIONS -- COMMAND`, with as few runs as it takes unless the options say otherwise.
fn ab(options: &[&str], command: &[&str]) -> Command {
    let mut ab = common::launcher();
    ab.args(["ab", "--runs", "2"]).args(options).arg("--").args(command);
    ab
}

fn json(options: &[&str], command: &[&str]) -> Value {
    let output = common::succeed(&mut ab(&[options, &["--json", "-"]].concat(), command));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs the experiment on a probe behind `launcher`, a part of a shell command. It returns the different lines that the
/// probe wrote: each arm's `ID`, the libraries in it, and then `words` as the shell expands them.
fn probed(options: &[&str], launcher: &str, words: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let libraries = "$(grep -oE 'libhugeshim(-standby)?|allocator' /proc/self/maps | LC_ALL=C sort -u)";
    std::fs::write(folder.path().join("probe"), format!("echo ${{ID:-none}} {libraries} {words} >>log")).unwrap();
    std::fs::write(folder.path().join("p.toml"), "version = 1\n[defaults]\nshm = 'off'\n").unwrap();
    let mut command = ab(options, &["sh", "-c", &format!("{launcher} sh probe")]);
    common::succeed(command.current_dir(&folder).env("LAUNCHER", common::LAUNCHER));
    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    log.lines().map(String::from).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn text(path: PathBuf) -> String {
    path.into_os_string().into_string().unwrap()
}

fn work() -> String {
    text(common::compile("ab/work"))
}

fn allocator() -> String {
    text(common::compile_with("cc", "ab/allocator", &["-shared", "-fPIC"]))
}

/// Ends the test, as skipped, on a host where `ab` refuses every experiment.
#[macro_export]
macro_rules! need_thp {
    () => {
        if !$crate::common::have_thp() {
            return;
        }
    };
}
