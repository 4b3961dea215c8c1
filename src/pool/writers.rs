//! Looks for writers to our memory whose start no hook has seen: a program may make its own system calls.
//!
//! It opens files, so it is only for a process that is believed to have one thread.

use core::ffi::CStr;

use super::config;
use super::tally::Miss;
use crate::sys::raw::syscall;
use crate::sys::text::Buffer;
use crate::sys::{file, parse};
use crate::units::KIB;

/// A page cannot leave the pool at the kernel's limit on mappings. This is half of the default limit.
const MOST_MAPPINGS: usize = 32 * KIB;

/// Whether libc has ever started a thread. Before glibc 2.32 it does not say.
pub fn libc_has_threads() -> bool {
    let single = config::get().single_threaded as *const u8;
    // SAFETY: it is a variable of libc's, where it exists.
    !single.is_null() && unsafe { single.read_volatile() } == 0
}

pub enum Finding {
    Nobody,
    /// Nobody, but the process is on its way to the limit on mappings.
    Crowded,
    /// /proc cannot be read.
    Unknown,
    Writer(Miss),
}

#[inline(never)]
pub fn look() -> Finding {
    if libc_has_threads() {
        return Finding::Writer(Miss::Threads);
    }
    let (mut threads, mut pinned, mut mappings, mut has_ring) = (0, 0, 0, false);
    let buffer = &mut [0; 4 * KIB];
    let status = file::each_line_with(c"/proc/self/status", buffer, &mut |line| {
        threads += parse::labelled(line, "Threads:").unwrap_or(0);
        pinned += parse::labelled(line, "VmPin:").unwrap_or(0);
    });
    let maps = file::each_line_with(c"/proc/self/maps", buffer, &mut |line| {
        mappings += 1;
        has_ring |= line.ends_with(b"[io_uring]") || line.ends_with(b"/[aio] (deleted)");
    });
    if pinned > 0 || has_ring {
        Finding::Writer(Miss::Calls)
    } else if threads > 1 && programs_threads(buffer) > 1 {
        Finding::Writer(Miss::Threads)
    } else if status.is_err() || maps.is_err() {
        Finding::Unknown
    } else if mappings > MOST_MAPPINGS {
        Finding::Crowded
    } else {
        Finding::Nobody
    }
}

/// Counts the caller, and the threads that take signals. The default library's own takes none, and writes nothing.
fn programs_threads(buffer: &mut [u8]) -> usize {
    /// Where the length and the name lie in a `linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let (path, flags) = (c"/proc/self/task".as_ptr() as usize, (libc::O_DIRECTORY | libc::O_CLOEXEC) as usize);
    // SAFETY: the kernel reads a terminated string.
    let Ok(folder) = (unsafe { syscall(libc::SYS_openat, [libc::AT_FDCWD as usize, path, flags]) }) else { return 1 };
    // SAFETY: the kernel writes at most `buffer.len()` bytes.
    let len = unsafe { syscall(libc::SYS_getdents64, [folder, buffer.as_mut_ptr() as usize, buffer.len()]) };
    // SAFETY: the descriptor is ours.
    let _ = unsafe { syscall(libc::SYS_close, [folder]) };

    let (mut rest, mut count) = (buffer.get(..len.unwrap_or(0)).unwrap_or_default(), 0);
    while let Some(&[low, high]) = rest.get(LENGTH..LENGTH + 2) {
        let name = rest.get(NAME..).and_then(|name| CStr::from_bytes_until_nul(name).ok()).unwrap_or(c".");
        if !name.to_bytes().starts_with(b".") && takes_signals(name.to_bytes()) {
            count += 1;
        }
        rest = rest.get(usize::from(u16::from_ne_bytes([low, high])).max(NAME)..).unwrap_or_default();
    }
    count
}

/// The caller does too, since the lock leaves it the signals that faults raise. A thread that is ending shows no mask.
fn takes_signals(thread: &[u8]) -> bool {
    const NONE_TAKEN: &[u8] = b"SigBlk:\tfffffffffffbfeff";
    let mut path = Buffer::<64>::new();
    let Some(path) = path.push(b"/proc/self/task/").push(thread).push(b"/status").whole() else { return false };
    let (mut is_alive, mut takes) = (false, false);
    let read = file::each_line(path, &mut |line| {
        is_alive |= parse::labelled(line, "Threads:") > Some(0);
        takes |= line.starts_with(b"SigBlk:") && line != NONE_TAKEN;
    });
    read.is_ok() && is_alive && takes
}
