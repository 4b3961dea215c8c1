//! System calls on hugetlb memory. `page` is the size of a pool's pages.

use libc::c_int;

use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::sys::raw::{Errno, Result, syscall};
use crate::units::{Span, align_down, align_up};

pub fn pages_inside(span: Span, page: usize) -> Span {
    Span { start: align_up(span.start, page), end: align_down(span.end, page) }
}

/// The flags that choose a pool. `shmget` has the size in the same bits.
fn size_flags(page: usize) -> c_int {
    (page.trailing_zeros() << libc::MAP_HUGE_SHIFT) as c_int
}

/// Whether the pool had `len` bytes free a moment ago. It fails with ENOMEM if not, and EINVAL if there is no pool.
pub fn has_room(page: usize, len: usize) -> Result<()> {
    let reserved = memory::map(0, len, READ_WRITE, libc::MAP_HUGETLB | size_flags(page))?;
    // SAFETY: it was mapped just now and nobody has its address.
    unsafe { memory::unmap(reserved) };
    Ok(())
}

/// Maps elsewhere what is mapped at `span`, and moves the pages there. `span` stays mapped, and must be one mapping.
///
/// # Safety
/// Nothing uses `span` until it has its contents again.
pub unsafe fn set_aside(span: Span) -> Result<Span> {
    let flags = (libc::MREMAP_MAYMOVE | libc::MREMAP_DONTUNMAP) as usize;
    // SAFETY: the caller vouches for it.
    let start = unsafe { syscall(libc::SYS_mremap, [span.start, span.len(), span.len(), flags, 0]) }?;
    Ok(Span::at(start, span.len()))
}

/// Replaces `span` by pages from the pool, all present. On failure it must not be touched.
///
/// No reservation is made, since none would help: a cgroup's limit and a cpuset apply only at the fault, where they
/// raise SIGBUS. Populating turns that into EFAULT.
///
/// # Safety
/// Nothing relies on what is at `span`.
pub unsafe fn map_over(span: Span, page: usize, sharing: c_int) -> Result<()> {
    let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_FIXED | libc::MAP_NORESERVE | libc::MAP_HUGETLB;
    let arguments = [span.start, span.len(), READ_WRITE as usize, (flags | size_flags(page)) as usize, usize::MAX, 0];
    // SAFETY: the caller vouches for it.
    unsafe { syscall(libc::SYS_mmap, arguments) }?;
    memory::advise(span, Advice::PopulateWrite)
}

/// Whether a pool's page starts at `address`. Only there does the kernel refuse to resize the second small page.
pub fn is_at(address: usize, small_page: usize) -> bool {
    // SAFETY: the size stays the same, so the call changes nothing.
    unsafe { syscall(libc::SYS_mremap, [address + small_page, small_page, small_page, 0]) == Err(Errno(libc::EINVAL)) }
}

/// Creates a SysV segment with all its pages present, and returns its ID. It fails with EEXIST if the key is in use.
pub fn create_segment(key: c_int, len: usize, flags: c_int, page: usize) -> Result<c_int> {
    let flags = flags & !libc::SHM_NORESERVE | libc::IPC_EXCL | libc::SHM_HUGETLB | size_flags(page);
    // SAFETY: the call takes no pointer.
    let id = unsafe { syscall(libc::SYS_shmget, [key as usize, len, flags as usize]) }?;
    if let Err(error) = populate_segment(id, len) {
        // SAFETY: the call takes no pointer, and the segment is the one made above.
        let _ = unsafe { syscall(libc::SYS_shmctl, [id, libc::IPC_RMID as usize, 0]) };
        return Err(error);
    }
    Ok(id as c_int)
}

fn populate_segment(id: usize, len: usize) -> Result<()> {
    // SAFETY: the kernel chooses a free address.
    let start = unsafe { syscall(libc::SYS_shmat, [id, 0, 0]) }?;
    let populated = memory::advise(Span::at(start, len), Advice::PopulateWrite);
    // SAFETY: nobody else has the address.
    unsafe { syscall(libc::SYS_shmdt, [start]) }.and(populated)
}
