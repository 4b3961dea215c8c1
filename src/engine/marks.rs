//! One bit for each block in which we have made pages, so that a hook can tell without the lock that a range has none.
//!
//! Blocks 64 GiB apart share a bit. A wrong bit only brings a visit forward or puts it off.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use crate::units::{LEAST_HUGE, Span};

const WORDS: usize = 512;
static BITS: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];

/// The words that hold the bits of `span`, each with a mask of them.
fn words(span: Span) -> impl Iterator<Item = (&'static AtomicU64, u64)> {
    let (first, last) = (span.start / LEAST_HUGE, span.end.saturating_sub(1) / LEAST_HUGE);
    (first / 64..=last / 64).take(if span.is_empty() { 0 } else { WORDS }).filter_map(move |index| {
        let (low, high) = (first.max(index * 64) % 64, last.min(index * 64 + 63) % 64);
        Some((BITS.get(index % WORDS)?, u64::MAX << low & u64::MAX >> (63 - high)))
    })
}

fn is_vast(span: Span) -> bool {
    span.len() / LEAST_HUGE >= 64 * WORDS / 4
}

/// A vast range is taken to be, since a visit costs less than the search.
pub fn may_be_backed(span: Span) -> bool {
    is_vast(span) || words(span).any(|(word, mask)| word.load(Relaxed) & mask != 0)
}

pub fn set(span: Span) {
    words(span).for_each(|(word, mask)| _ = word.fetch_or(mask, Relaxed));
}

/// A vast range keeps its bits, since it shares them with much of the rest of the process.
pub fn clear(span: Span) {
    if !is_vast(span) {
        words(span)
            .filter(|(word, mask)| word.load(Relaxed) & mask != 0)
            .for_each(|(word, mask)| _ = word.fetch_and(!mask, Relaxed));
    }
}

#[test]
fn a_block_stays_marked_when_a_vast_range_elsewhere_is_cleared() {
    let block = Span::at(1 << 30, LEAST_HUGE);
    set(block);
    clear(Span::at(1 << 40, 64 << 30));
    assert!(may_be_backed(block));
    clear(block);
    assert!(!may_be_backed(block));
}
