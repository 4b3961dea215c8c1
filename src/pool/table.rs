//! The ranges that are on a pool's pages. Changes take the lock. Whether a range concerns the table is known without.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicU8, AtomicUsize};

use super::lock::Lock;
use super::tally;
use crate::units::Span;

/// Each entry is two mappings, so this is a sixteenth of the kernel's default limit on those.
const SLOTS: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Private,
    /// Private too, but glibc must not give it back.
    Heap,
    Shared,
}

#[derive(Clone, Copy)]
pub struct Entry {
    pub span: Span,
    /// Where the mapping that was at `span` waits, with no pages. Without one, the entry stays until it is unmapped.
    pub original: Option<Span>,
    pub page: usize,
    pub kind: Kind,
}

impl Entry {
    /// The entry for a part of this one.
    pub fn part(self, span: Span) -> Self {
        let original = self.original.map(|whole| Span::at(whole.start + (span.start - self.span.start), span.len()));
        Self { span, original, ..self }
    }

    /// Whether the original lies in `span`, which the program may take to be free.
    pub fn is_displacing(self, span: Span) -> bool {
        self.original.is_some_and(|original| original.overlaps(span))
    }
}

struct Slot {
    start: AtomicUsize,
    end: AtomicUsize,
    original: AtomicUsize,
    page_shift: AtomicU8,
    kind: AtomicU8,
}

impl Slot {
    const fn new() -> Self {
        let ([start, end, original], [page_shift, kind]) =
            ([const { AtomicUsize::new(0) }; _], [const { AtomicU8::new(0) }; _]);
        Self { start, end, original, page_shift, kind }
    }

    fn get(&self) -> Option<Entry> {
        let span = Span { start: self.start.load(SeqCst), end: self.end.load(SeqCst) };
        if span.is_empty() {
            return None;
        }
        let original = Some(Span::at(self.original.load(SeqCst), span.len())).filter(|original| original.start != 0);
        let kind = *[Kind::Private, Kind::Heap, Kind::Shared].get(usize::from(self.kind.load(SeqCst)))?;
        Some(Entry { span, original, page: 1 << self.page_shift.load(SeqCst), kind })
    }

    fn set(&self, entry: Entry) {
        tally::set_held(tally::held() + entry.span.len() - self.get().map_or(0, |old| old.span.len()));
        self.start.store(entry.span.start, SeqCst);
        self.end.store(entry.span.end, SeqCst);
        self.original.store(entry.original.map_or(0, |original| original.start), SeqCst);
        self.page_shift.store(entry.page.trailing_zeros() as u8, SeqCst);
        self.kind.store(entry.kind as u8, SeqCst);
    }
}

static TABLE: [Slot; SLOTS] = [const { Slot::new() }; _];
/// The slots past this many are empty.
static IN_USE: AtomicUsize = AtomicUsize::new(0);
/// It is odd during a change.
static VERSION: AtomicUsize = AtomicUsize::new(0);

fn slots() -> impl Iterator<Item = &'static Slot> {
    TABLE.iter().take(IN_USE.load(SeqCst))
}

/// Without the lock, this is only a hint.
pub fn entries() -> impl Iterator<Item = Entry> {
    slots().filter_map(Slot::get)
}

pub fn entry_at(address: usize) -> Option<Entry> {
    entries().find(|entry| entry.span.contains(address))
}

/// False only if no entry, and no original, overlaps `span`.
pub fn may_concern(span: Span) -> bool {
    let version = VERSION.load(SeqCst);
    let is_found = !span.is_empty() && entries().any(|entry| entry.span.overlaps(span) || entry.is_displacing(span));
    is_found || version % 2 == 1 || VERSION.load(SeqCst) != version
}

pub fn spare_slots(_: &Lock) -> usize {
    SLOTS - entries().count()
}

/// Half of the slots are kept for the pieces of entries.
pub fn has_room(lock: &Lock) -> bool {
    spare_slots(lock) > SLOTS / 2
}

fn changing(_: &Lock, change: impl FnOnce()) {
    VERSION.fetch_add(1, SeqCst);
    change();
    while slots().last().is_some_and(|slot| slot.get().is_none()) {
        IN_USE.fetch_sub(1, SeqCst);
    }
    VERSION.fetch_add(1, SeqCst);
}

fn insert(entry: Entry) {
    if let Some((index, slot)) = TABLE.iter().enumerate().find(|(_, slot)| slot.get().is_none()) {
        slot.set(entry);
        IN_USE.fetch_max(index + 1, SeqCst);
    }
}

fn holder_of(span: Span) -> Option<(&'static Slot, Entry)> {
    slots().find_map(|slot| Some((slot, slot.get().filter(|entry| entry.span.covers(span))?)))
}

/// There must be a spare slot.
pub fn add(lock: &Lock, entry: Entry) {
    changing(lock, || insert(entry));
}

/// Removes a part of one entry. There must be a spare slot, unless the part is at one end.
pub fn cut(lock: &Lock, hole: Span) {
    let Some((slot, entry)) = holder_of(hole) else { return };
    changing(lock, || {
        slot.set(entry.part(Span { start: hole.end, ..entry.span }));
        if entry.span.start < hole.start {
            insert(entry.part(Span { end: hole.start, ..entry.span }));
        }
    });
}

pub fn forget_original(lock: &Lock, span: Span) {
    if let Some((slot, entry)) = holder_of(span) {
        changing(lock, || slot.set(Entry { original: None, ..entry }));
    }
}

/// For a child whose table was half changed. Beside threads no entry has an original, so nothing leaks.
pub fn clear() {
    for slot in slots() {
        slot.end.store(0, SeqCst);
    }
    IN_USE.store(0, SeqCst);
    VERSION.store(0, SeqCst);
    tally::set_held(0);
}
