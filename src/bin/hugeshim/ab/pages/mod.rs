//! Sets the state of the machine's free memory, with no privilege and no system-wide setting.
//!
//! A VM with free page reporting gives every free block of huge-page size back to its host, about every two seconds.
//! Such a block is *cold*: the next fault waits for the host. Memory that is in use, and smaller free blocks, stay warm.

mod holders;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use procfs::process::Process;

use super::interrupt;
use super::results::Sample;
use super::syntax::Pages;
use crate::host::Host;
use crate::host::limits::Limit;
use holders::{CUSHION, Region, WarmPages, hold_warm_pages, warm_small_pages};

/// A run can need more than the checking run was seen to use.
const MARGIN: f64 = 1.2;
/// Three passes of free page reporting, in which the host takes back what the last run freed.
pub const IDLENESS: Duration = Duration::from_secs(6);
/// How often a run is tended: often enough to keep ahead of a program that faults in 20 GB a second.
const TEND: Duration = Duration::from_millis(3);

/// Keeps the free memory in the state that was asked for. The default leaves it as it is.
#[derive(Default)]
pub struct Supply {
    state: Pages,
    most_bytes: usize,
    huge_page: usize,
    reserve: Option<WarmPages>,
    _small: Option<Region>,
}

impl Supply {
    /// It takes a sample of each arm, in the sets that run at once.
    pub fn new(state: Pages, groups: &[Vec<&Sample>], host: &Host) -> Result<Self> {
        let need = |share: fn(&Sample) -> f64| {
            let bytes = |run: &&Sample| (MARGIN * run.peak_bytes.unwrap_or(0) as f64 * share(run)) as usize;
            groups.iter().map(|group| group.iter().map(bytes).sum::<usize>()).max().unwrap_or(0)
        };
        let (all, small) = (need(|_| 1.0), need(|run| 1.0 - run.coverage.unwrap_or(0.0)));
        // Holding more could push the arms, or the machine's other work, out of memory.
        let limit = Limit::tightest(&Process::myself()?).context("cannot tell how much memory is free")?;
        let (most_bytes, huge_page) = (limit.free_bytes as usize / 3, host.thp.huge_page_bytes as usize);
        let (small, reserve) = match state {
            Pages::AsIs | Pages::Idle => (None, None),
            Pages::Warm => (Some(small), Some(WarmPages::new(all.min(most_bytes), huge_page)?)),
            // On cold pages the shim backs off, so any arm may need small ones.
            Pages::Cold => (Some(all), None),
        };
        let _small = small.map(|bytes| warm_small_pages((bytes + CUSHION).min(most_bytes))).transpose()?;
        Ok(Self { state, most_bytes, huge_page, reserve, _small })
    }

    /// Keeps the state from this thread's cores, while `run` has a thread of its own.
    pub fn during<T: Send>(&mut self, run: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let start = Instant::now();
        while self.state == Pages::Idle && start.elapsed() < IDLENESS {
            interrupt::check()?;
            thread::sleep(TEND);
        }
        let _held =
            if self.state == Pages::Cold { Some(hold_warm_pages(self.most_bytes, self.huge_page)?) } else { None };
        thread::scope(|scope| {
            self.reserve.iter_mut().try_for_each(|reserve| reserve.refill().and_then(|()| reserve.top_up()))?;
            let running = scope.spawn(run);
            if let Some(reserve) = &mut self.reserve {
                while !running.is_finished() {
                    reserve.top_up()?;
                    thread::sleep(TEND);
                }
                reserve.refill()?;
            }
            running.join().expect("a run does not panic")
        })
    }
}
