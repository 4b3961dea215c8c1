//! `hugeshim ab`, from the outside.

#[path = "../common/mod.rs"]
mod common;
mod export;
mod lifetime;
mod measure;
mod refusals;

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
