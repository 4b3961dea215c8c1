//! What came of following one program, and its record in the report.

use std::fs::File;
use std::io::{self, Write};
use std::ops::AddAssign;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use serde_json::json;

use super::areas::{Amounts, Memory};
use crate::cause::Cause;
use crate::report::{self, Usage};

/// A reading this close to the fullest one replaces it, since memory goes huge some time after it is touched.
const NEARLY: f64 = 0.95;

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub promoted_bytes: u64,
    pub added_bytes: u64,
    /// Our own CPU time.
    pub spent: Duration,
    /// The length of the collapses, which is the most that they can have held the process up.
    pub stalled: Duration,
    pub longest_stall: Duration,
    /// The part of our time that made no huge page.
    pub wasted: Duration,
}

#[derive(Default)]
pub struct Outcome {
    pub program: String,
    pub pid: i32,
    pub started: u64,
    pub policy: &'static str,
    pub cpu: Duration,
    pub minor_faults: u64,
    pub major_faults: u64,
    /// It has the shim, and so a record of its own.
    pub has_shim: bool,
    pub aside: Option<Cause>,
    /// Its anonymous and shared memory, at the first pass and at its fullest.
    pub before: Option<Usage>,
    pub after: Usage,
    pub fullest: Memory,
    pub peak: u64,
    pub work: Work,
    pub held_back: Amounts,
    pub refused: Amounts,
}

impl AddAssign for Work {
    fn add_assign(&mut self, more: Self) {
        self.promoted_bytes += more.promoted_bytes;
        self.added_bytes += more.added_bytes;
        self.spent += more.spent;
        self.stalled += more.stalled;
        self.longest_stall = self.longest_stall.max(more.longest_stall);
        self.wasted += more.wasted;
    }
}

pub fn sum(one: Usage, other: Usage) -> Usage {
    Usage { bytes: one.bytes + other.bytes, huge_bytes: one.huge_bytes + other.huge_bytes }
}

impl Outcome {
    /// Takes in a reading of smaps.
    pub fn read(&mut self, memory: Memory) {
        let usage = sum(memory.anonymous, memory.kinds.get("shm").copied().unwrap_or_default());
        self.before.get_or_insert(usage);
        self.peak = self.peak.max(usage.bytes);
        if usage.bytes as f64 >= NEARLY * self.peak as f64 {
            (self.after, self.fullest) = (usage, memory);
        }
    }

    /// Takes in a spell of work. It stands for the next reading, which a process that ends never gets.
    pub fn add(&mut self, work: Work) {
        self.work += work;
        self.after.bytes += work.added_bytes;
        self.after.huge_bytes = (self.after.huge_bytes + work.promoted_bytes).min(self.after.bytes);
    }

    /// `end` is `exit` or `exec`. The line is one write, as the library's are.
    pub fn append_to(&self, path: &Path, end: &str, image: u64) -> io::Result<()> {
        let shared = self.fullest.kinds.get("shm").copied().unwrap_or_default();
        let anon_bytes = self.after.bytes.saturating_sub(shared.bytes);
        let missed: Amounts = self.held_back.iter().chain(&self.refused).map(|(&name, &bytes)| (name, bytes)).collect();
        // A reader finds a record on a torn line by its first field, and this map would sort it last.
        let fields = json!({
            "program": self.program, "pid": self.pid, "started": self.started, "image": image, "end": end,
            "policy": self.policy, "state": self.aside.as_ref().map_or("active", |cause| &cause.cause),
            "attached": true, "allocator": "unknown", "cpu_seconds": self.cpu.as_secs_f64(),
            "minor_faults": self.minor_faults, "major_faults": self.major_faults,
            "shim_seconds": self.work.spent.as_secs_f64(), "prefault_bytes": 0, "anon_bytes": anon_bytes,
            "huge_bytes": self.after.huge_bytes.saturating_sub(shared.huge_bytes).min(anon_bytes),
            "kinds": self.fullest.kinds, "missed": missed, "held_back": self.held_back, "refused": self.refused,
            "added_huge_bytes": self.after.huge_bytes.min(self.work.promoted_bytes), "saved_faults": 0,
            "wasted_seconds": self.work.wasted.as_secs_f64(), "text_copies": [],
        });
        let line = format!("{{\"version\":{},{}\n", report::VERSION, &fields.to_string()[1..]);
        // A FIFO with no reader would hang us.
        File::options().append(true).create(true).custom_flags(libc::O_NONBLOCK).open(path)?.write_all(line.as_bytes())
    }
}
