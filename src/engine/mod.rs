//! Runs the policy: brings it the mechanisms' notices, and carries out its actions.
//!
//! A mechanism calls [`mapped`] or [`release`]. The notice goes into the inbox, and unless the policy is resting, a
//! [`Visit`] follows: it steps the policy, performs the action through `backing` or `scanner`, and steps it again
//! with the outcome. The policy's lock is held only during a step, and never across a system call.

mod backing;
mod batch;
pub mod hold;
pub mod inbox;
pub mod ledger;
mod marks;
pub mod notes;
pub mod scanner;
mod spans;
mod visit;

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

pub use backing::replace_by_copy;
pub use batch::folio_bytes;
pub use marks::may_be_backed;
pub use spans::Spans;
pub use visit::{Visit, after_fork_in_child, enter, inspect};

use crate::policy::params::{LEAST_LARGE, LEAST_SPAN, LEAST_WATCHED};
use crate::policy::{Change, Event, Job, Kind, Region};
use crate::process::{self, State, tasks};
use crate::sync::Claim;
use crate::sys::task;
use crate::units::{LEAST_HUGE, Span};

static CLAIM: Claim = Claim::new();
/// The notices that may still go without a visit, and the bytes that have been mapped in that way and not given back.
static REST: AtomicU32 = AtomicU32::new(0);
static UNVISITED: AtomicUsize = AtomicUsize::new(0);
/// The bytes that have been given back without a visit, from blocks in which we have made pages.
static UNSPLIT: AtomicUsize = AtomicUsize::new(0);
static ACTIVITY: AtomicUsize = AtomicUsize::new(0);
static HAS_HUGE_HEAP: AtomicBool = AtomicBool::new(false);

/// Whether a huge page has ever been ordered for a heap.
pub fn has_huge_heap() -> bool {
    HAS_HUGE_HEAP.load(Relaxed)
}

/// A count that rises whenever the process has grown. It is 0 in a process that never woke.
pub fn activity() -> usize {
    ACTIVITY.load(Relaxed)
}

/// Whether this notice is to go without a visit, since the latest ones came to nothing.
pub fn is_resting() -> bool {
    REST.load(Relaxed) > 0 && REST.fetch_update(Relaxed, Relaxed, |rest| rest.checked_sub(1)).is_ok()
}

/// Gives notice of a change that needs no action now.
pub fn note(span: Span, change: Change) {
    if process::is_active() && !span.is_empty() && inbox::push(span, change) {
        enter().map(|visit| visit.run(Job::default()));
    }
}

/// Gives notice of the new memory that `job` owns, and serves it. Returns the visit, if there was one.
pub fn mapped(kind: Kind, job: Job) -> Option<Visit> {
    let span = job.own;
    if process::state() == State::Dormant {
        process::permit();
    }
    note(span, Change::Mapped(kind));
    // A program that maps and unmaps without using the memory is not worth a visit each time. One that keeps it is.
    let is_little = || UNVISITED.fetch_add(span.len(), Relaxed) < LEAST_WATCHED;
    if !job.is_certain && REST.load(Relaxed) > 0 && is_little() && is_resting() {
        return None;
    }
    let visit = enter()?;
    if job.unadvised.len() >= LEAST_LARGE {
        hold::take(job.unadvised);
    }
    visit.run(job);
    Some(visit)
}

/// Call it before the kernel is told, while the memory can still be read and nobody else can have been given it.
pub fn release(span: Span, change: Change) {
    if !process::is_active() || span.is_empty() {
        return;
    }
    let _ = UNVISITED.fetch_update(Relaxed, Relaxed, |bytes| (bytes > 0).then(|| bytes.saturating_sub(span.len())));
    let ends_use = matches!(change, Change::Unmapped | Change::Discarded);
    let needs_visit = if marks::may_be_backed(span) {
        // A hole in a huge page can wait for the next visit while it is small.
        !ends_use || UNSPLIT.fetch_add(span.len(), Relaxed) + span.len() >= LEAST_HUGE / 4 || !is_resting()
    } else {
        ends_use && span.len() >= LEAST_SPAN && !is_resting()
    };
    let visit = needs_visit.then(enter).flatten().inspect(|_| UNSPLIT.store(0, Relaxed));
    if let Some(visit) = visit.as_ref().filter(|_| ends_use) {
        visit.run(Job::leaving(span));
    }
    note(span, change);
    await_watcher(span);
    if let Some(visit) = visit {
        visit.after_release(span, if change == Change::Unmapped { span } else { Span::default() });
    }
}

/// Like [`release`], for memory that has gone already.
pub fn released(span: Span, change: Change) {
    note(span, change);
    if let Some(visit) = marks::may_be_backed(span).then(enter).flatten() {
        visit.after_release(span, Span::default());
    }
}

/// Gives notice that the pages of `from` are now at `to`.
pub fn moved(from: Span, to: usize) {
    let target = Span::at(to, from.len());
    if marks::may_be_backed(from) && enter().and_then(|visit| visit.tell(Event::Moved(from, to))).is_some() {
        marks::set(target);
    } else {
        [from, target].into_iter().for_each(|span| note(span, Change::Unmapped));
    }
}

/// The regions that overlap `span`, each as it stands when its turn comes. The caller holds a permit.
pub fn regions(mut span: Span) -> impl Iterator<Item = Region> {
    core::iter::from_fn(move || {
        let region = inspect(|policy, _| policy.regions.within(span).first().copied())??;
        let start = core::mem::replace(&mut span.start, region.span.end);
        Some(Region { span: Span { start: region.span.start.max(start), ..region.span }, ..region })
    })
}

/// The wait is for one system call on the same range, which the caller's own would have had to queue behind. A
/// child that was forked with no handlers may have a copy of the claim, and no watcher.
fn await_watcher(span: Span) {
    task::wait_until(|| !CLAIM.overlaps(span.start, span.end) || !tasks::is_owner());
}

/// Runs a call that may move or unmap `span`, and that gives its notices afterwards.
pub fn while_moving<T>(span: Span, call: impl FnOnce() -> T) -> T {
    if !process::is_active() {
        return call();
    }
    CLAIM.hold();
    await_watcher(span);
    let result = call();
    CLAIM.unhold();
    result
}
