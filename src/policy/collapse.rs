//! Makes huge pages of blocks that already have small ones.

use super::kernel::Kernel;
use super::params::{BRIEF_TIME, WHOLE};
use super::region::{Advice, Kind, Refusal, Region, State};
use super::state::Policy;
use crate::units::{MIB, MILLISECOND, Nanos, Span};

/// One call covers this much at most. It waits for every other CPU once, and a hook may have to wait for it.
const MOST_AT_ONCE: usize = 8 * MIB;
/// A larger huge page takes too long to copy.
const LARGEST_BLOCK: usize = 32 * MIB;
/// Dense blocks get one part in this many of the program's CPU time, since the copy rarely pays in a short job.
const PACE: Nanos = 40;
/// Huge pages save about a tenth of a program's time. It must have run long enough for that to have paid for the copies.
const PAYBACK: Nanos = 10;
/// A block that is used at random earns this back within a few seconds, so only a dearer collapse counts against the pace.
const RANDOM_WORTH: Nanos = 3 * MILLISECOND;
/// The collapses of an even fill may get this far ahead of the pace, so that a few cold pages do not end them.
const HEAD_START: Nanos = 25 * MILLISECOND;
/// While the program sleeps they get a quarter as much as it has had, and this.
const WHILE_ASLEEP: Nanos = 100 * MILLISECOND;
/// A process that has run for less does not look at its text.
const TEXT_DELAY: Nanos = 400 * MILLISECOND;
/// A block for which the kernel had no huge page is tried again after two to this power of milliseconds. One whose
/// pages were in use for a moment starts at one, and doubles.
const MOST_BACKOFF: u8 = 12;

impl Policy {
    pub(super) fn has_time_to_copy(&self, is_asleep: bool) -> bool {
        let cpu = self.usage.cpu;
        let is_cheap = cpu >= BRIEF_TIME || self.warm > self.cold || self.history.is_series && cpu >= TEXT_DELAY;
        let would_pay =
            cpu / PAYBACK >= self.copy_price * self.params.sizes.blocks_in(self.regions.totals.touched) as Nanos;
        self.params.is_eager
            || is_asleep && self.copying < cpu / 4 + WHILE_ASLEEP
            || is_cheap && would_pay && self.copying < cpu / PACE
    }

    /// Whether a region that fills evenly may be collapsed in a race with the program's faults.
    pub(super) fn may_race(&self) -> bool {
        self.params.collapse && (self.params.is_eager || self.copying < self.usage.cpu / PACE + HEAD_START)
    }

    /// Makes one collapse, if one is due or there is time for one. Returns whether it tried.
    pub(super) fn collapse_next(&mut self, kernel: &mut dyn Kernel, is_asleep: bool, with_text: bool) -> bool {
        let Self { params, usage, .. } = *self;
        let is_too_large = params.sizes.huge > LARGEST_BLOCK && !params.is_eager;
        if !params.collapse || !self.allows_huge() || is_too_large || self.is_churning() {
            return false;
        }
        let has_time = self.has_time_to_copy(is_asleep);
        let (now, may_add) = (kernel.now(), self.regions.totals.unused <= self.tolerance() || params.is_eager);
        let is_ready = |it: &Region| {
            let is_rested =
                it.refusal == Some(Refusal::Busy) && now.wrapping_sub(it.since) >> it.looks.min(MOST_BACKOFF) > 0;
            // Shared memory serves other processes, whose time is not on our clock.
            let is_paid = has_time || it.kind == Kind::Shm && (is_asleep || usage.cpu < BRIEF_TIME);
            let is_wanted = it.state == State::Due || it.state == State::Dense && is_paid && may_add;
            is_wanted && (it.is_open() || is_rested) && !it.forked && (it.kind != Kind::Text || with_text)
        };
        let mut rest = Span::ALL;
        while let Some(region) = self.regions.next(&mut rest, is_ready) {
            let first = params.sizes.block_of(region.span.start);
            let is_whole = self.regions.bytes(first, is_ready) == first.len();
            let start = if is_whole { first.start } else { first.end };
            let most = if region.kind == Kind::Text { first.len() } else { MOST_AT_ONCE.max(first.len()) };
            let inside = params.sizes.inside(Span::at(start, most).within(region.span));
            let blocks = if is_whole && !region.span.covers(first) { first } else { inside };
            if !blocks.is_empty() {
                let cost = self.collapse(kernel, blocks, region.kind);
                if region.state == State::Dense || region.share > 0 {
                    self.count_copy(Region { span: blocks, ..region }, cost);
                }
                return true;
            }
        }
        false
    }

    fn count_copy(&mut self, copied: Region, cost: Option<Nanos>) {
        let blocks = self.params.sizes.blocks_in(copied.span.len()).max(1) as Nanos;
        let worth = if self.fills_at_random && copied.mapping != 0 { RANDOM_WORTH } else { 0 };
        // A failure can cost a whole compaction.
        let net = cost.map_or(MILLISECOND, |cost| cost - blocks * worth);
        self.copying = (self.copying + net).max(0);
        self.copy_price = net / blocks;
        if copied.state == State::Due && !self.may_race() {
            self.regions.edit(Span::ALL, &mut |it| {
                if it.state == State::Due && it.share > 0 {
                    it.set(State::Small, 0, it.since);
                }
            });
        }
    }

    /// Returns what it cost.
    pub(super) fn collapse(&mut self, kernel: &mut dyn Kernel, blocks: Span, kind: Kind) -> Option<Nanos> {
        // The kernel refuses to collapse under MADV_NOHUGEPAGE.
        let is_withdrawn = self.regions.bytes(blocks, |it| it.advice == Advice::Withdrawn) == blocks.len();
        let is_lifted = is_withdrawn && kernel.advise(blocks, true);
        let result = if is_withdrawn && !is_lifted { Err(None) } else { kernel.collapse(blocks, kind) };
        if is_lifted && !kernel.advise(blocks, false) {
            self.regions.edit(blocks, &mut |it| it.advice = Advice::Given);
        }
        let now = kernel.now();
        let is_in_use = |it: &Region| it.is_proven() || it.share == 0 && it.state == State::Due;
        self.regions.edit(blocks, &mut |it| match result {
            Ok(_) if is_in_use(it) => (it.state, it.refusal) = (State::Used, None),
            Ok(_) => {
                it.set(State::Blank, WHOLE, now);
                it.refusal = None;
            }
            Err(refusal) if is_in_use(it) => {
                let backoff = if refusal.is_none() { MOST_BACKOFF.min(it.looks + 1) } else { MOST_BACKOFF };
                it.set(State::Dense, it.share.into(), now.wrapping_sub(1));
                (it.refusal, it.looks) = (refusal.or(Some(Refusal::Busy)), backoff);
            }
            Err(refusal) => {
                it.set(State::Small, 0, now);
                it.refusal = refusal.filter(|&it| it != Refusal::Busy);
            }
        });
        self.costs.useful += result.unwrap_or(0);
        result.ok()
    }

    /// Only a hook can see which text is in use, since that takes a file.
    pub(super) fn look_at_text(&mut self, kernel: &mut dyn Kernel) {
        let mut rest = Span::ALL;
        let is_text = |it: &Region| it.kind == Kind::Text && it.state == State::Small && it.is_open();
        while let Some(text) = self.regions.next(&mut rest, is_text) {
            // The text in use changes slowly, so it gets a look each time that the process has run twice as long.
            let page = Span::at(text.span.start, self.params.sizes.page);
            if self.usage.cpu >= TEXT_DELAY << text.looks.min(16) && kernel.resident(page, Kind::Text).is_some() {
                self.regions.edit(text.span, &mut |it| it.looks = it.looks.saturating_add(1));
                self.look_at_small(kernel, text);
            }
        }
    }
}
