//! The life of the watcher thread: at most one exists, and none leaves while there is news for it.

use super::atomic::AtomicU32;
use super::atomic::Ordering::SeqCst;

const GONE: u32 = 0;
const RUNNING: u32 = 1;
/// Running, and there is news.
const NOTIFIED: u32 = 2;
const STOPPING: u32 = 3;

/// What the caller of [`Phase::notify`] must do.
#[derive(Debug, PartialEq)]
pub enum Duty {
    /// Start the thread, or else call [`Phase::end`].
    Start,
    Wake,
    Nothing,
}

pub struct Phase(AtomicU32);

impl Phase {
    pub const fn new() -> Self {
        Self(AtomicU32::new(GONE))
    }

    /// The futex word, and the value at which the watcher may sleep.
    pub fn futex(&self) -> (&AtomicU32, u32) {
        (&self.0, RUNNING)
    }

    pub fn is_gone(&self) -> bool {
        self.0.load(SeqCst) == GONE
    }

    pub fn notify(&self) -> Duty {
        match self.0.fetch_update(SeqCst, SeqCst, |phase| (phase <= RUNNING).then_some(NOTIFIED)) {
            Ok(GONE) => Duty::Start,
            Ok(_) => Duty::Wake,
            Err(_) => Duty::Nothing,
        }
    }

    /// Returns whether there was a watcher, which the caller must then wake and wait for.
    pub fn stop(&self) -> bool {
        self.0.fetch_update(SeqCst, SeqCst, |phase| (phase != GONE).then_some(STOPPING)).is_ok()
    }

    // The watcher's own side.

    pub fn take_news(&self) -> bool {
        self.0.compare_exchange(NOTIFIED, RUNNING, SeqCst, SeqCst).is_ok()
    }

    pub fn is_stopping(&self) -> bool {
        self.0.load(SeqCst) == STOPPING
    }

    /// It fails if there is news.
    pub fn try_end(&self) -> bool {
        self.0.compare_exchange(RUNNING, GONE, SeqCst, SeqCst).is_ok()
    }

    pub fn end(&self) {
        self.0.store(GONE, SeqCst);
    }
}
