//! The mechanisms: each finds one kind of memory, and gives the engine notice of it.
#![allow(unsafe_code)]

pub mod heap;
pub mod image;
pub mod lifecycle;
pub mod mapping;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::process::{self, config};
use crate::settings::Settings;
use crate::units::LEAST_HUGE;

fn settings() -> &'static Settings<'static> {
    &config::get().settings
}

/// Whether new memory is a reason to make system calls. Small mappings are not, until they add up.
fn is_worth_waking(len: usize) -> bool {
    static MAPPED: AtomicUsize = AtomicUsize::new(0);
    process::is_active() || MAPPED.fetch_add(len, Relaxed) + len >= LEAST_HUGE
}
