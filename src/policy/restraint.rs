//! Brings the process back within its bounds: withdraws advice where use is sparse, and splits what stays unused.

use super::kernel::Kernel;
use super::params::{GRACE, LEAST_TOLERANCE, WHOLE};
use super::region::{Advice, Kind, Region, State};
use super::state::Policy;
use crate::units::{LEAST_HUGE, Span};

/// A split must free this share of the page.
const LEAST_SPLIT_SHARE: usize = WHOLE / 16;

impl Policy {
    /// Returns whether there is more to split.
    pub(super) fn restrain(&mut self, kernel: &mut dyn Kernel, most_splits: usize) -> bool {
        if !self.params.huge {
            self.withdraw_where(kernel, |it| it.advice == Advice::Given);
        }
        if !self.params.is_eager {
            self.withdraw_from_sparse(kernel);
            self.withdraw_down_to(kernel, self.budget());
            self.withdraw_from_used(kernel);
        }
        for _ in 0..most_splits {
            if !self.split_next(kernel) {
                return false;
            }
        }
        true
    }

    fn withdraw_where(&mut self, kernel: &mut dyn Kernel, test: fn(&Region) -> bool) {
        let mut rest = Span::ALL;
        while let Some(region) = self.regions.next(&mut rest, test) {
            self.withdraw_exactly(kernel, self.regions.run(region.span.start, test));
        }
    }

    /// Advice on memory in use is a risk too: the program may discard it, and touch it again before we hear of that.
    fn withdraw_from_used(&mut self, kernel: &mut dyn Kernel) {
        if self.is_watched && self.risk() == 0 {
            self.withdraw_where(kernel, |it| it.state == State::Used && it.advice == Advice::Given && it.mapping != 0);
        }
    }

    fn withdraw_from_sparse(&mut self, kernel: &mut dyn Kernel) {
        let (totals, two_blocks, mut rest) = (self.regions.totals, 2 * self.params.sizes.huge, Span::ALL);
        if totals.unused <= self.tolerance() || totals.exposed == 0 {
            return;
        }
        let is_far_over = totals.unused > self.tolerance_beyond(2 * LEAST_TOLERANCE);
        while let Some(region) = self.regions.next(&mut rest, |it| it.advice == Advice::Given) {
            let run = self.regions.advised_run(region.span.start);
            rest.start = run.end;
            let unused = self.regions.within(run).iter().map(Region::unused);
            // Each growth front has one blank page, so only pages side by side, or very many, show sparse use.
            let evidence = if is_far_over { unused.sum() } else { unused.max().unwrap_or(0) };
            if evidence > two_blocks && self.regions.bytes(run, |it| it.exposed() > 0) > 0 {
                self.withdraw_exactly(kernel, run);
            }
        }
    }

    /// The huge page that has most unused, if too much has been for too long.
    fn worst_page(&mut self, kernel: &mut dyn Kernel) -> Option<Region> {
        let (unused, allowance) = (self.regions.totals.unused, self.allowance());
        let was_over = core::mem::replace(&mut self.is_over, unused > allowance);
        let is_prompt = self.budget() <= allowance || unused > self.budget();
        // With nothing more at risk, new advice needs room within the allowance.
        let room_for_advice = if is_prompt { 2 * LEAST_HUGE } else { 0 };
        if unused + room_for_advice <= allowance {
            return None;
        }
        let now = kernel.now();
        if !was_over {
            self.over_since = now;
        }
        let grace = GRACE.saturating_sub((unused / LEAST_HUGE) as u32);
        let has_waited = |since: u32| now.wrapping_sub(since).min(now.wrapping_sub(self.over_since)) >= grace;
        let is_candidate = |it: &&Region| {
            let frees_zeroes = self.params.frees_zeroes && usize::from(it.share) >= LEAST_SPLIT_SHARE;
            let is_old = is_prompt && (unused > allowance || it.looks > 1) || has_waited(it.since);
            it.is_huge() && it.share > 0 && (it.state == State::Holed || frees_zeroes) && is_old
        };
        self.regions.all().iter().filter(is_candidate).max_by_key(|it| (it.share, now.wrapping_sub(it.since))).copied()
    }

    /// Returns whether it found a page to split.
    fn split_next(&mut self, kernel: &mut dyn Kernel) -> bool {
        let Some(region) = self.worst_page(kernel) else { return false };
        let block = self.params.sizes.block_of(region.span.start);
        let piece = block.within(region.span);
        // It may have filled since the last sample.
        if region.state != State::Holed && self.sample_piece(kernel, piece) < usize::from(region.share) {
            return true;
        }
        // Or khugepaged would fill it again.
        if region.advice == Advice::Given && !self.params.is_eager {
            self.withdraw(kernel, piece.start);
        }
        kernel.split(block);
        if region.state != State::Holed {
            let undone = Region { span: piece, ..region }.unused();
            self.costs.undone += undone;
            self.costs.undone_in_heaps += if region.kind == Kind::Heap { undone } else { 0 };
        }
        let (state, now) = (if region.state == State::Holed { State::Small } else { State::Thin }, kernel.now());
        self.regions.edit(block, &mut |it| {
            if it.is_huge() {
                it.set(state, 0, now);
            }
        });
        true
    }
}
