//! How often the watcher looks, and how far ahead of the program huge pages may run.

use crate::units::{MICROSECOND, MILLISECOND, Nanos, SECOND};

/// Less than the program takes to fault in one block of small pages.
pub const SHORTEST_NAP: Nanos = 250 * MICROSECOND;
/// A wake-up takes about 0.1 ms on a VM, so with shorter naps the waking alone outruns the refill.
const COSTLY_NAP: Nanos = 10 * MILLISECOND;
/// While memory may be filling, a burst of growth should not pass unseen.
const LONGEST_BUSY_NAP: Nanos = 200 * MILLISECOND;
const LONGEST_IDLE_NAP: Nanos = 2 * SECOND;
/// The most blocks that go huge ahead of one front, or at once in a new mapping. It fits the least allowance.
pub const MOST_LEAD: usize = 9;

/// The next nap aims at two blocks of progress. With no progress, naps triple, and later grow by a quarter each.
pub fn next_nap(nap: Nanos, pages_filled: usize, pages_per_block: usize, busy: bool) -> Nanos {
    let paced = (nap * 2 * pages_per_block as Nanos).checked_div(pages_filled as Nanos).unwrap_or(Nanos::MAX);
    paced
        .min(nap + if nap < COSTLY_NAP { 2 * nap } else { nap / 4 })
        .min(if busy { LONGEST_BUSY_NAP } else { LONGEST_IDLE_NAP })
        .max(SHORTEST_NAP)
}

/// A front that has just filled `blocks` gets twice as many ahead of it, like TCP's slow start.
pub fn lead_for(blocks: usize) -> usize {
    (2 * blocks).min(MOST_LEAD)
}
