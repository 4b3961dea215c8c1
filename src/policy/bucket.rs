//! The token bucket behind the cost test. All threads share it without a lock, and it starts as zeroes.

use core::sync::atomic::AtomicI64;
use core::sync::atomic::Ordering::Relaxed;

use crate::units::{MILLISECOND, Nanos};

/// The opening balance: enough to read the host and to try the first warm pages.
pub const GRANT: Nanos = 4 * MILLISECOND;
/// Savings ride out four cold pages, and no more of a long cold run.
pub const CAPACITY: Nanos = 32 * MILLISECOND;
/// The refill is 1% of the process's CPU time.
pub const REFILL_SHARE: Nanos = 100;
/// It is 2% while dense blocks are waiting and pages are warm, when it is surest to be well spent.
pub const CATCH_UP_SHARE: Nanos = 50;

pub struct Bucket {
    above_grant: AtomicI64,
    refilled_until: AtomicI64,
    spent: AtomicI64,
}

impl Bucket {
    pub const fn new() -> Self {
        Self { above_grant: AtomicI64::new(0), refilled_until: AtomicI64::new(0), spent: AtomicI64::new(0) }
    }

    pub fn balance(&self) -> Nanos {
        GRANT + self.above_grant.load(Relaxed)
    }

    /// All that was ever debited.
    pub fn spent(&self) -> Nanos {
        self.spent.load(Relaxed)
    }

    /// The process's CPU time at the last refill.
    pub fn refilled_until(&self) -> Nanos {
        self.refilled_until.load(Relaxed)
    }

    pub fn credit(&self, saved: Nanos) {
        let _ = self.above_grant.fetch_update(Relaxed, Relaxed, |level| Some((level + saved).min(CAPACITY - GRANT)));
    }

    pub fn debit(&self, time: Nanos) {
        self.above_grant.fetch_sub(time.max(0), Relaxed);
        self.spent.fetch_add(time.max(0), Relaxed);
    }

    pub fn refill(&self, process_time: Nanos, catching_up: bool) {
        let before = self.refilled_until.fetch_max(process_time, Relaxed);
        self.credit((process_time - before).max(0) / if catching_up { CATCH_UP_SHARE } else { REFILL_SHARE });
    }

    /// A child's CPU clock starts again. It keeps a debt, which says that pages are cold, but not the savings.
    pub fn after_fork(&self) {
        self.above_grant.fetch_min(0, Relaxed);
        self.refilled_until.store(0, Relaxed);
        self.spent.store(0, Relaxed);
    }
}
