//! .data is a private file mapping, which can never be huge. Under `always`, the first large one is replaced by a copy
//! as the program loads, where nothing can be writing to it.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::engine::Spans;
use crate::engine::{self, Visit};
use crate::mechanisms::lifecycle;
use crate::policy::{Change, Event, Kind, Refusal};
use crate::process::host::{self, Fact};
use crate::process::sandbox;
use crate::sys::memory::{self, READ_WRITE};
use crate::sys::pages::Inspector;
use crate::sys::parse::Mapping;
use crate::sys::thread;
use crate::units::Span;

static COPIED: Spans = Spans::new();
/// How far from the copy the file's own mapping is kept, or 0.
static TO_ORIGINAL: AtomicUsize = AtomicUsize::new(0);

pub fn promote(span: Span) {
    lifecycle::without_watcher(|| ());
    let is_possible = |_: &Visit| Fact::Collapses.holds() && host::allows_huge() && TO_ORIGINAL.load(Relaxed) == 0;
    let Some(visit) = engine::enter().filter(is_possible) else { return };
    visit.start_clock();
    engine::note(span, Change::Mapped(Kind::Data));
    let is_alone =
        !host::is_confined() && !thread::shares_memory() && sandbox::status().is_some_and(|it| it.fixed == 0);
    let aside = is_alone.then(|| memory::map(0, span.len(), libc::PROT_NONE, 0).ok()).flatten();
    let distance = aside.map_or(0, |aside| aside.start.wrapping_sub(span.start));
    TO_ORIGINAL.store(distance, Relaxed);
    for block in host::sizes().blocks_inside(span) {
        let copied = if distance == 0 { Err(Some(Refusal::Threads)) } else { copy(&visit, block, distance) };
        if let Err(refusal) = copied {
            visit.tell(Event::Refused(block, refusal.unwrap_or(Refusal::Busy)));
        } else {
            engine::note(block, Change::Used);
        }
    }
}

fn copy(visit: &Visit, block: Span, distance: usize) -> Result<(), Option<Refusal>> {
    let is_data = |it: &Mapping| it.span.covers(block) && it.inode != 0 && it.access == *b"rw-p";
    visit.scanner.mapping_at(block.start).filter(is_data).ok_or(Refusal::Layout)?;
    // A page that a device is reading into counts as written.
    visit.scanner.census(block).filter(|census| census.written == 0).ok_or(Refusal::Threads)?;
    // SAFETY: the target is ours, and the block has no pages of its own to lose.
    unsafe { memory::duplicate(block, block.start.wrapping_add(distance)) }.map_err(|_| Refusal::Unsupported)?;
    // SAFETY: no other task shares our memory, and the visit keeps signal handlers out.
    unsafe { engine::replace_by_copy(&visit.scanner, block, READ_WRITE) }?;
    let start = COPIED.iter().find(|run| run.end == block.start).map_or(block.start, |run| run.start);
    COPIED.cut(Span { start, ..block });
    COPIED.add(Span { start, ..block });
    Ok(())
}

pub fn unmapping(span: Span) {
    COPIED.cut(span);
}

/// MADV_DONTNEED must bring back the file's contents, so the file's mapping goes back in place of the copy.
pub fn before_discard(span: Span) {
    for mut rest in COPIED.iter().map(|copied| copied.within(span)).filter(|rest| !rest.is_empty()) {
        // This cannot be left out for lack of a permit.
        let mapping_at = |address| lifecycle::may_call().then(|| Inspector::default().mapping_at(address, false))?;
        while let Some(mapping) = (!rest.is_empty()).then(|| mapping_at(rest.start)).flatten() {
            let part = rest.within(mapping.span);
            let original = Span::at(part.start.wrapping_add(TO_ORIGINAL.load(Relaxed)), part.len());
            // SAFETY: the original is ours, and the program has asked for the part's contents to go.
            let _ = unsafe {
                memory::protect(original, mapping.protection()).and_then(|()| memory::duplicate(original, part.start))
            };
            rest.start = part.end;
        }
    }
}
