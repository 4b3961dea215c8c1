//! `hugeshim run`, `lib` and `env`, as a user meets them.

#[path = "../common/mod.rs"]
mod common;

mod allocator;
mod arguments;
mod extraction;
mod ledger;
mod mixed;
mod process;
mod profile;
mod settings;
mod summary;
mod unset;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use common::{NOBODY, install, is_root, stdout};
use tempfile::TempDir;

/// The launcher execs the command in the first, and stays as its parent in the second.
const BOTH_WAYS: [&[&str]; 2] = [&["run"], &["run", "--summary"]];

/// The message of a command that must exit with `status` and print nothing on stdout.
fn failure(command: &mut Command, status: i32) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(status), &b""[..]), "{command:?}: {message}");
    message
}

fn assert_refused(command: &mut Command, words: &[&str]) {
    let message = failure(command, 2);
    assert!(words.iter().all(|word| message.contains(word)), "{command:?} should mention {words:?}: {message}");
}

/// The value that a variable has for the command.
fn variable(launcher: &mut Command, name: &str) -> String {
    stdout(launcher.args(["printenv", name])).trim_end().into()
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// A folder that any user can read, unlike the build folder.
fn public_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    set_mode(&folder, 0o755);
    folder
}

/// Whether the test can change user. If not, it is reported as skipped.
fn have_root() -> bool {
    if !is_root() {
        common::skip("changing user needs root");
    }
    is_root()
}

/// A shell with mounts of its own, in which `$0` is the launcher. Without one the test is reported as skipped.
fn private_mounts(script: &str) -> Option<Command> {
    let unshare = |script| {
        let mut command = common::stock("unshare");
        command.args([if is_root() { "-m" } else { "-rm" }, "sh", "-ec", script, common::LAUNCHER]);
        command
    };
    let allowed = unshare("mount -t tmpfs none /var/cache").output().is_ok_and(|output| output.status.success());
    if !allowed {
        common::skip("mount namespaces are not available");
    }
    allowed.then(|| unshare(script))
}
