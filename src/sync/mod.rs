//! The protocols between threads, whole: with their waits, which never time out. `nap` sleeps a moment, and returns
//! false only where the awaited thread does not exist, as in the child of a fork that we did not see.
//!
//! They reach atomics only through this module, so that `tests/protocols.rs` can build the same files on a model
//! checker's.

mod claim;
mod gate;
mod ring;

use core::sync::atomic;

pub use claim::Claim;
pub use gate::Gate;
pub use ring::Ring;
