//! The executable and its libraries: text and read-only data (`HUGESHIM_TEXT`), .data and .bss (`HUGESHIM_DATA`).
//!
//! File mappings are found in /proc/self/maps, which needs no lock of the dynamic linker's. A pass over them is due
//! once the process is past the floor, again after `dlopen`, and at growing intervals while some block still waits.

mod copy;
mod data;
mod objects;
mod segments;
mod text;

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU8};

use segments::Segment;

use super::{follow_up, settings, watcher};
use crate::process::{self, State, host};
use crate::promoter::{self, BOOKS, Entry, Offer, Promoter, Source, Status};
use crate::settings::{Mode, Text};
use crate::sys::task;
use crate::units::{MILLISECOND, Nanos, SECOND, Span};

/// Long enough for most calls of `dlopen` to have mapped their objects. A later pass serves the rest.
const FIRST_DELAY: Nanos = 10 * MILLISECOND;
/// Until the first pass can be paid for. A short job ends before the watcher has woken.
const FIRST_NAP: Nanos = 100 * MILLISECOND;
/// A block that has waited this long for one pass is no longer worth a thread.
const LONGEST_WATCHED_DELAY: Nanos = 2 * SECOND;

/// An object has a segment that can hold a block of text, and no pass has looked at it yet or it still waits.
static TEXT_WAITS: AtomicBool = AtomicBool::new(false);
/// Passes owed to `dlopen`.
static MORE_PASSES: AtomicU8 = AtomicU8::new(0);
static HAS_PASSED: AtomicBool = AtomicBool::new(false);
static DATA_WAITS: AtomicBool = AtomicBool::new(false);
static NEXT_PASS: AtomicI64 = AtomicI64::new(0);
static DELAY: AtomicI64 = AtomicI64::new(0);
static IN_PASS: AtomicBool = AtomicBool::new(false);
static LOADED_MORE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    Program,
    Watcher,
}

fn has_text_work() -> bool {
    settings().text != Text::Off && (MORE_PASSES.load(Relaxed) > 0 || TEXT_WAITS.load(Relaxed))
}

/// How long the watcher should nap before the next pass, if the text is a reason to keep it.
pub fn watcher_nap() -> Option<Nanos> {
    let (is_always, delay) = (settings().mode == Mode::Always, DELAY.load(Relaxed));
    let is_wanted =
        has_text_work() && host::collapses() && (is_always || BOOKS.was_past_floor()) && delay <= LONGEST_WATCHED_DELAY;
    is_wanted.then(|| delay.max(if is_always || HAS_PASSED.load(Relaxed) { MILLISECOND } else { FIRST_NAP }))
}

/// Makes a pass, if one is due.
pub fn tick(promoter: &Promoter, caller: Caller) {
    let has_data_work = caller == Caller::Program && settings().data && DATA_WAITS.load(Relaxed);
    if !(has_text_work() || has_data_work) || !promoter.is_past_floor(Source::Text) || !host::collapses() {
        return;
    }
    if caller == Caller::Program && !promoter.can_pay_for_text() {
        return;
    }
    let now = task::wall_time();
    if now < NEXT_PASS.load(Relaxed) || IN_PASS.swap(true, Acquire) {
        return;
    }
    promoter.survey();
    if promoter.can_pay_for_text() && promoter.judge(Source::Text, true, usize::MAX) != Err(Status::Cost) {
        let (mut text_waits, mut data_waits) = (false, false);
        let mut largest = 0;
        objects::each(&mut |segments| largest = largest.max(text::size(segments)));
        objects::each(&mut |segments| {
            text_waits |= settings().text != Text::Off && text::promote(promoter, segments, largest);
            data_waits |= settings().data && data::promote(promoter, segments, caller);
        });
        TEXT_WAITS.store(text_waits, Relaxed);
        DATA_WAITS.store(data_waits, Relaxed);
        HAS_PASSED.store(true, Relaxed);
        MORE_PASSES.store(MORE_PASSES.load(Relaxed).saturating_sub(1), Relaxed);
        schedule(now, (2 * DELAY.load(Relaxed)).max(FIRST_DELAY));
    } else if caller == Caller::Watcher {
        schedule(now, (2 * DELAY.load(Relaxed)).max(FIRST_DELAY));
    }
    IN_PASS.store(false, Release);
}

fn schedule(now: Nanos, delay: Nanos) {
    DELAY.store(delay.min(60 * SECOND), Relaxed);
    NEXT_PASS.store(now + delay, Relaxed);
}

/// The block's entry, which is made if need be, unless the block is huge or has been refused for good.
fn open_entry(block: Span) -> Option<(Span, Entry)> {
    let sizes = host::sizes();
    // Every block of a file is entered as text, .data too, since the scan cannot help it and leaves text alone.
    let fresh = Entry { dense: true, ..Entry::new(Source::Text, Status::Cost) };
    let old = BOOKS.table.get(sizes, block.start);
    if old.is_none_or(|old| old.source != Source::Text) {
        BOOKS.table.replace(sizes, block, old, Some(fresh));
    }
    Some((block, BOOKS.table.get(sizes, block.start).filter(|entry| entry.status.is_waiting())?))
}

/// Looks over the objects loaded so far, and offers their .bss. It makes no system call unless one has large static
/// data, or large text under `always`.
#[inline(never)]
#[unsafe(link_section = "startup")]
pub fn note_objects() {
    if !process::configure() {
        return;
    }
    let (is_always, mut large_data) = (settings().mode == Mode::Always, false);
    segments::each_large(&mut |segment| match segment {
        Segment::Text => TEXT_WAITS.store(true, Relaxed),
        Segment::Data => large_data = settings().data,
        Segment::Bss(span) if settings().data => {
            _ = promoter::enter().map(|it| it.offer(Offer::mapping(Source::Data, span)))
        }
        Segment::Bss(_) => {}
    });
    if large_data {
        DATA_WAITS.store(true, Relaxed);
    }
    let has_work = process::state() == State::Active || is_always && (large_data || has_text_work());
    let Some(promoter) = has_work.then(promoter::enter).flatten() else { return };
    if large_data && is_always && host::collapses() {
        objects::each(&mut |segments| _ = data::promote(&promoter, segments, Caller::Program));
    }
    watcher::summon(&promoter);
}

pub fn before_dlopen() {
    LOADED_MORE.store(true, Relaxed);
    MORE_PASSES.store(2, Relaxed);
    if let Some(promoter) = (process::state() == State::Active).then(promoter::enter).flatten() {
        schedule(task::wall_time(), FIRST_DELAY);
        promoter.is_past_floor(Source::Text).then(|| follow_up(&promoter));
    }
}

/// `dlopen` must be entered by a jump, so `dlsym` is the first that we hear of its having returned.
pub fn before_dlsym() {
    // The walk over the objects takes a lock that `fork` does not reset.
    if LOADED_MORE.load(Relaxed) && !process::is_forked() && LOADED_MORE.swap(false, Relaxed) {
        note_objects();
    }
}

pub fn around_dlclose<T>(close: impl FnOnce() -> T) -> T {
    // A copy must not be swapped in over whatever follows the object at its address.
    let copies = process::configure() && settings().text == Text::Copy;
    copies.then(process::pause);
    let result = close();
    if HAS_PASSED.load(Relaxed) {
        let sizes = host::sizes();
        for (_, block, _) in BOOKS.table.iter_from(sizes, 0).filter(|(_, _, entry)| entry.source == Source::Text) {
            BOOKS.table.update(sizes, block, |_| None);
        }
    }
    copies.then(process::resume);
    result
}
