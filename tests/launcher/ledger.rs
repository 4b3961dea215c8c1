//! `HUGESHIM_LEDGER`

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::Command;

use crate::common::{launcher, stdout};
use crate::{private_mounts, set_mode, variable};

const LEDGER: &str = "HUGESHIM_LEDGER";

fn with_runtime_folder(folder: &Path) -> Command {
    let mut command = launcher();
    command.env_remove(LEDGER).env("XDG_RUNTIME_DIR", folder).current_dir(folder);
    command
}

#[test]
fn the_users_ledger_is_made_kept_and_mended() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("hugeshim.ledger");
    let launch = |flags: &[&str]| {
        assert_eq!(Path::new(&variable(with_runtime_folder(folder.path()).args(flags), LEDGER)), path);
        assert_eq!(fs::metadata(&path).unwrap().mode() & 0o7777, 0o600);
        fs::read(&path).unwrap()
    };
    // The library is off, so that only the launcher writes.
    let off = ["--policy", "off"];
    assert_eq!(launch(&off), [0; 4096]);
    for length in [4096, 10, 9000] {
        fs::write(&path, vec![7; length]).unwrap();
        set_mode(&path, 0o666);
        let mended = launch(&off);
        assert_eq!((mended.len(), mended[0]), (4096, 7));
    }
    launch(&["--ledger", "on"]);
    assert!(stdout(with_runtime_folder(folder.path()).arg("env")).contains(path.to_str().unwrap()));
}

#[test]
fn the_users_own_choice_stands() {
    let folder = tempfile::tempdir().unwrap();
    let chosen = |value| variable(with_runtime_folder(folder.path()).env(LEDGER, value).arg("--policy=off"), LEDGER);
    assert_eq!(chosen("OFF"), "OFF");
    assert_eq!(chosen("/no/such/folder/ledger"), "/no/such/folder/ledger");
    assert_eq!(fs::read(chosen("new")).unwrap(), [0; 4096]);
    fs::write(folder.path().join("notes"), "text").unwrap();
    assert_eq!(fs::read(chosen("notes")).unwrap(), b"text");
    assert!(!folder.path().join("hugeshim.ledger").exists());
}

#[test]
fn a_file_that_may_be_someone_elses_is_no_ledger() {
    let script = r#"
        mount -t tmpfs none /var/cache; mount -t tmpfs none /dev/shm; cd /dev/shm
        show() { XDG_RUNTIME_DIR=/no/such/folder "$0" printenv HUGESHIM_LEDGER || echo none; rm hugeshim-0.ledger; }
        echo text >other
        show
        ln -s other hugeshim-0.ledger; show
        ln other hugeshim-0.ledger; show
        mkfifo hugeshim-0.ledger; show
        cat other"#;
    if let Some(mut shell) = private_mounts(script) {
        assert_eq!(stdout(shell.env_remove(LEDGER)), "/dev/shm/hugeshim-0.ledger\nnone\nnone\nnone\ntext\n");
    }
}
