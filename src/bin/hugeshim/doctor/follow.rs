//! From a toolchain's front end to the programs that do its work.
//!
//! Only gcc and version managers are ever run, and only the copies that the PATH gives: the user runs those anyway.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::host::{elf, program};

const COMPILERS: &[&str] = &["cc1", "cc1plus"];
/// These stand in for a compiler under its name, and run the next one on the PATH.
const STAND_INS: &[&str] = &["ccache", "sccache", "distcc", "icecc"];
/// These put a script for each program in a folder called `shims`, and answer `which PROGRAM`.
const VERSION_MANAGERS: &[&str] = &["pyenv", "rbenv", "nodenv", "goenv", "plenv", "phpenv", "jenv", "asdf"];
/// A shell's work is done by the programs that its script starts.
const SHELLS: &[&str] = &["sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "csh", "tcsh", "fish", "busybox"];
/// Only gcc's driver has this option in its help text.
const GCC_MARK: &str = "-print-prog-name=<prog>";

/// What `path` runs in turn.
pub fn workers(path: &Path) -> Vec<PathBuf> {
    let (Some(name), Ok(real)) = (path.file_name(), path.canonicalize()) else { return Vec::new() };
    let real_name = real.file_name().unwrap_or_default().to_string_lossy();
    if which::which("rustup").is_ok_and(|rustup| same_file(path, &rustup)) {
        rustup_tools(name)
    } else if STAND_INS.contains(&&*real_name) {
        let next = which::which_all(name).into_iter().flatten().find(|next| !same_file(next, path));
        next.filter(|_| name != &*real_name).into_iter().collect()
    } else if is_gcc(&real, &real_name) {
        COMPILERS.iter().filter_map(|compiler| gcc_compiler(path, &real, compiler)).collect()
    } else {
        Vec::new()
    }
}

pub fn is_shell(path: &Path) -> bool {
    SHELLS.iter().any(|shell| path.ends_with(shell))
}

/// The program that a version manager's script would run in this folder.
pub fn managed(script: &Path) -> Option<PathBuf> {
    let text = fs::read_to_string(script).ok().filter(|_| script.parent().is_some_and(|it| it.ends_with("shims")))?;
    let mut words = text.split(|c: char| !c.is_alphanumeric());
    let manager = words.find(|word| VERSION_MANAGERS.contains(word))?;
    ask(Command::new(manager).arg("which").arg(script.file_name()?)).filter(|found| !same_file(found, script))
}

pub fn same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
    identity(a).is_some() && identity(a) == identity(b)
}

/// The path that a query prints.
fn ask(query: &mut Command) -> Option<PathBuf> {
    let output =
        query.stdin(Stdio::null()).env_remove("LD_PRELOAD").output().ok().filter(|out| out.status.success())?;
    Some(PathBuf::from(OsStr::from_bytes(output.stdout.trim_ascii())))
        .filter(|path| path.is_absolute() && path.is_file())
}

fn rustup_tools(name: &OsStr) -> Vec<PathBuf> {
    let tools: &[&OsStr] = match name.to_str() {
        Some("rustup") => &[OsStr::new("rustc")],
        Some("cargo") => &[name, OsStr::new("rustc")],
        _ => &[name],
    };
    // Otherwise a rust-toolchain file in this folder would start a download.
    let which = |tool| ask(Command::new("rustup").env("RUSTUP_AUTO_INSTALL", "0").arg("which").arg(tool));
    tools.iter().filter_map(which).collect()
}

fn is_gcc(real: &Path, name: &str) -> bool {
    let named = name.split('-').any(|part| matches!(part, "gcc" | "g++" | "cc" | "c++" | "cpp"));
    let marked = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(GCC_MARK);
    named && !program::is_set_id(real) && elf::with_parsed(real, |_| ()).is_ok() && fs::read(real).is_ok_and(marked)
}

fn gcc_compiler(driver: &Path, real: &Path, compiler: &str) -> Option<PathBuf> {
    if which::which_all(driver.file_name()?).ok()?.any(|on_path| same_file(&on_path, real)) {
        return ask(Command::new(driver).arg(format!("-print-prog-name={compiler}")));
    }
    // A gcc that is not on the PATH is not run. It keeps its compilers in PREFIX/libexec/gcc/TARGET/VERSION.
    let children = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let prefix = real.parent()?.parent()?;
    let versions =
        ["libexec/gcc", "lib/gcc"].into_iter().flat_map(|folder| children(prefix.join(folder))).flat_map(children);
    versions.map(|version| version.join(compiler)).filter(|path| path.is_file()).max()
}
