//! The host's settings for multi-size THP: *folios* of several pages, smaller than a huge page.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::host::{self, Fact};
use crate::sys::thp::Mode as ThpMode;
use crate::units::LEAST_HUGE;

/// The kernel has no anonymous folio of fewer pages.
const LEAST_PAGES: usize = 4;

static IS_READ: AtomicBool = AtomicBool::new(false);
static SIZE: AtomicUsize = AtomicUsize::new(0);
static NEED_ADVICE: AtomicBool = AtomicBool::new(false);

/// The smallest that a batch can get, once [`read`] has found one.
pub fn size() -> Option<usize> {
    Some(SIZE.load(Relaxed)).filter(|&size| size > 0 && !Fact::ThpDisabled.holds())
}

pub fn need_advice() -> bool {
    NEED_ADVICE.load(Relaxed) && size().is_some() && !Fact::Interleaves.holds() && !Fact::ProgramAdvises.holds()
}

/// Each size has a file of its own, so this waits for a process that can use them. The caller may open files.
pub fn read() {
    if !IS_READ.swap(true, Relaxed) {
        let (unasked, advised) = smallest_sizes();
        // Advice is taken back by forbidding every size, which must not cost the program what it gets unasked.
        let advised = if unasked.is_some() || Fact::HugeUnasked.holds() { None } else { advised };
        NEED_ADVICE.store(advised.is_some(), Relaxed);
        SIZE.store(unasked.or(advised).unwrap_or(0), Relaxed);
    }
}

/// In mode `always`, and in mode `madvise`.
fn smallest_sizes() -> (Option<usize>, Option<usize>) {
    let (sizes, mut unasked, mut advised) = (host::sizes(), None, None);
    let mut size = LEAST_PAGES * sizes.page;
    while size < sizes.huge && size <= LEAST_HUGE {
        match host::mode_of_size(size) {
            Some(ThpMode::Always) => unasked = unasked.or(Some(size)),
            Some(ThpMode::Madvise) => advised = advised.or(Some(size)),
            Some(ThpMode::Never) => {}
            None => break,
        }
        size *= 2;
    }
    (unasked, advised)
}
