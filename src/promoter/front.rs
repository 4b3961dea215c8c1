//! A *front* is the end of a run of blocks that the program is filling. The blocks just ahead of it go huge.

use core::iter::once;
use core::sync::atomic::Ordering::Relaxed;

use super::{Entry, Kernel, Pass, Promoter, Reason, Source, Status};
use crate::policy::Standing;
use crate::policy::pace::{MOST_LEAD, lead_for};
use crate::units::Span;

/// A tick follows a front for at most this many blocks, and takes it up again in the next.
const LONGEST_RUN: usize = 128;

impl<K: Kernel> Promoter<'_, K> {
    /// If `block` has become dense, follows the dense run each way and makes the blocks beyond its ends huge.
    /// Returns the length of the run.
    pub(super) fn follow(&self, block: Span, pass: Pass) -> usize {
        let mut filled = self.look(block);
        if filled == 0 {
            return 0;
        }
        let (up, down) = (self.sizes.huge as isize, -(self.sizes.huge as isize));
        let [top, bottom] = [up, down].map(|step| {
            let beyond = self.walk(block, step).take(LONGEST_RUN);
            let run = beyond.map(|next| (next, self.look_along(next))).take_while(|&(_, count)| count > 0);
            run.inspect(|(_, count)| filled += count).last().map_or(block, |(end, _)| end)
        });
        self.survey();
        for (end, step) in [(top, up), (bottom, down)] {
            self.run_ahead(end, step, lead_for(filled));
        }
        if pass == Pass::InPassing {
            for dense in self.sizes.blocks_from(Span { start: bottom.start, end: top.end }) {
                self.promote(dense, Reason::Dense, None);
            }
        }
        filled
    }

    /// The blocks after `block`, in steps of one block up or down.
    pub(super) fn walk(&self, block: Span, step: isize) -> impl Iterator<Item = Span> {
        let next = move |block: &Span| Some(Span::at(block.start.checked_add_signed(step)?, block.len()));
        core::iter::successors(next(&block), next)
    }

    fn run_ahead(&self, end: Span, step: isize, lead: usize) {
        let Some(Entry { source, emptied: is_refilling, .. }) = self.get(end) else { return };
        let is_open = |block: &Span| {
            // Only a front that is itself refilling what was given back may run on into more of it.
            let open = |entry: Entry| match entry.status {
                Status::Released => is_refilling && entry.emptied,
                status => status.is_waiting() || entry.is_unproven(),
            };
            self.get(*block).is_some_and(|entry| entry.source == source && !entry.dense && open(entry))
        };
        let is_huge = |block| self.get(block).is_some_and(Entry::is_unproven);
        // One dense block among sparse ones shows no direction.
        if self.walk(end, -step).next().is_some_and(|behind| is_open(&behind) && !is_huge(behind)) {
            return;
        }
        // Farthest first: a program that reached the first huge page would race through and overtake us. The block
        // beyond stays small as a witness, in case the program writes only zeroes.
        let mut witness = None;
        let huge_already = self.walk(end, step).take(lead).filter(|&block| is_huge(block));
        let (wanted, lead) = (lead, lead.min(huge_already.count().saturating_add(self.blocks_within_allowance())));
        if 2 * lead < wanted && self.walk(end, step).next().is_some_and(|next| is_open(&next)) {
            self.books.starved.store(true, Relaxed);
        }
        let farthest = self.walk(end, step).take_while(is_open).take(lead).last();
        let ahead = farthest.into_iter().flat_map(|last| once(last).chain(self.walk(last, -step)));
        let front = self.walk(end, step).next();
        for block in ahead.take_while(|&block| block != end) {
            // A collapse fails while pages are being faulted in, as they are in the first block of a fast front.
            let is_in_use = lead == MOST_LEAD && Some(block) == front;
            if !(is_huge(block) || !is_in_use && self.promote(block, Reason::Front, None)) {
                witness = Some(block);
            }
        }
        let beyond = farthest.and_then(|last| self.walk(last, step).next());
        [front, witness, beyond]
            .into_iter()
            .flatten()
            .filter(is_open)
            .for_each(|block| self.books.focus.add(block.start));
    }

    /// Huge pages far ahead are of no use if those before them must stay small.
    fn blocks_within_allowance(&self) -> usize {
        let Standing { unused, room, .. } = self.standing(Source::Heap);
        let left = self.sizes.blocks_in(room.allowance.min(room.limit_allowance).saturating_sub(unused));
        if self.always { usize::MAX } else { left }
    }
}
