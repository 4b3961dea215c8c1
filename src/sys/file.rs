//! Files. A descriptor never outlives the hook that opened it. Only a report opens one beside a thread.

use core::cell::Cell;
use core::ffi::CStr;

use libc::c_int;

use super::raw::{Errno, Result, syscall};

/// Enough for every line that we use, except paths in maps.
const LINE: usize = 512;

pub struct File(pub(super) usize);

impl File {
    pub fn open(path: &CStr) -> Result<Self> {
        Self::open_with(path, libc::O_RDONLY)
    }

    /// A FIFO with no reader fails, where it would otherwise hang the process.
    pub fn append(path: &CStr) -> Result<Self> {
        Self::open_with(path, libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT | libc::O_NONBLOCK)
    }

    /// An existing file that is not a link.
    pub fn update(path: &CStr) -> Result<Self> {
        Self::open_with(path, libc::O_RDWR | libc::O_NOFOLLOW | libc::O_NONBLOCK)
    }

    fn open_with(path: &CStr, flags: c_int) -> Result<Self> {
        let flags = (flags | libc::O_CLOEXEC | libc::O_NOCTTY) as usize;
        // SAFETY: the kernel reads a terminated string.
        unsafe { syscall(libc::SYS_openat, [libc::AT_FDCWD as usize, path.as_ptr() as usize, flags, 0o666]) }.map(Self)
    }

    pub fn read_at(&self, offset: usize, into: &mut [u8]) -> Result<usize> {
        // SAFETY: the kernel writes at most `into.len()` bytes.
        unsafe { syscall(libc::SYS_pread64, [self.0, into.as_mut_ptr() as usize, into.len(), offset]) }
    }

    fn read(&self, into: &mut [u8]) -> Result<usize> {
        // SAFETY: the kernel writes at most `into.len()` bytes.
        unsafe { syscall(libc::SYS_read, [self.0, into.as_mut_ptr() as usize, into.len()]) }
    }

    pub fn write_at(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: the kernel reads `bytes.len()` bytes.
        let _ = unsafe { syscall(libc::SYS_pwrite64, [self.0, bytes.as_ptr() as usize, bytes.len(), offset]) };
    }

    pub fn write(&self, text: &[u8]) {
        write(self.0, text);
    }

    /// Where the file ends, if it is one that can seek.
    pub fn size(&self) -> Result<usize> {
        // SAFETY: seeking touches no memory.
        unsafe { syscall(libc::SYS_lseek, [self.0, 0, libc::SEEK_END as usize]) }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        let _ = unsafe { syscall(libc::SYS_close, [self.0]) };
    }
}

fn write(descriptor: usize, text: &[u8]) {
    // SAFETY: the kernel reads `text.len()` bytes.
    let _ = unsafe { syscall(libc::SYS_write, [descriptor, text.as_ptr() as usize, text.len()]) };
}

pub fn write_stderr(text: &[u8]) {
    write(2, text);
}

/// By `openat`, which every sandbox that can load a program allows.
pub fn exists(path: usize) -> bool {
    let flags = (libc::O_PATH | libc::O_CLOEXEC) as usize;
    // SAFETY: the kernel checks the address.
    unsafe { syscall(libc::SYS_openat, [libc::AT_FDCWD as usize, path, flags]) }.map(File).is_ok()
}

pub fn current_folder(into: &mut [u8]) -> Result<&[u8]> {
    // SAFETY: the kernel writes at most `into.len()` bytes.
    let len = unsafe { syscall(libc::SYS_getcwd, [into.as_mut_ptr() as usize, into.len()]) }?;
    into.get(..len.saturating_sub(1)).ok_or(Errno(libc::ERANGE))
}

/// Calls `visit` with each line of a file. A long line is cut short.
pub fn each_line(path: &CStr, visit: &mut dyn FnMut(&[u8])) -> Result<()> {
    each_line_with(path, &mut [0; LINE], visit)
}

pub fn each_line_with(path: &CStr, buffer: &mut [u8], visit: &mut dyn FnMut(&[u8])) -> Result<()> {
    let file = File::open(path)?;
    split_lines(buffer, &mut |into| file.read(into), visit)
}

/// What `parse` makes of the first line that it accepts.
pub fn find<T>(path: &CStr, mut parse: impl FnMut(&[u8]) -> Option<T>) -> Option<T> {
    let (file, mut found, is_found) = (File::open(path).ok()?, None, Cell::new(false));
    let read = &mut |into: &mut [u8]| if is_found.get() { Ok(0) } else { file.read(into) };
    let visit = &mut |line: &[u8]| {
        found = found.take().or_else(|| parse(line));
        is_found.set(found.is_some());
    };
    split_lines(&mut [0; LINE], read, visit).ok()?;
    found
}

#[inline(never)]
pub(super) fn split_lines(
    buffer: &mut [u8],
    read: &mut dyn FnMut(&mut [u8]) -> Result<usize>,
    visit: &mut dyn FnMut(&[u8]),
) -> Result<()> {
    let (mut held, mut skipping) = (0, false);
    loop {
        let count = read(buffer.get_mut(held..).unwrap_or_default())?;
        let (filled, mut used) = (held + count, 0);
        for line in buffer.get(..filled).unwrap_or_default().split_inclusive(|&byte| byte == b'\n') {
            let ended = line.strip_suffix(b"\n");
            if ended.is_none() && count > 0 && line.len() < buffer.len() {
                break;
            }
            if !skipping {
                visit(ended.unwrap_or(line));
            }
            (used, skipping) = (used + line.len(), ended.is_none());
        }
        if count == 0 {
            return Ok(());
        }
        held = filled - used;
        if used <= filled && filled <= buffer.len() {
            buffer.copy_within(used..filled, 0);
        }
    }
}
