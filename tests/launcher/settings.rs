//! The variables that the command gets.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use hugeshim::settings::{Key, TABLE};

use crate::common::{LAUNCHER, LIBRARY, launcher, stock, succeed};
use crate::{assert_refused, stdout, variable};

#[test]
fn each_flag_sets_its_variable_and_paths_become_absolute() {
    let folder = tempfile::tempdir().unwrap();
    for spec in TABLE.iter().filter(|spec| spec.key != Key::Profile) {
        let value = if spec.default.is_empty() { "name" } else { spec.default };
        let here = folder.path().canonicalize().unwrap().join(spec.flag);
        std::fs::create_dir(&here).unwrap();
        let is_path = matches!(spec.key, Key::Report | Key::Ledger | Key::LibDir);
        let expected = if is_path { here.join(value).display().to_string() } else { value.into() };
        let flag = format!("--{}", spec.flag);
        assert_eq!(variable(launcher().current_dir(&here).args([&flag, value]), spec.variable), expected);
        assert_eq!(variable(launcher().current_dir(&here).env(spec.variable, value), spec.variable), expected);
    }
}

#[test]
fn the_last_flag_wins_even_over_a_bad_variable() {
    let mut command = launcher();
    command.env("HUGESHIM_HEAP", "maybe").args(["--heap=on", "--heap", "No"]);
    assert_eq!(variable(&mut command, "HUGESHIM_HEAP"), "No");
}

#[test]
fn bad_values_and_misspelt_names_are_refused() {
    for job in [&["echo", "ran"][..], &["lib"], &["env"]] {
        assert_refused(launcher().env("HUGESHIM", "alway").args(job), &["HUGESHIM ", "alway", "auto, always, off"]);
        assert_refused(launcher().env("HUGESHIM_HAEP", "on").args(job), &["HUGESHIM_HAEP", "HUGESHIM_HEAP"]);
        assert_refused(launcher().env("hugeshim_heap", "on").args(job), &["hugeshim_heap"]);
    }
    assert_refused(launcher().args(["--top-pad", "lots", "echo"]), &["--top-pad", "HUGESHIM_TOP_PAD", "64MiB"]);
    assert_refused(launcher().args(["--report", "/no/such/folder/report", "echo"]), &["/no/such/folder/report"]);
    assert_refused(launcher().args(["--report", "/", "echo"]), &["report", "directory"]);
}

#[test]
fn the_shim_goes_first_and_once_among_other_preloads() {
    let ours = variable(&mut launcher(), "LD_PRELOAD");
    let existing = format!(" libm.so.6:{LIBRARY} librt.so.1::");
    assert_eq!(variable(launcher().env("LD_PRELOAD", existing), "LD_PRELOAD"), format!("{ours}:libm.so.6:librt.so.1"));
}

#[test]
fn nesting_changes_nothing() {
    let once = stdout(launcher().args(["--glibc-tunable", "printenv"]));
    let inner = [LAUNCHER, "--glibc-tunable"];
    assert_eq!(stdout(launcher().args(inner).args(inner).arg("printenv")), once);
}

#[test]
fn option_lists_keep_the_users_own_entries() {
    let asan = |old: &str| variable(launcher().env("ASAN_OPTIONS", old), "ASAN_OPTIONS");
    assert_eq!(asan("detect_leaks=0"), "verify_asan_link_order=0:detect_leaks=0");
    assert_eq!(asan("verify_asan_link_order=1"), "verify_asan_link_order=1");

    let tunables = |old: &str| variable(launcher().env("GLIBC_TUNABLES", old).arg("--glibc-tunable"), "GLIBC_TUNABLES");
    assert_eq!(tunables("glibc.malloc.arena_max=2"), "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=2");
    assert_eq!(tunables("glibc.malloc.hugetlb=2"), "glibc.malloc.hugetlb=2");
    assert!(!stdout(launcher().arg("env")).contains("GLIBC_TUNABLES"));
}

#[test]
fn evaluating_env_gives_what_run_gives_for_any_text() {
    let pieces: [&[u8]; 14] =
        [b"'", b"\"", b"$(x)", b"`", b"\\", b" ", b"\n", b"!", b";", b"*", b"~", b"#", b"\xff", "é".as_bytes()];
    let folder = tempfile::tempdir().unwrap();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..30 {
        let name: Vec<u8> = (0..6).flat_map(|_| pieces[random.usize(..pieces.len())]).chain(b"x").copied().collect();
        let report = folder.path().join(OsStr::from_bytes(&name));
        let print = ["printenv", "HUGESHIM_REPORT", "LD_PRELOAD", "ASAN_OPTIONS"];
        let expected = succeed(launcher().arg("--report").arg(&report).args(print));
        let exports = succeed(launcher().args(["env", "--report"]).arg(&report)).stdout;
        let mut shell = stock("sh");
        shell.args(["-c", r#"eval "$0"; "$@""#]).arg(OsStr::from_bytes(&exports)).args(print);
        assert_eq!(succeed(&mut shell), expected);
    }
}

#[test]
fn the_manuals_table_is_the_codes() {
    let rows: String =
        TABLE.iter().map(|spec| format!("| `{}` | {} | {} |\n", spec.variable, spec.default, spec.help)).collect();
    assert!(include_str!("../../docs/settings.md").contains(&rows), "docs/settings.md should have:\n{rows}");
}
