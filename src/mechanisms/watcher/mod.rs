//! The watcher (`HUGESHIM_WATCH`): a thread that visits the engine while large memory fills with no call to any hook.
//!
//! It is a raw `clone`, since a pthread would end glibc's single-thread fast paths for good. It takes no signals, has
//! descriptors of its own, and never calls libc. [`super::lifecycle`] stops it before calls that would notice it.

mod round;

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use round::Round;

use super::mapping::shared;
use super::settings;
use crate::engine::{self, Visit};
use crate::policy::params::LEAST_WATCHED;
use crate::process::{host, tasks};
use crate::sync::{Duty, Phase};
use crate::sys::{file, parse, task, thread};
use crate::units::{KIB, MILLISECOND, Nanos, SECOND};

/// With nothing to watch it stays this long, since programs that free a large block often allocate another.
const LINGER: Nanos = 20 * MILLISECOND;
/// After a nap this long, it checks that the program still has threads.
const LONG_NAP: Nanos = 50 * MILLISECOND;
/// Stopping and starting it takes 0.3 ms. It is started once in this time, and a few times more in a burst.
const START_PERIOD: Nanos = 50 * MILLISECOND;
const START_BURST: Nanos = 6;
/// Waits of a second each for it to end. They are bounded because a debugger may be holding it.
const MOST_WAITS: usize = 5;

static PHASE: Phase = Phase::new();
/// The kernel clears this when the thread no longer uses its stack.
static LIVE_TID: AtomicU32 = AtomicU32::new(0);
static LAST_TID: AtomicU32 = AtomicU32::new(0);
static ENDED_AT: AtomicI64 = AtomicI64::new(0);
static NEXT_START: AtomicI64 = AtomicI64::new(0);
static UNAVAILABLE: AtomicBool = AtomicBool::new(false);
/// It was stopped at work, and is to come back when the program next waits.
#[unsafe(link_section = ".data")]
static IS_OWED: AtomicBool = AtomicBool::new(false);

#[repr(align(16))]
struct Stack(UnsafeCell<[u8; 64 * KIB]>);
// SAFETY: only the one live watcher uses it.
unsafe impl Sync for Stack {}
static STACK: Stack = Stack(UnsafeCell::new([0; _]));

/// Starts the watcher if there is enough for it to do, or wakes it for `new` bytes.
pub fn request(visit: &Visit, new: usize) {
    let is_gone = PHASE.is_gone();
    let is_wanted = || {
        let ask = engine::inspect(|it, params| it.wants_watcher(params) && (is_gone || it.is_solvent(params)));
        ask == Some(true) && (!is_gone || may_start())
    };
    let is_possible = settings().watch && !host::is_confined() && !UNAVAILABLE.load(Relaxed);
    if is_possible && (is_gone || new >= LEAST_WATCHED) && is_wanted() {
        match PHASE.notify() {
            Duty::Start => start(visit),
            Duty::Wake => task::wake(PHASE.futex().0),
            Duty::Nothing => {}
        }
    }
}

fn may_start() -> bool {
    let (now, next) = (task::wall_time(), NEXT_START.load(Relaxed));
    let is_early = next - now > (START_BURST - 1) * START_PERIOD && !shared::is_scanned_here();
    IS_OWED.store(is_early, Relaxed);
    // A vfork child shares these variables, but its thread would not be ours.
    let may = !is_early && round::may_run() && tasks::is_owner();
    may.then(|| NEXT_START.store(next.clamp(now, now + START_BURST * START_PERIOD) + START_PERIOD, Relaxed)).is_some()
}

/// Brings back a watcher that was stopped at work.
#[inline]
pub fn resume() {
    if IS_OWED.load(Relaxed) && IS_OWED.swap(false, Relaxed) {
        engine::enter().inspect(|visit| request(visit, 0));
    }
}

pub fn is_running() -> bool {
    !PHASE.is_gone()
}

/// Starts no watcher again.
pub fn retire() {
    UNAVAILABLE.store(true, Relaxed);
}

fn start(visit: &Visit) {
    visit.start_clock();
    // The last watcher may be in its final system call.
    let stack_is_free = task::wait_until(|| LIVE_TID.load(SeqCst) == 0);
    // SAFETY: the phase lets in one starter, the last thread has left the stack, and `main` uses no thread-local.
    match stack_is_free.then(|| unsafe { thread::spawn(STACK.0.get().add(1) as usize, &LIVE_TID, main) }) {
        Some(Ok(tid)) => {
            LAST_TID.store(tid as u32, SeqCst);
        }
        _ => {
            retire();
            PHASE.end();
        }
    }
}

/// Ends the watcher, and waits until the kernel no longer counts it. Returns whether it was at work.
/// Call it only during a pause, so that nobody starts another.
pub fn stop() -> bool {
    let tid = LAST_TID.load(SeqCst);
    if tid == 0 || !tasks::is_owner() {
        return false;
    }
    let (was_at_work, pid) = (PHASE.stop(), task::pid());
    task::wake(PHASE.futex().0);
    // One that left by itself may have done so long ago, and its ID may be another thread's by now.
    if was_at_work || LIVE_TID.load(SeqCst) != 0 || task::wall_time() - ENDED_AT.load(SeqCst) < LONG_NAP {
        // It is bound to end, but a loaded or stopped process can outlast one wait.
        let _ = (0..MOST_WAITS).any(|_| task::wait_until(|| !task::thread_exists(pid, tid)));
        task::await_departures();
    }
    let _ = LAST_TID.compare_exchange(tid, 0, SeqCst, SeqCst);
    IS_OWED.fetch_or(was_at_work, Relaxed);
    was_at_work
}

pub fn after_fork_in_child() {
    // Reading first saves copying the page in the usual case.
    if NEXT_START.load(Relaxed) != 0 {
        PHASE.end();
        [&LIVE_TID, &LAST_TID].into_iter().for_each(|word| word.store(0, SeqCst));
        NEXT_START.store(0, Relaxed);
    }
}

extern "C" fn main(_: usize) -> ! {
    thread::set_name(c"hugeshim");
    let status = watch();
    ENDED_AT.store(task::wall_time(), SeqCst);
    thread::exit(status)
}

/// Returns the thread's exit status, once it has ended the phase.
fn watch() -> usize {
    let (mut round, mut unwanted_for, (futex, asleep)) = (Round::first(), 0, PHASE.futex());
    loop {
        if PHASE.take_news() {
            round.hurry();
        }
        let nap = if unwanted_for > 0 { round.nap.min(LINGER) } else { round.nap };
        task::wait(futex, asleep, nap);
        let is_checked = nap >= LONG_NAP && !PHASE.is_stopping();
        let last_status = is_checked.then(status_if_last).flatten();
        if PHASE.is_stopping() || last_status.is_some() || is_checked && !round::may_run() {
            PHASE.end();
            return last_status.unwrap_or(0);
        }
        unwanted_for = if round.run() { 0 } else { unwanted_for + nap };
        if unwanted_for >= LINGER && PHASE.try_end() {
            return status_if_last().unwrap_or(0);
        }
    }
}

/// If the program's threads have all ended by raw system calls, the status with which the process should end.
fn status_if_last() -> Option<usize> {
    const STATE: usize = 3;
    const THREADS: usize = 20;
    const EXIT_CODE: usize = 52;
    file::find(c"/proc/self/stat", |line| {
        let field = |field| parse::stat_field(line, field);
        (field(STATE)? == b"Z" && field(THREADS)? == b"2").then(|| parse::number(field(EXIT_CODE)?, 0))?
    })
    .map(|status| status >> 8)
}
