//! The library behind `libhugeshim.so`. `docs/internals.md` explains how it works.
//!
//! The modules are layers, and each uses only those above it. The C entry points exist only in the preload build,
//! so linking this crate into the launcher or a test interposes nothing.
#![cfg_attr(not(test), no_std)]
#![cfg_attr(not(preload), allow(dead_code, unused_imports, reason = "the entry points are the only callers"))]
#![cfg_attr(not(test), deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod units;

#[macro_use]
mod sys;
pub use sys::pages::Census;
pub use sys::room::{Limit, each_limit_of};
pub use sys::{parse, thp};

#[cfg(not(pool))]
mod sync;

pub mod settings;

#[cfg(not(pool))]
mod process;

#[cfg(not(pool))]
#[allow(clippy::new_without_default, reason = "a static needs a `const fn`")]
pub mod policy;
#[cfg(not(pool))]
pub use policy::margin;

#[cfg(not(pool))]
mod engine;

#[cfg(not(pool))]
mod mechanisms;

#[cfg(not(pool))]
mod report;
#[cfg(not(any(preload, pool)))]
pub use engine::board::Figures;
#[cfg(not(any(preload, pool)))]
pub use report::live::Live;
#[cfg(not(pool))]
pub use report::reasons::{HELD_BACK, REFUSED};

#[cfg(preload)]
mod entry;

// `libhugeshim-pool.so` has only `units`, `sys` and `settings` in common with the library.
#[cfg(pool)]
mod pool;
