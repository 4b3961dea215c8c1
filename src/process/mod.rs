//! The shim's standing in this process: its settings, what the host allows, and whether it may work right now.
//!
//! Reading the settings makes no system call. The host is read only when a mechanism first asks for a [`Permit`],
//! which a small process never does.

pub mod config;
pub mod host;
pub mod sandbox;

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

use crate::sys::task;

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
    ThpNever,
    ThpDisabled,
    ThpUnavailable,
    Sanitizer,
    Userfaultfd,
    NotGlibc,
    /// A seccomp filter may forbid any call of ours.
    Sealed,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unset | Self::Busy | Self::Dormant | Self::Active => "active",
            Self::Off => "off",
            Self::Skipped => "skipped",
            Self::ThpNever => "thp-never",
            Self::ThpDisabled => "thp-disabled",
            Self::ThpUnavailable => "thp-unavailable",
            Self::Sanitizer => "sanitizer",
            Self::Userfaultfd => "userfaultfd",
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
static STATE: AtomicU8 = AtomicU8::new(State::Unset as u8);
/// Permits in use. Both counts can be cleared while they are held, so neither goes below zero.
static WORKING: AtomicUsize = AtomicUsize::new(0);
static PAUSES: AtomicUsize = AtomicUsize::new(0);
/// The process whose threads hold the permits. A child made by a raw `clone` inherits the count, but not the threads.
static OWNER: AtomicU32 = AtomicU32::new(0);
static FORKED: AtomicBool = AtomicBool::new(false);

fn count_down(count: &AtomicUsize) {
    let _ = count.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
}

#[inline]
#[allow(unsafe_code)]
pub fn state() -> State {
    // SAFETY: only `State` values are ever stored.
    unsafe { core::mem::transmute::<u8, State>(STATE.load(SeqCst)) }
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

/// The right to make system calls of our own. [`pause`] waits until none is held.
pub struct Permit(());

/// A permit, if the shim is active. A dormant shim reads the host first.
pub fn permit() -> Option<Permit> {
    let permit = configure().then(quiet_permit)??;
    if state() == State::Dormant && change_state(State::Dormant, State::Busy) {
        let state = host::read();
        if state == State::Active {
            OWNER.store(task::pid(), SeqCst);
        }
        change_state(State::Busy, state);
    }
    (state() == State::Active).then_some(permit)
}

/// A permit that holds even if the shim does nothing, as the report needs.
pub fn quiet_permit() -> Option<Permit> {
    WORKING.fetch_add(1, SeqCst);
    let permit = Permit(());
    (!is_paused() && state() != State::Sealed).then_some(permit)
}

impl Drop for Permit {
    fn drop(&mut self) {
        count_down(&WORKING);
    }
}

/// Long work checks this between steps, so that a pause does not wait for all of it.
pub fn is_paused() -> bool {
    PAUSES.load(SeqCst) > 0
}

/// Gives out no permit until [`resume`], and waits for those in use.
pub fn pause() {
    PAUSES.fetch_add(1, SeqCst);
    let is_idle = || WORKING.load(SeqCst) == 0;
    if is_idle() || state() == State::Sealed || ![0, task::pid()].contains(&OWNER.load(SeqCst)) {
        return;
    }
    // A signal handler may have jumped out of a hook, and its permit must not hold up every later pause.
    if !task::wait_until(is_idle) {
        WORKING.store(0, SeqCst);
    }
}

pub fn resume() {
    count_down(&PAUSES);
}

/// Whether this is a forked child, in which other libraries' locks may be held for ever.
pub fn is_forked() -> bool {
    FORKED.load(SeqCst)
}

/// The threads that held permits and pauses do not exist in a forked child.
pub fn after_fork_in_child() {
    WORKING.store(0, SeqCst);
    PAUSES.store(0, SeqCst);
    FORKED.store(true, SeqCst);
    change_state(State::Busy, State::Dormant);
    if state() == State::Active {
        OWNER.store(task::pid(), SeqCst);
    }
}
