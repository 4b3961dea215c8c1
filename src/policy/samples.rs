//! Finds out from their contents whether pages are in use, where their presence shows nothing.

use super::kernel::Kernel;
use super::looks::{places, share};
use super::params::{EVEN_SHARE, GRACE, LARGE, USED_SHARE, WHOLE};
use super::region::{Kind, Region, State};
use super::state::Policy;
use crate::units::Span;

/// The most repeated samples in one round. Each takes 20 to 70 µs.
const MOST_SAMPLES: usize = 256;
/// Samples come at doubling ages, up to two to this power of milliseconds apart.
const MOST_BACKOFF: u8 = 24;
/// While little is unused, a page waits this many milliseconds for its first sample. A brief process then needs none.
const CALM_AGE: u32 = GRACE / 2;
/// Fewer blocks cannot show that they fill evenly.
const LEAST_EVEN: usize = 8;

impl Policy {
    /// Each page is due at doubling ages, unless `is_urgent`.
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

    /// For a program that does little but fault. An array that it fills evenly will soon be full, and a collapse now
    /// saves most of the faults.
    pub(super) fn find_even_fills(&mut self, kernel: &mut dyn Kernel) {
        let (sizes, now, mut rest) = (self.params.sizes, kernel.now(), Span::ALL);
        let is_filling = |it: &Region| {
            let is_array = it.mapping != 0 && it.kind != Kind::Shm;
            it.state == State::Small && is_array && it.refusal.is_none() && !it.forked
        };
        while let Some(first) = self.regions.next(&mut rest, is_filling) {
            let run = sizes.inside(self.regions.run(first.span.start, |it| is_filling(it) || it.is_huge()));
            rest.start = rest.start.max(run.end);
            let len = self.regions.bytes(run, is_filling);
            if len < LEAST_EVEN * sizes.huge || self.regions.totals.unused + len > self.budget() {
                continue;
            }
            let (mut least, mut most, mut count) = (WHOLE, 0, 0);
            for block in places(run, sizes.huge, LEAST_EVEN, self.sweeps) {
                if self.regions.bytes(block, is_filling) == block.len() {
                    // Pages that are only read are present too, so it is data that counts.
                    let level = share(kernel.data(block).unwrap_or(0), block);
                    (least, most, count) = (least.min(level), most.max(level), count + 1);
                }
            }
            let is_even = count >= LEAST_EVEN / 2 && least >= EVEN_SHARE && most < 3 * least;
            let is_rising = (1..least).contains(&usize::from(first.share));
            // The next look must find every block above this.
            let mark = most.min(least + least / 4) as u16;
            self.regions.edit(self.regions.run(first.span.start, is_filling), &mut |it| it.share = mark);
            if is_even && is_rising {
                self.fills_at_random = true;
                self.regions.edit(run, &mut |it| {
                    if is_filling(it) {
                        it.set(State::Due, WHOLE - least, now);
                    }
                });
            }
        }
    }
}
