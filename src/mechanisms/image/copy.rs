//! Replaces a block of a private file mapping by an anonymous huge page with the same contents.
//!
//! The copy is built aside and swapped in by one `mremap`, so a thread that is running the text never finds it missing.

use libc::c_int;

use crate::process::host;
use crate::promoter::{Promoter, Status};
use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::units::Span;

/// Nothing may write to `block`, or unmap it, meanwhile.
pub fn replace(promoter: &Promoter, block: Span, protection: c_int) -> Result<(), Status> {
    let sizes = host::sizes();
    let start = memory::free_address(sizes, block.len(), 0).ok_or(Status::Busy)?;
    let aside = memory::map_at(Span::at(start, block.len()), READ_WRITE, 0).map_err(|_| Status::Busy)?;
    let swap = || {
        memory::advise(Span::at(aside.start, sizes.page), Advice::PopulateWrite)?;
        memory::advise(aside, Advice::Collapse)?;
        // SAFETY: the mapping is ours alone.
        let bytes = unsafe { core::slice::from_raw_parts_mut(aside.start as *mut u8, aside.len()) };
        // The kernel does the reading, so a file that has been cut short gives an error and not SIGBUS.
        promoter.kernel.inspector.read(block.start, bytes).ok_or(Status::Unsupported)?;
        // SAFETY: the mapping is ours alone. The kernel syncs the instruction cache as it makes a page executable.
        unsafe { memory::protect(aside, protection) }.map_err(|_| Status::Denied)?;
        // SAFETY: it has the block's contents and protection, and the caller keeps the block still.
        Ok(unsafe { memory::move_over(aside, block.start) }?)
    };
    // SAFETY: it was not moved, so it is still ours alone.
    swap().inspect_err(|_| unsafe { memory::unmap(aside) })
}
