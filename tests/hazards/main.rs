//! The first promise: a program behaves under the library as it does without it. See docs/contributing.md.

#[path = "../common/mod.rs"]
mod common;
#[macro_use]
mod case;
mod outcome;

mod allocators;
mod descriptors;
mod differential;
mod first_touch;
mod ledger;
mod loading;
mod mappings;
mod pinning;
mod pools;
mod processes;
mod sandboxes;
mod sanitizers;
mod stacks;
mod start_up;
mod static_data;
mod thp_modes;
mod watcher;
