//! /tmp/perf-PID.map, which has a predictable name in a folder that anyone can write to.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use anyhow::{Result, bail, ensure};

/// Appends the lines that the file lacks, so that a JIT's lines stay. `process_owner` may own the file too.
pub fn add(path: &Path, lines: &[String], process_owner: Option<u32>) -> Result<()> {
    // The mode keeps the process's addresses from other users. O_NONBLOCK keeps a FIFO from stalling the open.
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let mut file = match File::options().read(true).append(true).create(true).mode(0o600).custom_flags(flags).open(path)
    {
        Err(error) if error.raw_os_error() == Some(libc::ELOOP) => bail!("it is a symbolic link"),
        opened => opened?,
    };
    let found = file.metadata()?;
    ensure!(found.is_file() && found.nlink() == 1, "it is not a plain file with one name");
    let trusted = found.uid() == nix::unistd::geteuid().as_raw() || Some(found.uid()) == process_owner;
    ensure!(trusted, "it belongs to another user");

    let mut old = Vec::new();
    file.read_to_end(&mut old)?;
    let mut present: HashSet<_> = old.split(|&byte| byte == b'\n').collect();
    let mut added = String::from(if old.last().is_some_and(|&last| last != b'\n') { "\n" } else { "" });
    added.extend(lines.iter().filter(|line| present.insert(line.as_bytes())).flat_map(|line| [line, "\n"]));
    Ok(file.write_all(added.as_bytes())?)
}
