//! The one stack on which the shim does its work, one thread at a time. So a hook needs little of the caller's, and
//! what the work keeps needs no other lock. No signal handler runs on it, or jumps out of it.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::SeqCst;

use super::state::{State, state};
use super::{host, tasks};
use crate::sync::Gate;
use crate::sys::thread::{self, Blocked};
use crate::units::KIB;

/// The deepest work, a report, takes about a third of this.
struct Stack(UnsafeCell<[u8; 48 * KIB]>);
// SAFETY: only the thread that is inside the gate uses it.
unsafe impl Sync for Stack {}

static STACK: Stack = Stack(UnsafeCell::new([0; _]));
static GATE: Gate<1> = Gate::new();

/// A filter may forbid blocking signals, but not one that lets the program have handlers or threads.
fn block_signals() -> Option<Option<Blocked>> {
    let is_needed = !host::is_filtered() || tasks::HAS_HANDLER.load(SeqCst) || tasks::has_company();
    match state() {
        State::Sealed => None,
        _ if is_needed => Blocked::interruptions().ok().map(Some),
        _ => Some(None),
    }
}

fn run<T>(enter: impl FnOnce() -> bool, work: impl FnOnce() -> T) -> Option<T> {
    let _blocked = block_signals()?;
    if !enter() {
        return None;
    }
    let result = match state() {
        State::Sealed => None,
        // SAFETY: the gate lets in one thread, and that runs no handler which could come here again.
        _ => unsafe { thread::on_stack(STACK.0.get().add(1) as usize, work) },
    };
    GATE.leave();
    result
}

/// Runs `work`, unless another thread is at work or has paused the shim.
pub fn enter<T>(work: impl FnOnce() -> T) -> Option<T> {
    if GATE.is_free() { run(|| GATE.enter(), work) } else { None }
}

/// The same in a pause of the caller's own. The work that it may wait for never waits for the program.
pub fn enter_in_pause<T>(work: impl FnOnce() -> T) -> Option<T> {
    run(|| GATE.enter_anyway(tasks::nap), work)
}

/// Waits for the work under way, and starts no more until [`resume`].
pub fn pause() {
    GATE.close(|| state() != State::Sealed && tasks::nap());
}

pub fn resume() {
    GATE.open();
}

pub fn in_pause<T>(call: impl FnOnce() -> T) -> T {
    pause();
    let result = call();
    resume();
    result
}

/// The same for a call that does not pass the signal mask on. A handler that jumped out would never end the pause.
pub fn in_quiet_pause<T>(call: impl FnOnce() -> T) -> T {
    let _blocked = block_signals();
    in_pause(call)
}

pub(super) fn after_fork_in_child() {
    // A handler that we did not know of may have forked in the middle of this thread's own work.
    if tasks::has_company() { GATE.reset() } else { GATE.open() }
}
