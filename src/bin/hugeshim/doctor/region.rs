//! Memory on a huge-page boundary for the probes. It uses raw system calls, which a preloaded shim cannot see.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE, c_int};
use nix::errno::Errno;
use procfs::process::Process;

use crate::host::proc;

pub enum Backing<'a> {
    Private,
    Shared,
    Code(&'a File),
}

/// Whole huge pages of address space. The probes' process is short-lived, so nothing unmaps them.
pub struct Region {
    start: usize,
    length: usize,
    writable: bool,
}

impl Region {
    pub fn map(length: usize, huge: usize, backing: Backing) -> Result<Self, Errno> {
        let (protection, flags, fd) = match backing {
            Backing::Private => (PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1),
            Backing::Shared => (PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1),
            Backing::Code(file) => (PROT_READ | PROT_EXEC, MAP_PRIVATE, file.as_raw_fd()),
        };
        let mmap = |at: usize, length: usize, protection: c_int, flags: c_int, fd: c_int| {
            // SAFETY: the first call lets the kernel choose. The second replaces only part of what the first reserved.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_mmap, at, length, protection as isize, flags as isize, fd as isize, 0_usize)
            })
        };
        // The unused ends keep the kernel from merging the region with a neighbour.
        let reserved = mmap(0, length + 2 * huge, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1)? as usize;
        let start = (reserved + 1).next_multiple_of(huge);
        mmap(start, length, protection, flags | MAP_FIXED, fd)?;
        Ok(Self { start, length, writable: fd < 0 })
    }

    pub fn advise(&self, advice: c_int) -> Result<(), Errno> {
        // SAFETY: the range is this region's own, and no reference points into it.
        Errno::result(unsafe { libc::syscall(libc::SYS_madvise, self.start, self.length, advice as isize) }).map(drop)
    }

    /// Faults in one byte of every `step`.
    pub fn touch(&self, step: usize) {
        for address in (self.start..self.start + self.length).step_by(step) {
            let byte = std::ptr::with_exposed_provenance_mut::<u8>(address);
            // SAFETY: the byte is inside the mapping, and is written only if the mapping allows it.
            unsafe {
                if self.writable {
                    byte.write_volatile(1);
                } else {
                    byte.read_volatile();
                }
            }
        }
    }

    /// From smaps, because the kernel can report success without making a huge page.
    pub fn huge_bytes(&self) -> u64 {
        let mappings = Process::myself().ok().and_then(|process| proc::smaps(&process).ok()).unwrap_or_default();
        mappings.iter().find(|mapping| mapping.address.0 == self.start as u64).map_or(0, proc::huge_bytes)
    }
}
