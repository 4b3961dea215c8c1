//! `env --unset`

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::common::{LAUNCHER, have, launcher, stock, succeed};

const SET: &str = r#"eval "$("$0" env --floor 9M --allocator mimalloc --glibc-tunable --report report --profile p)""#;
const UNSET: &str = r#"eval "$("$0" env --unset)""#;

/// In each shell, `script` must leave the variables as `expected` does.
fn assert_same_variables(start: &[(&str, &[u8])], script: &str, expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("p"), "version = 1\n[defaults]\nshm = 'off'\n").unwrap();
    for shell in ["sh", "bash"].into_iter().filter(|shell| have(shell)) {
        let variables = |script: &str| {
            let mut command = stock(shell);
            command.args(["-ec", &format!("{script}\nenv -0 | sort -z"), LAUNCHER]).current_dir(&folder);
            command.env_remove("HUGESHIM_LEDGER").env("XDG_RUNTIME_DIR", folder.path());
            let output = succeed(command.envs(start.iter().map(|&(name, value)| (name, OsStr::from_bytes(value)))));
            [output.stdout, output.stderr].concat().escape_ascii().to_string()
        };
        assert!(variables(script) == variables(expected), "{shell}: {script}");
    }
}

#[test]
fn it_restores_each_variable_exactly() {
    let own: &[(&str, &[u8])] = &[
        ("LD_PRELOAD", b" libm.so.6 libdl.so.2:"),
        ("ASAN_OPTIONS", b"log_path='a \"b\" $c\n\\\xff'"),
        ("GLIBC_TUNABLES", b""),
        ("HUGESHIM_FLOOR", b"1m"),
        ("HUGESHIM_PROFILE", b"p"),
    ];
    for start in [&[], own] {
        let is_set = r#"grep -q libhugeshim /proc/self/maps; [ "$HUGESHIM_FLOOR" = 9M ]"#;
        assert_same_variables(start, &format!("{SET}; {is_set}; {UNSET}"), "");
        assert_same_variables(start, &format!(r#"{SET}; eval "$("$0" env --shm off)"; {SET}; {UNSET}; {UNSET}"#), "");
    }
}

#[test]
fn what_the_user_changed_in_between_stays() {
    let edits = r#"export LD_PRELOAD="${LD_PRELOAD:+$LD_PRELOAD:}libm.so.6" HUGESHIM_REPORT=/dev/null
        export ASAN_OPTIONS="halt_on_error=1${ASAN_OPTIONS:+:$ASAN_OPTIONS}"; unset GLIBC_TUNABLES"#;
    for start in [&[][..], &[("LD_PRELOAD", &b"libdl.so.2"[..])]] {
        assert_same_variables(start, &format!("{SET}; {edits}; {UNSET}"), edits);
        assert_same_variables(start, &format!("{SET}; {edits}; {SET}; {UNSET}"), edits);
    }
}

#[test]
fn it_works_despite_a_bad_setting_and_says_what_it_cannot_undo() {
    assert_same_variables(
        &[],
        &format!("{SET}; export HUGESHIM_PROFILE=gone; {UNSET}"),
        "export HUGESHIM_PROFILE=gone",
    );
    let output = succeed(launcher().args([LAUNCHER, "env", "--unset"]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the shim stays in LD_PRELOAD"));
    crate::assert_refused(launcher().args(["env", "--unset"]).env("_HUGESHIM_UNDO", "2 x"), &["later release"]);
    crate::assert_refused(launcher().args(["env", "--unset", "--floor", "1M"]), &["--unset"]);
}
