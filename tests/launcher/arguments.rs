//! Which words are the launcher's and which are the command's.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use crate::common::{launcher, succeed};
use crate::{BOTH_WAYS, assert_refused, failure, set_mode, stdout, variable};

#[test]
fn any_words_after_the_program_reach_it_unchanged() {
    let words: [&[u8]; 12] =
        [b"--", b"--help", b"-h", b"-V", b"--summary", b"--heap", b"--heap=x", b"run", b"", b"a b", b"\xff\xfe", b"-"];
    let starts: [&[&str]; 6] = [&[], &["--"], &["run"], &["run", "--"], &["--heap", "off"], &["--summary"]];
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join(OsString::from_vec(b"print \xff".to_vec()));
    fs::write(folder.path().join("source"), "#!/bin/sh\nprintf '%s\\0' \"$@\"\n").unwrap();
    crate::install(folder.path().join("source"), &program);

    let mut random = fastrand::Rng::with_seed(1);
    for start in starts {
        for first in words {
            let mut given = vec![first];
            given.extend((0..random.usize(..5)).map(|_| words[random.usize(..words.len())]));
            let arguments = given.iter().map(|word| std::ffi::OsStr::from_bytes(word));
            let output = succeed(launcher().args(start).arg(&program).args(arguments));
            assert_eq!(output.stdout, [given.join(&0), vec![0]].concat(), "{start:?}");
        }
    }
}

#[test]
fn a_program_named_like_a_subcommand_runs_after_run_or_dashes() {
    for start in ["run", "--"] {
        assert_eq!(variable(launcher().args([start, "env", "A=1"]), "A"), "1");
    }
    assert_refused(launcher().args(["env", "A=1", "true"]), &["hugeshim run env"]);
}

#[test]
fn help_version_and_mistakes_are_the_launchers() {
    assert!(stdout(launcher().arg("--help")).contains("hugeshim [run]"));
    assert!(stdout(launcher().args(["help", "run"])).contains("--summary"));
    assert!(stdout(launcher().arg("--version")).contains(env!("CARGO_PKG_VERSION")));
    assert_refused(&mut launcher(), &["Usage"]);
    assert_refused(launcher().arg("run"), &["COMMAND"]);
    assert_refused(launcher().args(["--sumary", "true"]), &["--sumary", "--summary"]);
}

#[test]
fn a_command_that_cannot_start_gets_a_shells_status() {
    let folder = tempfile::tempdir().unwrap();
    let (data, orphan, plain) = (folder.path().join("data"), folder.path().join("orphan"), folder.path().join("plain"));
    fs::write(&data, "#!/no/such/interpreter\n").unwrap();
    crate::install(&data, &orphan);
    fs::write(&data, "exit 9\n").unwrap();
    crate::install(&data, &plain);
    set_mode(&data, 0o644);
    for way in BOTH_WAYS {
        for missing in ["no-such-program", "./no/such/program", ""] {
            assert!(failure(launcher().args(way).arg(missing), 127).contains("not found"));
        }
        assert!(failure(launcher().args(way).arg("make -j8"), 127).contains("leave out the quotes"));
        assert!(failure(launcher().args(way).args(["CC=gcc", "make"]), 127).contains("env NAME=VALUE"));
        assert!(failure(launcher().args(way).arg(&orphan), 127).contains("interpreter"));
        assert!(failure(launcher().args(way).arg(&data), 126).contains("Permission denied"));
        failure(launcher().args(way).arg("data").env("PATH", folder.path()), 126);
        failure(launcher().args(way).arg(folder.path()), 126);
        failure(launcher().args(way).arg(&plain), 9);
    }
}

#[test]
fn a_subcommand_that_is_misspelt_or_out_of_place_is_suggested() {
    let message = |words: &str, status| failure(launcher().args(words.split(' ')).env("PATH", "/nonexistent"), status);
    for (words, status, meant) in [
        ("docter", 127, "doctor"),
        ("Doctor gcc", 127, "doctor"),
        ("reprot a.jsonl", 127, "report"),
        ("stats --json 1", 127, "status"),
        ("--summary doctor", 127, "doctor"),
        ("--policy always ab -- true", 127, "ab"),
        ("--json doctor", 2, "doctor"),
        ("--runs 5 ab -- true", 2, "ab"),
    ] {
        assert!(message(words, status).contains(&format!("Did you mean `hugeshim {meant}`?")), "{words}");
    }
    assert!(message("--summary doctor", 127).contains("comes first"));
    for program in ["ar", "rustc", "perf", "./doctor.sh"] {
        assert!(!message(program, 127).contains("Did you mean"), "{program}");
    }
}

#[test]
fn a_closed_pipe_ends_the_launcher_quietly() {
    for arguments in [&["lib"][..], &["env"], &["completions", "bash"]] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = launcher().args(arguments).stdout(writer).output().unwrap();
        assert_eq!(output.stderr, b"");
    }
}

#[test]
fn completions_and_man_pages_have_every_setting() {
    let folder = tempfile::tempdir().unwrap();
    succeed(launcher().arg("manpages").arg(folder.path()));
    let mut texts = vec![fs::read_to_string(folder.path().join("hugeshim-run.1")).unwrap().replace('\\', "")];
    texts.extend(["bash", "zsh", "Fish"].map(|shell| stdout(launcher().args(["completions", shell]))));
    for text in texts {
        assert!(hugeshim::settings::TABLE.iter().all(|spec| text.contains(spec.flag)), "{text}");
    }
}
