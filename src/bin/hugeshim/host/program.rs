//! From a command's name to the ELF file that the kernel would run, and whether that can load the shim.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::ffi::{CString, OsStr};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Thp;
use super::elf::{self, Binary, Linkage};
use crate::cause::Cause;
use crate::text;

/// The kernel's limits on the length of a `#!` line, and on a chain of scripts.
const MAX_SCRIPT_LINE: u64 = 256;
const MAX_SCRIPTS: usize = 5;

/// Looks a name up on the PATH. A path need not be executable, so that a library can be inspected too.
pub fn locate(name: &OsStr) -> Result<PathBuf> {
    let path = Path::new(name);
    if name.as_bytes().contains(&b'/') {
        return Ok(path.into());
    }
    let here = || path.is_file().then(|| Path::new(".").join(path));
    which::which(name).ok().or_else(here).with_context(|| format!("{} is not on the PATH", text::path(path)))
}

/// What to add to "not found" if `name` is something that only a shell would understand.
pub fn shell_hint(name: &OsStr) -> &'static str {
    let name = name.to_string_lossy();
    if name.trim().contains(' ') {
        "; no shell is used, so leave out the quotes or write sh -c '...'"
    } else if name.contains('=') {
        "; to set a variable, write -- env NAME=VALUE COMMAND"
    } else {
        ""
    }
}

/// `path` and, for a script, what its `#!` line leads to, up to the program that runs them.
pub fn through_scripts(path: &Path) -> Result<Vec<PathBuf>> {
    let mut chain = vec![path.to_path_buf()];
    for last in 0..=MAX_SCRIPTS {
        match interpreter(&chain[last])? {
            Some(next) => chain.push(next),
            None => return Ok(chain),
        }
    }
    bail!("the #! line of {} leads through more scripts than the kernel allows", text::path(path))
}

/// `path` itself or, for a script, the program that runs it.
pub fn behind_scripts(path: &Path) -> Result<PathBuf> {
    Ok(through_scripts(path)?.pop().unwrap_or_default())
}

fn interpreter(script: &Path) -> Result<Option<PathBuf>> {
    let mut head = Vec::new();
    elf::open(script)?.take(MAX_SCRIPT_LINE).read_to_end(&mut head)?;
    let Some(line) = head.strip_prefix(b"#!").and_then(|rest| rest.split(|&byte| byte == b'\n').next()) else {
        return Ok(None);
    };
    let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).map(OsStr::from_bytes);
    let first = Path::new(words.next().with_context(|| format!("{} has an empty #! line", text::path(script)))?);
    if first.ends_with("env") {
        while let Some(word) = words.next() {
            match word.as_bytes() {
                b"-u" | b"--unset" | b"-C" | b"--chdir" => drop(words.next()),
                [b'-', b'S', attached @ ..] if !attached.is_empty() => {
                    return locate(OsStr::from_bytes(attached)).map(Some);
                }
                option if option.starts_with(b"-") || option.contains(&b'=') => {}
                _ => return locate(word).map(Some),
            }
        }
    }
    Ok(Some(first.into()))
}

/// Whether the file is set-user-ID or set-group-ID, or has capabilities.
pub fn is_set_id(path: &Path) -> bool {
    let set_group = libc::S_ISGID | libc::S_IXGRP;
    path.metadata().is_ok_and(|file| file.mode() & libc::S_ISUID != 0 || file.mode() & set_group == set_group)
        || has_capabilities(path)
}

fn has_capabilities(path: &Path) -> bool {
    CString::new(path.as_os_str().as_bytes()).is_ok_and(|path| {
        // SAFETY: both strings are terminated, and with a size of 0 nothing is written.
        unsafe { libc::getxattr(path.as_ptr(), c"security.capability".as_ptr(), std::ptr::null_mut(), 0) > 0 }
    })
}

/// Whether running the file would give this user anything new. Root can preload into its own set-user-ID programs.
fn gains_privileges(path: &Path) -> bool {
    let (user, group) = (nix::unistd::getuid().as_raw(), nix::unistd::getgid().as_raw());
    let changes_id = path.metadata().is_ok_and(|file| {
        (file.mode() & libc::S_ISUID != 0 && file.uid() != user)
            || (file.mode() & libc::S_ISGID != 0 && file.gid() != group)
    });
    changes_id || (user != 0 && has_capabilities(path))
}

/// Why a program of this build cannot load the shim.
pub fn obstacles(binary: &Binary) -> Vec<Cause> {
    let checks = [
        (binary.linkage == Linkage::Static, "static"),
        (binary.bits == 32, "32-bit"),
        (binary.bits == 64 && !binary.native, "foreign-cpu"),
        (binary.linkage == Linkage::Musl, "musl"),
        (binary.linkage == Linkage::OtherLibc, "not-glibc"),
    ];
    let causes = checks.into_iter().filter(|&(applies, _)| applies).map(|(_, name)| Cause::named(name));
    // Go's heap is not malloc's, so neither another build nor glibc's tunable would help it.
    let go = (binary.go && binary.native).then(|| Cause::named("go-runtime"));
    let mut causes: Vec<_> = causes.map(|it| Cause { remedy: go.as_ref().unwrap_or(&it).remedy, ..it }).collect();
    causes.extend(go.filter(|_| !causes.is_empty()));
    causes
}

/// Why a command, started by this user, cannot load the shim. Empty too if it cannot be found or read.
pub fn obstacles_to_running(command: &OsStr) -> Vec<Cause> {
    let Ok(found) = locate(command) else { return Vec::new() };
    // A set-id program is often unreadable.
    let path = behind_scripts(&found).unwrap_or(found);
    let binary = Binary::inspect(&path, Thp::detect().huge_page_bytes);
    let mut causes = binary.as_ref().map(obstacles).unwrap_or_default();
    causes.extend(gains_privileges(&path).then(|| Cause::named("set-id")));
    causes.into_iter().map(|cause| cause.with(path.to_string_lossy())).collect()
}

/// Executables by device and inode, since a tree runs the same few large files many times.
pub type Binaries = HashMap<(u64, u64), Option<Binary>>;

/// What a live process runs.
pub fn executable<'a>(pid: i32, thp: &Thp, binaries: &'a mut Binaries) -> Option<&'a Binary> {
    let path = PathBuf::from(format!("/proc/{pid}/exe"));
    let file = path.metadata().ok()?;
    binaries
        .entry((file.dev(), file.ino()))
        .or_insert_with(|| Binary::inspect(&path, thp.huge_page_bytes).ok())
        .as_ref()
}
