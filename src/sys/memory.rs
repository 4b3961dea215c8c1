//! System calls on the address space.

use libc::c_int;

use super::raw::{Errno, Result, syscall};
use crate::units::{Sizes, Span, align_down};

pub const READ_WRITE: c_int = libc::PROT_READ | libc::PROT_WRITE;
pub const PRIVATE: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

/// The advice that changes neither the contents of memory nor the right to use it.
#[derive(Clone, Copy)]
pub enum Advice {
    WillNeed = 3,
    Huge = 14,
    NoHuge = 15,
    /// A hint for reclaim. Given for part of a huge page, it splits the page.
    Cold = 20,
    PopulateRead = 22,
    PopulateWrite = 23,
    Collapse = 25,
}

pub fn advise(span: Span, advice: Advice) -> Result<()> {
    // SAFETY: no `Advice` changes what a load or store does.
    unsafe { syscall(libc::SYS_madvise, [span.start, span.len(), advice as usize]) }.map(drop)
}

/// Frees the pages of `span` by MADV_DONTNEED, MADV_FREE or MADV_REMOVE.
///
/// # Safety
/// Nothing relies on their contents.
pub unsafe fn free(span: Span, advice: c_int) -> Result<()> {
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_madvise, [span.start, span.len(), advice as usize]) }.map(drop)
}

/// Undoes `mlock`.
pub fn unlock(span: Span) -> Result<()> {
    // SAFETY: it changes no contents.
    unsafe { syscall(libc::SYS_munlock, [span.start, span.len()]) }.map(drop)
}

/// Copies `sources` into `into`, end to end. It needs no descriptor, and works in a process that is not dumpable.
pub fn gather(tid: u32, sources: &[[usize; 2]], into: &mut [u8]) -> Result<usize> {
    let local = [into.as_mut_ptr() as usize, into.len()];
    let arguments = [tid as usize, local.as_ptr() as usize, 1, sources.as_ptr() as usize, sources.len(), 0];
    // SAFETY: each pair is an iovec. The kernel writes at most `into.len()` bytes, and checks what it reads.
    unsafe { syscall(libc::SYS_process_vm_readv, arguments) }
}

/// Takes a write fault at `address` without changing it. It needs no `PopulateWrite`.
///
/// # Safety
/// `address` is ordinary memory, not a device's.
pub unsafe fn touch(address: usize) -> Result<()> {
    // Atomically adds zero to the word. Waiters on it are woken only if it holds -2048.
    let operation = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, 0x800) as usize;
    let (nobody_waits, call) = (0_u32, (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG) as usize);
    // SAFETY: the word keeps its value, and a bad address gives EFAULT.
    unsafe { syscall(libc::SYS_futex, [&raw const nobody_waits as usize, call, 0, 0, address, operation]) }.map(drop)
}

/// Maps anonymous memory, at `hint` if that is free.
pub fn map(hint: usize, len: usize, protection: c_int, flags: c_int) -> Result<Span> {
    let flags = (flags | PRIVATE) & !libc::MAP_FIXED;
    // SAFETY: without MAP_FIXED no existing mapping is affected.
    let start = unsafe { syscall(libc::SYS_mmap, [hint, len, protection as usize, flags as usize, usize::MAX, 0]) }?;
    Ok(Span::at(start, len))
}

/// Maps exactly `span`, or nothing.
pub fn map_at(span: Span, protection: c_int, flags: c_int) -> Result<Span> {
    let mapped = map(span.start, span.len(), protection, flags)?;
    if mapped != span {
        // SAFETY: it was mapped just now and nobody has its address.
        unsafe { unmap(mapped) };
        return Err(Errno(libc::EEXIST));
    }
    Ok(span)
}

/// An address `offset` bytes into a block at which `len` bytes were free a moment ago.
///
/// It is the highest one in the gap that the kernel chose, so that mappings of whole blocks stay neighbours.
pub fn free_address(sizes: Sizes, len: usize, offset: usize) -> Option<usize> {
    let gap = map(0, len.checked_add(sizes.huge - sizes.page)?, libc::PROT_NONE, libc::MAP_NORESERVE).ok()?;
    // SAFETY: it was mapped just now and nobody has its address.
    unsafe { unmap(gap) };
    Some(align_down((gap.end - len).checked_sub(offset)?, sizes.huge) + offset)
}

/// # Safety
/// Nothing uses `span`.
pub unsafe fn unmap(span: Span) {
    // SAFETY: the caller vouches for it. Failure, at the limit on mappings, only leaks address space.
    let _ = unsafe { syscall(libc::SYS_munmap, [span.start, span.len()]) };
}

/// # Safety
/// Nothing relies on the old protection of `span`.
pub unsafe fn protect(span: Span, protection: c_int) -> Result<()> {
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_mprotect, [span.start, span.len(), protection as usize]) }.map(drop)
}

/// Moves `from` over the same length at `to`, in one step as other threads see it.
///
/// # Safety
/// Nothing uses `from`, and it is a valid stand-in for what is at `to`.
pub unsafe fn move_over(from: Span, to: usize) -> Result<()> {
    let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED) as usize;
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_mremap, [from.start, from.len(), from.len(), flags, to]) }.map(drop)
}

/// Whether `span` lies within one mapping.
pub fn is_one_mapping(span: Span) -> bool {
    // SAFETY: `getauxval` only reads. These bytes are on the first thread's stack, above all other mappings.
    let stack = unsafe { libc::getauxval(libc::AT_RANDOM) } as usize;
    let Some(beyond) = stack.checked_sub(span.end) else { return true };
    let request = [span.start, span.len(), span.len() + beyond + 1, 0];
    // SAFETY: it asks for growth in place over that stack, so it fails: with EFAULT only if it is not one mapping.
    unsafe { syscall(libc::SYS_mremap, request) != Err(Errno(libc::EFAULT)) }
}

pub fn is_locked(span: Span) -> bool {
    // SAFETY: on Linux this flag only tests for a lock.
    unsafe {
        syscall(libc::SYS_msync, [span.start, span.len(), libc::MS_INVALIDATE as usize]) == Err(Errno(libc::EBUSY))
    }
}

/// One byte for each page from `start`, whose low bit says that the page is in memory.
pub fn residency(sizes: Sizes, start: usize, pages: &mut [u8]) -> Result<()> {
    // SAFETY: the kernel writes one byte a page, and `pages` has that many.
    unsafe { syscall(libc::SYS_mincore, [start, pages.len() * sizes.page, pages.as_mut_ptr() as usize]) }.map(drop)
}

pub fn segment_size(id: c_int) -> Result<usize> {
    // SAFETY: the structure is plain integers.
    let mut status: libc::shmid_ds = unsafe { core::mem::zeroed() };
    // SAFETY: on 64-bit targets libc's structure is the kernel's.
    unsafe { syscall(libc::SYS_shmctl, [id as usize, libc::IPC_STAT as usize, &raw mut status as usize]) }?;
    Ok(status.shm_segsz)
}
