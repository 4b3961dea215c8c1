//! Follows a process tree's memory from outside, in the same way for every arm.
//!
//! Resident sizes are cheap to read but count shared pages twice. smaps counts them once and tells what is huge, but
//! walks the page tables. So the first is polled, and the second is read now and then to correct it.

use std::time::Instant;

use procfs::process::{Process, Status};

use crate::host::{proc, thread_time};

/// smaps is read whenever the tree has grown by this factor, which costs five readings of the final size in all.
const GROWTH: f64 = 1.25;
/// It is also read after this many times the CPU time of the last reading, to notice collapses and copies on write.
const REST: u32 = 200;
/// A reading this close to the fullest one replaces it: memory often goes huge some time after it is touched.
const NEARLY: f64 = 0.95;

#[derive(Default)]
pub struct Gauge {
    peak: f64,
    /// The largest resident size at which smaps was read.
    read_at: u64,
    next_reading: Option<Instant>,
    /// The proportional size over the resident size, at the last reading.
    unshared: f64,
    fullest: u64,
    coverage: Option<f64>,
}

impl Gauge {
    pub fn poll(&mut self, tree: &[Process]) {
        let tree: &Vec<_> = &tree.iter().filter_map(proc::live_thread).collect();
        let size = resident(tree);
        let due = self.next_reading.is_none_or(|next| Instant::now() >= next);
        if size > 0 && (due || size as f64 > GROWTH * self.read_at as f64) {
            self.read_smaps(tree, size);
        } else {
            self.peak = self.peak.max(size as f64 * self.unshared);
        }
    }

    fn read_smaps(&mut self, tree: &[Process], size: u64) {
        let start = thread_time();
        let (mut proportional, mut huge) = (0, 0);
        for rollup in tree.iter().filter_map(|process| process.smaps_rollup().ok()) {
            let Some(totals) = rollup.memory_map_rollup.0.first() else { continue };
            let field = |name| totals.extension.map.get(name).copied();
            let sum = |names: [&'static str; 2]| names.into_iter().filter_map(field).sum::<u64>();
            // Kernels before 5.3 do not split the proportional size by kind.
            proportional +=
                field("Pss_Anon").map_or(field("Anonymous").unwrap_or(0), |_| sum(["Pss_Anon", "Pss_Shmem"]));
            huge += sum(["AnonHugePages", "ShmemPmdMapped"]);
        }
        let after = resident(tree);
        // Whether the tree grew or shrank during the reading, the larger size keeps the shares from passing 1.
        let mapped = size.max(after).max(proportional).max(huge);
        // That makes them too small if we were held up while it changed, so such a reading is repeated at once.
        let is_steady = size.min(after) as f64 >= NEARLY * size.max(after) as f64;
        self.next_reading = is_steady.then(|| Instant::now() + (thread_time() - start) * REST);
        if proportional == 0 {
            return;
        }
        self.read_at = self.read_at.max(size);
        self.unshared = proportional as f64 / mapped as f64;
        self.peak = self.peak.max(proportional as f64);
        self.fullest = self.fullest.max(proportional);
        if proportional as f64 >= NEARLY * self.fullest as f64 {
            self.coverage = Some(huge as f64 / mapped as f64);
        }
    }

    /// The most anonymous and shared memory that the tree held, unless it ended before it was seen.
    pub fn peak_bytes(&self) -> Option<u64> {
        self.coverage.map(|_| self.peak as u64)
    }

    /// The share of that memory that was on huge pages.
    pub fn coverage(&self) -> Option<f64> {
        self.coverage
    }
}

fn resident(tree: &[Process]) -> u64 {
    let statuses = tree.iter().filter_map(|process| proc::parse::<Status>(process, "status").ok());
    statuses.map(|status| (status.rssanon.unwrap_or(0) + status.rssshmem.unwrap_or(0)) * 1024).sum()
}
