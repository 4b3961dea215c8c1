//! Children that cannot load the library, or that are not the launcher's own kind, run in silence.

use std::fs;
use std::os::unix::fs::chown;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::common::{self, compile, compile_with, launcher, stock, succeed};
use crate::{NOBODY, have_root, install, private_mounts, public_folder, set_mode};

/// `print_maps`, if this host can build and run a program of that kind.
pub fn build(compiler: &str, flags: &[&str]) -> Option<PathBuf> {
    let folder = tempfile::tempdir().unwrap();
    let (source, probe) = (folder.path().join("probe.c"), folder.path().join("probe"));
    fs::write(&source, "#include <fcntl.h>\nint main(void) { return 0; }").unwrap();
    let works = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    if !works(stock(compiler).args(flags).arg(source).arg("-o").arg(&probe)) || !works(&mut stock(probe)) {
        common::skip(&format!("programs from `{compiler} {}` cannot be built or run", flags.join(" ")));
        return None;
    }
    Some(compile_with(compiler, "launcher/print_maps", flags))
}

pub fn silent_stdout(command: &mut Command) -> String {
    let output = succeed(command);
    assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{command:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// The program's mappings when it is the command, a child of the command, and a child of a shell that used `env`.
fn maps(program: &Path) -> [String; 3] {
    let exports = crate::stdout(launcher().arg("env"));
    [
        silent_stdout(launcher().arg(program)),
        silent_stdout(launcher().args(["sh", "-c", r#""$0"; exit"#]).arg(program)),
        silent_stdout(stock("sh").args(["-c", r#"eval "$0"; "$1""#, &exports]).arg(program)),
    ]
}

fn assert_runs_without_the_library(program: &Path) {
    for maps in maps(program) {
        assert!(maps.contains("[stack]") && !maps.contains("libhugeshim"), "{maps}");
    }
}

#[test]
fn native_programs_load_the_library() {
    let library = crate::stdout(launcher().arg("lib"));
    assert!(maps(&compile("launcher/print_maps")).iter().all(|maps| maps.contains(&library)));
}

#[test]
fn glibc_2_17_programs_load_the_library() {
    let root = concat!(env!("CARGO_MANIFEST_DIR"), "/target/glibc-2.17/x86_64-conda-linux-gnu/sysroot");
    if !Path::new(root).exists() {
        return common::skip("scripts/fetch-old-glibc has not been run");
    }
    let loader = format!("-Wl,-I,{root}/lib64/ld-2.17.so,--disable-new-dtags,-rpath,{root}/lib64");
    let flags =
        [&format!("--sysroot={root}"), &format!("-B{root}/usr/lib64"), &format!("-L{root}/usr/lib64"), &*loader];
    for maps in maps(&compile_with("cc", "launcher/print_maps", &flags)) {
        assert!(maps.contains("libc-2.17.so") && maps.contains("libhugeshim.so"), "{maps}");
    }
}

#[test]
fn thirty_two_bit_programs_load_a_stub_that_changes_no_protection() {
    let Some(program) = build("cc", &["-m32"]) else { return };
    for maps in maps(&program) {
        assert!(maps.contains("86/libhugeshim.so") && !maps.contains("rwx"), "{maps}");
    }
}

#[test]
fn musl_programs_run() {
    let Some(program) = build("musl-gcc", &[]) else { return };
    assert_runs_without_the_library(&program);
}

#[test]
fn static_programs_run() {
    let Some(program) = build("cc", &["-static"]) else { return };
    assert_runs_without_the_library(&program);
}

#[test]
fn set_id_programs_run() {
    if !have_root() {
        return;
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = folder.path().join("set-id");
    install(compile("launcher/print_maps"), &program);
    chown(&program, None, Some(NOBODY)).unwrap();
    set_mode(&program, 0o2755);
    assert_runs_without_the_library(&program);
}

#[test]
fn roots_children_load_the_library_after_changing_user() {
    let script = r#"mount -t tmpfs -o mode=755 none /var/cache; umask 077; cd /
        exec "$0" setpriv --reuid 65534 --regid 65534 --clear-groups cat /proc/self/maps"#;
    if have_root()
        && common::have("setpriv")
        && let Some(mut shell) = private_mounts(script)
    {
        assert!(silent_stdout(&mut shell).contains("/var/cache/hugeshim/"));
    }
}

#[test]
fn children_that_change_user_are_in_the_summary() {
    if !have_root() || !common::have("setpriv") {
        return;
    }
    let folder = public_folder();
    let mut command = launcher();
    command.args(["--summary", "--report", "/dev/stdout", "--lib-dir"]).arg(folder.path());
    let records = crate::stdout(command.args(["setpriv", "--reuid", "65534", "true"]));
    assert!(records.contains(r#""true""#), "{records}");
}

#[test]
fn asan_starts_and_finds_a_bug_in_a_program_with_its_own_options() {
    if build("cc", &["-fsanitize=address"]).is_some() {
        let program = compile_with("cc", "launcher/use_after_free", &["-fsanitize=address"]);
        assert!(crate::failure(launcher().arg(program), 1).contains("heap-use-after-free"));
    }
}
