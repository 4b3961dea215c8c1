//! Faults in a batch of small pages: as folios, if the host offers multi-size THP.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::hold;
use crate::process::{config, folios, host};
use crate::sys::memory::{self, Advice};
use crate::sys::{Result, task};
use crate::units::Span;

/// A batch that is advised can leave a mapping that does not merge with its neighbours, so only this many are.
const MOST_ADVISED: usize = 1024;

static ADVISED: AtomicUsize = AtomicUsize::new(0);
static FOLIO_BYTES: AtomicUsize = AtomicUsize::new(0);

/// The bytes of all batches that came as folios, in a process that reports.
pub fn folio_bytes() -> usize {
    FOLIO_BYTES.load(Relaxed)
}

/// With `may_mark`, the range can be left marked MADV_NOHUGEPAGE.
pub fn populate(span: Span, may_mark: bool) -> Result<()> {
    let counted = folios::size().filter(|_| config::get().reporting && !host::is_confined());
    let before = counted.map(|size| (size, task::thread_faults()));
    if may_mark && folios::need_advice() && ADVISED.fetch_add(1, Relaxed) < MOST_ADVISED {
        populate_advised(span)?;
    } else {
        memory::advise(span, Advice::PopulateWrite)?;
    }
    before.inspect(|&(size, faults)| count(span, size, task::thread_faults().saturating_sub(faults)));
    Ok(())
}

/// Advice that stayed would let the kernel refill what the program gives back.
fn populate_advised(span: Span) -> Result<()> {
    // This merges it with the batch before, which is possible only before its first touch.
    hold::mark(span)?;
    // In halves of a block at most, since the first fault in a whole one would take a huge page.
    let middle = span.end.min(span.start + host::sizes().huge / 2);
    let halves = [Span { end: middle, ..span }, Span { start: middle, ..span }];
    halves.into_iter().filter(|half| !half.is_empty()).try_for_each(|half| {
        let made = memory::advise(half, Advice::Huge).and_then(|()| memory::advise(half, Advice::PopulateWrite));
        memory::advise(half, Advice::NoHuge).and(made)
    })
}

/// smaps does not show folios, but the kernel counts one fault for each, where it counts one for each single page.
fn count(span: Span, size: usize, faults: usize) {
    let sizes = host::sizes();
    let saved = sizes.pages_in(span.len()).saturating_sub(faults);
    let folios = saved.checked_div(sizes.pages_in(size) - 1).unwrap_or(0);
    FOLIO_BYTES.fetch_add(span.len().min(folios * size), Relaxed);
}
