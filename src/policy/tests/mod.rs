//! The policy against a model of the kernel, with seeded random programs.

mod model;

mod bounds;
mod gains;
mod table;
