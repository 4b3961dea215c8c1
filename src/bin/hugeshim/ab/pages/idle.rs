//! Leaves the machine alone, so that a run finds the free memory as a user's first command would.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::super::interrupt;

/// Three passes of free page reporting, in which the host takes back what the last run freed.
pub const IDLENESS: Duration = Duration::from_secs(6);
/// How long Ctrl-C may go unnoticed.
const STEP: Duration = Duration::from_millis(100);

pub fn wait() -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < IDLENESS {
        interrupt::check()?;
        thread::sleep(STEP);
    }
    Ok(())
}
