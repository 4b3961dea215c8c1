//! The executable and its libraries: text and read-only data (`HUGESHIM_TEXT`), .data and .bss (`HUGESHIM_DATA`).
//!
//! File mappings are found in /proc/self/maps, which needs no lock of the dynamic linker's. A pass over them is due
//! once the process is past the floor, again after `dlopen`, and at growing intervals while some block still waits.

mod copy;
mod data;
mod objects;
mod text;

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU8};

use super::{follow_up, settings, watcher};
use crate::process::{self, State, host};
use crate::promoter::{self, BOOKS, Entry, Promoter, Source, Status};
use crate::settings::{Mode, Text};
use crate::sys::task;
use crate::units::{MILLISECOND, Nanos, SECOND, Span};

/// Long enough for most calls of `dlopen` to have mapped their objects. A later pass serves the rest.
const FIRST_DELAY: Nanos = 10 * MILLISECOND;
/// A block that has waited this long for one pass is no longer worth a thread.
const LONGEST_WATCHED_DELAY: Nanos = 2 * SECOND;

static HAS_PASSED: AtomicBool = AtomicBool::new(false);
/// Passes wanted beyond the first.
static MORE_PASSES: AtomicU8 = AtomicU8::new(0);
static TEXT_WAITS: AtomicBool = AtomicBool::new(false);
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

pub fn wants_watcher() -> bool {
    has_text_work() && HAS_PASSED.load(Relaxed) && DELAY.load(Relaxed) <= LONGEST_WATCHED_DELAY
}

/// Makes a pass, if one is due.
pub fn tick(promoter: &Promoter, caller: Caller) {
    let has_data_work = caller == Caller::Program && settings().data && DATA_WAITS.load(Relaxed);
    let is_first = !HAS_PASSED.load(Relaxed) && (settings().text != Text::Off || settings().data);
    if !(is_first || has_text_work() || has_data_work) || !promoter.is_past_floor(Source::Text) || !host::collapses() {
        return;
    }
    let now = task::wall_time();
    if now < NEXT_PASS.load(Relaxed) || IN_PASS.swap(true, Acquire) {
        return;
    }
    promoter.survey();
    if promoter.has_surplus() && promoter.judge(Source::Text, true, usize::MAX) != Err(Status::Cost) {
        let (mut text_waits, mut data_waits) = (false, false);
        objects::each(&mut |segments| {
            text_waits |= settings().text != Text::Off && text::promote(promoter, segments);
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
    let fresh = Entry { dense: true, ..Entry::new(Source::Text, Status::Density) };
    let old = BOOKS.table.get(sizes, block.start);
    if old.is_none_or(|old| old.source != Source::Text) {
        BOOKS.table.replace(sizes, block, old, Some(fresh));
    }
    Some((block, BOOKS.table.get(sizes, block.start).filter(|entry| entry.status.is_waiting())?))
}

/// Offers the .bss of the objects loaded so far. It makes no system call unless one has large static data.
pub fn offer_static_data() {
    if !process::configure() || !settings().data {
        return;
    }
    let mut large_data = false;
    data::each_large_segment(&mut |initialised, bss| {
        large_data |= !initialised.is_empty();
        if let Some(promoter) = promoter::enter() {
            promoter.offer(promoter::Offer::mapping(Source::Data, bss));
        }
    });
    let Some(promoter) = (process::state() == State::Active).then(promoter::enter).flatten() else { return };
    DATA_WAITS.fetch_or(large_data, Relaxed);
    if large_data && settings().mode == Mode::Always && host::collapses() {
        objects::each(&mut |segments| _ = data::promote(&promoter, segments, Caller::Program));
    }
    watcher::summon(&promoter);
}

pub fn before_dlopen() {
    LOADED_MORE.store(true, Relaxed);
    if let Some(promoter) = HAS_PASSED.load(Relaxed).then(promoter::enter).flatten() {
        MORE_PASSES.store(2, Relaxed);
        schedule(task::wall_time(), FIRST_DELAY);
        follow_up(&promoter);
    }
}

/// `dlopen` must be entered by a jump, so `dlsym` is the first that we hear of its having returned.
pub fn before_dlsym() {
    // The walk over the objects takes a lock that `fork` does not reset.
    if LOADED_MORE.load(Relaxed) && !process::is_forked() && LOADED_MORE.swap(false, Relaxed) {
        offer_static_data();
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
