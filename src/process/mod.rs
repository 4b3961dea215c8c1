//! The shim's place in this process: its settings, what the host allows, and whether it may work right now.
//!
//! Reading the settings makes no system call. The host is read only when a mechanism first asks for a [`Permit`],
//! which a small process never does.

pub mod config;
pub mod folios;
pub mod heirs;
pub mod host;
pub mod sandbox;
pub mod tasks;

use core::cell::Cell;
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::SeqCst;

use crate::sync::Gate;
use crate::sys::task;
use crate::sys::thread::Blocked;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    /// The settings have not been read, because libc has not published the environment yet.
    Unset,
    /// One thread is reading the settings or the host. The others just forward.
    Busy,
    /// The host has not been read.
    Dormant,
    Active,
    Off,
    Skipped,
    /// /proc cannot be read.
    Blind,
    Sanitizer,
    NotGlibc,
    /// A seccomp filter may forbid any call of ours.
    Sealed,
}

impl State {
    /// As the report gives it.
    pub fn name(self) -> &'static str {
        self.name_given(host::FACTS.load(SeqCst))
    }

    pub fn name_given(self, facts: u32) -> &'static str {
        match self {
            Self::Unset | Self::Busy | Self::Dormant | Self::Active => host::obstacle_in(facts).unwrap_or("active"),
            Self::Off => "off",
            Self::Skipped => "skipped",
            Self::Blind => "thp-unavailable",
            Self::Sanitizer => "sanitizer",
            Self::NotGlibc => "not-glibc",
            Self::Sealed => "seccomp",
        }
    }

    /// Whether the shim works, or may yet.
    pub fn is_live(self) -> bool {
        self as u8 <= Self::Active as u8
    }
}

/// The few variables that every process writes share the page that relocation has dirtied already.
#[allow(unsafe_code)]
#[unsafe(link_section = ".data")]
pub static STATE: AtomicU8 = AtomicU8::new(State::Unset as u8);
/// It counts permits, and is closed by the pauses that wait for them.
static GATE: Gate = Gate::new();
/// It is closed by every pause, and nobody enters it.
static PAUSES: Gate = Gate::new();

#[inline]
#[allow(unsafe_code)]
pub fn state() -> State {
    // SAFETY: only `State` values are ever stored.
    unsafe { core::mem::transmute::<u8, State>(STATE.load(SeqCst)) }
}

#[inline]
pub fn is_active() -> bool {
    state() == State::Active
}

pub fn change_state(from: State, to: State) -> bool {
    STATE.compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok()
}

/// Reads the settings, if that is possible and has not been done. Returns whether the shim is live.
#[inline(always)]
pub fn configure() -> bool {
    if state() == State::Unset && config::is_readable() && change_state(State::Unset, State::Busy) {
        change_state(State::Busy, config::read());
    }
    matches!(state(), State::Dormant | State::Active)
}

/// The right to make system calls of our own. No signal handler runs on its holder's thread, unless a filter may
/// forbid us to block signals, so none can jump out of our work or find it half done.
pub struct Permit {
    _blocked: Option<Blocked>,
}

/// A permit, if the shim is active. A dormant shim reads the host first.
pub fn permit() -> Option<Permit> {
    let permit = (configure() && tasks::has_stack_to_spare()).then(quiet_permit)??;
    if state() != State::Dormant || !change_state(State::Dormant, State::Busy) {
        return is_active().then_some(permit);
    }
    change_state(State::Busy, host::read());
    drop(permit);
    is_active().then(quiet_permit)?
}

/// A permit that holds even if the shim does nothing, as the report needs.
pub fn quiet_permit() -> Option<Permit> {
    let blocked = (is_active() && !host::is_filtered() && !is_paused()).then(Blocked::interruptions);
    enter_gate(blocked.and_then(Result::ok))
}

/// A permit for work that calls the program's allocator. A collector that stops threads by signal may have stopped the
/// holder of its lock, and then waits for us to take the signal too.
pub fn interruptible_permit() -> Option<Permit> {
    is_active().then(|| enter_gate(None))?
}

/// The same, for a call of the program's that would fail without it. It waits only for an [`exclude`] to end: a thread
/// that pauses for a fork may go on to wait for a lock that the caller holds.
pub fn await_permit() -> Option<Permit> {
    let permit = Cell::new(None);
    task::wait_until(|| {
        !is_active() || enter_in_pause(None).map(|it| permit.set(Some(it))).is_some() || !tasks::is_threaded()
    });
    permit.take()
}

fn enter_gate(blocked: Option<Blocked>) -> Option<Permit> {
    enter_in_pause(blocked).filter(|_| !is_paused())
}

fn enter_in_pause(_blocked: Option<Blocked>) -> Option<Permit> {
    GATE.enter().then(|| Permit { _blocked }).filter(|_| state() != State::Sealed)
}

impl Drop for Permit {
    fn drop(&mut self) {
        GATE.leave();
    }
}

/// Long work checks this between steps, so that a pause does not wait for all of it.
pub fn is_paused() -> bool {
    PAUSES.is_closed()
}

/// Starts no work of ours until [`resume`].
pub fn pause() {
    PAUSES.close();
}

pub fn resume() {
    PAUSES.open();
}

/// A pause, until [`readmit`], in which no thread holds a permit. It waits for the program's other threads.
pub fn exclude() {
    pause();
    GATE.close();
    let may_wait = || state() != State::Sealed && tasks::is_threaded() && tasks::is_owner();
    if !GATE.is_empty() && may_wait() && !task::wait_until(|| GATE.is_empty()) {
        GATE.evict();
    }
}

pub fn readmit() {
    GATE.open();
    resume();
}

/// The threads that held permits and pauses do not exist in a forked child.
pub fn after_fork_in_child() {
    GATE.reset();
    PAUSES.reset();
    change_state(State::Busy, State::Dormant);
    tasks::after_fork_in_child();
    heirs::after_fork_in_child();
}
