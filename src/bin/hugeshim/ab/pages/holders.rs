//! Memory that we hold so as to decide which free pages the arms get.
#![allow(unsafe_code)]

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hugeshim::units::MIB;
use memmap2::{Advice, MmapMut, UncheckedAdvice};
use procfs::{Current, Meminfo};

use super::super::interrupt;
use crate::host::thread_time;

/// A warm huge fault takes about 0.05 ms for each MiB, and a cold one about 3.5 ms.
const COLD_PER_MIB: Duration = Duration::from_micros(750);
/// Warm and cold pages come in runs, so this many cold ones in a row mean that the warm ones are used up.
const COLD_STREAK: usize = 16;
/// How far the supply of warm pages runs ahead of their use: what the quickest program faults in between two top-ups.
/// More would overflow the CPU's own list of free pages.
pub const CUSHION: usize = 64 * MIB;
/// One small page in this many is kept, so that the others cannot merge into a block that the host would take.
const PIN_EVERY: usize = 128;

/// Private memory that is aligned to huge pages and is not passed on to children.
pub struct Region {
    map: MmapMut,
    start: usize,
    page: usize,
    pages: usize,
}

impl Region {
    fn new(bytes: usize, page: usize, advice: Advice) -> Result<Self> {
        let pages = bytes.div_ceil(page);
        let map = MmapMut::map_anon((pages + 1) * page).context("cannot map the memory that --pages needs")?;
        map.advise(advice)?;
        map.advise(Advice::DontFork)?;
        Ok(Self { start: map.as_ptr().align_offset(page), map, page, pages })
    }

    /// Warming gigabytes takes seconds, so each step looks out for Ctrl-C.
    fn touch(&mut self, index: usize) -> Result<()> {
        self.map[self.start + index * self.page] = 1;
        std::hint::black_box(&mut self.map);
        Ok(interrupt::check()?)
    }

    fn release(&mut self, first: usize, count: usize) -> Result<()> {
        let (offset, length) = (self.start + first * self.page, count * self.page);
        // SAFETY: `&mut self` shows that nothing borrows the bytes that this zeroes.
        Ok(unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, length) }?)
    }
}

/// Keeps a supply of warm small pages while it lives. Without it, the stock arm would be the one to wait for the host.
pub fn warm_small_pages(bytes: usize) -> Result<Region> {
    let page = procfs::page_size() as usize;
    let mut region = Region::new(bytes.next_multiple_of(page * PIN_EVERY), page, Advice::NoHugePage)?;
    (0..region.pages).try_for_each(|index| region.touch(index))?;
    (0..region.pages).step_by(PIN_EVERY).try_for_each(|pin| region.release(pin + 1, PIN_EVERY - 1))?;
    Ok(region)
}

/// Huge pages that are kept warm by being held, and are let go just ahead of the arms' need.
pub struct WarmPages {
    region: Region,
    released: usize,
    /// The machine's huge pages in use, ours included, when the reserve was last full.
    level: u64,
}

impl WarmPages {
    pub fn new(bytes: usize, huge_page: usize) -> Result<Self> {
        let region = Region::new(bytes + CUSHION, huge_page, Advice::HugePage)?;
        Ok(Self { released: region.pages, region, level: 0 })
    }

    /// Takes back what the last runs used, before the host does.
    pub fn refill(&mut self) -> Result<()> {
        (0..std::mem::take(&mut self.released)).try_for_each(|index| self.region.touch(index))?;
        self.level = huge_bytes_in_use()?;
        Ok(())
    }

    /// Frees a page for each one that was taken. The kernel hands out the latest freed first, and keeps the very latest
    /// in a list of this CPU's own, out of the host's reach.
    pub fn top_up(&mut self) -> Result<()> {
        let missing = (huge_bytes_in_use()? + CUSHION as u64).saturating_sub(self.level) as usize;
        let count = missing.div_ceil(self.region.page).min(self.region.pages - self.released);
        self.region.release(self.released, count)?;
        self.released += count;
        Ok(())
    }
}

fn huge_bytes_in_use() -> Result<u64> {
    let memory = Meminfo::current()?;
    Ok(memory.anon_hugepages.unwrap_or(0) + memory.shmem_hugepages.unwrap_or(0))
}

/// Holds every warm huge page while it lives, which leaves the arms only cold ones.
pub fn hold_warm_pages(most_bytes: usize, huge_page: usize) -> Result<Region> {
    let mut region = Region::new(most_bytes, huge_page, Advice::HugePage)?;
    let cold = COLD_PER_MIB.mul_f64(huge_page as f64 / MIB as f64);
    let (mut index, mut streak) = (0, 0);
    while streak < COLD_STREAK {
        ensure!(
            index < region.pages,
            "this machine has no cold huge pages: {} MiB of them faulted in quickly. Only a VM that gives free \
             memory back to its host has any; leave out --pages cold",
            most_bytes / MIB
        );
        let start = thread_time();
        region.touch(index)?;
        streak = if thread_time() - start > cold { streak + 1 } else { 0 };
        index += 1;
    }
    Ok(region)
}
