//! New memory. A `site` is given only while the program does not have the memory yet, and is where it was asked for.

use super::kernel::Kernel;
use super::params::{COLD_PRICE, LARGE, LEAST_SPAN, Params, WHOLE};
use super::region::{Advice, Kind, Region, State};
use super::state::{Backing, Policy};
use crate::units::{KIB, LEAST_HUGE, Nanos, Span};

/// A block of small pages is kept this far into each end of a large mapping, where the piece beyond is too short.
const WITNESS_DEPTH: usize = 256 * KIB;

impl Policy {
    /// Enters a range that has just been mapped, in place of what was there.
    pub(super) fn enter(&mut self, span: Span, kind: Kind, state: State) {
        self.regions.remove(span);
        let is_apart = span.len() >= LARGE && kind != Kind::Heap || kind == Kind::Shm;
        let mapping = if is_apart { self.next_mapping() } else { 0 };
        self.regions.add(Region { mapping, ..Region::new(span, kind, state) });
        self.growth += span.len();
    }

    pub(super) fn next_mapping(&mut self) -> u8 {
        self.last_mapping = self.last_mapping.wrapping_add(1).max(1);
        self.last_mapping
    }

    pub fn reserved(&mut self, span: Span) {
        self.regions.remove(span);
        self.regions.add(Region::new(span, Kind::Commit, State::Reserved));
    }

    /// Memory that the program has had for a while, on small pages. What has been seen of it stays.
    pub fn found(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind) {
        let is_prompt = self.params.is_eager || self.params.copies_text;
        if !self.regions.within(span).is_empty() && kind != Kind::Heap {
            return;
        } else if kind == Kind::Data {
            return self.mapped(kernel, span, kind, None);
        }
        let state = if kind == Kind::Text && is_prompt { State::Due } else { State::Small };
        self.regions.add(Region::new(span, kind, state));
        self.regions.edit(span, &mut |it| {
            if it.state == State::Fresh {
                it.state = State::Small;
            }
        });
        self.growth += span.len();
        self.survey(kernel, false);
    }

    /// A hook has advised new memory by itself.
    pub fn advised(&mut self, span: Span, kind: Kind) {
        self.enter(span, kind, State::Fresh);
        self.regions.edit(span, &mut |it| it.advice = Advice::Given);
    }

    /// All of a new mapping is about to be populated, so advice risks nothing.
    pub fn filling(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind) {
        self.enter(span, kind, State::Dense);
        self.survey(kernel, true);
        if self.allows_advice() && (span.len() >= LARGE || !self.is_churning()) && kernel.advise(span, true) {
            self.regions.edit(span, &mut |it| it.advice = Advice::Given);
            self.regions.edit(self.params.sizes.inside(span), &mut |it| it.state = State::Used);
            self.costs.served += self.params.sizes.inside(span).len();
        }
    }

    /// Part of a reservation may have been made writable.
    pub fn committed(&mut self, kernel: &mut dyn Kernel, span: Span, site: Option<usize>) {
        let (mut rest, mut has_committed) = (span, false);
        while let Some(region) = self.regions.next(&mut rest, |it| it.state == State::Reserved) {
            self.mapped(kernel, region.span, Kind::Commit, site);
            has_committed = true;
        }
        self.note_outcome(kernel, Kind::Commit, span.len(), has_committed);
    }

    /// A short mapping has been put at an address that the program chose. Inside one of ours it needs the same advice,
    /// or the two would not merge.
    pub fn placed(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind, site: Option<usize>) {
        let advice = self.regions.at(span.start).map_or(Advice::None, |region| region.advice);
        let is_inside = matches!(advice, Advice::Given | Advice::Withdrawn);
        self.placed_advice = advice;
        if is_inside {
            kernel.advise(span, advice == Advice::Given);
        } else if span.len() >= LEAST_SPAN {
            return self.mapped(kernel, span, kind, site);
        }
        self.note_outcome(kernel, kind, span.len(), is_inside);
    }

    pub fn mapped(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind, site: Option<usize>) {
        let is_large = span.len() >= LARGE && kind != Kind::Heap;
        if self.params.is_unasked
            && span.len() >= LEAST_HUGE
            && matches!(kind, Kind::Chunk | Kind::Mmap | Kind::Commit | Kind::Data)
        {
            return self.regions.remove(span);
        }
        // The choice comes before the range is entered, since a heap was padded for it.
        let backing = self.backing();
        self.enter(span, kind, State::Fresh);
        self.survey(kernel, is_large);
        match kind {
            Kind::Shm => {}
            _ if is_large => self.serve_large(kernel, span, kind, site.is_some()),
            _ => self.serve_small(kernel, span, kind, site, backing),
        }
    }

    fn serve_small(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind, site: Option<usize>, backing: Backing) {
        let Params { sizes, is_eager, .. } = self.params;
        let blocks = sizes.inside(span);
        let is_huge =
            backing == Backing::Huge || kind != Kind::Heap && self.allows_advice() && self.is_worth_its_price();
        // With advice, a mapping that shares a block with its neighbour would never merge with it.
        let is_joined = match kind {
            Kind::Chunk => true,
            Kind::Mmap => blocks.start != span.start,
            _ => is_eager && blocks.is_empty() && kind != Kind::Heap,
        };
        let takes_advice =
            is_huge && !blocks.is_empty() && (kind != Kind::Chunk || blocks.len() > LEAST_HUGE || is_eager);
        // Only pages that are made before their first touch need trust, and judging a site takes a sample.
        let needs_trust = is_joined || !takes_advice || self.is_brief() || kind == Kind::Pack;
        let is_trusted = match site {
            Some(_) if kind == Kind::Heap => true,
            Some(site) if needs_trust => self.judge_site(kernel, site, span, kind),
            _ => false,
        };
        if is_huge && is_trusted && is_joined && self.params.collapse {
            self.collapse_ahead(kernel, span, kind);
        } else if takes_advice {
            if blocks.len() > self.allowance() && !is_eager {
                self.summon_watcher(kernel);
            }
            // Nothing remaps a heap, so there the advice can stop at whole blocks.
            let is_advised = self.advise(kernel, if kind == Kind::Heap { blocks } else { span }, true);
            if is_advised && is_trusted && self.is_brief() {
                self.time_huge_page(kernel, Span::at(blocks.start, sizes.huge));
            }
        } else if is_trusted {
            self.batch(kernel, span, kind);
        }
    }

    fn serve_large(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind, is_own: bool) {
        if !self.allows_advice() {
            return;
        }
        if span.len() > self.allowance() && !self.params.is_eager {
            // Small pages show that the program writes zeroes, where a huge page cannot.
            if !self.wants_huge && (is_own && matches!(kind, Kind::Chunk | Kind::Mmap) || kind == Kind::Data) {
                let (sizes, now) = (self.params.sizes, kernel.now());
                for address in [span.start + WITNESS_DEPTH, span.end - WITNESS_DEPTH - sizes.page] {
                    kernel.keep_small(Span::at(address, sizes.page), kind);
                    self.regions.edit(sizes.block_of(address).within(span), &mut |it| it.set(State::Small, 0, now));
                }
            }
            self.summon_watcher(kernel);
        }
        if self.advise(kernel, span, true) {
            self.placed_advice = Advice::Given;
        }
    }

    /// Takes the block's first fault in the program's place, to learn whether huge pages are cold.
    fn time_huge_page(&mut self, kernel: &mut dyn Kernel, block: Span) {
        if self.regions.at(block.start).is_some_and(|it| it.advice == Advice::Given)
            && let Some(cost) = kernel.populate(Span::at(block.start, self.params.sizes.page))
        {
            self.costs.useful += cost;
            self.note_price(cost);
        }
    }

    fn note_price(&mut self, cost: Nanos) {
        if cost < COLD_PRICE {
            self.warm += 1;
        } else {
            (self.cold, self.cold_price, self.cold_size) = (self.cold + 1, cost, self.peak);
        }
    }

    /// Makes huge pages of the blocks that `span` completes.
    fn collapse_ahead(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind) {
        let sizes = self.params.sizes;
        for block in sizes.blocks_from(Span { start: sizes.block_of(span.start).start, ..span }) {
            let is_small = |it: &Region| {
                it.kind == kind && !it.is_huge() && it.is_open() && !it.forked && it.state != State::Reserved
            };
            let is_complete = self.regions.bytes(block, |it| is_small(it) && it.advice == Advice::None) == block.len();
            // A block that is mostly there already would have to be copied.
            let is_new = span.overlap(block) >= block.len() / 2 || self.params.is_eager;
            if is_complete && is_new && self.spare() >= block.len() && self.is_worth_its_price() {
                // A collapse needs one page to start from.
                kernel.populate(Span::at(span.within(block).start, sizes.page));
                if let Some(cost) = self.collapse(kernel, block, kind) {
                    self.note_price(cost / 2);
                }
            }
        }
    }

    /// Of a heap that has grown by a long chunk, only the padding at its end is batched.
    fn batch(&mut self, kernel: &mut dyn Kernel, span: Span, kind: Kind) {
        let span = if kind == Kind::Heap {
            Span { start: span.start.max(span.end.saturating_sub(LEAST_HUGE)), ..span }
        } else {
            span
        };
        if !(LEAST_SPAN..=2 * LEAST_HUGE).contains(&span.len()) || !self.may_batch(span.len()) {
            return;
        }
        let is_small_heap = kind == Kind::Heap && !self.is_past_floor();
        let (cost, is_withdrawn) =
            if is_small_heap { kernel.populate_small_heap(span) } else { (kernel.populate(span), false) };
        let Some(cost) = cost else { return };
        let now = kernel.now();
        self.regions.edit(span, &mut |it| {
            it.set(State::Thin, WHOLE, now);
            it.advice = if is_withdrawn { Advice::Withdrawn } else { it.advice };
        });
        self.costs.useful += cost;
        self.costs.batched += span.len();
        // Small pages go cold too, once the loose ones have run out.
        if cost * (LEAST_HUGE / LEAST_SPAN) as Nanos > self.cold_price * (span.len() / LEAST_SPAN) as Nanos {
            self.cold = self.cold.min(self.warm);
        }
    }
}
