//! The executable and its libraries: text and read-only data (`HUGESHIM_TEXT`), .data and .bss (`HUGESHIM_DATA`).

pub mod data;
mod segments;

use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use segments::Segment;

use super::{follow_up, offer, settings};
use crate::engine::Spans;
use crate::engine::{self, hold};
use crate::policy::{Change, Job, Kind};
use crate::process::{self, tasks};
use crate::settings::{Mode, Text};
use crate::units::Span;

/// The large segments that we know of.
static TEXT: Spans = Spans::new();
static BSS: Spans = Spans::new();
/// The engine has yet to hear of some text. That waits for a process that has another reason to wake.
#[unsafe(link_section = ".data")]
static HAS_NEW_TEXT: AtomicBool = AtomicBool::new(false);
#[unsafe(link_section = ".data")]
static HAS_OPENED: AtomicBool = AtomicBool::new(false);

pub fn announce() {
    if HAS_NEW_TEXT.load(Relaxed) && HAS_NEW_TEXT.swap(false, Relaxed) {
        for span in TEXT.iter() {
            engine::note(span, Change::Mapped(Kind::Text));
            if settings().mode == Mode::Always || settings().text == Text::Copy {
                engine::note(span, Change::Used);
            }
        }
    }
}

/// Looks over the objects loaded so far. It makes no system call unless one has a large .bss, or under `always`.
#[inline(never)]
#[unsafe(link_section = "startup")]
pub fn note_objects(is_start: bool) {
    if process::configure() {
        segments::each_large(&mut |segment, span| note_segment(segment, span, is_start));
        if HAS_NEW_TEXT.load(Relaxed) && (settings().mode == Mode::Always || process::is_active()) {
            serve_text();
        }
    }
}

#[inline(never)]
fn note_segment(segment: Segment, span: Span, is_start: bool) {
    let is_new = |known: &Spans| !known.iter().any(|known| known == span) && known.add(span);
    match segment {
        Segment::Text if settings().text != Text::Off && is_new(&TEXT) => HAS_NEW_TEXT.store(true, Relaxed),
        Segment::Bss if settings().data && is_new(&BSS) => offer(Kind::Data, Job::fresh(span)),
        Segment::Data if settings().data && is_start && settings().mode == Mode::Always => data::promote(span),
        _ => {}
    }
}

#[inline(never)]
fn serve_text() {
    if let Some(visit) = engine::enter() {
        announce();
        visit.run(Job::default());
        follow_up(&visit, 0);
    }
}

pub fn before_dlopen() {
    after_dlopen();
    HAS_OPENED.store(true, Relaxed);
}

/// `dlopen` must be entered by a jump, so `dlsym` or the next `dlopen` is the first that we hear of its return.
pub fn after_dlopen() {
    // The walk over the objects takes a lock that `fork` does not reset.
    if HAS_OPENED.load(Relaxed) && !tasks::is_forked() && HAS_OPENED.swap(false, Relaxed) {
        note_objects(false);
    }
}

pub fn around_dlclose<T>(close: impl FnOnce() -> T) -> T {
    if !process::configure() || TEXT.iter().chain(BSS.iter()).next().is_none() {
        return close();
    }
    // A copy must not be swapped in over whatever follows the object at its address.
    let copies = settings().text == Text::Copy;
    if copies {
        // Destructors are the program's code, so they must not run while permits are refused to it.
        process::pause();
        process::exclude();
        process::readmit();
    }
    let result = engine::while_moving(Span::ALL, || {
        let result = close();
        for (known, span) in [&TEXT, &BSS].into_iter().flat_map(|known| known.iter().map(move |span| (known, span))) {
            let mut is_loaded = false;
            if !tasks::is_forked() {
                segments::each_large(&mut |_, loaded| is_loaded |= loaded == span);
            }
            if !is_loaded {
                known.cut(span);
                hold::unmapping(span);
                engine::note(span, Change::Unmapped);
            }
        }
        result
    });
    copies.then(process::resume);
    result
}
