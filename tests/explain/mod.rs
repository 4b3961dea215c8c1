//! What the tests of report, status, doctor and perf-map share.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::common::{compile, compile_with, have, skip, stock};
pub use crate::common::{install, stdout};

pub const THP_FOLDER: &str = "/sys/kernel/mm/transparent_hugepage";

/// Not under /tmp, which may forbid running programs.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

/// Whether memory goes huge only on request, in pages of the usual size. If not, the test is reported as skipped.
pub fn only_advice_brings_huge_pages() -> bool {
    let holds = crate::common::thp_mode_is("madvise") && crate::common::huge_pages_fit("auto");
    if !holds {
        skip("it needs the THP mode madvise, and huge pages of 2 MiB");
    }
    holds
}

pub fn steps() -> PathBuf {
    compile("explain/steps")
}

pub fn big_text(flags: &[&str]) -> PathBuf {
    compile_with("gcc", "explain/big_text", &[&["-fno-toplevel-reorder"], flags].concat())
}

/// `steps`, built in another way. The test is skipped if the toolchain cannot build or run any program in that way.
pub fn steps_built(compiler: &str, flags: &[&str]) -> Option<PathBuf> {
    let folder = scratch();
    fs::write(folder.path().join("a.c"), "#include <errno.h>\nint main(void) { return 0; }").unwrap();
    let works = |command: &mut Command| command.current_dir(&folder).output().is_ok_and(|out| out.status.success());
    if !works(stock(compiler).arg("a.c").args(flags)) || !works(&mut stock(folder.path().join("a.out"))) {
        skip(&format!("{compiler} {flags:?} does not work here"));
        return None;
    }
    Some(compile_with(compiler, "explain/steps", flags))
}

/// Each build of `steps` that cannot load the shim, with the cause's name.
pub fn unreachable_builds() -> Vec<(&'static str, PathBuf)> {
    let ways: [(_, _, &[_]); 4] = [
        ("static", "cc", &["-static"]),
        ("static", "cc", &["-static-pie"]),
        ("32-bit", "cc", &["-m32"]),
        ("musl", "musl-gcc", &[]),
    ];
    ways.into_iter().filter_map(|(cause, compiler, flags)| Some((cause, steps_built(compiler, flags)?))).collect()
}

/// A copy of `steps` that runs in another group, which only root can make.
pub fn set_id_steps(folder: &Path) -> Option<PathBuf> {
    let copy = folder.join("steps");
    install(steps(), &copy);
    if chown(&copy, None, Some(65534)).is_err()
        || fs::read_to_string("/proc/self/status").unwrap().contains("NoNewPrivs:\t1")
    {
        skip("cannot make a set-id program");
        return None;
    }
    fs::set_permissions(&copy, fs::Permissions::from_mode(0o2755)).unwrap();
    Some(copy)
}

/// A copy of the library whose card has another version.
pub fn library_of_another_release(folder: &Path) -> PathBuf {
    let (mut bytes, copy) = (fs::read(crate::common::tested_library()).unwrap(), folder.join("libhugeshim.so"));
    let is_header = |bytes: &[u8]| bytes.starts_with(b"hugeshim") && bytes.ends_with(b"card");
    let header = bytes.windows(13).position(is_header).expect("the library has a card");
    bytes[header + 8] += 1;
    fs::write(&copy, bytes).unwrap();
    copy
}

/// `command`, run by `wrapper`.
pub fn wrapped(wrapper: impl AsRef<OsStr>, arguments: &[&str], command: &Command) -> Command {
    let mut outer = stock(wrapper);
    outer.args(arguments).arg(command.get_program()).args(command.get_args());
    outer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    outer
}

/// `command`, in a mount namespace where `folder` is empty until the shell commands in `fill` have run in it.
pub fn with_fake_folder(folder: &str, fill: &str, command: &Command) -> Option<Command> {
    after_mounting(&format!("mount -t tmpfs none {folder} && (cd {folder} && {fill})"), command)
}

/// `command`, in a mount namespace of its own that the shell commands in `mounts` have changed.
pub fn after_mounting(mounts: &str, command: &Command) -> Option<Command> {
    let script = format!("{mounts} && exec \"$@\"");
    let unshared = |command: &Command| wrapped("unshare", &["-Urm", "sh", "-c", &script, "sh"], command);
    if !have("unshare") {
        return None;
    }
    if !unshared(&stock("true")).output().unwrap().status.success() {
        skip("cannot mount in a namespace");
        return None;
    }
    Some(unshared(command))
}

/// What to put in [`THP_FOLDER`] to stand for a host without huge pages, and the cause's name.
pub const HOSTS_WITHOUT_THP: [(&str, &str); 3] = [
    ("thp-never", "echo 2097152 >hpage_pmd_size; echo 'always madvise [never]' >enabled"),
    (
        "thp-never",
        "echo 2097152 >hpage_pmd_size; echo '[always] madvise never' >enabled; mkdir hugepages-2048kB
         echo 'always inherit madvise [never]' >hugepages-2048kB/enabled",
    ),
    ("thp-unavailable", "true"),
];

pub fn json(command: &mut Command) -> Value {
    let document: Value = serde_json::from_str(&stdout(command)).unwrap();
    assert_eq!(document["version"], 1);
    document
}

/// The message of a command that must refuse its input.
pub fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{command:?}: {message}");
    message
}

/// The entry for one cause in a list, which must be there with a remedy.
#[track_caller]
pub fn cause<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().unwrap().iter().find(|entry| entry["cause"] == name);
    let found = found.unwrap_or_else(|| panic!("no {name} in {list:#}"));
    assert!(!found["remedy"].as_str().unwrap().contains("Upgrade hugeshim"), "{name} is not explained");
    found
}

pub fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["cause"].as_str().unwrap()).collect()
}

/// A program that has printed a line, and now waits for the end of its input.
pub struct Waiting {
    pub child: Child,
    pub line: String,
}

impl Waiting {
    pub fn start(command: &mut Command) -> Self {
        Self::after_lines(1, command)
    }

    pub fn after_lines(count: usize, command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().nth(count - 1).expect("it starts").unwrap();
        Self { child, line }
    }

    pub fn pid(&self) -> String {
        self.child.id().to_string()
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.child.wait().unwrap();
    }
}
