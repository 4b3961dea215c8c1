//! A queue of odd words, for any number of writers and one reader at a time.
//!
//! One compare-and-swap publishes a word, so a writer that stops anywhere, as in a fork or a signal, holds up nobody.

use super::atomic::AtomicU64;
use super::atomic::Ordering::SeqCst;

pub struct Ring<const N: usize> {
    /// An empty slot holds twice the number of the lap that may fill it.
    slots: [AtomicU64; N],
    head: AtomicU64,
    tail: AtomicU64,
}

impl<const N: usize> Ring<N> {
    pub const fn new() -> Self {
        Self { slots: [const { AtomicU64::new(0) }; N], head: AtomicU64::new(0), tail: AtomicU64::new(0) }
    }

    fn slot(&self, position: u64) -> Option<(&AtomicU64, u64)> {
        Some((self.slots.get(position as usize % N)?, position / N as u64 * 2))
    }

    /// About how many words wait.
    pub fn len(&self) -> usize {
        self.tail.load(SeqCst).saturating_sub(self.head.load(SeqCst)) as usize
    }

    /// Whether `word` is the newest, and still waits.
    pub fn ends_with(&self, word: u64) -> bool {
        self.slot(self.tail.load(SeqCst).wrapping_sub(1)).is_some_and(|(slot, _)| slot.load(SeqCst) == word)
    }

    /// Returns whether there was room.
    pub fn push(&self, word: u64) -> bool {
        loop {
            let tail = self.tail.load(SeqCst);
            let waiting = tail.saturating_sub(self.head.load(SeqCst)) as usize;
            let Some((slot, empty)) = self.slot(tail) else { return false };
            if waiting >= N {
                return false;
            }
            let is_written = slot.compare_exchange(empty, word | 1, SeqCst, SeqCst).is_ok();
            let _ = self.tail.compare_exchange(tail, tail + 1, SeqCst, SeqCst);
            if is_written {
                return true;
            }
        }
    }

    pub fn pop(&self) -> Option<u64> {
        let head = self.head.load(SeqCst);
        let (slot, empty) = self.slot(head)?;
        let word = Some(slot.load(SeqCst)).filter(|word| word & 1 == 1)?;
        slot.store(empty + 2, SeqCst);
        self.head.store(head + 1, SeqCst);
        Some(word)
    }

    /// Whether a waiting word meets `test`. Only the reader may ask.
    pub fn holds(&self, test: impl Fn(u64) -> bool) -> bool {
        let words = (self.head.load(SeqCst)..).take(N).map_while(|position| Some(self.slot(position)?.0.load(SeqCst)));
        words.take_while(|word| word & 1 == 1).any(test)
    }
}
