//! Whether the shim works in this process.
#![allow(unsafe_code)]

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::SeqCst;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum State {
    /// The settings have not been read, because libc has not published the environment yet.
    Unset,
    /// One thread is reading the settings. The others just forward.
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
    /// Whether the shim works, or may yet.
    pub fn is_live(self) -> bool {
        self as u8 <= Self::Active as u8
    }

    /// Whether the settings can be used, and our calls made.
    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Unset | Self::Busy | Self::Sealed)
    }
}

/// The few variables that every process writes share the page that relocation has dirtied already.
#[unsafe(link_section = ".data")]
pub static STATE: AtomicU8 = AtomicU8::new(State::Unset as u8);

#[inline]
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
