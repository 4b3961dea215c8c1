//! Gives MADV_HUGEPAGE, and takes it back.

use super::kernel::Kernel;
use super::params::{LARGE, WHOLE};
use super::region::{Advice, Kind, Region, State};
use super::state::Policy;
use crate::units::{LEAST_HUGE, Span};

impl Policy {
    /// Memory beside what is filling, or has just proved to be in use, is likely to fill next.
    pub(super) fn advise_ahead(&mut self, kernel: &mut dyn Kernel, now: u32) {
        let front_len = 2 * self.params.sizes.huge;
        let is_front = |it: &Region| match it.state {
            State::Fresh => it.advice == Advice::Given,
            State::Small => it.span.len() <= front_len,
            _ => it.state == State::Blank || it.is_proven() && it.since == now,
        };
        let is_unadvised = |it: &Region| {
            let is_served = !matches!(it.kind, Kind::Heap | Kind::Shm) && it.mapping != 0 && it.is_open();
            it.state == State::Fresh && matches!(it.advice, Advice::None | Advice::Withdrawn) && is_served
        };
        let mut rest = Span::ALL;
        while let Some(fresh) = self.regions.next(&mut rest, is_unadvised) {
            let around = self.regions.run(fresh.span.start, is_front);
            let is_filling = |it: &Region| it.state == State::Blank && usize::from(it.share) <= WHOLE / 4 * 3;
            let is_led = |side: Span| self.regions.bytes(side, |it| it.is_proven() || is_filling(it)) > 0;
            if is_led(Span { end: fresh.span.start, ..around }) {
                self.advise(kernel, fresh.span, true);
            } else if is_led(Span { start: fresh.span.end, ..around }) {
                self.advise(kernel, fresh.span, false);
            }
        }
    }

    /// Advises all of `span` if that fits. Otherwise one end gets half of what is spare, so other fronts get some too.
    pub(super) fn advise(&mut self, kernel: &mut dyn Kernel, span: Span, from_start: bool) -> bool {
        let (spare, sizes) = (self.spare(), self.params.sizes);
        let needed = self.regions.bytes(span, |it| !it.is_huge() && !it.is_proven() && it.advice != Advice::Given);
        let part = if needed <= spare {
            span
        } else {
            let len = (spare / 2).max(spare.min(2 * sizes.huge)).min(span.len());
            sizes.inside(Span::at(if from_start { span.start } else { span.end - len }, len))
        };
        let is_advised = self.allows_advice() && !part.is_empty() && kernel.advise(part, true);
        if is_advised {
            self.regions.edit(part, &mut |it| it.advice = Advice::Given);
            self.fruitful_at = kernel.now();
        }
        is_advised
    }

    /// Withdraws our advice from the whole mapping at `address`, which keeps that in one piece.
    pub(super) fn withdraw(&mut self, kernel: &mut dyn Kernel, address: usize) {
        self.withdraw_exactly(kernel, self.regions.advised_run(address));
    }

    pub(super) fn withdraw_exactly(&mut self, kernel: &mut dyn Kernel, span: Span) {
        if kernel.advise(span, false) {
            // A huge page that came since the last look would later pass for a dense block.
            self.find_huge_pages(kernel, span);
            self.regions.edit(span, &mut |it| it.advice = Advice::Withdrawn);
        }
    }

    pub(super) fn withdraw_down_to(&mut self, kernel: &mut dyn Kernel, most: usize) {
        for least in [LARGE, 1] {
            let mut rest = Span::ALL;
            while self.regions.totals.unused + self.regions.totals.exposed > most
                && let Some(region) = self.regions.next(&mut rest, |it| it.exposed() >= least)
            {
                self.withdraw(kernel, region.span.start);
            }
        }
    }

    /// Withdraws advice until no more than the allowance is at stake.
    pub fn withdraw_excess(&mut self, kernel: &mut dyn Kernel) {
        if !self.params.is_eager {
            self.withdraw_down_to(kernel, self.allowance().saturating_sub(LEAST_HUGE));
        }
    }

    /// `mremap` takes one mapping, so one with mixed advice is made uniform. Returns its kind, if it is ours.
    pub fn before_remap(&mut self, kernel: &mut dyn Kernel, span: Span) -> Option<Kind> {
        let is_ours =
            |it: &Region| it.advice != Advice::Program && matches!(it.kind, Kind::Chunk | Kind::Mmap | Kind::Pack);
        let first = self.regions.at(span.start)?;
        if self.regions.bytes(span, is_ours) < span.len() {
            return None;
        }
        if self.regions.bytes(span, |it| it.advice == first.advice) < span.len() {
            self.withdraw_exactly(kernel, span);
        }
        Some(if first.kind == Kind::Pack { Kind::Mmap } else { first.kind })
    }

    /// Lifts our MADV_NOHUGEPAGE for the program's own collapse, or restores it.
    pub fn lift(&mut self, kernel: &mut dyn Kernel, mut rest: Span, is_lifted: bool) {
        while let Some(region) = self.regions.next(&mut rest, |it| it.advice == Advice::Withdrawn) {
            kernel.advise(region.span, is_lifted);
        }
    }
}
