//! One waking of the watcher: a tick if the program has been at work, and the length of the next nap.

use crate::mechanisms::image;
use crate::mechanisms::mapping::shared;
use crate::policy::bucket::REFILL_SHARE;
use crate::policy::pace;
use crate::process::host;
use crate::promoter::{BOOKS, Pass, Progress, Promoter, Source};
use crate::sys::task;
use crate::units::Nanos;

/// The watcher's naps refill the bucket at 0.1%. An idle process would otherwise run up a debt from the wake-ups alone,
/// and a server's idle master could not scan for its workers.
const NAP_SHARE: Nanos = 1000;

/// What the watcher carries from one tick to the next.
#[derive(Default)]
pub struct Round {
    pub nap: Nanos,
    faults: usize,
    program_time: Nanos,
    own_time: Nanos,
    swept: usize,
    /// After the last sign of life, one more whole sweep is owed.
    sweep_until: usize,
}

impl Round {
    /// Faults from before the watcher's time say nothing of the program's pace.
    pub fn first() -> Self {
        Self { faults: task::usage().minor_faults, ..Self::default() }
    }

    pub fn restart(&mut self, nap: Nanos) {
        (self.nap, self.sweep_until) = (nap, self.swept + Progress::LAP);
    }

    pub fn run(&mut self, promoter: &Promoter, nap: Nanos) {
        // The promoter charges its own work. Going to sleep and waking up cost time too.
        let (usage, own_time) = (task::usage(), task::thread_time());
        BOOKS.bucket.debit(own_time - self.own_time);
        // Workers that fill shared memory use CPU time that this process's clock does not show.
        let has_workers = shared::is_scanned_here() && BOOKS.has_seen_density();
        BOOKS.bucket.credit(nap / if has_workers { REFILL_SHARE } else { NAP_SHARE });
        let faults = usage.minor_faults.saturating_sub(self.faults);
        let busy = usage.cpu - own_time - self.program_time > nap / 20 || shared::is_scanned_here();
        (self.faults, self.program_time) = (usage.minor_faults, usage.cpu - own_time);
        if faults > 0 || shared::is_scanned_here() {
            self.sweep_until = self.swept + Progress::LAP;
        }

        let mut filled = 0;
        if busy || self.swept < self.sweep_until {
            promoter.survey();
            // Shared memory counts towards the floor only once it has been seen.
            let is_worthwhile = promoter.is_past_floor(Source::Shm) || shared::is_scanned_here();
            if let Some(progress) = is_worthwhile.then(|| promoter.tick(Pass::Thorough { faults })).flatten() {
                (filled, self.swept) = (progress.filled + progress.caught_up, progress.swept);
            }
        }
        image::tick(promoter, image::Caller::Watcher);
        promoter.stop_meter();
        self.own_time = task::thread_time();

        let per_block = host::sizes().pages_per_block();
        // Short of funds, it naps longer, until the refill outruns the cost of waking.
        let progress = (filled * per_block).max(if promoter.is_solvent() { faults } else { 0 });
        if filled > 0 {
            self.sweep_until = self.swept + Progress::LAP;
        }
        self.nap = pace::next_nap(nap, progress, per_block, busy);
    }
}
