//! The shim's place in this process: its settings, what the host allows, and whether it may work right now.
//!
//! Reading the settings makes no system call. The host is read when a mechanism first has work, which in a small process
//! is never, or else just before the program's first thread. Each file uses only those listed before it.

mod state;

pub mod tasks;

pub mod sandbox;

pub mod config;

pub mod host;

pub mod folios;

pub mod workspace;

pub mod heirs;

pub use state::{STATE, State, change_state, is_active, state};

use crate::sync::Gate;
use crate::sys::room;
use crate::sys::thread::Blocked;
use crate::units::MIB;

/// Address space that must stay free under `ulimit -v` and `-d`, far more than all our padding together.
const ADDRESS_SPACE_MARGIN: usize = 64 * MIB;

/// It counts the permits of a program with threads.
static PERMITS: Gate<{ usize::MAX }> = Gate::new();

/// Reads the settings, if that is possible and has not been done. Returns whether the shim is live.
#[inline(always)]
pub fn configure() -> bool {
    if state() == State::Unset && config::is_readable() && change_state(State::Unset, State::Busy) {
        let next = config::read();
        if config::get().reporting || config::get().settings.overrides_cleared_env {
            heirs::keep();
        }
        change_state(State::Busy, next);
    }
    matches!(state(), State::Dormant | State::Active)
}

/// Reads the host, if that is possible and has not been done. Returns whether the shim is active.
pub fn wake() -> bool {
    if configure() && state() == State::Dormant && !tasks::is_threaded() {
        workspace::enter(read_host);
    }
    is_active()
}

/// The caller is in the workspace, and may open files.
pub fn read_host() {
    if state() == State::Dormant {
        change_state(State::Dormant, host::read());
    }
}

/// Call it before a task starts that shares our variables.
pub fn before_sharing() {
    let may_ask = || host::read_filter().is_some() && !host::Fact::Lethal.holds();
    if configure() && !tasks::is_claimed() && !tasks::is_threaded() && workspace::enter(may_ask) == Some(true) {
        tasks::claim();
    }
}

/// The right to make a few system calls outside the workspace. Another thread installs no seccomp filter meanwhile.
pub struct Permit(Option<Blocked>);

pub fn permit() -> Option<Permit> {
    if !wake() {
        return None;
    } else if !tasks::is_threaded() {
        return Some(Permit(None));
    }
    let blocked = Blocked::interruptions().ok()?;
    if !PERMITS.enter() {
        return None;
    }
    let permit = Permit(Some(blocked));
    // Another thread may have installed a filter just before.
    if is_active() { Some(permit) } else { None }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.0.is_some() {
            PERMITS.leave();
        }
    }
}

/// Runs `call` while no thread holds a permit.
pub fn without_permits<T>(call: impl FnOnce() -> T) -> T {
    PERMITS.close(|| state() != State::Sealed && tasks::nap());
    let result = call();
    PERMITS.open();
    result
}

/// Whether we may map any amount that the program did not ask for. Limits can be lowered at any time.
pub fn is_unlimited() -> bool {
    !host::Fact::LocksMemory.holds() && permit().is_some_and(|_permit| room::address_space_limits() == [usize::MAX; 2])
}

/// Whether we may map `len` bytes that the program did not ask for.
pub fn can_spare(len: usize) -> bool {
    let may_read = || is_active() && !host::Fact::LocksMemory.holds() && !tasks::is_threaded();
    let left = || workspace::enter(|| room::address_space_left(host::sizes()));
    is_unlimited() || may_read() && left() >= Some(len.saturating_add(ADDRESS_SPACE_MARGIN))
}

/// The threads that held permits and pauses do not exist in a forked child.
pub fn after_fork_in_child() {
    if tasks::is_threaded() {
        PERMITS.reset();
    }
    workspace::after_fork_in_child();
    tasks::after_fork_in_child(state() != State::Sealed);
    heirs::after_fork_in_child();
}
