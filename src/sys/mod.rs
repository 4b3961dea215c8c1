//! The edge of the library: system calls, /proc and /sys, and the dynamic linker's tables.
#![allow(unsafe_code)]

#[macro_use]
mod interpose;

pub mod bpf;
pub mod chunk;
pub mod file;
pub mod foreign;
pub mod link;
pub mod memory;
pub mod pages;
pub mod parse;
pub mod pool_tally;
pub mod raw;
pub mod room;
pub mod task;
pub mod text;
pub mod thp;
pub mod thread;

pub use raw::{Errno, Result};

#[cfg(test)]
mod tests;
