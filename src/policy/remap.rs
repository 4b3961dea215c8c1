//! Mappings that the program resizes or moves.

use super::kernel::Kernel;
use super::params::LARGE;
use super::region::{Advice, Kind, Region, State};
use super::state::{Backing, Policy};
use crate::units::{LEAST_HUGE, Span};

impl Policy {
    /// The mapping `old` is now `whole`, with its pages and its advice. It is served from now on if it has a kind.
    pub fn remapped(&mut self, kernel: &mut dyn Kernel, old: Span, whole: Span, kind: Option<Kind>) {
        let kept = Span::at(old.start, old.len().min(whole.len()));
        if kept.is_empty() {
            return self.regions.remove(old);
        }
        let (last, tail) = (self.regions.at(kept.end - 1), Span { start: kept.end, ..old });
        // A mapping that is being cut down will go on to lose parts of its blocks.
        self.costs.broken += usize::from(self.regions.bytes(tail, |it| it.state == State::Used) > 0);
        self.unmapped(kernel, tail, false);
        if whole.start != old.start {
            self.regions.remove(whole);
            self.move_regions(kept, whole.start);
        }
        let new = Span { start: whole.start + kept.len(), ..whole };
        self.regions.remove(new);
        let advice = last.map_or(Advice::None, |it| it.advice);
        let Some(kind) = kind.or(last.map(|it| it.kind)) else { return };
        if advice == Advice::Program {
            return;
        }
        let mapping = match last {
            _ if whole.len() < LARGE => 0,
            Some(last) if last.mapping != 0 => last.mapping,
            _ => self.next_mapping(),
        };
        self.regions.add(Region::new(Span { end: new.start, ..whole }, kind, State::Small));
        self.regions.add(Region { advice, ..Region::new(new, kind, State::Fresh) });
        self.regions.edit(whole, &mut |it| (it.kind, it.mapping) = (kind, mapping));
        self.growth += new.len();
        self.survey(kernel, false);
        self.serve_growth(kernel, whole, new, kind, advice);
    }

    fn move_regions(&mut self, from: Span, to: usize) {
        // A huge page that lands off a boundary is mapped by small entries from then on.
        let keeps_blocks = from.start.abs_diff(to).is_multiple_of(self.params.sizes.huge);
        let mut rest = from;
        while let Some(mut region) = self.regions.next(&mut rest, |_| true) {
            self.regions.remove(region.span);
            region.span = Span::at(region.span.start - from.start + to, region.span.len());
            if !keeps_blocks && region.state == State::Used {
                region.state = State::Dense;
            }
            self.regions.add(region);
        }
    }

    /// `new` is the part that has been added at the end of `whole`.
    fn serve_growth(&mut self, kernel: &mut dyn Kernel, whole: Span, new: Span, kind: Kind, advice: Advice) {
        if new.len() > self.allowance() && !self.params.is_eager {
            self.summon_watcher(kernel);
        }
        let is_wanted = !new.is_empty() && whole.len() > LEAST_HUGE && kind != Kind::Shm && !self.params.is_unasked;
        let proven = self.regions.bytes(whole, Region::is_proven);
        let is_sparse = advice == Advice::Withdrawn && proven < (whole.len() - new.len()) / 2;
        let is_affordable = self.spare() >= new.len() && self.is_worth_its_price();
        if is_wanted && advice != Advice::Given && !is_sparse && is_affordable {
            self.advise(kernel, whole, true);
        }
        // The block in which it used to end has small pages, so no fault makes it huge.
        let seam = self.params.sizes.block_of(new.start);
        let filled = Span { end: new.start, ..seam };
        let is_ready = |it: &Region| it.advice == Advice::Given && it.is_open() && !it.forked && !it.is_huge();
        if self.regions.bytes(seam, is_ready) == seam.len()
            && self.params.collapse
            && self.backing() == Backing::Huge
            && kernel.data(filled).is_some_and(|data| data > filled.len() / 2)
        {
            self.collapse(kernel, seam, kind);
        }
    }
}
