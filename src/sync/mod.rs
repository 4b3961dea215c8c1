//! The protocols between threads. None makes a system call or waits: callers poll.
//!
//! They reach atomics only through this module, so that `tests/protocols.rs` can build the same files on a model
//! checker's.

mod claim;
mod gate;
mod phase;
mod ring;

use core::sync::atomic;

pub use claim::Claim;
pub use gate::Gate;
pub use phase::{Duty, Phase};
pub use ring::Ring;
