//! What each event does to the table, the prices and the accounts.

use super::params::{
    COPY_COST, DENSE_SHARE, INCOME_SHARE, LIMITS_STEP, MOST_SAVED, MOST_WARMING, PRICED, STALLED, SURVEY_STEP,
    UNMAP_COST, WARMING_FACTOR, WHOLE,
};
use super::prices::scaled;
use super::{Backing, Change, Event, Hole, Job, Kind, Look, Method, Order, Params, Policy, Refusal, Region, Stage};
use crate::units::{Nanos, Span};

impl Policy {
    pub fn learn(&mut self, params: &Params, job: &mut Job, event: Event) {
        match event {
            Event::Nothing => {}
            Event::Changed(span, Change::Mapped(kind)) => self.mapped(params, span, kind),
            Event::Changed(span, Change::Used) => self.used(params, span),
            Event::Changed(span, Change::Forked) => {
                self.regions.edit(span, &mut |it| it.forked = !matches!(it.kind, Kind::Shm | Kind::Text));
            }
            Event::Changed(span, change) => self.released(params, span, change),
            Event::Moved(from, to) => self.moved(params, from, to),
            Event::Refused(span, refusal) => self.regions.edit(span, &mut |region| region.refusal = Some(refusal)),
            Event::Padded(span) => self.padded(params, span),
            Event::Woke { faults, idle, slept } => {
                job.is_idle = idle;
                self.woke(params, faults, idle, slept);
            }
            Event::Spent(time) => (self.balance, self.spent) = (self.balance - time, self.spent + time),
            Event::Clock(cpu) => {
                self.credit(params, scaled((cpu - self.cpu).max(0), INCOME_SHARE, WHOLE));
                self.cpu = cpu;
            }
            Event::Surveyed { anonymous, room } => {
                (self.anonymous, self.peak, self.room) = (anonymous, self.peak.max(anonymous), room.or(self.room));
                let size = (anonymous + self.shared).max(self.expected_size);
                self.past_floor |= size >= params.floor && self.room.is_some();
                let step =
                    if self.past_floor { SURVEY_STEP.max(anonymous / 8) } else { params.floor.saturating_sub(size) };
                self.until_survey = step.min(self.room(params).free / 4).max(PRICED / 2);
                self.needs_timing |= anonymous >= 8 * self.timed_at.max(SURVEY_STEP / 4);
                self.until_limits = room.map_or(self.until_limits, |room| (room.free / 8).min(LIMITS_STEP));
            }
            Event::Timed { small, batch } => {
                self.timed_at = self.anonymous;
                self.prices.calibrate(small, batch);
            }
            Event::Seen(look, used) => self.seen(params, job, look, used),
            Event::Made { order, added, cost } => {
                (job.stalled, job.progress) = (job.stalled + cost, job.progress + order.span.len());
                self.made(params, job, order, added, cost);
            }
            Event::Failed(order, refusal) => self.failed(params, order, refusal),
            Event::Split(block, held) => self.split(block, held),
        }
    }

    fn credit(&mut self, params: &Params, time: Nanos) {
        self.balance = (self.balance + time).min(MOST_SAVED.max(params.grant));
    }

    /// Refunds for pages that we made are the evidence that faults were saved.
    fn credit_faults(&mut self, params: &Params, bytes: usize) {
        // Faults count as cold only as far as what we have bought in their place was, since their price may be old.
        let price = self.prices.small().min(self.prices.batch.best.max(self.last_paid) + self.prices.per_fault);
        self.credit(params, scaled(price, bytes, PRICED));
    }

    fn note_growth(&mut self, bytes: usize) {
        self.until_survey = self.until_survey.saturating_sub(bytes);
        self.until_limits = self.until_limits.saturating_sub(bytes);
    }

    fn mapped(&mut self, params: &Params, span: Span, kind: Kind) {
        self.regions.add(Region::new(span, kind));
        // Looks come too late to tell when a short process passes the floor.
        self.note_growth(if self.past_floor { 0 } else { span.len().min(PRICED) });
        // New memory may complete a block that it shares with a neighbour.
        for edge in [span.start, span.end.saturating_sub(1)] {
            self.clear_layout(params.sizes.block_of(edge));
        }
        if let Some(habit) = self.habits.get_mut(kind as usize) {
            habit.newest = span.start;
        }
    }

    fn padded(&mut self, params: &Params, mut rest: Span) {
        let due = self.tick + 1;
        while !rest.is_empty() {
            let piece = rest.within(params.stride_of(rest.start));
            self.regions.edit(piece, &mut |region| {
                if region.is_waiting() && region.backing == Backing::Small {
                    (region.stage, region.unused, region.due, region.looks) = (Stage::Ahead, region.span.len(), due, 0);
                }
            });
            rest.start = piece.end;
        }
    }

    fn clear_layout(&mut self, block: Span) {
        if self.regions.within(block).iter().any(|region| region.refusal == Some(Refusal::Layout)) {
            self.regions.edit(block, &mut |region| region.refusal = region.refusal.filter(|&it| it != Refusal::Layout));
        }
    }

    fn used(&mut self, params: &Params, span: Span) {
        let (mut refund, mut kind) = (0, None);
        self.regions.edit(span, &mut |region| {
            kind = kind.or(Some(region.kind).filter(|_| region.stage != Stage::Used));
            refund += if region.backing == Backing::Small { 0 } else { region.unused };
            (region.stage, region.unused) = (Stage::Used, 0);
        });
        self.credit_faults(params, refund);
        if let Some(kind) = kind {
            self.note_use(kind, span.len(), span.len());
        }
    }

    fn note_use(&mut self, kind: Kind, used: usize, len: usize) {
        if let Some(habit) = self.habits.get_mut(kind as usize) {
            habit.observe(used, len);
        }
        self.note_growth(used);
        self.prices.pass(used);
        self.shared += if kind == Kind::Shm { used } else { 0 };
    }

    fn released(&mut self, params: &Params, span: Span, change: Change) {
        let sizes = params.sizes;
        let (first, last) = (sizes.block_of(span.start), sizes.block_of(span.end.saturating_sub(1)));
        if change == Change::Claimed {
            let claim = |it: &mut Region| it.refusal = Some(Refusal::Program).filter(|_| it.backing != Backing::Huge);
            return self.regions.edit(span, &mut { claim });
        }
        if change == Change::Forbidden {
            // `plan` splits what is still huge.
            return self.regions.edit(span, &mut |region| region.refusal = Some(Refusal::Program));
        }
        for block in [first, last].into_iter().take(if first == last { 1 } else { 2 }) {
            if !span.covers(block) {
                self.punch(params, block, span.within(block), change);
            }
        }
        let (mut freed, mut shared) = (0, 0);
        self.regions.edit(span, &mut |region| {
            freed += if region.backing == Backing::Huge { region.span.len() } else { 0 };
            shared += if region.kind == Kind::Shm && region.stage == Stage::Used { region.span.len() } else { 0 };
            if change == Change::Unmapped {
                region.remove();
            } else if region.is_open() {
                // Parts of blocks stay as `punch` left them, like their neighbours, or each would take a region.
                let backing = if region.span.len() >= params.stride { Backing::Small } else { region.backing };
                *region = Region { backing, refusal: Some(Refusal::Released), ..Region::new(region.span, region.kind) };
            }
        });
        self.prices.note_freed_huge(freed);
        self.shared = self.shared.saturating_sub(shared);
        self.holes.retain(|hole| !span.covers(hole.block) && !self.regions.within(hole.block).is_empty());
    }

    /// Part of a block is given back.
    fn punch(&mut self, params: &Params, block: Span, part: Span, change: Change) {
        let bytes = part.len();
        let is_huge = |region: &Region| region.backing == Backing::Huge && region.kind != Kind::Text;
        let was_huge = self.regions.within(block).iter().any(is_huge);
        if let Some(hole) = self.holes.iter_mut().find(|hole| hole.block == block) {
            hole.bytes = (hole.bytes + bytes).min(block.len());
        } else if was_huge && self.holes.try_push(Hole { block, bytes }).is_err() {
            self.stuck += bytes;
        }
        if was_huge || change == Change::Discarded {
            let strides = Span {
                start: params.stride_of(part.start).start,
                end: params.stride_of(part.end.saturating_sub(1)).end,
            };
            self.regions.edit(if was_huge { block } else { strides }, &mut |region| {
                region.backing = if region.backing == Backing::Huge { Backing::Batch } else { region.backing };
                if region.is_open() && (region.stage != Stage::Ahead || change == Change::Discarded) {
                    (region.stage, region.refusal) = (Stage::Waiting, Some(Refusal::Released));
                }
            });
        }
    }

    fn moved(&mut self, params: &Params, from: Span, to: usize) {
        self.released(params, Span::at(to, from.len()), Change::Unmapped);
        // A huge page that lands off a boundary is mapped by small entries from then on.
        let keeps_blocks = from.start.abs_diff(to).is_multiple_of(params.sizes.huge);
        while let Some(old) = self.regions.within(from).first().map(|region| region.span.within(from)) {
            let mut taken = None;
            self.regions.edit(old, &mut |region| {
                taken = Some(*region);
                region.remove();
            });
            if let Some(region) = taken {
                let backing =
                    if region.backing == Backing::Huge && !keeps_blocks { Backing::Batch } else { region.backing };
                self.regions.add(Region { span: Span::at(old.start - from.start + to, old.len()), backing, ..region });
            }
        }
        for hole in self.holes.iter_mut().filter(|hole| from.contains(hole.block.start)) {
            hole.block = Span::at(hole.block.start - from.start + to, hole.block.len());
        }
    }

    fn woke(&mut self, params: &Params, faults: usize, idle: bool, slept: Nanos) {
        let bytes = faults.saturating_mul(params.sizes.page);
        self.note_growth(bytes);
        // Other processes fill shared memory with no fault of ours.
        let has = |test: fn(&Region) -> bool| self.regions.all().iter().any(test);
        let (has_shared, has_forked) =
            (has(|it| it.kind == Kind::Shm), has(|it| it.forked && it.backing == Backing::Huge));
        self.unexplained = self.unexplained.saturating_add(if has_shared { usize::MAX } else { bytes });
        if has_shared && self.shared > 0 {
            // So their time is not on our clock either.
            self.credit(params, scaled(slept, INCOME_SHARE, WHOLE));
        }
        self.copied = if has_forked { self.copied.saturating_add(bytes) } else { 0 };
        if idle {
            let loan = (params.grant - self.balance).clamp(0, self.idle_grant);
            (self.balance, self.idle_grant) = (self.balance + loan, self.idle_grant - loan);
        }
    }

    fn seen(&mut self, params: &Params, job: &mut Job, look: Look, used: usize) {
        let (span, is_last) = (look.span, !job.leaving.is_empty());
        let Some(&region) = self.regions.at(span.start) else { return };
        let needed = match region.refusal {
            // A collapse would refill the hole.
            Some(Refusal::Released) => span.len() - span.len() / 64,
            _ if look.kind == Kind::Text => span.len() / 2,
            _ => span.len() / WHOLE * DENSE_SHARE,
        };
        let is_dense = used >= needed;
        if look.is_ahead {
            let unused = span.len().saturating_sub(used);
            let has_stalled = unused >= region.unused && region.looks > 0;
            let is_settled = unused == 0 || is_dense && has_stalled;
            let mut refund = 0;
            self.regions.edit(span, &mut |region| {
                let saved = region.unused.saturating_sub(unused);
                (refund, region.unused) = (refund + saved, region.unused - saved);
                region.looks = if saved > 0 { 1 } else { region.looks };
                region.stage = if is_settled && region.stage == Stage::Ahead { Stage::Used } else { region.stage };
            });
            self.credit_faults(params, if region.backing == Backing::Small { 0 } else { refund });
            // A stall counts once, and not while its source has nothing newer to fill.
            let may_be_filling = span.contains(self.habit(look.kind).newest) && !job.is_watcher;
            if is_settled || is_last || has_stalled && region.looks == STALLED && !may_be_filling {
                self.note_use(look.kind, used, span.len());
            }
            if !is_settled {
                return;
            }
        } else if !is_dense {
            // A heap has grown because all that lies behind its front was handed out, so the first look there tells.
            if look.kind == Kind::Heap && region.looks == 1 && span.end <= self.habit(Kind::Heap).newest {
                self.note_use(look.kind, used, span.len());
            }
            return;
        } else {
            self.regions.edit(span, &mut |region| {
                if region.is_waiting() {
                    (region.stage, region.refusal, region.forked) = (Stage::Used, None, false);
                }
            });
            self.note_use(look.kind, used, span.len());
            self.unexplained = self.unexplained.saturating_sub(used);
        }
        job.progress += span.len();
        if !is_last && look.kind != Kind::Text {
            self.lead_from(params, span, look.kind);
        }
    }

    /// Memory next to a range that has just filled is likely to fill next.
    fn lead_from(&mut self, params: &Params, dense: Span, kind: Kind) {
        let (stride, lead) = (params.stride, self.lead(params, kind));
        let (block, tick) = (params.stride_of(dense.start), self.tick);
        for stage in [Stage::Rising, Stage::Falling] {
            for distance in 1..=lead >> stride.trailing_zeros() {
                let offset = distance * stride;
                let start =
                    if stage == Stage::Rising { block.start + offset } else { block.start.wrapping_sub(offset) };
                let next = Span::at(start, stride);
                let Some(region) = self.regions.at(start).filter(|it| it.kind == kind && it.span.covers(next)) else {
                    break;
                };
                let is_blank = region.is_waiting() && region.backing == Backing::Small;
                if !is_blank && region.stage != Stage::Ahead {
                    break;
                }
                self.regions.edit(next, &mut |region| {
                    region.stage = if is_blank { stage } else { region.stage };
                    if distance == 1 {
                        (region.due, region.looks) = (tick, 0);
                    }
                });
            }
        }
    }

    pub(super) fn lead(&self, params: &Params, kind: Kind) -> usize {
        // A batch saves a quarter of what it costs, so far less of it may be lost when a front stops.
        let lead = self.habit(kind).lead;
        let lead =
            if self.backing_for(params, kind) == Backing::Huge { lead } else { (lead / 16).max(lead.min(PRICED)) };
        lead.min(self.allowance(params).min(4 * SURVEY_STEP) / 4 * 3)
    }

    fn made(&mut self, params: &Params, job: &Job, order: Order, added: usize, cost: Nanos) {
        let (block, due) = (params.sizes.block_of(order.span.start), self.tick + 1);
        match order.how {
            Method::Batch => {
                self.batched += added;
                if 2 * added >= order.span.len() {
                    self.prices.batch.observe(cost, added);
                    self.last_paid = self.prices.batch.last;
                    // Cold huge pages win against this price, so it must not stay high for long unchecked.
                    self.prices.batch.misses = self.prices.batch.misses.min(1);
                }
                self.regions
                    .edit(order.span, &mut |region| (region.unused, region.due) = (region.unused.min(added), due));
            }
            Method::Advise => {
                self.regions.edit(order.span, &mut |it| (it.backing, it.stage) = (Backing::Huge, Stage::Used))
            }
            Method::Ahead | Method::CatchUp => {
                let copying = scaled(COPY_COST, block.len() - added.min(block.len()), PRICED);
                self.overrun = self.overrun.max(cost - self.prices.huge.last);
                // A quicker collapse found the block huge already.
                if cost > copying / 2 && order.kind != Kind::Text && order.kind != Kind::Shm {
                    // A copy can take twice as long, which says nothing of the price of a fresh page.
                    self.prices.huge.observe((cost - 2 * copying).max(cost / 4), block.len());
                    self.last_paid = self.prices.huge.last;
                    self.credit(params, scaled(UNMAP_COST, block.len(), PRICED));
                    let saving =
                        scaled(self.prices.batch.best + self.prices.per_fault, block.len(), PRICED) - (cost - copying);
                    let factor = if self.is_single { 0 } else { WARMING_FACTOR };
                    self.warming = (self.warming + saving * if saving > 0 { factor } else { 1 }).clamp(0, MOST_WARMING);
                }
                // What was reserved for the order gives way to what it added, and the block becomes one region.
                let mut unused = added;
                let reserved = if order.how == Method::Ahead { order.span } else { Span::default() };
                self.regions.edit(reserved, &mut |region| region.unused = 0);
                self.regions.edit(block, &mut |region| {
                    unused += region.unused;
                    region.remove();
                });
                if let Some(index) = self.holes.iter().position(|hole| hole.block == block) {
                    unused += self.holes.pop_at(index).map_or(0, |hole| hole.bytes);
                }
                let unused = if job.is_certain && job.own.covers(block) { 0 } else { unused.min(block.len()) };
                let is_settled = unused == 0 || !params.samples || order.kind == Kind::Text;
                let stage = if is_settled { Stage::Used } else { Stage::Ahead };
                self.regions.add(Region {
                    backing: Backing::Huge,
                    stage,
                    unused,
                    due,
                    ..Region::new(block, order.kind)
                });
            }
        }
    }

    fn failed(&mut self, params: &Params, order: Order, refusal: Option<Refusal>) {
        if refusal == Some(Refusal::Busy) && order.kind != Kind::Text {
            // The kernel has no huge page to give, which is as good as a price that nobody pays.
            self.prices.huge.observe(8 * self.prices.small(), PRICED);
            self.warming = 0;
        }
        let (is_ahead, due) = (order.how != Method::CatchUp, self.tick + 1);
        let span = if is_ahead { order.span } else { params.sizes.block_of(order.span.start) };
        self.regions.edit(span, &mut |region| {
            if is_ahead {
                *region = Region { due, looks: 1, ..Region::new(region.span, region.kind) };
            } else if refusal == Some(Refusal::Layout) && region.stage == Stage::Waiting {
                region.stage = Stage::Used;
            }
            if region.is_open() && order.how != Method::Batch {
                region.refusal = refusal.or(region.refusal);
            }
        });
        // What was made before the failure stays: the page that a collapse starts from, or any part of a batch.
        let made = match order.how {
            Method::Ahead => Span::at(span.start, params.sizes.page),
            Method::Batch if refusal.is_some() => span,
            _ => return,
        };
        self.regions.edit(made, &mut |region| region.backing = Backing::Batch);
    }

    fn split(&mut self, block: Span, held: Option<usize>) {
        let is_retraction = |region: &Region| region.stage == Stage::Ahead && region.span == block;
        match (self.regions.at(block.start).filter(|region| is_retraction(region)), held) {
            // Since Linux 6.12 a split frees the pages that hold only zeroes.
            (Some(_), Some(held)) if held < block.len() => self.regions.edit(block, &mut |region| {
                *region = Region { backing: Backing::Batch, looks: 4, ..Region::new(block, region.kind) };
            }),
            (Some(_), _) => self.splits_keep_zeroes = true,
            (None, None) => self.stuck += block.len(),
            (None, Some(_)) => {}
        }
    }
}
