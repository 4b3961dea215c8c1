//! The ranges that are on a pool's pages.
//!
//! Changes are made under a lock, which is the one lock of ours that a hook waits for: a call cannot go ahead on a
//! page that is half moved. Its holder has signals blocked and calls nothing of the program's, so the wait ends.
//! Whether a range concerns the table at all is known without the lock.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize};

use crate::policy::Kind;
use crate::process::{self, State, host, tasks};
use crate::sys::task;
use crate::sys::thread::{self, Blocked};
use crate::units::{KIB, Span};

/// Each entry is two mappings, so this is a sixteenth of the kernel's default limit on those.
const SLOTS: usize = 2048;

#[derive(Clone, Copy)]
pub struct Entry {
    pub span: Span,
    /// Where the mapping that was at `span` waits, with no pages, to be put back.
    pub original: usize,
    pub page: usize,
    pub kind: Kind,
    /// Other processes map these pages too, so they cannot be replaced.
    pub is_inherited: bool,
}

impl Entry {
    pub fn original_of(self, part: Span) -> Span {
        Span::at(self.original + (part.start - self.span.start), part.len())
    }

    /// The entry for a part of this one.
    pub fn part(self, span: Span) -> Self {
        Self { span, original: self.original_of(span).start, ..self }
    }

    pub fn is_displacing(self, span: Span) -> bool {
        self.original_of(self.span).overlaps(span)
    }
}

struct Slot {
    words: [AtomicUsize; 3],
    page_shift: AtomicU8,
    kind: AtomicU8,
    is_inherited: AtomicBool,
}

impl Slot {
    const fn new() -> Self {
        let [page_shift, kind] = [const { AtomicU8::new(0) }; _];
        Self { words: [const { AtomicUsize::new(0) }; _], page_shift, kind, is_inherited: AtomicBool::new(false) }
    }

    fn get(&self) -> Option<Entry> {
        let [start, end, original] = self.words.each_ref().map(|word| word.load(SeqCst));
        let (page, kind) = (1 << self.page_shift.load(SeqCst), *Kind::ALL.get(usize::from(self.kind.load(SeqCst)))?);
        let is_inherited = self.is_inherited.load(SeqCst);
        (start < end).then_some(Entry { span: Span { start, end }, original, page, kind, is_inherited })
    }

    fn set(&self, entry: Entry) {
        let words = [entry.span.start, entry.span.end, entry.original];
        self.words.iter().zip(words).for_each(|(word, value)| word.store(value, SeqCst));
        self.page_shift.store(entry.page.trailing_zeros() as u8, SeqCst);
        self.kind.store(entry.kind as u8, SeqCst);
        self.is_inherited.store(entry.is_inherited, SeqCst);
    }
}

static TABLE: [Slot; SLOTS] = [const { Slot::new() }; _];
/// The slots past this many are empty.
static IN_USE: AtomicUsize = AtomicUsize::new(0);
/// It is odd while the lock is held.
static VERSION: AtomicUsize = AtomicUsize::new(0);
static STACK: [AtomicU8; 32 * KIB] = [const { AtomicU8::new(0) }; _];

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
    let is_found = entries().any(|entry| entry.span.overlaps(span) || entry.is_displacing(span));
    is_found || version % 2 == 1 || VERSION.load(SeqCst) != version
}

/// Proof that the lock is held.
pub struct Table(());

/// Runs `work` under the lock, and on a stack of its own, since the caller's may lie in the memory that is moved.
pub fn locked<T>(work: impl FnOnce(&Table) -> T) -> Option<T> {
    // A filter may forbid blocking signals. Nothing is in the table then.
    let _blocked = (process::state() != State::Sealed && !host::is_confined()).then(Blocked::interruptions)?.ok()?;
    let lock = || VERSION.fetch_update(SeqCst, SeqCst, |version| (version % 2 == 0).then_some(version + 1)).is_ok();
    while !task::wait_until(lock) {
        // The child of a fork that we could not see has a copy of the lock, and not its holder.
        tasks::is_owner().then_some(())?;
    }
    // SAFETY: only the holder of the lock uses the stack, and no handler can run on it.
    let result = unsafe { thread::on_stack(STACK.as_ptr_range().end as usize, || work(&Table(()))) };
    VERSION.fetch_add(1, SeqCst);
    result
}

/// If another thread held the lock, the table may be half changed. What a child inherits is safe to forget.
pub fn after_fork_in_child() {
    if VERSION.swap(0, SeqCst) % 2 == 1 {
        IN_USE.store(0, SeqCst);
    }
}

impl Table {
    pub fn spare_slots(&self) -> usize {
        SLOTS - entries().count()
    }

    /// Half of the slots are kept for the pieces of entries.
    pub fn has_room(&self) -> bool {
        self.spare_slots() > SLOTS / 2
    }

    /// There must be a spare slot.
    pub fn add(&self, entry: Entry) {
        if let Some(slot) = slots().find(|slot| slot.get().is_none()) {
            slot.set(entry);
        } else if let Some(slot) = TABLE.get(IN_USE.load(SeqCst)) {
            slot.set(entry);
            IN_USE.fetch_add(1, SeqCst);
        }
    }

    /// Removes a part of one entry. There must be a spare slot, unless the part is at one end.
    pub fn cut(&self, hole: Span) {
        let found = slots().find_map(|slot| Some((slot, slot.get().filter(|entry| entry.span.covers(hole))?)));
        if let Some((slot, entry)) = found {
            slot.set(entry.part(Span { start: hole.end, ..entry.span }));
            if entry.span.start < hole.start {
                self.add(entry.part(Span { end: hole.start, ..entry.span }));
            }
        }
    }

    pub fn mark_inherited(&self) {
        slots().for_each(|slot| slot.is_inherited.store(true, SeqCst));
    }
}
