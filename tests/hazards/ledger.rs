//! Whatever `HUGESHIM_LEDGER` names, a program behaves as it does without the shim, and no file appears.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::case::{ALWAYS, AUTO, Case};
use crate::common;

/// Lets `prepare` make something at the ledger's path, and returns the folder after programs have run with it.
fn changes_nothing(prepare: impl FnOnce(&Path)) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let ledger = folder.path().join("ledger");
    prepare(&ledger);
    let listing = || common::stdout(common::stock("find").arg(folder.path()).args(["-printf", "%P %y %m\n"]));
    let before = listing();
    for program in ["churns_in_threads", "fork_with_watcher", "prints_its_descriptors"] {
        let case = Case::program(program).env("HUGESHIM_LEDGER", &ledger);
        let stock = case.oracle().unwrap();
        case.matches(&stock, AUTO);
        case.matches(&stock, ALWAYS);
    }
    assert_eq!(listing(), before);
    folder
}

/// A ledger is private to its user, so a file that others could read might be refused unread.
fn write_private(path: &Path, contents: &[u8]) {
    fs::write(path, contents).unwrap();
    fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
}

/// The ledger that the launcher gives its command, after a program has used it.
fn real_ledger() -> Vec<u8> {
    let script = r#""$0" > /dev/null && cat "${HUGESHIM_LEDGER:?}""#;
    let folder = tempfile::tempdir().unwrap();
    let contents = common::succeed(
        common::launcher()
            .env("HUGESHIM_LEDGER", folder.path().join("ledger"))
            .args(["sh", "-c", script])
            .arg(common::compile("preload/churns")),
    );
    assert!(contents.stdout.iter().any(|&byte| byte != 0), "no process wrote to it");
    contents.stdout
}

fn random_bytes(length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(length as u64);
    (0..length).map(|_| random.u8(..)).collect()
}

/// It may open no file at its end, so it must do so before its first thread.
#[test]
fn a_program_with_threads_writes_its_entry_too() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = folder.path().join("ledger");
    write_private(&ledger, &[0; 4096]);
    common::succeed(
        common::shimmed(common::compile("preload/churns_in_threads"), "auto").env("HUGESHIM_LEDGER", &ledger),
    );
    assert!(fs::read(&ledger).unwrap().iter().any(|&byte| byte != 0));
}

#[test]
fn missing() {
    changes_nothing(|_| {});
}

#[test]
fn empty() {
    changes_nothing(|path| write_private(path, b""));
}

#[test]
fn truncated() {
    let real = real_ledger();
    for length in [9, real.len() / 2] {
        changes_nothing(|path| write_private(path, &real[..length]));
    }
}

#[test]
fn random() {
    let contents = random_bytes(1 << 20);
    let folder = changes_nothing(|path| write_private(path, &contents));
    assert!(fs::read(folder.path().join("ledger")).unwrap() == contents, "a file that is no ledger was written");
}

#[test]
fn corrupt_behind_its_header() {
    const HEADER: usize = 16;
    let real = real_ledger();
    for body in [random_bytes(real.len() - HEADER), vec![0xff; real.len() - HEADER]] {
        changes_nothing(|path| write_private(path, &[&real[..HEADER], &body].concat()));
    }
}

#[test]
fn read_only() {
    changes_nothing(|path| {
        fs::write(path, real_ledger()).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o400)).unwrap();
    });
}

#[test]
fn a_folder() {
    changes_nothing(|path| fs::create_dir(path).unwrap());
}

#[test]
fn a_fifo() {
    changes_nothing(|path| _ = common::succeed(common::stock("mkfifo").args(["-m", "600"]).arg(path)));
}

#[test]
fn a_symlink() {
    changes_nothing(|path| symlink("nowhere", path).unwrap());
    let folder = changes_nothing(|path| {
        write_private(&path.with_file_name("notes"), b"kept\n");
        symlink("notes", path).unwrap();
    });
    assert_eq!(fs::read(folder.path().join("notes")).unwrap(), b"kept\n");
}
