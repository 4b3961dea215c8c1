//! Turns Ctrl-C and time limits into errors, so that the children are ended and the partial result is shown.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use procfs::process::Process;

use crate::text;

static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// The error that stands for Ctrl-C or a like signal, with its number.
#[derive(Debug, thiserror::Error)]
#[error("interrupted by signal {0}")]
pub struct Interrupted(pub u8);

/// The error for a run that a [`Timer`] ended.
#[derive(Debug, thiserror::Error)]
#[error("a run was still going after {}", text::seconds(.0.as_secs_f64()))]
pub struct Overdue(Duration);

#[derive(Clone, Copy)]
pub struct Timer {
    pub start: Instant,
    pub end: Option<Instant>,
}

impl Timer {
    /// It runs out at the deadline, or `patience` from now.
    pub fn new(deadline: Option<Instant>, patience: Option<Duration>) -> Self {
        let start = Instant::now();
        Self { start, end: deadline.into_iter().chain(patience.map(|patience| start + patience)).min() }
    }

    /// Fails once it has run out, or a signal has come.
    pub fn check(self) -> Result<()> {
        check()?;
        ensure!(self.end.is_none_or(|end| Instant::now() < end), Overdue(self.start.elapsed()));
        Ok(())
    }
}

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
