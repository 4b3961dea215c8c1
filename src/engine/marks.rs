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

/// A vast range is taken to be, since a visit costs less than the search.
pub fn may_be_backed(span: Span) -> bool {
    span.len() / LEAST_HUGE >= 64 * WORDS / 4 || words(span).any(|(word, mask)| word.load(Relaxed) & mask != 0)
}

pub fn set(span: Span) {
    words(span).for_each(|(word, mask)| _ = word.fetch_or(mask, Relaxed));
}

pub fn clear(span: Span) {
    words(span)
        .filter(|(word, mask)| word.load(Relaxed) & mask != 0)
        .for_each(|(word, mask)| _ = word.fetch_and(!mask, Relaxed));
}
