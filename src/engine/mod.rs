//! Runs the policy: brings it the mechanisms' notices, and lets it act on the kernel.
//!
//! A hook's notice is taken in at once if it matters and the workspace is free. Otherwise it waits in the inbox for the
//! next visit. Each file uses only those listed before it.

mod inbox;

pub mod board;

mod scanner;

mod pages;

mod limits;

mod ledger;

pub mod watcher;

mod linux;

mod visit;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

pub use inbox::Change;
use inbox::Notice;
pub use pages::FOLIO_BYTES;
pub use scanner::is_direct;
pub use visit::{ACTIVITY, inspect};

use crate::policy::params::{LARGE, LEAST_SPAN};
use crate::policy::{Backing, Kind};
use crate::process::host::Fact;
use crate::process::{self, State, tasks, workspace};
use crate::units::{LEAST_HUGE, MIB, Span};

/// The bytes given back since that last led to a visit.
static RELEASED: AtomicUsize = AtomicUsize::new(0);

/// Whether the policy knows of some memory, or will. Nothing else needs to be told that memory goes.
#[inline]
pub fn is_following() -> bool {
    process::is_active() || process::state() == State::Dormant && inbox::len() > 0
}

/// Gives notice of something that needs no action now. It does not wake a small process.
#[inline]
pub fn note(span: Span, change: Change, kind: Kind) -> bool {
    let is_news = inbox::push(Notice { span, change, kind });
    if is_news && inbox::len() >= inbox::SLOTS / 4 {
        catch_up();
    }
    is_news
}

/// Takes in the notices, and lets the policy act on them.
#[inline(never)]
pub fn catch_up() {
    if process::wake() {
        visit::catch_up();
    }
}

/// Serves new memory that the program has not been given yet, and that it asked for at `site`.
#[inline(never)]
pub fn serve(span: Span, change: Change, kind: Kind, site: usize) {
    let notice = Notice { span, change, kind };
    if !process::wake() || visit::visit(|policy, linux| visit::apply(policy, linux, notice, Some(site))).is_some() {
        return;
    }
    // Advice must come before the first touch, so it cannot wait for the thread that is at work.
    let blocks = process::host::sizes().inside(span);
    let is_whole = if matches!(kind, Kind::Heap | Kind::Pack) { !blocks.is_empty() } else { span.len() >= LARGE };
    let is_wanted = is_whole && change == Change::Mapped && kind != Kind::Shm && board::backing() == Backing::Huge;
    let part = if kind == Kind::Heap { blocks } else { span };
    inbox::await_clear(span);
    let is_advised =
        is_wanted && inbox::len() < inbox::SLOTS / 2 && board::take_spare(part.len()) && advise(part, true);
    // A program that places many mappings places them alike.
    if change == Change::Placed
        && let Some(is_huge) = board::placed_advice()
    {
        advise(span, is_huge);
    }
    if is_advised && part != span {
        inbox::push(Notice { change: Change::Found, ..notice });
    }
    inbox::push(if is_advised { Notice { span: part, change: Change::Advised, kind } } else { notice });
    visit::catch_up();
}

fn advise(span: Span, is_huge: bool) -> bool {
    process::permit().is_some_and(|_permit| linux::advise(span, is_huge))
}

/// glibc has trimmed `span` from an arena. It stays mapped, so our advice would outlast the table's record of it.
pub fn trimmed_from_arena(span: Span) {
    if !span.is_empty() && Fact::HasAdvised.holds() && !Fact::ProgramAdvises.holds() {
        advise(span, false);
    }
}

/// Advises a mapping that the program has asked to have filled, so that nothing is at risk.
pub fn advise_for_filling(span: Span, kind: Kind) {
    if visit::visit(|policy, linux| policy.filling(linux, span, kind)).is_none() {
        note(span, Change::Mapped, kind);
    }
}

/// Call it before a call that takes `span` away from the program, or changes its advice.
#[inline]
pub fn release(span: Span, change: Change) {
    if is_following() && !span.is_empty() {
        released(span, change);
        inbox::await_clear(span);
    }
}

/// The same for a call that is sure to unmap all of `span`.
#[inline]
pub fn unmapping(span: Span) {
    if span.len() >= MIB && board::has_huge_pages() {
        pages::split_locked_edges(span);
    }
    replacing(span);
}

/// The same for a call that will do so unless it fails.
#[inline]
pub fn replacing(span: Span) {
    if span.len() < MIB || !last_look(span) {
        release(span, Change::Unmapped);
    }
}

/// Whether memory was used can be seen only before it goes. Returns whether the policy has seen it.
#[inline(never)]
fn last_look(span: Span) -> bool {
    let notice = Notice { span, change: Change::Unmapped, kind: Kind::Mmap };
    if !process::is_active() || board::rest(span.len()) > 0 {
        return false;
    }
    visit::visit(|policy, linux| visit::apply(policy, linux, notice, Some(0))).is_some()
}

/// Gives notice of a change that has been made. Holes in huge pages can wait while they are few.
#[inline]
pub fn released(span: Span, change: Change) {
    if is_following() && note(span, change, Kind::Mmap) && process::is_active() {
        // An unmap of a size that is being left alone seldom leaves a hole, and then only at its edges.
        let is_churn = change == Change::Unmapped && board::rest(span.len()) > 0;
        let weight = if is_churn { (span.len() - process::host::sizes().inside(span).len()) / 4 } else { span.len() };
        let total = RELEASED.load(Relaxed) + weight;
        let is_many = total >= LEAST_HUGE;
        // Threads may race here, and only put a visit off.
        RELEASED.store(if is_many { 0 } else { total }, Relaxed);
        if is_many || change == Change::Interleaved {
            catch_up();
        }
    }
}

/// Drops what the table remembers of an earlier use of a new mapping's range, which a call that we cannot see has ended.
#[inline]
pub fn forget(span: Span) {
    if span.len() >= LEAST_SPAN && is_following() {
        note(span, Change::Unmapped, Kind::Mmap);
    }
}

/// Runs a call that resizes or moves the mapping `old`, and returns where that ends up and what it is to be served as.
/// The call is told the mapping's kind if it is ours.
pub fn remapping(old: Span, call: impl FnOnce(Option<Kind>) -> Option<(Span, Option<Kind>)>) {
    if !process::wake() {
        call(None);
        return;
    }
    workspace::in_quiet_pause(|| {
        let known = visit::visit_in_pause(Span::default(), |policy, linux| policy.before_remap(linux, old)).flatten();
        if let Some((whole, kind)) = call(known) {
            let moved = if whole.start == old.start { Span::default() } else { old };
            visit::visit_in_pause(moved, |policy, linux| policy.remapped(linux, old, whole, known.or(kind)));
        }
    });
    visit::catch_up();
}

/// The kernel would refuse the program's own MADV_COLLAPSE where we have withdrawn.
pub fn around_collapse<T>(span: Span, call: impl FnOnce() -> T) -> T {
    if !process::is_active() {
        return call();
    }
    workspace::in_quiet_pause(|| {
        visit::visit_in_pause(Span::default(), |policy, linux| policy.lift(linux, span, true));
        let result = call();
        visit::visit_in_pause(Span::default(), |policy, linux| policy.lift(linux, span, false));
        result
    })
}

/// Uses the last files. Call it before the program's first thread.
pub fn before_first_thread() {
    if process::wake() {
        workspace::in_pause(|| {
            visit::visit_in_pause(Span::default(), |policy, linux| {
                linux.limits.read(policy.regions.totals.touched, linux::unused_ram())
            });
            write_ledger();
        });
    }
}

/// Whether a new process needs the watcher gone: programs count their threads round a fork, and a limit on tasks may
/// have one place left. A program with threads has no such expectations, and shared memory is filled by its children.
pub fn is_in_a_childs_way() -> bool {
    watcher::is_running() && !tasks::is_threaded() && !board::has_shared()
}

/// Call it in a pause. With `shares_pages`, the child is a copy of this process.
pub fn before_child(shares_pages: bool) {
    let is_stopped = is_in_a_childs_way() && watcher::stop();
    if process::is_active() && (is_stopped || shares_pages) {
        visit::visit_in_pause(Span::default(), |policy, linux| {
            if is_stopped {
                policy.do_without_watcher(linux);
            }
            if shares_pages {
                policy.forking(linux);
                watcher::note_fork();
            }
        });
    }
}

/// Call it in a pause, when the watcher can have no more rounds.
pub fn stand_down() {
    watcher::stop();
    visit::visit_in_pause(Span::default(), |policy, linux| policy.do_without_watcher(linux));
}

/// A child has no watcher, so it cannot keep the advice that its parent's guarded.
pub fn after_fork_in_child() {
    if process::is_active() {
        let was_watched = watcher::is_running();
        watcher::after_fork_in_child();
        visit::after_fork_in_child();
        if was_watched {
            visit::visit_in_pause(Span::default(), |policy, linux| policy.withdraw_excess(linux));
        }
    }
}

/// Call it in a pause, as the process ends or gets its first thread.
pub fn write_ledger() {
    if !tasks::is_threaded() && !tasks::is_forked() && process::config::has_ledger() && tasks::is_owner() {
        visit::visit_in_pause(Span::default(), |policy, _| {
            ledger::write(policy.peak.max(policy.regions.totals.touched))
        });
    }
}
