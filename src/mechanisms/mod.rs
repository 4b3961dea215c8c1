//! The mechanisms: each finds one kind of memory, and gives the engine notice of it.
#![allow(unsafe_code)]

pub mod heap;
pub mod image;
pub mod lifecycle;
pub mod mapping;
pub mod small_pages;
pub mod watcher;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::engine::{self, Visit, hold};
use crate::policy::params::LEAST_SPAN;
use crate::policy::{Change, Job, Kind};
use crate::process::{self, config};
use crate::settings::Settings;
use crate::units::{LEAST_HUGE, Span};

fn settings() -> &'static Settings<'static> {
    &config::get().settings
}

/// Whether a new mapping is a reason to make system calls. Small ones are not, until they add up.
fn is_worth_waking(len: usize) -> bool {
    static MAPPED: AtomicUsize = AtomicUsize::new(0);
    process::is_active() || MAPPED.fetch_add(len, Relaxed) + len >= LEAST_HUGE
}

/// Serves `job.own`, which the program is about to be given.
fn offer(kind: Kind, job: Job) {
    if job.own.len() < LEAST_SPAN {
        engine::note(job.own, Change::Mapped(kind));
    } else if let Some(visit) = engine::mapped(kind, job) {
        follow_up(&visit, job.own.len());
    }
}

/// The work that rides on every slow path. `new` is the size of the memory that it was for.
fn follow_up(visit: &Visit, new: usize) {
    mapping::shared::adopt_orphans();
    image::announce();
    watcher::request(visit, new);
}

/// Drops what the table remembers of an earlier use of `span`, which a call that we cannot see may have ended.
fn forget(span: Span) {
    if span.len() >= LEAST_SPAN {
        engine::note(span, Change::Unmapped);
    }
}

/// Follows a mapping that has been resized, and perhaps moved, from `old` to `whole`. It is served if it has a kind.
fn resized(old: Span, whole: Span, kind: Option<Kind>) {
    let kept = Span::at(whole.start, old.len().min(whole.len()));
    let new = Span { start: kept.end, ..whole };
    hold::moved(old, whole);
    if whole.start != old.start {
        engine::moved(Span::at(old.start, kept.len()), whole.start);
    }
    forget(new);
    if let Some(kind) = kind.filter(|_| !new.is_empty() && is_worth_waking(new.len())) {
        engine::note(kept, Change::Mapped(kind));
        offer(kind, Job { mapping: whole, ..Job::owning(new) });
    }
}
