//! The choice of the next action. An action is booked as it is chosen, so that no other caller is given it too.

use super::params::{
    COLD_HUGE, COLLAPSE_WAIT, COPY_COST, DENSE_SHARE, LEAST_DENSITY, LEAST_SPAN, MOST_BACKOFF, PRICED, RESERVE,
    STALLED, TEXT_DELAY, TLB_REACH, TLB_SHARE, UNMAP_COST, VISIT_COST, WHOLE,
};
use super::prices::scaled;
use super::{Action, Backing, Job, Kind, Look, Method, Order, Params, Policy, Refusal, Region, Stage};
use crate::units::{Nanos, Span, align_up};

impl Policy {
    pub fn plan(&mut self, params: &Params, job: &mut Job) -> Option<Action> {
        if !job.leaving.is_empty() {
            self.fruitless = if job.progress > 0 { 0 } else { self.fruitless };
            return self.last_look(params, job).map(Action::Look);
        }
        let split = self.next_split(params);
        if split.is_some() || job.only_splits {
            return split.map(Action::Split);
        }
        if !core::mem::replace(&mut job.has_begun, true) {
            (self.tick, self.balance) = (self.tick + 1, self.balance - VISIT_COST);
            self.fruitless = self.fruitless.saturating_add(1);
        }
        if job.progress > 0 {
            self.fruitless = 0;
        }
        let needs_clock = job.is_watcher || self.balance < params.grant / 4 || self.tick.is_multiple_of(8);
        if needs_clock && !core::mem::replace(&mut job.has_clock, true) {
            return Some(Action::ReadClock);
        }
        if !self.is_solvent(params) && !self.must_repair(params) && !job.is_prepaid {
            return None;
        }
        if let Some(action) = self.survey(params, job).or_else(|| self.due_look(params, job).map(Action::Look)) {
            return Some(action);
        }
        if (self.anonymous >= PRICED / 2 || self.is_past_floor(params)) && core::mem::take(&mut self.needs_timing) {
            return Some(Action::TimeFaults);
        }
        let order = self.next_ahead(params, job).or_else(|| self.next_catch_up(params, job));
        order.map(Action::Make).or_else(|| self.retraction(params, job)).or_else(|| self.sweep(params, job))
    }

    fn survey(&mut self, params: &Params, job: &mut Job) -> Option<Action> {
        if job.is_certain && !self.past_floor {
            (self.expected_size, self.until_survey) = (self.expected_size.max(job.own.len()), 0);
        }
        let is_due = self.until_survey == 0 && params.heeds_limits && !core::mem::replace(&mut job.has_survey, true);
        let is_large = self.past_floor || self.expected_size >= params.floor;
        let least = if is_large { 0 } else { params.floor.saturating_sub(self.shared) };
        is_due.then_some(Action::Survey(if self.until_limits > 0 { usize::MAX } else { least }))
    }

    // Looking.

    fn look_at(params: &Params, region: &Region, address: usize) -> Look {
        let unit =
            if region.backing == Backing::Huge { params.sizes.block_of(address) } else { params.stride_of(address) };
        let (span, is_ahead) = (region.span.within(unit), region.stage == Stage::Ahead);
        Look { span, kind: region.kind, is_ahead, forked: region.forked }
    }

    fn may_look(job: &mut Job) -> bool {
        job.looks += 1;
        !job.is_cut_short()
    }

    /// The last chance to learn whether memory was used: at what we made of it, or else at its first block.
    fn last_look(&mut self, params: &Params, job: &mut Job) -> Option<Look> {
        let is_unproven = |region: &&Region| region.stage == Stage::Ahead || 2 * region.unused > region.span.len();
        let regions = self.regions.within(job.leaving);
        let made = regions.iter().filter(|region| region.kind != Kind::Text).find(is_unproven);
        let region =
            made.or(regions.first().filter(|region| region.is_waiting() && job.looks == 0 && job.leaving.start > 0))?;
        let mut look = Self::look_at(params, region, region.span.start.max(job.leaving.start));
        (look.span, look.is_ahead) = (look.span.within(job.leaving), made.is_some());
        // The job must still be seen as one that leaves, so an empty rest is kept as a single byte.
        job.leaving.start = look.span.end.min(job.leaving.end - 1);
        (look.span.len() >= LEAST_SPAN && self.is_solvent(params) && Self::may_look(job)).then_some(look)
    }

    /// Memory fills from the ends of what waits, so only those are looked at often.
    fn due_look(&mut self, params: &Params, job: &mut Job) -> Option<Look> {
        if let Some(look) = job.other_edge.take() {
            return Some(look);
        }
        let is_due = |region: &&Region| {
            let may_fill = region.is_waiting() && region.span.len() >= LEAST_SPAN;
            let is_unknown = may_fill && region.kind != Kind::Text || region.stage == Stage::Ahead;
            is_unknown && region.due <= self.tick && !job.own.covers(region.span)
        };
        let mut region = *self.regions.all().iter().filter(is_due).min_by_key(|region| region.looks)?;
        if !Self::may_look(job) {
            return None;
        }
        // A huge page that has stalled is dear to read, and `retraction` reads it anyway when its charge matters.
        let can_wait = self.may_retract(params, &region) && region.looks >= STALLED - 1 && !job.is_watcher;
        let due = self.tick + (1 << region.looks.saturating_add(if can_wait { 3 } else { 0 }).min(MOST_BACKOFF));
        self.regions
            .edit(region.span, &mut |region| (region.due, region.looks) = (due, region.looks.saturating_add(1)));
        if job.own.contains(region.span.start) {
            region.span.start = job.own.end;
        } else if job.own.overlaps(region.span) {
            region.span.end = job.own.start;
        }
        let [first, last] = [region.span.start, region.span.end - 1].map(|edge| Self::look_at(params, &region, edge));
        job.other_edge = Some(last).filter(|_| last != first);
        Some(first)
    }

    /// Goes on through the blocks that wait, and mends the huge pages that writes since a fork may have broken up.
    fn sweep(&mut self, params: &Params, job: &mut Job) -> Option<Action> {
        // A look costs a five-hundredth of a block's faults, so this keeps sweeps to 3% of the program's fault time.
        // While the program sleeps, all that a sweep can find is blocks to collapse.
        let least = || match job.is_idle && (self.allows_huge(params) || self.must_repair(params)) {
            true => 1,
            false => (self.regions.bytes(Span::ALL, Region::is_waiting) / 16).max(2 * PRICED),
        };
        // The text in use changes slowly, so it is swept each time that the process has run twice as long.
        let has_text = self.cpu >= TEXT_DELAY + 2 * self.text_swept && self.allows_huge(params);
        let is_due = if job.is_watcher {
            self.cursor > 0 || has_text || self.unexplained >= least()
        } else {
            job.stalled > 0 || self.tick.is_multiple_of(4)
        };
        if !is_due {
            return None;
        } else if job.is_watcher && self.cursor == 0 {
            (self.cursor, self.unexplained) = (1, 0);
        }
        let is_swept = |region: &&Region| match region.stage {
            Stage::Used => region.forked && region.backing == Backing::Huge && region.refusal.is_none() && params.huge,
            _ if region.kind == Kind::Text => region.is_waiting() && has_text,
            _ => region.is_waiting() && region.span.len() > 2 * params.stride && !job.own.overlaps(region.span),
        };
        let Some(region) = self.regions.within(Span { start: self.cursor, ..Span::ALL }).iter().find(is_swept) else {
            (self.cursor, self.text_swept) = (0, if has_text { self.cpu } else { self.text_swept });
            return None;
        };
        let look = Self::look_at(params, region, region.span.start.max(self.cursor));
        let mends = region.stage == Stage::Used;
        let may_stall = job.is_watcher || job.stalled < params.longest_stall;
        let is_paid = self.balance > job.stalled || mends && self.must_repair(params);
        if !(is_paid && may_stall && Self::may_look(job)) {
            return None;
        }
        self.cursor = look.span.end;
        let order =
            Order { how: Method::CatchUp, span: params.sizes.block_of(look.span.start), kind: look.kind, forked: true };
        Some(if mends { Action::Make(order) } else { Action::Look(look) })
    }

    // Choosing a backing.

    /// What a huge page saves beyond faults. A process is expected to run as long again as it has run.
    fn worth(&self, params: &Params, kind: Kind) -> Nanos {
        // Text stays huge for the runs to come.
        let cpu = self.cpu + if kind == Kind::Text { self.earlier_cpu } else { 0 };
        let size = self.anonymous + self.shared + TLB_REACH.max(params.sizes.huge);
        scaled(scaled(cpu, TLB_SHARE, WHOLE), params.sizes.huge, size) + UNMAP_COST + params.bias
    }

    /// Whether the TLB misses that a huge page saves repay `cost` and, in a hook, the wait for the other CPUs.
    fn repays_collapse(&self, params: &Params, job: &Job, kind: Kind, cost: Nanos) -> bool {
        cost + if job.is_watcher { 0 } else { COLLAPSE_WAIT } < self.worth(params, kind)
    }

    pub(super) fn allows_huge(&self, params: &Params) -> bool {
        params.huge && self.is_past_floor(params) && self.has_headroom(params)
    }

    /// The cost of a huge page for a block of which `fresh` bytes are not there yet.
    fn huge_cost(&self, params: &Params, price: Nanos, fresh: usize) -> Nanos {
        scaled(price, params.sizes.huge, PRICED) + scaled(COPY_COST, params.sizes.huge - fresh, PRICED)
    }

    /// The hoped and the feared cost. The loan covers the surprise of one cold stride, so the rest is feared to be cold.
    pub(super) fn huge_costs(&self, params: &Params, fresh: usize) -> [Nanos; 2] {
        let [hoped, feared] =
            [self.prices.huge.hoped(), self.prices.huge.last].map(|price| self.huge_cost(params, price, fresh));
        [hoped, feared + scaled(COLD_HUGE, params.sizes.huge - params.stride, PRICED)]
    }

    /// The cheapest backing for `fresh` bytes of one block, by expected cost.
    fn cheapest(&self, params: &Params, kind: Kind, density: usize, fresh: usize, may_be_huge: bool) -> Backing {
        let faults = scaled(scaled(self.prices.small(), fresh, PRICED), density, WHOLE);
        let batch = scaled(self.prices.small() - self.prices.per_fault, fresh, PRICED);
        let may_batch = params.batch && kind != Kind::Shm && batch < faults;
        let rival = if may_batch { batch } else { faults };
        let [hoped, feared] = self.huge_costs(params, fresh);
        let is_affordable = feared <= faults || feared < self.balance + params.grant - RESERVE;
        // A huge page is worth warming if it would win when warm.
        let hoped = if feared - faults < self.warming {
            hoped.min(self.huge_cost(params, self.prices.huge.best, fresh))
        } else {
            hoped
        };
        let wins = hoped - scaled(self.worth(params, kind), density, WHOLE) < rival;
        match () {
            _ if density < LEAST_DENSITY || !self.has_headroom(params) => Backing::Small,
            _ if may_be_huge && params.makes_huge_ahead() && self.allows_huge(params) && wins && is_affordable => {
                Backing::Huge
            }
            _ if may_batch => Backing::Batch,
            _ => Backing::Small,
        }
    }

    fn has_allowance(&self, params: &Params, bytes: usize) -> bool {
        self.regions.unused() + bytes <= self.allowance(params) && self.regions.has_room()
    }

    /// The backing that a new, whole block of this kind would get.
    pub fn backing_for(&self, params: &Params, kind: Kind) -> Backing {
        let fits = self.has_allowance(params, params.sizes.huge);
        let backing = self.cheapest(params, kind, self.habit(kind).density, params.sizes.huge, fits);
        if self.is_solvent(params) { backing } else { Backing::Small }
    }

    // Making memory ahead of use.

    /// Marks as much of the caller's new memory as its kind has shown that it will fill.
    fn mark_own(&mut self, params: &Params, job: &mut Job) -> Option<Order> {
        let kind = self.regions.at(job.own.start)?.kind;
        let is_large = job.own.len() > params.advise_above.max(params.sizes.huge);
        let is_advised = is_large || !params.collapse && !params.samples;
        if is_advised && params.huge && kind != Kind::Shm && self.habit(kind).density >= LEAST_DENSITY {
            return Some(Order { how: Method::Advise, span: job.mapping, kind, forked: false });
        }
        let lead = self.lead(params, kind).max(params.least_lead).min(params.advise_above);
        let end = align_up(job.own.start.saturating_add(lead), params.stride);
        job.marked = if job.is_certain { job.own.start } else { end };
        self.expect(Span { end: job.marked, ..job.own }.within(job.own));
        None
    }

    fn expect(&mut self, span: Span) {
        self.regions.edit(span, &mut |region| {
            let is_blank = region.is_waiting() && region.backing == Backing::Small && !region.forked;
            region.stage = if is_blank { Stage::Rising } else { region.stage };
        });
    }

    fn next_ahead(&mut self, params: &Params, job: &mut Job) -> Option<Order> {
        if !core::mem::replace(&mut job.has_marked, true)
            && let Some(advice) = self.mark_own(params, job)
        {
            return Some(advice);
        }
        while job.is_certain || job.stalled < params.longest_stall {
            let scope = if job.is_watcher { Span::ALL } else { job.own };
            // A block at a time, so that the watcher does not take any of it for a guess.
            let has_more = job.is_certain && job.own.contains(job.marked) && self.allows_huge(params);
            if has_more {
                let block = params.stride_of(job.marked);
                job.marked = block.end;
                self.expect(block.within(job.own));
            }
            let Some(&region) = self.regions.within(scope).iter().find(|region| region.is_expected()) else {
                if has_more { continue } else { return None }
            };
            let span = region.span.within(scope);
            let block = params.stride_of(if region.stage == Stage::Rising { span.start } else { span.end - 1 });
            let piece = span.within(block);
            let how = self.method_for(params, job, &region, piece);
            // Other threads must not look at it before it has been made, and take it for unused.
            let due = self.tick + if how.is_some() { 1 << MOST_BACKOFF } else { 1 };
            self.regions.edit(if how.is_some() || piece != block { piece } else { span }, &mut |region| {
                (region.stage, region.due, region.looks) = (Stage::Waiting, due, 0);
                if how.is_some() {
                    (region.stage, region.backing) = (Stage::Ahead, Backing::Batch);
                    (region.unused, region.refusal) = (region.span.len(), None);
                }
            });
            if let Some(how) = how {
                return Some(Order { how, span: piece, kind: region.kind, forked: region.forked });
            }
        }
        None
    }

    fn method_for(&mut self, params: &Params, job: &Job, region: &Region, piece: Span) -> Option<Method> {
        let (block, kind) = (params.sizes.block_of(piece.start), region.kind);
        let fresh = self.regions.bytes(block, |it| it.is_waiting() && it.backing == Backing::Small);
        let is_whole = self.regions.bytes(block, |it| it.is_open() && (!it.forked || piece == block)) == block.len();
        let is_possible = is_whole && !job.is_small && (params.collapse || piece == block);
        // Part of a block takes a collapse. Heaps and slabs go on by whole blocks, so they can do without this one.
        let is_passed_over =
            piece != block && matches!(kind, Kind::Heap | Kind::Pack) && !self.repays_collapse(params, job, kind, 0);
        let may_be_huge = is_possible && !is_passed_over && region.refusal != Some(Refusal::Layout) && region.is_open();
        let is_certain = job.is_certain && job.own.covers(block);
        let density = if is_certain { WHOLE } else { self.habit(kind).density };
        let (how, bytes) = match self.cheapest(params, kind, density, fresh, may_be_huge) {
            Backing::Huge => (Method::Ahead, fresh),
            Backing::Batch if !job.is_certain && region.is_open() => (Method::Batch, piece.len()),
            _ => return None,
        };
        let [fits, leaves_more] =
            [0, 2 * params.stride].map(|more| is_certain || self.has_allowance(params, bytes + more));
        self.starved |= !leaves_more;
        fits.then_some(how)
    }

    // Catching up.

    /// Whether huge pages that a fork has broken up may hold more than the allowance.
    fn must_repair(&self, params: &Params) -> bool {
        self.copied > self.allowance(params) / 4
    }

    /// A dense block on small pages, if a huge page for it is worth its price.
    fn next_catch_up(&mut self, params: &Params, job: &Job) -> Option<Order> {
        let (sizes, [hoped, feared]) = (params.sizes, self.huge_costs(params, 0));
        let slack = sizes.huge - sizes.huge / WHOLE * DENSE_SHARE;
        let is_wanted = |region: &Region| {
            let is_worth_it = job.is_idle || self.repays_collapse(params, job, region.kind, hoped);
            let is_paid = job.is_prepaid || job.stalled + feared <= self.balance && is_worth_it;
            is_paid && self.allows_huge(params) && self.has_allowance(params, slack)
        };
        let is_dense = |block: &Span| {
            let used = self.regions.bytes(*block, |it| it.stage == Stage::Used && it.refusal.is_none());
            let is_mapped = || self.regions.bytes(*block, |_| true) + params.stride > block.len();
            used + slack >= block.len() && is_mapped() && self.regions.within(*block).iter().all(Region::is_open)
        };
        if !params.collapse || job.stalled >= params.longest_stall * if job.is_watcher { 4 } else { 1 } {
            return None;
        }
        let (block, kind) = self.regions.all().iter().find_map(|region| {
            let waits = region.stage == Stage::Used && region.backing != Backing::Huge && region.refusal.is_none();
            let first = sizes.block_of(region.span.start);
            let blocks = [first, Span::at(first.end, sizes.huge)].into_iter().filter(|it| it.overlaps(region.span));
            blocks.filter(|_| waits && is_wanted(region)).find(is_dense).map(|block| (block, region.kind))
        })?;
        let due = self.tick + (1 << MOST_BACKOFF);
        self.regions.edit(block, &mut |region| {
            if region.stage == Stage::Used {
                (region.stage, region.due, region.looks) = (Stage::Waiting, due, MOST_BACKOFF);
            }
        });
        let forked = self.regions.within(block).iter().any(|region| region.forked);
        Some(Order { how: Method::CatchUp, span: block, kind, forked })
    }

    // Giving memory back.

    /// A huge page that the program has forbidden, or the oldest one with holes if they have grown too many.
    fn next_split(&mut self, params: &Params) -> Option<Span> {
        let is_forbidden = |it: &&Region| it.refusal == Some(Refusal::Program) && it.backing == Backing::Huge;
        if let Some(region) = self.regions.all().iter().find(is_forbidden) {
            // What was only advised may be of any size, and untouched.
            let block = params.sizes.block_of(region.span.start);
            let span = if region.span.len() > params.advise_above { region.span } else { block };
            self.regions.edit(span, &mut |region| (region.backing, region.stage) = (Backing::Batch, Stage::Used));
            return Some(block);
        }
        let is_over = self.hole_bytes() > self.hole_allowance(params) || self.holes.len() > self.holes.capacity() / 2;
        is_over.then(|| self.holes.pop_at(0))?.map(|hole| hole.block)
    }

    fn may_retract(&self, params: &Params, region: &Region) -> bool {
        let is_whole = region.backing == Backing::Huge && region.span.len() == params.sizes.huge && !region.forked;
        region.stage == Stage::Ahead && is_whole && region.kind != Kind::Shm && !self.splits_keep_zeroes
    }

    /// A huge page that stays partly blank, if the allowance is running out. The split frees its blank pages, whether a
    /// front has stopped there or the program has written zeroes.
    fn retraction(&mut self, params: &Params, job: &mut Job) -> Option<Action> {
        let is_stale =
            |it: &&Region| self.may_retract(params, it) && it.looks >= STALLED && 4 * it.unused >= it.span.len();
        if let Some(block) = job.suspect.take() {
            return self.regions.at(block.start).filter(is_stale).map(|region| Action::Split(region.span));
        } else if !self.starved || job.has_retracted || self.balance <= 0 {
            return None;
        }
        let blankest = self.regions.all().iter().filter(is_stale).max_by_key(|region| region.unused).copied();
        (self.starved, job.has_retracted) = (false, true);
        // It may have filled since the last look, so it gets another first.
        let region = blankest?;
        self.regions.edit(region.span, &mut |region| region.looks = region.looks.saturating_add(1));
        job.suspect = Some(region.span);
        Some(Action::Look(Self::look_at(params, &region, region.span.start)))
    }
}
