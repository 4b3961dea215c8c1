//! A round of the guard: it looks, withdraws advice and splits where memory stays unused, and advises again where the
//! program has shown use. The watcher does the rounds, and without one the hooks do.

use super::kernel::Kernel;
use super::params::{BUSY_NAP, FASTEST_FILL, IDLE_ADVICE, IDLE_NAP, LARGE, LEAST_TOLERANCE, SHORTEST_NAP, WHOLE};
use super::region::State;
use super::state::Policy;
use super::table::Totals;
use crate::units::{LEAST_HUGE, MICROSECOND, MILLISECOND, Nanos, Span};

/// Hooks do a round after this much growth.
const ROUND_STEP: usize = 4 * LEAST_HUGE;
/// A look costs about one small fault, and a sweep gets one for this many of them, beyond a few.
const FAULTS_PER_LOOK: usize = 32;
const LEAST_LOOKS: usize = 16;
/// A program that takes no fault gets a sweep after this much CPU time.
const SWEEP_PERIOD: Nanos = 100 * MILLISECOND;
/// A program that faults this often does little else.
const FAULT_PERIOD: Nanos = 12 * MICROSECOND;
/// The splits in one round of the watcher's, so that it soon looks again.
const MOST_SPLITS: usize = 8;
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
        // Only a fault brings a page, except in shared memory. Without one, a sweep still has to find the dense blocks.
        let is_sweep_due = if is_asleep { !was_asleep || self.cursor > 0 } else { usage.cpu >= self.next_sweep };
        if (faults > 0 || before.shared > 0 || is_sweep_due) && !is_racing {
            self.next_sweep = usage.cpu + SWEEP_PERIOD;
            self.look(kernel, LEAST_LOOKS + (faults / FAULTS_PER_LOOK).max(if is_asleep { WHOLE } else { 0 }), false);
        } else if !is_racing {
            self.sample(kernel, false);
            self.vouch_for_zeroes(kernel);
            self.advise_ahead(kernel, now);
        }
        if is_faulting && !is_racing && self.may_race() {
            self.find_even_fills(kernel);
        }
        self.follow_children(kernel);
        let is_splitting = self.restrain(kernel, MOST_SPLITS);
        if now.wrapping_sub(self.fruitful_at) > IDLE_ADVICE {
            self.withdraw_excess(kernel);
        }
        self.is_collapsing = self.collapse_next(kernel, is_asleep, false);
        self.nap = self.next_nap(before);
        if is_splitting || self.is_collapsing { 0 } else { self.nap }
    }

    /// `before` is from the start of the round.
    fn next_nap(&self, before: Totals) -> Nanos {
        let after = self.regions.totals;
        // While much is advised, a nap is too short for the program to overrun the tolerance by far. Memory in use
        // earns longer ones, since each wake-up costs a program that shares the core.
        let overrun = self.tolerance() + 7 * self.tolerance().saturating_sub(LEAST_TOLERANCE);
        let fill_time = (overrun / FASTEST_FILL) as Nanos * MILLISECOND;
        let is_idle = self.is_asleep && after.unused <= self.allowance();
        let longest = match (after.exposed > self.allowance() && !self.params.is_eager, is_idle) {
            (true, _) => (fill_time + SHORTEST_NAP).min(IDLE_NAP),
            (false, true) => IDLE_NAP,
            (false, false) => BUSY_NAP,
        };
        let is_urgent = after.exposed > self.allowance() || after.waiting_large >= LARGE / 2;
        let has_changed = is_urgent && (before.touched, before.exposed) != (after.touched, after.exposed);
        let shortest = if after.exposed > self.allowance() { fill_time } else { SHORTEST_NAP };
        if has_changed { shortest } else { 2 * self.nap }.max(SHORTEST_NAP).min(longest)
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
}
