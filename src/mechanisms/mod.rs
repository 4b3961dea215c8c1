//! The mechanisms: each finds one kind of memory and offers it to the promoter.
#![allow(unsafe_code)]

pub mod heap;
pub mod image;
pub mod lifecycle;
pub mod mapping;
mod watcher;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::process::{self, State, config, host};
use crate::promoter::{self, BOOKS, Offer, Promoter, Release};
use crate::settings::{Mode, Settings};
use crate::units::{LEAST_HUGE, Span, is_aligned};

fn settings() -> &'static Settings<'static> {
    &config::get().settings
}

/// The size below which a process or an arena is left alone.
fn floor() -> usize {
    if settings().mode == Mode::Always { 0 } else { settings().floor }
}

/// Whether a new mapping is a reason to make system calls. Small ones are not, until they add up to the floor.
fn is_worth_waking(len: usize) -> bool {
    static MAPPED: AtomicUsize = AtomicUsize::new(0);
    process::state() == State::Active || len >= LEAST_HUGE || MAPPED.fetch_add(len, Relaxed) + len >= floor()
}

/// Offers new memory, unless it neither starts nor completes a block.
fn offer(offer: Offer) {
    let sizes = host::sizes();
    let meets_line = sizes.blocks_from(offer.new).next().is_some() || is_aligned(offer.new.end, sizes.huge);
    if let Some(promoter) = meets_line.then(promoter::enter).flatten() {
        promoter.offer(offer);
        follow_up(&promoter);
    }
}

/// The work that rides on every slow path.
fn follow_up(promoter: &Promoter) {
    if !promoter.dozes() {
        mapping::shared::adopt_orphans(promoter);
        image::tick(promoter, image::Caller::Program);
        watcher::summon(promoter);
    }
}

/// Tells the promoter that `span` is about to be given back. Most spans hold no known block, and cost no more than
/// a look at the table.
fn release(span: Span, how: Release) {
    let (sizes, mut known) = (host::sizes(), false);
    BOOKS.table.each_in(sizes, span, |_, _| known = true);
    match known.then(promoter::enter) {
        None => {}
        Some(Some(promoter)) => promoter.release(span, how),
        Some(None) => BOOKS.table.each_in(sizes, span, |block, _| {
            BOOKS.table.update(sizes, block, |entry| how.applied(span, block, entry));
        }),
    }
}

/// Follows a mapping that has been resized, and perhaps moved, from `old` to `whole`. Returns the part of it that is
/// new to the table.
fn resized(old: Span, whole: Span) -> Span {
    let (kept, in_place) = (Span::at(old.start, old.len().min(whole.len())), old.start == whole.start);
    forget(if in_place { Span { start: kept.end, ..whole } } else { whole });
    let carried = || BOOKS.table.changes() > 0 && promoter::enter().is_some_and(|it| it.relocate(kept, whole.start));
    // A mapping with no entries, such as one that was small until now, is new as a whole.
    let is_known = |start| BOOKS.table.get(host::sizes(), start).is_some();
    let has_entries =
        (in_place || carried()) && host::sizes().blocks_from(whole).next().is_some_and(|it| is_known(it.start));
    Span { start: whole.start + if has_entries { kept.len() } else { 0 }, ..whole }
}

/// Drops what the table remembers of an earlier use of `span`.
fn forget(span: Span) {
    BOOKS.table.forget(host::sizes(), span);
}
