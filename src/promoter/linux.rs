//! The real kernel.
//!
//! Huge pages are made with MADV_COLLAPSE, which leaves no mark on the mapping. So it splits no mapping, the kernel
//! does not refill what the program gives back, and the program's own MADV_NOHUGEPAGE is obeyed.
#![allow(unsafe_code)]

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::entry::{Source, Status};
use super::kernel::{Kernel, SAMPLE_HEAD};
use crate::process::{self, Permit, host};
use crate::sys::memory::{self, Advice};
use crate::sys::pages::{self, Census, Inspector};
use crate::sys::room::{self, Footprint, Limit};
use crate::sys::{Errno, task};
use crate::units::{Nanos, Sizes, Span};

pub struct Linux {
    pub inspector: Inspector,
    // Dropped last, so that a pause also waits for the inspector's files to close.
    _permit: Permit,
}

impl Linux {
    pub fn new(permit: Permit) -> Self {
        Self { inspector: Inspector::default(), _permit: permit }
    }

    fn collapse(&self, block: Span, census: Census) -> Result<(), Errno> {
        // A collapse needs one written page to start from. A block is offered only by the owner of its first page.
        if census.written == 0 {
            memory::advise(Span::at(block.start, self.sizes().page), Advice::PopulateWrite)?;
        }
        memory::advise(block, Advice::Collapse)
    }

    /// Before Linux 6.1, only the first touch of an advised block can be huge. The advice covers the whole mapping,
    /// which would otherwise split, and is taken back so that later faults stay small.
    fn fault_in(&self, block: Span, mapping: Span) -> Result<(), Errno> {
        let advise = |advice| if host::is_huge_unasked() { Ok(()) } else { memory::advise(mapping, advice) };
        // This merges it with a neighbour that has been through here, which is possible only before its first touch.
        advise(Advice::NoHuge)?;
        // SAFETY: the block lies in an anonymous mapping that the calling thread is in the middle of handing out.
        let touched = advise(Advice::Huge).and_then(|()| unsafe { memory::touch(block.start) });
        advise(Advice::NoHuge).and(touched)
    }
}

impl From<Errno> for Status {
    fn from(errno: Errno) -> Self {
        match errno.0 {
            libc::EINVAL | libc::EFAULT => Self::Layout,
            libc::EAGAIN | libc::EBUSY | libc::ENOMEM | libc::EINTR => Self::Busy,
            _ => Self::Unsupported,
        }
    }
}

impl Kernel for Linux {
    fn sizes(&self) -> Sizes {
        host::sizes()
    }

    fn thread_time(&self) -> Nanos {
        task::thread_time()
    }

    fn process_time(&self) -> Nanos {
        task::process_time()
    }

    /// The quickest of a few batches, since an interrupt or a cold page only ever makes one slower.
    fn fault_cost(&self) -> Nanos {
        const BATCH: usize = 4;
        /// Untouched pages of our own. A mapping made for this might land where the program has plans.
        static SCRATCH: [[AtomicU8; 4096]; 3 * BATCH + 1] = [const { [const { AtomicU8::new(0) }; _] }; _];
        let time_batch = |pages: &[[AtomicU8; 4096]]| {
            let started = task::thread_time();
            pages.iter().for_each(|[byte, ..]| _ = byte.swap(1, Relaxed));
            (task::thread_time() - started) / BATCH as Nanos
        };
        // The first may share its page with other variables.
        let [_, scratch @ ..] = &SCRATCH;
        core::hint::black_box(scratch).chunks(BATCH).map(time_batch).min().unwrap_or(0)
    }

    fn footprint(&self) -> Option<Footprint> {
        room::footprint(self.sizes())
    }

    fn each_limit(&self, visit: &mut dyn FnMut(Limit)) {
        room::each_limit(visit);
    }

    fn is_interrupted(&self) -> bool {
        process::is_paused()
    }

    fn present(&self, block: Span) -> Option<usize> {
        // Sandboxes often forbid `mincore`.
        match (!host::is_filtered()).then(|| pages::resident(self.sizes(), block)) {
            Some(Ok(count)) => Some(count),
            Some(Err(Errno(libc::ENOMEM))) => Some(0),
            _ => self.inspector.census(self.sizes(), block).map(|census| census.written + census.borrowed),
        }
    }

    fn census(&self, block: Span, source: Source) -> Option<Census> {
        match source {
            Source::Shm => pages::shared_census(self.sizes(), block),
            _ => self.inspector.census(self.sizes(), block),
        }
    }

    fn holds_data(&self, address: usize, sample: &mut [u8]) -> Option<bool> {
        let whole = sample.len();
        let mut has_data = |len| {
            let bytes = sample.get_mut(..len)?;
            self.inspector.read(address, bytes)?;
            Some(bytes.as_chunks().0.iter().any(|word| u128::from_ne_bytes(*word) != 0))
        };
        Some(has_data(SAMPLE_HEAD)? || whole > SAMPLE_HEAD && has_data(whole)?)
    }

    fn collapses(&self) -> bool {
        host::collapses()
    }

    fn make_huge(&self, block: Span, source: Source, census: Census, mapping: Option<Span>) -> Result<(), Status> {
        let made = match mapping.filter(|mapping| mapping.covers(block) && source != Source::Shm) {
            _ if self.collapses() => self.collapse(block, census),
            Some(mapping) if census == Census::default() => self.fault_in(block, mapping),
            _ => return Err(Status::Unsupported),
        };
        // ENOMEM means a hole in the block as well as a lack of huge pages. Only a hole fails harmless advice too.
        if made == Err(Errno(libc::ENOMEM)) && memory::advise(block, Advice::WillNeed).is_err() {
            return Err(Status::Layout);
        }
        made?;
        // The kernel also reports success for a block that no one mapping covers.
        let filled = self.present(block).is_none_or(|pages| pages == self.sizes().pages_per_block());
        if filled { Ok(()) } else { Err(Status::Layout) }
    }

    fn advise_huge(&self, mapping: Span) -> Result<(), Status> {
        Ok(memory::advise(mapping, Advice::Huge)?)
    }

    fn split(&self, block: Span) {
        // In halves, since advice for a whole huge page does not split it. Holes only change the result.
        for start in [block.start, block.start + block.len() / 2] {
            let _ = memory::advise(Span::at(start, block.len() / 2), Advice::Cold);
        }
    }
}
