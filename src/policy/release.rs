//! Memory that the program gives back, or advises by itself.

use super::kernel::Kernel;
use super::params::{LARGE, LEAST_SPAN, WHOLE};
use super::region::{Advice, Kind, Refusal, Region, State};
use super::state::Policy;
use crate::units::{LEAST_HUGE, Span};

impl Policy {
    /// With `is_ahead`, the call has yet to be made, so the memory can still be looked at.
    pub fn unmapped(&mut self, kernel: &mut dyn Kernel, span: Span, is_ahead: bool) {
        let Some(&first) = self.regions.within(span).first() else { return };
        let sizes = self.params.sizes;
        // A short hole stays in the table, which would otherwise grow with the program's mappings.
        let goes_on = |address| self.regions.at(address).is_some_and(|it| it.advice != Advice::None);
        let is_hole = span.len() < sizes.huge && goes_on(span.start.wrapping_sub(1)) && goes_on(span.end);
        if !is_hole && span.len() >= LEAST_SPAN && first.state != State::Reserved {
            let middle = sizes.block_of(span.start + span.len() / 2).within(span);
            let is_served = first.advice == Advice::Given || first.state != State::Fresh;
            let was_used = self.regions.bytes(span, |it| it.is_proven() || it.refusal == Some(Refusal::Released)) > 0
                || is_ahead
                    && (is_served || span.len() >= LEAST_HUGE)
                    && kernel.data(middle).is_some_and(|data| data >= middle.len() / 4);
            self.note_outcome(kernel, first.kind, span.len(), was_used);
        }
        for hole in sizes.edges(span) {
            self.punch(kernel, hole);
            if is_hole {
                self.regions.edit(sizes.block_of(hole.start), &mut |it| it.refusal = Some(Refusal::Layout));
            }
        }
        if !is_hole {
            self.regions.remove(span);
        }
    }

    /// The System V segment at `address` is being detached.
    pub fn detached(&mut self, address: usize) {
        if self.regions.at(address).is_some_and(|it| it.kind == Kind::Shm) {
            self.regions.remove(self.regions.run(address, |_| true));
        }
    }

    /// The pages of `span` have been freed, and it may fill again.
    pub fn discarded(&mut self, kernel: &mut dyn Kernel, span: Span) {
        if self.regions.within(span).is_empty() {
            return;
        }
        let blocks = self.params.sizes.inside(span);
        // Advice would refill 2 MiB for each touch. Memory that was in use is forgiven once.
        let mut rest = blocks;
        let is_churn =
            |it: &Region| it.advice == Advice::Given && !it.is_proven() && it.refusal == Some(Refusal::Released);
        while !self.params.is_eager
            && let Some(region) = self.regions.next(&mut rest, is_churn)
        {
            self.withdraw(kernel, region.span.start);
        }
        for hole in self.params.sizes.edges(span) {
            self.punch(kernel, hole);
        }
        self.regions.edit(blocks, &mut |it| {
            if it.state != State::Reserved && it.kind != Kind::Text {
                it.set(State::Fresh, 0, it.since);
                it.refusal = it.refusal.filter(|&it| it == Refusal::Program).or(Some(Refusal::Released));
                (it.forked, it.is_zeroed) = (false, false);
            }
        });
    }

    /// Part of one block is given back.
    fn punch(&mut self, kernel: &mut dyn Kernel, hole: Span) {
        let block = self.params.sizes.block_of(hole.start);
        // The hole may be there already, so any page in an advised block counts as a huge one.
        let sides = [Span { end: hole.start, ..block }, Span { start: hole.end, ..block }];
        let mut is_touched =
            |side: Span| !side.is_empty() && kernel.resident(side, Kind::Mmap).is_some_and(|it| it > 0);
        let is_unseen = |it: &Region| it.state == State::Fresh && it.exposed() > 0;
        if self.regions.bytes(block, is_unseen) == block.len() && sides.into_iter().any(&mut is_touched) {
            self.regions.edit(block, &mut |it| it.state = State::Blank);
        }
        let is_affected = |it: &&Region| {
            (it.is_huge() || it.is_proven() || it.state == State::Due) && !matches!(it.kind, Kind::Text | Kind::Shm)
        };
        let Some(&region) = self.regions.within(hole).iter().find(is_affected) else { return };
        self.costs.broken += usize::from(matches!(region.state, State::Blank | State::Used));
        let (lost, now) = ((hole.len() * WHOLE).div_ceil(block.len()), kernel.now());
        self.regions.edit(if self.regions.is_crowded() { region.span } else { block }, &mut |it| {
            let (unused, since) = (usize::from(it.share) + lost, it.since);
            match it.state {
                State::Holed => it.set(State::Holed, unused, since),
                State::Blank | State::Used => it.set(State::Holed, unused, now),
                State::Dense | State::Due => it.set(State::Small, 0, now),
                _ => return,
            }
            it.refusal = it.refusal.or(Some(Refusal::Released));
        });
    }

    /// `malloc_trim` has discarded pages by calls that we cannot see.
    pub fn trimmed(&mut self, kernel: &mut dyn Kernel) {
        let mut rest = Span::ALL;
        self.find_huge_pages(kernel, rest);
        while let Some(heap) =
            self.regions.next(&mut rest, |it| it.kind == Kind::Heap && (it.is_huge() || it.is_proven()))
        {
            for block in self.params.sizes.blocks_from(self.params.sizes.inside(heap.span)) {
                let missing = block.len() - kernel.resident(block, Kind::Heap).unwrap_or(0);
                let known = if heap.state == State::Holed { block.len() / WHOLE * usize::from(heap.share) } else { 0 };
                if missing > known {
                    self.discarded(kernel, Span::at(block.start, missing - known));
                }
            }
        }
    }

    /// A notice about this block was lost, so nothing more is made of it.
    pub fn lost(&mut self, kernel: &mut dyn Kernel, block: Span) {
        self.punch(kernel, Span { end: block.start + block.len() / 2, ..block });
        self.regions.edit(block, &mut |it| it.refusal = Some(Refusal::Layout));
    }

    /// The program gives advice of its own, which we never erase. Memory that it wants huge is its business from now on.
    pub fn advised_by_program(&mut self, span: Span, is_huge: bool) {
        self.wants_huge |= is_huge && span.len() >= LARGE / 2;
        self.regions.edit(self.params.sizes.around(span), &mut |it| {
            if is_huge || it.state == State::Reserved {
                it.span = Span::default();
            }
            (it.advice, it.refusal) = (Advice::Program, Some(Refusal::Program));
        });
    }

    /// A collapse would defeat what the program has asked for, such as MADV_FREE. So would any huge page, if it
    /// `interleaves` the memory over nodes.
    pub fn claimed(&mut self, kernel: &mut dyn Kernel, span: Span, interleaves: bool) {
        let mut rest = span;
        while let Some(region) = self.regions.next(&mut rest, |it| it.advice == Advice::Given && interleaves) {
            self.withdraw_exactly(kernel, region.span);
        }
        self.regions.edit(self.params.sizes.around(span), &mut |it| {
            if it.state == State::Reserved && interleaves {
                it.span = Span::default();
            } else if interleaves || it.state != State::Reserved && !it.is_huge() {
                it.refusal = Some(Refusal::Program);
            }
        });
    }
}
