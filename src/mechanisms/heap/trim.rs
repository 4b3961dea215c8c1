//! `malloc_trim` discards free pages in the middle of the heap, by calls that we cannot see.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use crate::engine;
use crate::policy::{Backing, Change, Kind};
use crate::process::{self, host};
use crate::sys::task;
use crate::units::Span;

/// The time that trims have taken, less that of the searches.
static CREDIT: AtomicI64 = AtomicI64::new(0);

/// Searches the heap's huge pages for holes afterwards. Some programs trim all the time, so the searches take no longer
/// than the trims. `trim` returns whether it discarded anything.
pub fn around(trim: impl FnOnce() -> bool) -> bool {
    let start = (process::is_active() && engine::has_huge_heap()).then(task::wall_time);
    let has_discarded = trim();
    if let Some((start, visit)) = start.filter(|_| has_discarded).and_then(|start| Some((start, engine::enter()?))) {
        let middle = task::wall_time();
        if CREDIT.fetch_add(middle - start, Relaxed) >= start - middle {
            let huge = engine::regions(Span::ALL).filter(|it| it.kind == Kind::Heap && it.backing == Backing::Huge);
            for block in huge.flat_map(|region| host::sizes().blocks_inside(region.span)) {
                let resident = visit.scanner.resident(block, Kind::Heap).unwrap_or(block.len());
                engine::released(Span { start: block.start + resident, ..block }, Change::Discarded);
            }
            CREDIT.store(middle - task::wall_time(), Relaxed);
        }
    }
    has_discarded
}
