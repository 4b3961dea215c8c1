//! Shared anonymous memory and SysV segments (`HUGESHIM_SHM`).
//!
//! A huge page in shared memory serves every process, and its density can be seen from any of them. So only the
//! process that mapped a region scans it. Its forked children take over only if it has ended.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

use libc::c_int;

use super::{before_unmap, commit, pages, placement, slab};
use crate::engine;
use crate::engine::Spans;
use crate::mechanisms::{forget, offer, settings};
use crate::policy::{Change, Job, Kind};
use crate::process::{self, host};
use crate::sys::{memory, task};
use crate::units::Span;

static REGIONS: Spans = Spans::new();
static SCANNER: AtomicU32 = AtomicU32::new(0);
static INHERITED: AtomicBool = AtomicBool::new(false);

pub fn mapped(span: Span) {
    // The scan needs `mincore`, which sandboxes often forbid.
    if process::permit().is_some_and(|_permit| !host::is_confined()) {
        if !INHERITED.load(Relaxed) {
            SCANNER.store(task::pid(), Relaxed);
        }
        REGIONS.add(span);
        offer(Kind::Shm, Job::owning(span));
    }
}

pub fn unmapping(span: Span) {
    REGIONS.cut(span);
}

/// Whether this process scans memory that others may be filling.
pub fn is_scanned_here() -> bool {
    !INHERITED.load(Relaxed) && REGIONS.iter().next().is_some()
}

pub fn after_fork_in_child() {
    REGIONS.iter().next().inspect(|_| INHERITED.store(true, Relaxed));
}

/// A child that is often on a slow path asks after the scanner only now and then.
fn is_check_due() -> bool {
    const PERIOD: u32 = 64;
    static VISITS: AtomicU32 = AtomicU32::new(0);
    let visits = VISITS.fetch_add(1, Relaxed);
    visits < PERIOD || visits.is_multiple_of(PERIOD)
}

pub fn adopt_orphans() {
    let scanner = SCANNER.load(Relaxed);
    if INHERITED.load(Relaxed)
        && is_check_due()
        && !task::thread_exists(scanner, scanner)
        && INHERITED.swap(false, Relaxed)
    {
        SCANNER.store(task::pid(), Relaxed);
        REGIONS.iter().for_each(|region| engine::note(region, Change::Mapped(Kind::Shm)));
    }
}

/// `forward` is the next `shmat`, given the address.
pub fn attach(id: c_int, address: usize, flags: c_int, forward: impl Fn(usize) -> Option<usize>) -> Option<usize> {
    if address != 0 {
        slab::drop_slabs();
    }
    let permit = process::permit().filter(|_| !host::is_confined());
    let Some(len) = permit.and_then(|_permit| memory::segment_size(id).ok()) else { return forward(address) };
    let hint = (address == 0 && settings().shm && flags & libc::SHM_REMAP == 0).then(|| placement::hint(len, 0));
    let span = pages(hint.flatten().and_then(&forward).or_else(|| forward(address))?, len);
    forget(span);
    commit::unmapping(span);
    if settings().shm && len >= host::sizes().huge && flags & libc::SHM_RDONLY == 0 {
        mapped(span);
    }
    Some(span.start)
}

pub fn before_detach(address: usize) {
    if let Some(region) = REGIONS.iter().find(|region| region.start == address) {
        before_unmap(region.start, region.len());
    }
}
