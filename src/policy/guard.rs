//! A round of the guard: it looks, withdraws advice and splits where memory stays unused, and advises again where the
//! program has shown use. The watcher does the rounds, and without one the hooks do.

use super::kernel::Kernel;
use super::params::{
    BUSY_NAP, FASTEST_FILL, GRACE, IDLE_ADVICE, IDLE_NAP, LARGE, LEAST_TOLERANCE, SHORTEST_NAP, WHOLE,
};
use super::regions::{Advice, Kind, Refusal, Region, State};
use super::state::Policy;
use crate::units::{LEAST_HUGE, MICROSECOND, MILLISECOND, Nanos, Span};

/// Hooks do a round after this much growth.
const ROUND_STEP: usize = 4 * LEAST_HUGE;
/// A look costs about one small fault, and a sweep gets one for this many of them, beyond a few.
const FAULTS_PER_LOOK: usize = 32;
const LEAST_LOOKS: usize = 16;
/// A program that faults this often does little else.
const FAULT_PERIOD: Nanos = 12 * MICROSECOND;
/// The splits in one round of the watcher's, so that it soon looks again.
const MOST_SPLITS: usize = 8;
/// A split must free this share of the page.
const LEAST_SPLIT_SHARE: usize = WHOLE / 16;
/// Milliseconds without CPU time after which the program is asleep, and not just waiting for a core.
const ASLEEP_AFTER: u32 = 50;

impl Policy {
    /// Whether there is work that no hook may come for.
    pub fn wants_watcher(&self) -> bool {
        let totals = self.regions.totals;
        let at_stake = totals.unused + if self.params.is_eager { 0 } else { totals.exposed };
        let may_serve = self.allows_huge() && self.params.sizes.huge <= 2 * LARGE;
        let waiting = if self.params.is_filtered { totals.waiting_large } else { totals.waiting };
        let has_work = waiting >= LARGE || totals.shared >= LEAST_HUGE;
        at_stake + LEAST_HUGE > self.allowance() && self.risk() > 0 || may_serve && has_work || self.may_mend()
    }

    fn may_mend(&self) -> bool {
        let made = self.regions.totals.huge + self.costs.undone + self.costs.broken * LEAST_HUGE;
        self.has_forked && !self.is_child && made > self.allowance()
    }

    /// Ends a hook's work. The bounds hold afterwards, with a watcher or without.
    pub fn settle(&mut self, kernel: &mut dyn Kernel) {
        let totals = self.regions.totals;
        let is_tight = totals.unused + totals.exposed + self.params.sizes.huge > self.allowance();
        if self.growth >= ROUND_STEP || self.growth > 0 && (self.params.is_eager || is_tight && !self.is_watched) {
            self.growth = 0;
            self.usage.cpu = kernel.usage().cpu;
            if !self.is_watched || self.params.is_eager {
                self.look(kernel, LEAST_LOOKS, is_tight);
            }
            self.look_at_text(kernel);
            let is_prompt = self.params.is_eager || self.params.copies_text;
            while self.collapse_next(kernel, false, true) && is_prompt {}
        }
        if !self.is_watched && self.wants_watcher() {
            self.summon_watcher(kernel);
        }
        if !self.is_watched && self.may_mend() {
            self.follow_children(kernel);
        }
        if self.budget() <= self.allowance() || !self.params.huge {
            self.restrain(kernel, usize::MAX);
        }
    }

    /// Brings the table up to date, for a report.
    pub fn refresh(&mut self, kernel: &mut dyn Kernel) {
        self.find_huge_pages(kernel, Span::ALL);
        self.sample(kernel, true);
    }

    /// The watcher has gone, so no more than the allowance may stay at stake.
    pub fn do_without_watcher(&mut self, kernel: &mut dyn Kernel) {
        self.is_watched = false;
        self.look(kernel, LEAST_LOOKS, true);
        self.restrain(kernel, usize::MAX);
    }

    /// Withdraws advice until no more than the allowance is at stake.
    pub fn withdraw_excess(&mut self, kernel: &mut dyn Kernel) {
        if !self.params.is_eager {
            self.withdraw_down_to(kernel, self.allowance().saturating_sub(LEAST_HUGE));
        }
    }

    pub(super) fn summon_watcher(&mut self, kernel: &mut dyn Kernel) {
        self.is_watched = kernel.watch(self.regions.totals.shared > 0);
        (self.nap, self.fruitful_at) = (0, kernel.now());
    }

    /// The watcher's round. Returns the length of its next nap.
    pub fn round(&mut self, kernel: &mut dyn Kernel) -> Nanos {
        let (usage, now, before) = (kernel.usage(), kernel.now(), self.regions.totals);
        let faults = usage.faults.wrapping_sub(self.usage.faults);
        let is_faulting = usage.cpu - self.usage.cpu < faults as Nanos * FAULT_PERIOD;
        if faults > 0 || usage.cpu - self.usage.cpu > self.nap.max(SHORTEST_NAP) / 8 {
            self.busy_at = now;
        }
        let is_asleep = now.wrapping_sub(self.busy_at) > ASLEEP_AFTER;
        let was_asleep = core::mem::replace(&mut self.is_asleep, is_asleep);
        self.usage = usage;
        // The collapses of an even fill are in a race with the program's faults, so the looks wait.
        let is_racing =
            self.is_collapsing && before.exposed == 0 && self.regions.all().iter().any(|it| it.state == State::Due);
        // Other processes fill shared memory with no fault of ours.
        let may_have_changed = faults > 0 || before.shared > 0 || !is_asleep || !was_asleep || self.cursor > 0;
        if may_have_changed && !is_racing {
            self.look(kernel, LEAST_LOOKS + (faults / FAULTS_PER_LOOK).max(if is_asleep { WHOLE } else { 0 }), false);
        } else if !is_racing {
            self.sample(kernel, false);
            self.vouch_for_zeroes(kernel);
        }
        if is_faulting && !is_racing && self.params.collapse {
            self.find_even_fills(kernel);
        }
        self.follow_children(kernel);
        let is_splitting = self.restrain(kernel, MOST_SPLITS);
        if now.wrapping_sub(self.fruitful_at) > IDLE_ADVICE {
            self.withdraw_excess(kernel);
        }
        self.is_collapsing = self.collapse_next(kernel, is_asleep, false);

        let after = self.regions.totals;
        // While much is advised, a nap is too short for the program to overrun the tolerance by far.
        let fill_time = (self.tolerance() / FASTEST_FILL) as Nanos * MILLISECOND;
        let is_idle = is_asleep && after.unused <= self.allowance();
        let longest = match (after.exposed > self.allowance() && !self.params.is_eager, is_idle) {
            (true, _) => (fill_time + SHORTEST_NAP).min(IDLE_NAP),
            (false, true) => IDLE_NAP,
            (false, false) => BUSY_NAP,
        };
        let is_urgent = after.exposed > self.allowance() || after.waiting_large >= LARGE / 2;
        let has_changed = is_urgent && (before.touched, before.exposed) != (after.touched, after.exposed);
        let shortest = if after.exposed > self.allowance() { fill_time } else { SHORTEST_NAP };
        self.nap = if has_changed { shortest } else { 2 * self.nap }.max(SHORTEST_NAP).min(longest);
        if is_splitting || self.is_collapsing { 0 } else { self.nap }
    }

    fn look(&mut self, kernel: &mut dyn Kernel, looks: usize, is_urgent: bool) {
        let now = kernel.now();
        if self.find_huge_pages(kernel, Span::ALL) > 0 {
            self.fruitful_at = now;
        }
        self.sweep_small_pages(kernel, looks, self.has_time_to_copy(self.is_asleep) || is_urgent);
        self.sample(kernel, is_urgent);
        self.vouch_for_zeroes(kernel);
        self.survey(kernel, false);
        self.advise_ahead(kernel, now);
    }

    /// Memory beside what is filling, or has just proved to be in use, is likely to fill next.
    fn advise_ahead(&mut self, kernel: &mut dyn Kernel, now: u32) {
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
        let run = self.regions.run(address, |it| it.advice == Advice::Given);
        self.withdraw_exactly(kernel, run);
    }

    pub(super) fn withdraw_exactly(&mut self, kernel: &mut dyn Kernel, span: Span) {
        if kernel.advise(span, false) {
            // A huge page that came since the last look would later pass for a dense block.
            self.find_huge_pages(kernel, span);
            self.regions.edit(span, &mut |it| it.advice = Advice::Withdrawn);
        }
    }

    fn withdraw_down_to(&mut self, kernel: &mut dyn Kernel, most: usize) {
        for least in [LARGE, 1] {
            let mut rest = Span::ALL;
            while self.regions.totals.unused + self.regions.totals.exposed > most
                && let Some(region) = self.regions.next(&mut rest, |it| it.exposed() >= least)
            {
                self.withdraw(kernel, region.span.start);
            }
        }
    }

    /// Brings the process back within its bounds. Returns whether there is more to split.
    pub(super) fn restrain(&mut self, kernel: &mut dyn Kernel, most_splits: usize) -> bool {
        let totals = self.regions.totals;
        let is_over = totals.unused > self.tolerance() && totals.exposed > 0 && !self.params.is_eager;
        let mut rest = if is_over || !self.params.huge { Span::ALL } else { Span::default() };
        while let Some(region) = self.regions.next(&mut rest, |it| it.advice == Advice::Given) {
            let run = self.regions.run(region.span.start, |it| it.advice == Advice::Given);
            let sum = |part: fn(&Region) -> usize| self.regions.within(run).iter().map(part).sum::<usize>();
            // Each growth front has one blank page, so only pages side by side, or very many, show sparse use.
            let is_row = |it: &Region| it.unused() > 2 * self.params.sizes.huge;
            let is_sparse =
                self.regions.bytes(run, is_row) > 0 || totals.unused > self.tolerance_beyond(2 * LEAST_TOLERANCE);
            if !self.params.huge
                || is_sparse && sum(Region::unused) > 2 * self.params.sizes.huge && sum(Region::exposed) > 0
            {
                self.withdraw_exactly(kernel, run);
            }
            rest.start = run.end;
        }
        if !self.params.is_eager {
            self.withdraw_down_to(kernel, self.budget());
        }
        // Advice on memory in use is a risk too: the program may discard it, and touch it again before we hear of that.
        if self.is_watched && self.risk() == 0 && !self.params.is_eager {
            let is_behind = |it: &Region| it.state == State::Used && it.advice == Advice::Given && it.mapping != 0;
            let mut rest = Span::ALL;
            while let Some(region) = self.regions.next(&mut rest, is_behind) {
                self.withdraw_exactly(kernel, region.span);
            }
        }
        (0..most_splits).all(|_| self.split_next(kernel))
    }

    /// Splits the huge page that has most unused, if too much has been for too long. Returns whether it found one.
    fn split_next(&mut self, kernel: &mut dyn Kernel) -> bool {
        let (unused, allowance) = (self.regions.totals.unused, self.allowance());
        // Without a watcher, new advice needs room.
        let is_prompt = self.budget() <= allowance || unused > self.budget();
        let was_over = core::mem::replace(&mut self.is_over, unused > allowance);
        if unused + if is_prompt { 2 * LEAST_HUGE } else { 0 } <= allowance {
            return false;
        } else if !was_over {
            self.over_since = kernel.now();
        }
        let grace = GRACE.saturating_sub((unused / LEAST_HUGE) as u32);
        let (now, frees_zeroes) = (kernel.now(), self.params.frees_zeroes);
        let has_waited = |since: u32| now.wrapping_sub(since).min(now.wrapping_sub(self.over_since)) >= grace;
        let is_candidate = |it: &&Region| {
            let is_freed = it.state == State::Holed || frees_zeroes && usize::from(it.share) >= LEAST_SPLIT_SHARE;
            let is_old = is_prompt && (unused > allowance || it.looks > 1) || has_waited(it.since);
            it.is_huge() && it.share > 0 && is_freed && is_old
        };
        let worst =
            self.regions.all().iter().filter(is_candidate).max_by_key(|it| (it.share, now.wrapping_sub(it.since)));
        let Some(&region) = worst else { return false };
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
        let (state, undone) =
            if region.state == State::Holed { (State::Small, 0) } else { (State::Thin, region.share) };
        let undone = piece.len() / WHOLE * usize::from(undone);
        self.costs.undone += undone;
        self.costs.undone_in_heaps += if region.kind == Kind::Heap { undone } else { 0 };
        self.regions.edit(block, &mut |it| {
            if it.is_huge() {
                it.set(state, 0, now);
            }
        });
        true
    }

    /// A page that a child shares is not split, and one that copy-on-write has broken up keeps all its memory. Both are
    /// mended when the child has gone.
    fn follow_children(&mut self, kernel: &mut dyn Kernel) {
        if !self.has_forked || self.is_child {
            return;
        }
        let (family, now) = (kernel.family(), kernel.now());
        if family.has_children && family.reaped == self.reaped {
            return;
        }
        let copied = kernel.usage().faults.wrapping_sub(self.faults_at_fork).saturating_mul(self.params.sizes.page);
        let must_mend = !family.has_children && copied > self.allowance() / 4 && self.params.collapse;
        (self.has_forked, self.reaped) = (family.has_children, family.reaped);
        self.regions.edit(Span::ALL, &mut |it| {
            let is_split = match it.state {
                State::Thin => it.share == 0 && it.advice == Advice::Withdrawn,
                state => state == State::Small && it.refusal == Some(Refusal::Released),
            };
            if it.forked && is_split {
                it.set(State::Holed, WHOLE, now.wrapping_sub(GRACE));
            } else if it.forked && it.state == State::Used && must_mend {
                it.set(State::Due, 0, now);
            }
            it.forked &= family.has_children;
        });
    }
}
