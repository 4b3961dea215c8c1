//! Files of /proc/PID whose names and paths may hold any bytes. The procfs crate would refuse such a file.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, anyhow};
use procfs::process::{MMapPath, MemoryMap, MemoryMaps, Process};
use procfs::{FromBufRead, ProcError};

pub fn open(pid: i32) -> Result<Process> {
    Process::new(pid).map_err(|error| explain(pid, error))
}

/// A thread that is still running, through which to read the process. `None` if it has ended.
///
/// Once the main thread has ended, /proc/PID shows a zombie with no memory, and /proc/TID shows the whole process.
pub fn live_thread(process: &Process) -> Option<Process> {
    let mut threads = process.tasks().ok()?.flatten().filter_map(|task| Process::new(task.tid).ok());
    threads.find(Process::is_alive)
}

fn explain(pid: i32, error: ProcError) -> anyhow::Error {
    match error {
        ProcError::NotFound(_) => anyhow!("there is no process {pid}"),
        ProcError::PermissionDenied(_) => anyhow!("not allowed to inspect process {pid}: try as its owner, or as root"),
        other => anyhow!("cannot inspect process {pid}: {other}"),
    }
}

pub fn file(process: &Process, name: &str) -> Result<File> {
    process.open_relative(name).map_err(|error| explain(process.pid, error))
}

pub fn bytes(process: &Process, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file(process, name)?.read_to_end(&mut bytes).map_err(|error: io::Error| explain(process.pid, error.into()))?;
    Ok(bytes)
}

pub fn parse<T: FromBufRead>(process: &Process, file: &str) -> Result<T> {
    let text = bytes(process, file)?;
    T::from_buf_read(String::from_utf8_lossy(&text).as_bytes()).map_err(|error| explain(process.pid, error))
}

pub fn smaps(process: &Process) -> Result<Vec<MemoryMap>> {
    Ok(parse::<MemoryMaps>(process, "smaps")?.0)
}

/// A number from /proc/PID/status.
pub fn status_number(process: &Process, field: &str) -> Option<u64> {
    let (status, label) = (bytes(process, "status").ok()?, format!("{field}:"));
    status.split(|&byte| byte == b'\n').find_map(|line| hugeshim::parse::labelled(line, &label)).map(|it| it as u64)
}

pub fn argv0(process: &Process) -> Option<OsString> {
    let line = bytes(process, "cmdline").ok()?;
    line.split(|&byte| byte == 0).next().filter(|first| !first.is_empty()).map(|first| OsStr::from_bytes(first).into())
}

/// One of a mapping's sizes in smaps.
pub fn field(mapping: &MemoryMap, name: &str) -> u64 {
    mapping.extension.map.get(name).copied().unwrap_or(0)
}

/// How much of a mapping is on transparent huge pages.
pub fn huge_bytes(mapping: &MemoryMap) -> u64 {
    ["AnonHugePages", "ShmemPmdMapped", "FilePmdMapped"].iter().map(|name| field(mapping, name)).sum()
}

/// The last part of a mapped file's path.
pub fn file_name(mapping: &MemoryMap) -> Option<&str> {
    let MMapPath::Path(path) = &mapping.pathname else { return None };
    Some(path.file_name()?.to_str()?.trim_end_matches(" (deleted)"))
}

/// Whether some version of the library is mapped.
pub fn has_shim(mappings: &[MemoryMap]) -> bool {
    mappings.iter().any(is_shim)
}

pub fn is_shim(mapping: &MemoryMap) -> bool {
    file_name(mapping).is_some_and(|name| name.starts_with("libhugeshim"))
}
