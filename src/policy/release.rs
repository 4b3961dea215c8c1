//! Memory that the program gives back, moves, advises by itself or shares with a child.

use super::kernel::Kernel;
use super::params::{LARGE, LEAST_SPAN, WHOLE};
use super::regions::{Advice, Kind, Refusal, Region, State};
use super::state::{Backing, Costs, Policy};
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
        while let Some(region) = self.regions.next(&mut rest, is_churn).filter(|_| !self.params.is_eager) {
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

    /// Lifts our MADV_NOHUGEPAGE for the program's own collapse, or restores it.
    pub fn lift(&mut self, kernel: &mut dyn Kernel, mut rest: Span, is_lifted: bool) {
        while let Some(region) = self.regions.next(&mut rest, |it| it.advice == Advice::Withdrawn) {
            kernel.advise(region.span, is_lifted);
        }
    }

    /// `mremap` takes one mapping, so one with mixed advice is made uniform. Returns its kind, if it is ours.
    pub fn before_remap(&mut self, kernel: &mut dyn Kernel, span: Span) -> Option<Kind> {
        let is_ours =
            |it: &Region| it.advice != Advice::Program && matches!(it.kind, Kind::Chunk | Kind::Mmap | Kind::Pack);
        let first = self.regions.at(span.start).filter(|_| self.regions.bytes(span, is_ours) == span.len())?;
        if self.regions.bytes(span, |it| it.advice == first.advice) < span.len() {
            self.withdraw_exactly(kernel, span);
        }
        Some(if first.kind == Kind::Pack { Kind::Mmap } else { first.kind })
    }

    /// The mapping `old` is now `whole`, with its pages and its advice. It is served from now on if it has a kind.
    pub fn remapped(&mut self, kernel: &mut dyn Kernel, old: Span, whole: Span, kind: Option<Kind>) {
        let kept = Span::at(old.start, old.len().min(whole.len()));
        if kept.is_empty() {
            return self.regions.remove(old);
        }
        let last = self.regions.at(kept.end - 1);
        let mapping = if whole.len() < LARGE { 0 } else { last.map_or(0, |it| it.mapping) };
        let mapping = if mapping == 0 && whole.len() >= LARGE { self.next_mapping() } else { mapping };
        let tail = Span { start: kept.end, ..old };
        // A mapping that is being cut down will go on to lose parts of its blocks.
        self.costs.broken += usize::from(self.regions.bytes(tail, |it| it.state == State::Used) > 0);
        self.unmapped(kernel, tail, false);
        if whole.start != old.start {
            self.regions.remove(whole);
            // A huge page that lands off a boundary is mapped by small entries from then on.
            let keeps_blocks = old.start.abs_diff(whole.start).is_multiple_of(self.params.sizes.huge);
            let mut rest = kept;
            while let Some(mut region) = self.regions.next(&mut rest, |_| true) {
                self.regions.remove(region.span);
                region.span = Span::at(region.span.start - old.start + whole.start, region.span.len());
                if !keeps_blocks && region.state == State::Used {
                    region.state = State::Dense;
                }
                self.regions.add(region);
            }
        }
        let new = Span { start: whole.start + kept.len(), ..whole };
        self.regions.remove(new);
        let advice = last.map_or(Advice::None, |it| it.advice);
        let Some(kind) = kind.or(last.map(|it| it.kind)).filter(|_| advice != Advice::Program) else { return };
        self.regions.add(Region::new(Span { end: new.start, ..whole }, kind, State::Small));
        self.regions.add(Region { advice, ..Region::new(new, kind, State::Fresh) });
        self.regions.edit(whole, &mut |it| (it.kind, it.mapping) = (kind, mapping));
        self.growth += new.len();
        self.survey(kernel, false);
        if new.len() > self.allowance() && !self.params.is_eager {
            self.summon_watcher(kernel);
        }
        let is_wanted = !new.is_empty() && whole.len() > LEAST_HUGE && kind != Kind::Shm && !self.params.is_unasked;
        let is_sparse = advice == Advice::Withdrawn && self.regions.bytes(whole, Region::is_proven) < kept.len() / 2;
        if is_wanted && advice != Advice::Given && !is_sparse && self.spare() >= new.len() && self.is_worth_its_price()
        {
            self.advise(kernel, whole, true);
        }
        // The block in which it used to end has small pages, so no fault makes it huge.
        let seam = self.params.sizes.block_of(new.start);
        let filled = Span { end: new.start, ..seam };
        let advised =
            self.regions.bytes(seam, |it| it.advice == Advice::Given && it.is_open() && !it.forked && !it.is_huge());
        if advised == seam.len()
            && self.params.collapse
            && self.backing() == Backing::Huge
            && kernel.data(filled).is_some_and(|data| data > filled.len() / 2)
        {
            self.collapse(kernel, seam, Region::new(seam, kind, State::Fresh));
        }
    }

    /// The process is about to fork.
    pub fn forking(&mut self, kernel: &mut dyn Kernel) {
        // The child shares the huge pages that have come since the last look too.
        self.find_huge_pages(kernel, Span::ALL);
        if self.regions.totals.touched + self.regions.totals.exposed == 0 {
            return;
        }
        // In the child, the pieces of a block would never merge again, and `realloc` would have to copy it.
        let mut rest = Span::ALL;
        while let Some(chunk) = self.regions.next(&mut rest, |it| it.kind == Kind::Chunk && it.mapping != 0) {
            let whole = self.regions.run(chunk.span.start, |_| true);
            self.before_remap(kernel, whole);
            rest.start = whole.end;
        }
        if !self.has_forked {
            (self.has_forked, self.faults_at_fork) = (true, kernel.usage().faults);
        }
        self.regions.edit(Span::ALL, &mut |it| {
            // `always` does not look at all that it has advised.
            let has_pages =
                !matches!(it.state, State::Fresh | State::Reserved) || self.params.is_eager && it.exposed() > 0;
            it.forked = has_pages && !matches!(it.kind, Kind::Shm | Kind::Text);
        });
    }

    /// A child's clock starts again, it has no watcher, and its parent serves their shared memory.
    pub fn become_child(&mut self) {
        (self.is_child, self.is_watched, self.copying) = (true, false, 0);
        (self.usage, self.costs) = (Default::default(), Costs::default());
        if self.regions.totals.shared > 0 {
            self.regions.edit(Span::ALL, &mut |it| {
                if it.kind == Kind::Shm {
                    it.span = Span::default();
                }
            });
        }
    }
}
