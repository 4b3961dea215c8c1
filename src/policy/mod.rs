//! The policy: advise first, and withdraw on evidence.
//!
//! It has no globals, and reaches the kernel and the clock only through [`Kernel`], so it is tested against a model.
//! Each file uses only those listed before it.

pub mod params;

mod regions;

mod room;

mod kernel;

mod state;

mod looks;

mod collapse;

mod guard;

mod sites;

mod serve;

mod release;

pub use kernel::{Family, Kernel, Usage};
pub use params::Params;
pub use regions::{Advice, Kind, Refusal, Region, Regions, State};
pub use room::{Room, margin};
pub use state::{Backing, Costs, History, Policy, SITES};

#[cfg(test)]
mod tests;
