//! The watcher (`HUGESHIM_WATCH`): a thread that ticks the scan while some memory is on probation.
//!
//! It is a raw `clone`, since a pthread would end glibc's single-thread fast paths for good. It takes no signals, has
//! descriptors of its own, and never calls libc. [`super::lifecycle`] stops it around calls that it would disturb.

mod round;

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use round::Round;

use super::{image, settings};
use crate::process::{self, State, host};
use crate::promoter::{self, BOOKS, Promoter};
use crate::sys::{file, parse, task};
use crate::units::{KIB, MILLISECOND, Nanos};

/// Fewer blocks than this are left to the ticks on slow paths.
const LEAST_WATCHED: usize = 4;
/// With nothing to watch it stays this long, since programs that free a large block often allocate another.
const LINGER: Nanos = 20 * MILLISECOND;
/// A little less than a program takes to fill the default floor.
const FIRST_NAP: Nanos = 2 * MILLISECOND;
/// With only a few blocks to watch, it leaves once its naps have grown this long.
const IDLE_NAP: Nanos = 50 * MILLISECOND;
/// Waits of a second each for it to end. They are bounded because a debugger may be holding it.
const MOST_WAITS: usize = 5;

const GONE: u32 = 0;
const RUNNING: u32 = 1;
/// Running, and there is news: it must not leave, or nap for long.
const SUMMONED: u32 = 2;
const STOPPING: u32 = 3;

static PHASE: AtomicU32 = AtomicU32::new(GONE);
/// The kernel clears this when the thread no longer uses its stack.
static LIVE_TID: AtomicU32 = AtomicU32::new(0);
static LAST_TID: AtomicU32 = AtomicU32::new(0);
static PID: AtomicU32 = AtomicU32::new(0);
static UNAVAILABLE: AtomicBool = AtomicBool::new(false);
/// How many blocks were on probation when it last looked.
static SEEN: AtomicUsize = AtomicUsize::new(0);

#[repr(align(16))]
struct Stack(UnsafeCell<[u8; 64 * KIB]>);
// SAFETY: only the one live watcher uses it.
unsafe impl Sync for Stack {}
static STACK: Stack = Stack(UnsafeCell::new([0; _]));

pub fn is_running() -> bool {
    LIVE_TID.load(SeqCst) != 0 && PID.load(Relaxed) == task::pid()
}

/// Starts or wakes the watcher, if there is enough for it to do.
pub fn summon(promoter: &Promoter) {
    let phase = PHASE.load(SeqCst);
    let news = BOOKS.table.watched().saturating_sub(if phase == GONE { 0 } else { SEEN.load(Relaxed) });
    let is_wanted = news >= LEAST_WATCHED && (phase == GONE || promoter.is_solvent())
        || phase == GONE && image::watcher_nap().is_some();
    if !is_wanted || !settings().watch || host::is_confined() || UNAVAILABLE.load(Relaxed) {
        return;
    }
    match PHASE.fetch_update(SeqCst, SeqCst, |phase| (phase <= RUNNING).then_some(SUMMONED)) {
        Ok(GONE) => start(promoter),
        Ok(_) => task::wake(&PHASE),
        Err(_) => {}
    }
}

fn start(promoter: &Promoter) {
    promoter.start_meter();
    PID.store(task::pid(), Relaxed);
    // The last watcher may be in its final system call.
    let stack_is_free = task::wait_until(|| LIVE_TID.load(SeqCst) == 0);
    // SAFETY: the phase lets in one starter, the last thread has left the stack, and `main` uses no thread-local.
    match stack_is_free.then(|| unsafe { task::spawn(STACK.0.get().add(1) as usize, &LIVE_TID, main) }) {
        Some(Ok(tid)) => LAST_TID.store(tid as u32, SeqCst),
        _ => {
            UNAVAILABLE.store(true, Relaxed);
            PHASE.store(GONE, SeqCst);
        }
    }
}

/// Ends the watcher, and waits until the kernel no longer counts it. Returns whether it was at work.
/// Call it only during a pause, so that nobody starts another.
pub fn stop() -> bool {
    let (tid, pid) = (LAST_TID.load(SeqCst), PID.load(Relaxed));
    // A vfork child shares these variables, but not the thread.
    if tid == 0 || pid != task::pid() {
        return false;
    }
    let was_at_work = PHASE.fetch_update(SeqCst, SeqCst, |phase| (phase != GONE).then_some(STOPPING)).is_ok();
    task::wake(&PHASE);
    // One that left by itself may have done so long ago, and its ID may be another thread's by now.
    let is_recent = was_at_work || LIVE_TID.load(SeqCst) != 0 || is_named_as_ours(tid);
    if is_recent {
        // It is bound to end, but a loaded or stopped process can outlast one wait.
        let _ = (0..MOST_WAITS).any(|_| task::wait_until(|| !task::thread_exists(pid, tid)));
        task::await_departures();
    }
    LAST_TID.store(0, SeqCst);
    was_at_work
}

fn is_named_as_ours(tid: u32) -> bool {
    use core::fmt::Write;
    let mut path = crate::sys::text::Buffer::<48>::new();
    let _ = write!(path, "/proc/self/task/{tid}/comm");
    path.whole().and_then(|path| file::find(path, |name| Some(name == NAME.to_bytes()))) == Some(true)
}

pub fn after_fork_in_child() {
    // Reading first saves copying the page in the usual case.
    if PID.load(Relaxed) != 0 {
        [&PHASE, &LIVE_TID, &LAST_TID, &PID].into_iter().for_each(|word| word.store(0, SeqCst));
    }
}

const NAME: &core::ffi::CStr = c"hugeshim";

extern "C" fn main() -> ! {
    task::name_thread(NAME);
    let status = if task::leave_descriptors().is_ok() {
        watch()
    } else {
        UNAVAILABLE.store(true, Relaxed);
        PHASE.store(GONE, SeqCst);
        0
    };
    task::exit_thread(status)
}

/// Returns the thread's exit status, once it has set the phase to `GONE`.
fn watch() -> usize {
    let mut round = Round::first();
    let mut unwanted_for = 0;
    loop {
        if PHASE.compare_exchange(SUMMONED, RUNNING, SeqCst, SeqCst).is_ok() {
            round.restart(if BOOKS.was_past_floor() { FIRST_NAP / 2 } else { FIRST_NAP });
        }
        let watched = BOOKS.table.watched();
        SEEN.store(watched, Relaxed);
        let has_blocks = watched >= LEAST_WATCHED || watched > 0 && round.nap < IDLE_NAP;
        let is_wanted = process::state() == State::Active && (has_blocks || image::watcher_nap().is_some());
        if unwanted_for >= LINGER && !is_wanted && PHASE.compare_exchange(RUNNING, GONE, SeqCst, SeqCst).is_ok() {
            return status_if_last().unwrap_or(0);
        }
        // With no block to watch, only the passes over the text remain, and they are far apart.
        let nap = if has_blocks { round.nap } else { image::watcher_nap().unwrap_or(round.nap.max(LINGER / 2)) };
        task::wait(&PHASE, RUNNING, nap);
        unwanted_for = if is_wanted { 0 } else { unwanted_for + nap };
        let last_status = (nap >= IDLE_NAP && PHASE.load(SeqCst) != STOPPING).then(status_if_last).flatten();
        if PHASE.load(SeqCst) == STOPPING || last_status.is_some() {
            PHASE.store(GONE, SeqCst);
            return last_status.unwrap_or(0);
        }
        if let Some(promoter) = promoter::enter() {
            round.run(&promoter, nap);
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
