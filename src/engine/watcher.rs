//! The watcher (`HUGESHIM_WATCH`): a thread that does the guard's rounds while the program calls no hook.
//!
//! It is a raw `clone`, since a pthread would end glibc's single-thread fast paths for good. It takes no signals, shares
//! the program's descriptors without using any, and has no thread-local storage.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use crate::process::{config, host, tasks};
use crate::sys::{Errno, file, memory, parse, task, thread};
use crate::units::{KIB, MILLISECOND, Nanos};

/// Does one round, and returns the next nap, or nothing once it has called [`leave`]. With `true`, it must leave.
pub type Round = fn(bool) -> Option<Nanos>;

/// Stopping and starting it takes 0.3 ms. It is started once in this time, and a few times more in a burst.
const START_PERIOD: Nanos = 50 * MILLISECOND;
const START_BURST: Nanos = 7;
/// It checks this often that the program's first thread is still there.
const CHECK_PERIOD: Nanos = 20 * MILLISECOND;

const ASLEEP: u32 = 0;
const WOKEN: u32 = 1;
const STOPPED: u32 = 2;
static ORDER: AtomicU32 = AtomicU32::new(ASLEEP);
/// It changes only in the workspace, or in a pause.
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
/// The kernel clears this when the thread no longer uses its stack.
static LIVE_TID: AtomicU32 = AtomicU32::new(0);
static LAST_TID: AtomicU32 = AtomicU32::new(0);
static ENDED_AT: AtomicI64 = AtomicI64::new(0);
static NEXT_START: AtomicI64 = AtomicI64::new(0);
static IS_RETIRED: AtomicBool = AtomicBool::new(false);
static HAS_FORKED: AtomicBool = AtomicBool::new(false);

#[repr(align(16))]
struct Stack(UnsafeCell<[u8; 8 * KIB]>);
// SAFETY: only the one live watcher uses it.
unsafe impl Sync for Stack {}
static STACK: Stack = Stack(UnsafeCell::new([0; _]));

pub fn is_running() -> bool {
    IS_RUNNING.load(SeqCst)
}

/// Starts no watcher again.
pub fn retire() {
    IS_RETIRED.store(true, Relaxed);
}

/// Starts or wakes the watcher, and returns whether there is one. The caller is in the workspace.
pub fn summon(round: Round, has_shared: bool) -> bool {
    if is_running() {
        if ORDER.compare_exchange(ASLEEP, WOKEN, SeqCst, SeqCst).is_ok() {
            task::wake(&ORDER);
        }
        return true;
    }
    if !config::get().settings.watch || host::is_confined() || IS_RETIRED.load(Relaxed) {
        return false;
    }
    let (now, next) = (task::wall_time(), NEXT_START.load(Relaxed));
    // A forked child would get its parent-death signal once more, for a thread that it does not know of. Only shared
    // memory, which the children fill, is worth that. A `vfork` child shares these variables, but not our threads.
    let spares_children = || has_shared || tasks::is_threaded() || !HAS_FORKED.load(Relaxed) || !task::has_children();
    if next - now > (START_BURST - 1) * START_PERIOD || !spares_children() || !tasks::is_owner() {
        return false;
    }
    NEXT_START.store(next.max(now) + START_PERIOD, Relaxed);
    // The last watcher has left the workspace, and may be in its final system calls.
    while LIVE_TID.load(SeqCst) != 0 {
        task::nap();
    }
    ORDER.store(ASLEEP, SeqCst);
    tasks::HAS_WATCHER.store(true, SeqCst);
    // SAFETY: the workspace lets in one starter, the last thread has left the stack, and `main` uses no thread-local.
    match unsafe { thread::spawn(STACK.0.get().add(1) as usize, &LIVE_TID, main, round as usize) } {
        Ok(tid) => {
            LAST_TID.store(tid as u32, SeqCst);
            IS_RUNNING.store(true, SeqCst);
        }
        Err(_) => retire(),
    }
    is_running()
}

/// For a stop that the program has paid for many times over, by starting a process.
pub fn forgive_a_start() {
    NEXT_START.fetch_sub(START_PERIOD, Relaxed);
}

/// For the watcher itself, in the workspace.
pub fn leave() {
    IS_RUNNING.store(false, SeqCst);
}

/// Ends the watcher, and waits until the kernel no longer counts it. Returns whether it was at work.
/// Call it only during a pause, so that nobody starts another.
pub fn stop() -> bool {
    /// A debugger can keep a thread that has ended, and its ID may even be another thread's by now.
    const MOST_POLLS: usize = 50_000;
    let tid = LAST_TID.load(SeqCst);
    if tid == 0 || !tasks::is_owner() {
        return false;
    }
    ORDER.store(STOPPED, SeqCst);
    task::wake(&ORDER);
    while LIVE_TID.load(SeqCst) != 0 {
        task::nap();
    }
    if is_running() || task::wall_time() - ENDED_AT.load(SeqCst) < START_PERIOD {
        let mut polls = 0;
        while polls < MOST_POLLS && task::thread_exists(task::pid(), tid) {
            task::nap();
            polls += 1;
        }
        task::await_departures();
    }
    LAST_TID.store(0, SeqCst);
    IS_RUNNING.swap(false, SeqCst)
}

pub fn note_fork() {
    HAS_FORKED.store(true, Relaxed);
}

pub fn after_fork_in_child() {
    IS_RUNNING.store(false, SeqCst);
    HAS_FORKED.store(false, Relaxed);
    LIVE_TID.store(0, SeqCst);
    LAST_TID.store(0, SeqCst);
    NEXT_START.store(0, Relaxed);
}

extern "C" fn main(round: usize) -> ! {
    // SAFETY: `summon` has passed a `Round`.
    let round = unsafe { core::mem::transmute::<usize, Round>(round) };
    thread::set_name(c"hugeshim");
    if !host::is_filtered() {
        thread::leave_real_time();
    }
    let (mut nap, mut unchecked) = (MILLISECOND, 0);
    loop {
        if nap > 0 {
            task::wait(&ORDER, ASLEEP, nap);
        }
        if ORDER.compare_exchange(WOKEN, ASLEEP, SeqCst, SeqCst) == Err(STOPPED) {
            break;
        }
        unchecked = if unchecked >= CHECK_PERIOD { 0 } else { unchecked + nap };
        // A program that ends its threads by its own instructions would leave the process to us.
        if unchecked >= CHECK_PERIOD && has_first_thread_ended() {
            retire();
        }
        let Some(next) = round(IS_RETIRED.load(Relaxed)) else { break };
        nap = next;
    }
    ENDED_AT.store(task::wall_time(), SeqCst);
    thread::exit(orphaned_status().unwrap_or(0))
}

fn has_first_thread_ended() -> bool {
    memory::gather(task::pid(), &[[ORDER.as_ptr() as usize, 1]], &mut [0]) == Err(Errno(libc::ESRCH))
}

/// A process ends with the status of its last thread. If the program's only thread has gone, no descriptor matters.
fn orphaned_status() -> Option<usize> {
    const EXIT_CODE: usize = 52;
    if tasks::is_threaded() || !has_first_thread_ended() {
        return None;
    }
    Some(file::find(c"/proc/self/stat", |line| parse::number(parse::stat_field(line, EXIT_CODE)?, 0))? >> 8)
}
