//! A queue of odd words, for any number of writers and one reader at a time.
//!
//! One compare-and-swap publishes a word, so a writer that stops anywhere, as in a fork or a signal, holds up nobody.

use super::atomic::Ordering::SeqCst;
use super::atomic::{AtomicBool, AtomicU64};

#[repr(C)]
pub struct Ring<const N: usize> {
    /// An empty slot holds twice the number of the lap that may fill it.
    slots: [AtomicU64; N],
    head: AtomicU64,
    tail: AtomicU64,
    overflowed: AtomicBool,
}

impl<const N: usize> Ring<N> {
    pub const fn new() -> Self {
        let slots = [const { AtomicU64::new(0) }; N];
        Self { slots, head: AtomicU64::new(0), tail: AtomicU64::new(0), overflowed: AtomicBool::new(false) }
    }

    fn slot(&self, position: u64) -> Option<(&AtomicU64, u64)> {
        Some((self.slots.get(position as usize % N)?, position / N as u64 * 2))
    }

    /// Returns about how many words were waiting. A word that does not fit is lost, and the reader is told.
    pub fn push(&self, word: u64) -> usize {
        loop {
            let tail = self.tail.load(SeqCst);
            let waiting = tail.saturating_sub(self.head.load(SeqCst)) as usize;
            let Some((slot, empty)) = self.slot(tail).filter(|_| waiting < N) else {
                self.overflowed.store(true, SeqCst);
                return N;
            };
            let is_written = slot.compare_exchange(empty, word | 1, SeqCst, SeqCst).is_ok();
            let _ = self.tail.compare_exchange(tail, tail + 1, SeqCst, SeqCst);
            if is_written {
                return waiting;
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

    /// Whether a waiting word meets `test`, or one was lost. Only the reader may ask.
    pub fn may_hold(&self, test: impl Fn(u64) -> bool) -> bool {
        let words = (self.head.load(SeqCst)..).take(N).map_while(|position| Some(self.slot(position)?.0.load(SeqCst)));
        words.take_while(|word| word & 1 == 1).any(test) || self.overflowed.load(SeqCst)
    }

    /// The words that wait in a copy of a ring's bytes, oldest first.
    #[cfg(not(preload))]
    pub fn waiting_in(copy: &[[u8; 8]]) -> impl Iterator<Item = u64> {
        let word = |index: usize| copy.get(index).copied().map_or(0, u64::from_ne_bytes);
        let head = word(N) as usize % N;
        (head..head + N).map(move |position| word(position % N)).take_while(|word| word & 1 == 1)
    }

    /// Whether a word was lost since the last call.
    pub fn take_overflow(&self) -> bool {
        self.overflowed.load(SeqCst) && self.overflowed.swap(false, SeqCst)
    }

    /// Empties it in a forked child, whose reader may have stopped halfway. No other thread may exist.
    pub fn reset(&self) {
        self.slots.iter().chain([&self.head, &self.tail]).for_each(|word| word.store(0, SeqCst));
    }
}
