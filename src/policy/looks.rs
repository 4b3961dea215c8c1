//! Finds out which pages are present: new huge pages, and blocks of small pages that have become dense.

use super::kernel::Kernel;
use super::params::{DENSE_SHARE, USED_SHARE, WHOLE};
use super::region::{Advice, Kind, Refusal, Region, State};
use super::state::Policy;
use crate::units::{LEAST_HUGE, Span, align_down};

/// One call tells whether any of this much has been touched.
const GROUP: usize = 8 * LEAST_HUGE;
/// The most places of one region that a sweep looks at. Each takes 1 to 20 µs.
const MOST_PLACES: usize = 64;
/// `always` has no bound to keep, so it need not find every huge page.
const EAGER_PLACES: usize = 8;

pub(super) fn share(bytes: usize, piece: Span) -> usize {
    (bytes * WHOLE).checked_div(piece.len()).unwrap_or(0)
}

/// The parts of `span` in aligned units: all of them, or else both ends and about `most` others that `phase` chooses.
pub(super) fn places(span: Span, unit: usize, most: usize, phase: usize) -> impl Iterator<Item = Span> {
    let first = align_down(span.start, unit);
    let count = (span.end - first).div_ceil(unit);
    let stride = count.div_ceil(most.max(1)).max(1);
    let middle = (1 + phase % stride..count.saturating_sub(1)).step_by(stride);
    let last = count.max(2) - 1..count;
    let indices = (0..1).chain(middle).chain(last);
    indices.map(move |index| Span::at(first + index * unit, unit).within(span))
}

impl Policy {
    /// Finds the blocks that our advice has made huge in `rest`, and returns their bytes.
    pub(super) fn find_huge_pages(&mut self, kernel: &mut dyn Kernel, mut rest: Span) -> usize {
        let before = self.regions.totals.huge;
        let most = if self.params.is_eager { EAGER_PLACES } else { usize::MAX };
        while let Some(region) = self.regions.next(&mut rest, |it| it.state == State::Fresh && it.exposed() > 0) {
            self.look_at_fresh(kernel, region, most);
        }
        self.regions.totals.huge.saturating_sub(before)
    }

    fn look_at_fresh(&mut self, kernel: &mut dyn Kernel, region: Region, most: usize) -> usize {
        let (sizes, now, mut looks) = (self.params.sizes, kernel.now(), 0);
        for group in places(region.span, GROUP.max(sizes.huge), most, self.sweeps) {
            looks += 1;
            let in_group = kernel.resident(group, region.kind);
            if in_group == Some(0) {
                continue;
            }
            for piece in places(group, sizes.huge, usize::MAX, 0) {
                let block = sizes.block_of(piece.start);
                let is_known = piece == group || in_group == Some(group.len());
                let resident =
                    if is_known { in_group.map(|it| it.min(piece.len())) } else { kernel.resident(piece, region.kind) };
                // `mincore` cannot tell a huge page from a full block of small ones, but an advised fault brings one.
                let is_huge = region.advice == Advice::Given
                    && resident == Some(piece.len())
                    && (piece == block || kernel.resident(block, region.kind) == Some(block.len()));
                if is_huge {
                    self.regions.edit(piece, &mut |it| it.set(State::Blank, WHOLE, now));
                } else if resident != Some(0) && !self.regions.is_crowded() {
                    self.regions.edit(piece, &mut |it| it.set(State::Small, 0, now));
                    self.judge_small(kernel, Region { span: piece, state: State::Small, ..region }, resident);
                }
            }
        }
        looks
    }

    /// Goes on through the memory on small pages, for about this many looks. Outside large mappings, finding a dense
    /// block is of use only if it `may_copy`.
    pub(super) fn sweep_small_pages(&mut self, kernel: &mut dyn Kernel, mut looks: usize, may_copy: bool) {
        let is_swept = |it: &Region| match it.state {
            State::Fresh => it.advice != Advice::Given && it.is_open(),
            State::Small => {
                it.kind != Kind::Text && (may_copy || it.mapping != 0) && (it.is_open() || it.exposed() > 0)
            }
            _ => false,
        };
        let mut rest = Span { start: self.cursor, ..Span::ALL };
        self.sweeps += 1;
        while looks > 0 {
            let Some(region) = self.regions.next(&mut rest, is_swept) else {
                self.cursor = 0;
                return;
            };
            let taken = match region.state {
                State::Fresh => self.look_at_fresh(kernel, region, MOST_PLACES),
                _ => self.look_at_small(kernel, region),
            };
            (looks, self.cursor) = (looks.saturating_sub(taken), rest.start);
        }
    }

    pub(super) fn look_at_small(&mut self, kernel: &mut dyn Kernel, region: Region) -> usize {
        let mut looks = 1;
        for piece in places(region.span, self.params.sizes.huge, MOST_PLACES, self.sweeps) {
            if self.regions.at(piece.start).is_some_and(|it| it.state == State::Small) {
                let resident = kernel.resident(piece, region.kind);
                self.judge_small(kernel, Region { span: piece, ..region }, resident);
                looks += 1;
            }
        }
        looks
    }

    fn judge_small(&mut self, kernel: &mut dyn Kernel, piece: Region, resident: Option<usize>) {
        let (span, now) = (piece.span, kernel.now());
        let Some(present) = resident.map(|bytes| share(bytes, span)) else {
            return self.regions.edit(span, &mut |it| it.refusal = it.refusal.or(Some(Refusal::Layout)));
        };
        let needed = match piece.kind {
            Kind::Text => WHOLE / 2,
            Kind::Shm if self.params.is_eager => 1,
            // A collapse would refill the hole.
            _ if piece.refusal == Some(Refusal::Released) => WHOLE - WHOLE / 64,
            _ => DENSE_SHARE,
        };
        if present < needed || self.regions.is_crowded() {
            return;
        }
        if matches!(piece.kind, Kind::Shm | Kind::Text) {
            return self.regions.edit(span, &mut |it| it.set(State::Dense, 0, now));
        }
        let data = share(kernel.data(span).unwrap_or(0), span);
        if data >= USED_SHARE {
            self.regions.edit(span, &mut |it| it.set(State::Dense, WHOLE - data, now));
        } else if piece.is_open() && !piece.forked && kernel.is_written(span) {
            self.regions.edit(span, &mut |it| {
                it.set(State::Dense, WHOLE - present, now);
                // `calloc` clears a heap's padding, which says nothing of the program.
                it.is_zeroed = it.kind != Kind::Heap;
            });
        } else {
            // The test costs a page where it fails, so it is not repeated beside this block.
            let run = self.regions.run(span.start, |it| it.state == State::Small);
            self.regions.edit(run, &mut |it| it.set(State::Thin, 0, now));
        }
    }
}
