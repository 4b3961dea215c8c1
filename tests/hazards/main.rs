//! The first promise: a program behaves under the library as it does without it. See docs/testing.md.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod case;
mod outcome;

mod allocators;
mod differential;
mod loading;
mod mappings;
mod processes;
mod sandboxes;
mod sanitizers;
mod start_up;
mod thp_modes;
mod watcher;
