//! Finds out what the program has done with its memory.

use super::kernel::Kernel;
use super::params::{DENSE_SHARE, EVEN_SHARE, GRACE, LARGE, USED_SHARE, WHOLE};
use super::regions::{Advice, Kind, Refusal, Region, State};
use super::state::Policy;
use crate::units::{LEAST_HUGE, Span, align_down};

/// One call tells whether any of this much has been touched.
const GROUP: usize = 8 * LEAST_HUGE;
/// The most places of one region that a sweep looks at, and the samples in one round. Each takes 1 to 20 µs.
const MOST_PLACES: usize = 64;
const MOST_SAMPLES: usize = 256;
/// Fewer blocks cannot show that they fill evenly.
const LEAST_EVEN: usize = 8;
/// Samples come at doubling ages, up to two to this power of milliseconds apart.
const MOST_BACKOFF: u8 = 24;
const CALM_AGE: u32 = GRACE / 4;

fn share(bytes: usize, piece: Span) -> usize {
    (bytes * WHOLE).checked_div(piece.len()).unwrap_or(0)
}

/// The parts of `span` in aligned units: all of them, or else both ends and about `most` others that `phase` chooses.
fn places(span: Span, unit: usize, most: usize, phase: usize) -> impl Iterator<Item = Span> {
    let first = align_down(span.start, unit);
    let count = (span.end - first).div_ceil(unit);
    let stride = count.div_ceil(most.max(1)).max(1);
    let middle = (1 + phase % stride..count.saturating_sub(1)).step_by(stride);
    let indices = [0].into_iter().chain(middle).chain((count > 1).then(|| count - 1));
    indices.map(move |index| Span::at(first + index * unit, unit).within(span))
}

impl Policy {
    /// Finds the blocks that our advice has made huge in `rest`, and returns their bytes.
    pub(super) fn find_huge_pages(&mut self, kernel: &mut dyn Kernel, mut rest: Span) -> usize {
        let before = self.regions.totals.huge;
        while let Some(region) = self.regions.next(&mut rest, |it| it.state == State::Fresh && it.exposed() > 0) {
            self.look_at_fresh(kernel, region, if self.params.is_eager { LEAST_EVEN } else { usize::MAX });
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

    /// For a program that does little but fault. An array that it fills evenly will soon be full, and a collapse now
    /// saves most of the faults.
    pub(super) fn find_even_fills(&mut self, kernel: &mut dyn Kernel) {
        let (sizes, now, mut rest) = (self.params.sizes, kernel.now(), Span::ALL);
        let is_open = |it: &Region| {
            let is_array = it.mapping != 0 && it.kind != Kind::Shm;
            it.state == State::Small && is_array && it.refusal.is_none() && !it.forked
        };
        while let Some(first) = self.regions.next(&mut rest, is_open) {
            let run = sizes.inside(self.regions.run(first.span.start, |it| is_open(it) || it.is_huge()));
            rest.start = rest.start.max(run.end);
            let len = self.regions.bytes(run, is_open);
            if len < LEAST_EVEN * sizes.huge || self.regions.totals.unused + len > self.budget() {
                continue;
            }
            let blocks = places(run, sizes.huge, LEAST_EVEN, self.sweeps);
            let levels = blocks.filter(|it| self.regions.bytes(*it, is_open) == it.len());
            // Pages that are only read are present too, so it is data that counts.
            let levels = levels.map(|it| share(kernel.data(it).unwrap_or(0), it));
            let (least, most, count) =
                levels.fold((WHOLE, 0, 0), |(least, most, count), it| (it.min(least), it.max(most), count + 1));
            let is_rising = (1..least).contains(&usize::from(first.share));
            let is_due = count >= LEAST_EVEN / 2 && least >= EVEN_SHARE && most < 3 * least && is_rising;
            self.regions.edit(self.regions.run(first.span.start, is_open), &mut |it| {
                it.share = most.min(least + least / 4) as u16
            });
            self.regions.edit(if is_due { run } else { Span::default() }, &mut |it| {
                if is_open(it) {
                    it.set(State::Due, WHOLE - least, now);
                }
            });
        }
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

    /// Samples the pages whose presence shows nothing. Each is due at doubling ages, unless `is_urgent`.
    pub(super) fn sample(&mut self, kernel: &mut dyn Kernel, is_urgent: bool) {
        let (now, mut rest, mut samples) = (kernel.now(), Span::ALL, 0);
        // While the unused pages are few and no advice waits for them, a young one can do without.
        let totals = self.regions.totals;
        let is_pressing = is_urgent || totals.unused > self.tolerance() / 4 * 3 || totals.waiting_large >= LARGE / 2;
        let least_age = if is_pressing || self.is_asleep || self.params.is_eager { 0 } else { CALM_AGE };
        let is_due = |it: &Region| {
            let age = now.wrapping_sub(it.since);
            let is_sampled = it.state == State::Blank || it.state == State::Thin && (it.is_open() || it.share > 0);
            let is_time = it.looks == 0 || age >> it.looks > 0 || is_urgent && it.share > 0 && it.looks < 4;
            is_sampled && is_time && age >= least_age
        };
        while let Some(region) = self.regions.next(&mut rest, is_due) {
            for piece in places(region.span, self.params.sizes.huge, usize::MAX, 0) {
                self.sample_piece(kernel, piece);
                samples += usize::from(region.looks > 0 || region.state == State::Thin);
                if samples > MOST_SAMPLES {
                    return;
                }
            }
        }
    }

    /// Returns the share that is unused.
    pub(super) fn sample_piece(&mut self, kernel: &mut dyn Kernel, piece: Span) -> usize {
        let is_granted =
            self.params.is_eager && self.regions.at(piece.start).is_some_and(|it| it.state == State::Blank);
        let data = if is_granted { WHOLE } else { share(kernel.data(piece).unwrap_or(0), piece) };
        let (now, costs) = (kernel.now(), &mut self.costs);
        self.regions.edit(piece, &mut |it| {
            let unused = usize::from(it.share).min(WHOLE - data);
            if data < USED_SHARE {
                let doublings = now.wrapping_sub(it.since).max(1).ilog2() as u8;
                (it.share, it.looks) = (unused as u16, MOST_BACKOFF.min(it.looks.max(doublings) + 1));
            } else if it.state == State::Thin {
                it.set(State::Dense, WHOLE - data, now);
            } else {
                costs.served += if it.state == State::Blank { it.span.len() } else { 0 };
                it.set(State::Used, unused, now);
            }
        });
        WHOLE - data
    }

    /// Zeroes in a huge page look unused. A run of them counts as used beside memory that the program was seen to fill
    /// with zeroes, if its other end borders on memory in use, or has nothing but zeroes either.
    pub(super) fn vouch_for_zeroes(&mut self, kernel: &mut dyn Kernel) {
        let (mut rest, now, unused) = (Span::ALL, kernel.now(), self.regions.totals.unused);
        while let Some(first) = self.regions.next(&mut rest, |it| it.state == State::Blank) {
            let run = Region { span: self.regions.run(first.span.start, |it| it.state == State::Blank), ..first };
            rest.start = run.span.end;
            let below =
                self.regions.at(run.span.start.wrapping_sub(1)).filter(|it| it.leads_to(&run) && it.is_proven());
            let above = self.regions.at(run.span.end).filter(|it| run.leads_to(it) && it.is_proven());
            // Reading a whole block takes 0.2 ms, so it waits until the run matters.
            let is_due = unused > self.tolerance() / 2 || now.wrapping_sub(first.since) > GRACE / 8;
            let mut is_zero = |address| is_due && kernel.is_zero(self.params.sizes.block_of(address).within(run.span));
            let is_vouched = match (below, above) {
                (Some(below), Some(above)) => below.is_zeroed || above.is_zeroed,
                (Some(below), None) => below.is_zeroed && is_zero(run.span.end - 1),
                (None, Some(above)) => above.is_zeroed && is_zero(run.span.start),
                (None, None) => false,
            };
            if is_vouched {
                self.regions.edit(run.span, &mut |it| {
                    it.set(State::Used, 0, now);
                    it.is_zeroed = true;
                });
                self.costs.served += run.span.len();
            }
        }
    }
}
