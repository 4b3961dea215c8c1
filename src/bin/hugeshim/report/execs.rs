//! Gives each program its own share of the counters, which run on across `exec`, and drops the lines of failed execs.

use std::collections::BTreeMap;

use super::record::Record;
use super::tally::lighter_half;

/// Far more than run at once in a build, and few enough to stay in the CPU's cache.
pub const MOST_WAITING: usize = 4096;

/// The processes of one report whose latest record ends in `exec`, by ID and start time.
#[derive(Default)]
pub struct Execs {
    waiting: BTreeMap<(u32, u64), Box<Waiting>>,
    /// Whether some were given up for lost early, so that a record that did follow would count their time again.
    pub overflowed: bool,
}

struct Waiting {
    record: Record,
    /// The process's totals before and after this program.
    before: Counters,
    after: Counters,
}

/// What became of a program.
pub enum Settled {
    Ended(Record),
    /// It called `exec` for something that left no record.
    Lost(Record),
}

impl Execs {
    /// Takes the next record of the report, and hands on those that are now final.
    pub fn add(&mut self, mut record: Record, settle: &mut impl FnMut(Settled)) {
        let (process, after) = ((record.pid, record.started), Counters::of(&record));
        let before = match self.waiting.remove(&process) {
            Some(failed) if failed.record.image == record.image => failed.before,
            Some(earlier) => {
                settle(Settled::Ended(earlier.record));
                earlier.after
            }
            None => Counters::default(),
        };
        before.subtract_from(&mut record);
        if record.end != "exec" {
            return settle(Settled::Ended(record));
        }
        if self.waiting.len() >= MOST_WAITING {
            self.overflowed = true;
            let briefest = lighter_half(&mut self.waiting, |waiting| waiting.after.cpu_seconds);
            briefest.into_iter().for_each(|waiting| settle(Settled::Lost(waiting.record)));
        }
        self.waiting.insert(process, Box::new(Waiting { record, before, after }));
    }

    /// At the end of the report.
    pub fn finish(self) -> impl Iterator<Item = Settled> {
        self.waiting.into_values().map(|waiting| Settled::Lost(waiting.record))
    }
}

#[derive(Clone, Copy, Default)]
struct Counters {
    cpu_seconds: f64,
    minor_faults: u64,
    major_faults: u64,
}

impl Counters {
    fn of(&Record { cpu_seconds, minor_faults, major_faults, .. }: &Record) -> Self {
        Self { cpu_seconds, minor_faults, major_faults }
    }

    fn subtract_from(self, record: &mut Record) {
        record.cpu_seconds = (record.cpu_seconds - self.cpu_seconds).max(0.0);
        record.minor_faults = record.minor_faults.saturating_sub(self.minor_faults);
        record.major_faults = record.major_faults.saturating_sub(self.major_faults);
    }
}
