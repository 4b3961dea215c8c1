//! One thread's stay in the workspace: it brings the policy up to date, does its own work, and posts the results.

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use spin::mutex::SpinMutex;

use super::board::{self, Figures};
use super::inbox::{self, Change, Notice};
use super::limits::Limits;
use super::linux::Linux;
use super::scanner::{self, Scanner};
use super::{ledger, watcher};
use crate::policy::{Kind, Params, Policy};
use crate::process::host::{self, Fact};
use crate::process::{self, config, workspace};
use crate::settings::{Mode, Text};
use crate::sys::task;
use crate::units::{LEAST_HUGE, MILLISECOND, Nanos, Span};

/// With nothing to watch, the watcher stays this long, since programs that free a large block often allocate another.
const LINGER: Nanos = 100 * MILLISECOND;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Hook,
    /// A hook that got in during a pause, and so starts no watcher.
    Guest,
    Watcher,
}

struct Engine {
    policy: Policy,
    limits: Limits,
    has_begun: bool,
    spent: Nanos,
    /// The watcher's clock at the end of its last round, and how long it has had nothing to do.
    watcher_time: Nanos,
    unwanted_for: Nanos,
}

/// Only the thread in the workspace takes this lock, so it is always free.
static ENGINE: SpinMutex<Engine> = SpinMutex::new(Engine {
    policy: Policy::new(),
    limits: Limits::new(),
    has_begun: false,
    spent: 0,
    watcher_time: 0,
    unwanted_for: 0,
});
/// A hook has found the workspace taken, and has left a notice that should not wait.
static IS_OWED: AtomicBool = AtomicBool::new(false);
static IS_NEW_CHILD: AtomicBool = AtomicBool::new(false);
/// It rises whenever the table has grown.
pub static ACTIVITY: AtomicUsize = AtomicUsize::new(0);

fn params() -> Params {
    let settings = &config::get().settings;
    let is_on = board::IS_SWITCHED_OFF.load(Relaxed) == 0 && !Fact::Userfaultfd.holds() && !Fact::LocksMemory.holds();
    Params {
        sizes: host::sizes(),
        is_eager: settings.mode == Mode::Always,
        huge: is_on && host::allows_huge(),
        collapse: Fact::Collapses.holds(),
        batch: is_on && settings.prefault && Fact::Populates.holds(),
        is_unasked: Fact::HugeUnasked.holds(),
        frees_zeroes: Fact::FreesZeroes.holds(),
        copies_text: settings.text == Text::Copy,
        is_filtered: !scanner::is_direct(),
        floor: settings.floor,
        risk: settings.risk,
    }
}

/// A `site` says that the notice is the caller's own, and that the program's call has not returned.
pub fn apply(policy: &mut Policy, linux: &mut Linux, Notice { span, change, kind }: Notice, site: Option<usize>) {
    match change {
        Change::Mapped => policy.mapped(linux, span, kind, site),
        Change::Advised => policy.advised(span, kind),
        Change::Placed => policy.placed(linux, span, kind, site),
        Change::Found => policy.found(linux, span, kind),
        Change::Reserved => policy.reserved(span),
        Change::Committed => policy.committed(linux, span, site),
        Change::Unmapped => policy.unmapped(linux, span, site.is_some()),
        Change::Detached => policy.detached(span.start),
        Change::Discarded => policy.discarded(linux, span),
        Change::Trimmed => policy.trimmed(linux),
        Change::WantsHuge | Change::WantsSmall => policy.advised_by_program(span, change == Change::WantsHuge),
        Change::Claimed | Change::Interleaved => policy.claimed(linux, span, change == Change::Interleaved),
    }
}

/// Takes in a bounded number of notices, so that other threads cannot keep it at work. It stops at one about `moved`,
/// which can only be news of that range's next user, and returns it.
fn read_inbox(policy: &mut Policy, linux: &mut Linux, moved: Span) -> Option<Notice> {
    for notice in core::iter::from_fn(inbox::pop).take(2 * inbox::SLOTS) {
        if notice.span.overlaps(moved) {
            return Some(notice);
        }
        apply(policy, linux, notice, None);
    }
    let (is_lost, mut rest) = (inbox::take_lost()?, Span::ALL);
    while let Some(region) = policy.regions.next(&mut rest, |it| it.kind != Kind::Text) {
        let blocks = (region.span.start / LEAST_HUGE..region.span.end.div_ceil(LEAST_HUGE)).take(1 << 16);
        for start in blocks.map(|index| index * LEAST_HUGE).filter(|&start| is_lost(start)) {
            policy.lost(linux, Span::at(start, LEAST_HUGE));
        }
    }
    None
}

/// The caller is in the workspace. Its `work` concerns a mapping that has `moved` away from there, if one has.
fn stay<T>(role: Role, moved: Span, work: impl FnOnce(&mut Policy, &mut Linux) -> T) -> Option<T> {
    if !process::is_active() {
        return None;
    }
    let mut engine = ENGINE.try_lock()?;
    let Engine { policy, limits, has_begun, spent, watcher_time, unwanted_for } = &mut *engine;
    if IS_NEW_CHILD.load(Relaxed) {
        IS_NEW_CHILD.store(false, Relaxed);
        (*spent, *watcher_time) = (0, 0);
        policy.become_child();
    }
    let is_watcher = role == Role::Watcher;
    let (scanner, started) = (Scanner::new(is_watcher), is_watcher.then_some(*watcher_time));
    if !*has_begun && scanner.may_open() {
        policy.history = ledger::read();
    }
    let mut linux =
        Linux { scanner, limits, round: (role == Role::Hook).then_some(round), spent: *spent, started, now: None };
    policy.params = params();
    policy.is_watched = watcher::is_running();
    *has_begun = true;
    IS_OWED.store(false, SeqCst);
    let before = policy.regions.totals;

    let later = read_inbox(policy, &mut linux, moved);
    let result = work(policy, &mut linux);
    if let Some(notice) = later {
        apply(policy, &mut linux, notice, None);
    }

    if let Some(started) = linux.started {
        let now = task::thread_time();
        *spent += (now - started).max(0);
        *watcher_time = if is_watcher { now } else { *watcher_time };
    }
    if !policy.is_watched {
        // The next watcher's clock starts again.
        (*watcher_time, *unwanted_for) = (0, 0);
    }
    let after = policy.regions.totals;
    ACTIVITY.fetch_add(usize::from(after.mapped > before.mapped || after.touched > before.touched), Relaxed);
    board::update(policy, *spent);
    Some(result)
}

/// Does `work` and then the guard's, unless another thread is at work.
pub fn visit<T>(work: impl FnOnce(&mut Policy, &mut Linux) -> T) -> Option<T> {
    let result = workspace::enter(|| {
        stay(Role::Hook, Span::default(), |policy, linux| {
            let result = work(policy, linux);
            policy.settle(linux);
            result
        })
    });
    if result.is_some() && IS_OWED.load(SeqCst) {
        catch_up();
    }
    result?
}

/// Has the notices taken in: now, or by the thread that is at work.
#[inline(never)]
pub fn catch_up() {
    const MOST_STAYS: usize = 4;
    IS_OWED.store(true, SeqCst);
    for _ in 0..MOST_STAYS {
        let stayed = workspace::enter(|| stay(Role::Hook, Span::default(), |policy, linux| policy.settle(linux)));
        if stayed.is_none() || !IS_OWED.load(SeqCst) {
            return;
        }
    }
}

/// Does `work` in a pause of the caller's own. It starts no watcher.
pub fn visit_in_pause<T>(moved: Span, work: impl FnOnce(&mut Policy, &mut Linux) -> T) -> Option<T> {
    workspace::enter_in_pause(|| stay(Role::Guest, moved, work))?
}

/// Shows the policy to a caller that is in the workspace already.
pub fn inspect<T>(ask: impl FnOnce(&Policy, Figures) -> T) -> Option<T> {
    stay(Role::Guest, Span::default(), |policy, linux| policy.refresh(linux));
    ENGINE.try_lock().map(|engine| ask(&engine.policy, Figures::of(&engine.policy, engine.spent)))
}

fn round(must_leave: bool) -> Option<Nanos> {
    let next = workspace::enter(|| {
        let (nap, is_wanted) =
            stay(Role::Watcher, Span::default(), |policy, linux| (policy.round(linux), policy.wants_watcher()))?;
        let mut engine = ENGINE.try_lock()?;
        engine.unwanted_for = if is_wanted { 0 } else { engine.unwanted_for + nap };
        if engine.unwanted_for < LINGER && !must_leave {
            return Some(if IS_OWED.load(SeqCst) { 0 } else { nap });
        }
        drop(engine);
        watcher::leave();
        stay(Role::Watcher, Span::default(), |policy, linux| policy.do_without_watcher(linux));
        None
    });
    next.unwrap_or(Some(MILLISECOND))
}

/// Most children exec at once, so the rest waits for a visit. If another thread was remapping during the fork, the
/// engine stays locked, and the child is served no further.
pub fn after_fork_in_child() {
    inbox::after_fork_in_child();
    IS_NEW_CHILD.store(true, Relaxed);
}
