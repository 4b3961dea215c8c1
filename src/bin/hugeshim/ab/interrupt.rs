//! Turns Ctrl-C and the like into an error, so that the children are ended and the partial result is shown.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use procfs::process::Process;

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// The error that stands for Ctrl-C or a like signal, with its number.
#[derive(Debug)]
pub struct Interrupted(pub u8);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "interrupted by signal {}", self.0)
    }
}

impl std::error::Error for Interrupted {}

pub fn listen() -> Result<()> {
    let ignored = Process::myself()?.status()?.sigign;
    for number in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
        let under_nohup = number == libc::SIGHUP && ignored >> (number - 1) & 1 == 1;
        if !under_nohup {
            signal_hook::flag::register_usize(number, Arc::clone(&SIGNAL), number as usize)?;
        }
    }
    Ok(())
}

pub fn check() -> Result<(), Interrupted> {
    match SIGNAL.load(Relaxed) {
        0 => Ok(()),
        number => Err(Interrupted(number as u8)),
    }
}
