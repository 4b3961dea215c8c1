//! When a process is worth looking at.

use std::time::{Duration, Instant};

/// The kernel adds to another process's clock only at each tick, so a shorter time says nothing of it.
const WINDOW: Duration = Duration::from_millis(100);
/// A process is idle if it runs for less than one part in this many.
const IDLE_PARTS: u32 = 20;
/// /proc/PID/stat takes 30 µs. It is read once the process has run 200 times as long, or a little and a while ago.
const STAT_CPU: Duration = Duration::from_millis(6);
const STAT_WAIT: Duration = Duration::from_secs(2);

/// The wait after a pass, as a multiple of its cost: in the process's CPU time, or in wall time while it is idle.
const BUSY_FACTOR: u32 = 200;
const IDLE_FACTOR: u32 = 50;
const LEAST_REST: Duration = Duration::from_millis(100);
const MOST_REST: Duration = Duration::from_secs(60);

/// A process's use of the CPU.
pub struct Pulse {
    pub cpu: Duration,
    pub is_idle: bool,
    /// The time and its clock, as the window opened and as its counters were last read.
    window: (Instant, Duration),
    read: Option<(Instant, Duration)>,
}

impl Pulse {
    pub fn new(cpu: Duration) -> Self {
        Self { cpu, is_idle: false, window: (Instant::now(), cpu), read: None }
    }

    /// Returns whether its counters are to be read.
    pub fn take(&mut self, now: Instant, cpu: Duration) -> bool {
        self.cpu = self.cpu.max(cpu);
        let (opened, before) = self.window;
        if now - opened >= WINDOW {
            (self.is_idle, self.window) = ((self.cpu - before) * IDLE_PARTS < now - opened, (now, self.cpu));
        }
        let is_due = |(then, before): (Instant, Duration)| {
            self.cpu - before >= STAT_CPU || self.cpu > before && now - then >= STAT_WAIT
        };
        let is_due = self.read.is_none_or(is_due);
        self.read = if is_due { Some((now, self.cpu)) } else { self.read };
        is_due
    }
}

/// What can be known of a process's memory with no walk of its page tables, in bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Signs {
    pub resident: u64,
    pub faulted: u64,
}

/// The times of the passes over one address space.
#[derive(Default)]
pub struct Schedule {
    last: Option<Instant>,
    cost: Duration,
    /// The process as it then was.
    cpu: Duration,
    signs: Signs,
    peak: u64,
    /// The wait for a pass that only a small change calls for. It doubles while they find nothing.
    rest: Duration,
    /// Something may have changed that the signs do not show.
    pub is_stale: bool,
}

impl Schedule {
    pub fn is_first(&self) -> bool {
        self.last.is_none()
    }

    pub fn is_due(&self, signs: Signs, block: u64, pulse: &Pulse) -> bool {
        let Some(waited) = self.last.map(|last| last.elapsed()) else { return true };
        let change = signs.faulted.abs_diff(self.signs.faulted).max(signs.resident.abs_diff(self.signs.resident));
        let is_paid =
            pulse.cpu - self.cpu >= self.cost * BUSY_FACTOR || pulse.is_idle && waited >= self.cost * IDLE_FACTOR;
        // Passes for growth by half cost three of the last in all.
        let has_grown = signs.resident > self.peak + block.max(self.peak / 2);
        has_grown
            || is_paid
                && waited >= LEAST_REST
                && (change >= block || (self.is_stale || change > 0) && waited >= self.rest)
    }

    pub fn note_pass(&mut self, signs: Signs, pulse: &Pulse, cost: Duration) {
        let (peak, rest) = (self.peak.max(signs.resident), (2 * self.rest).clamp(LEAST_REST, MOST_REST));
        *self = Self { last: Some(Instant::now()), cost, cpu: pulse.cpu, signs, peak, rest, is_stale: false };
    }

    /// Huge pages were made, so the last pass is out of date. Once all that it found is done, the next is due soon.
    pub fn note_progress(&mut self, is_done: bool) {
        (self.rest, self.is_stale) = (if is_done { Duration::ZERO } else { self.rest }, true);
    }
}
