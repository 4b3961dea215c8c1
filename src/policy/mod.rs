//! The policy: advise first, and withdraw on evidence.
//!
//! It has no globals, and reaches the kernel and the clock only through [`Kernel`], so it is tested against a model.
//! Each file uses only those listed before it.

pub mod params;

mod region;

mod table;

mod room;

mod kernel;

mod state;

mod looks;

mod samples;

mod collapse;

mod advice;

mod restraint;

mod children;

mod guard;

mod sites;

mod serve;

mod release;

mod remap;

pub use kernel::{Family, Kernel, Usage};
pub use params::Params;
pub use region::{Advice, Kind, Refusal, Region, State};
pub use room::{Room, margin};
pub use state::{Backing, Costs, History, Policy, SITES};
pub use table::Regions;

#[cfg(test)]
mod tests;
