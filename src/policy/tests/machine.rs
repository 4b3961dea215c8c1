//! A model of a kernel and a program. It keeps its own books, page by page, and uses none of the policy's arithmetic.

use std::collections::BTreeMap;

use crate::policy::{Action, Change, Event, History, Job, Kind, Method, Params, Policy, Room};
use crate::units::{KIB, MIB, MICROSECOND, Nanos, Sizes, Span};

pub const PAGE: usize = 64 * KIB;
pub const BLOCK: usize = 2 * MIB;
const PAGES_PER_BLOCK: Nanos = (BLOCK / PAGE) as Nanos;
const LOOK: Nanos = 10 * MICROSECOND;
const COPY: Nanos = 400 * MICROSECOND;
const UNMAP: Nanos = 150 * MICROSECOND;
/// What faults add to a batch of one block.
pub const TRAPS: Nanos = 300 * MICROSECOND;

pub const SIZES: [Sizes; 3] = [
    Sizes { page: 4 * KIB, huge: BLOCK },
    Sizes { page: 16 * KIB, huge: 32 * MIB },
    Sizes { page: 64 * KIB, huge: 512 * MIB },
];

/// For `BLOCK` bytes.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub batch: Nanos,
    pub huge: Nanos,
}

pub const WARM: Costs = Costs { batch: 800 * MICROSECOND, huge: 200 * MICROSECOND };

#[derive(Clone, Copy, Default)]
struct Page {
    is_written: bool,
    is_huge: bool,
}

pub struct Machine {
    pub policy: Box<Policy>,
    params: Params,
    pub costs: Costs,
    /// The pages in memory.
    pages: BTreeMap<usize, Page>,
    next_address: usize,
    pub written: usize,
    /// The program's own work, and what memory has cost it with the policy and would have cost without.
    pub work: Nanos,
    pub bill: Nanos,
    pub stock_bill: Nanos,
    /// The bytes that came by faults, in batches and as huge pages.
    pub served: [usize; 3],
    /// The longest batch, and the bytes on huge pages that were made of dense blocks.
    pub longest_batch: usize,
    pub caught_up: usize,
    pub looks: usize,
    /// The bytes that each split has freed.
    pub splits: Vec<usize>,
}

fn pages(span: Span) -> impl Iterator<Item = usize> {
    (span.start..span.end).step_by(PAGE)
}

impl Machine {
    pub fn new(history: &History) -> Self {
        Self::with(SIZES[0], history)
    }

    pub fn with(sizes: Sizes, history: &History) -> Self {
        let (mut policy, params) = (Box::new(Policy::new()), Params::auto(sizes, 5 * MIB));
        policy.begin(&params, history);
        let (pages, next_address) = (BTreeMap::new(), 1 << 40);
        Self {
            policy,
            params,
            costs: WARM,
            pages,
            next_address,
            written: 0,
            work: 0,
            bill: 0,
            stock_bill: 0,
            served: [0; 3],
            longest_batch: 0,
            caught_up: 0,
            looks: 0,
            splits: Vec::new(),
        }
    }

    pub fn resident(&self) -> usize {
        self.pages.len() * PAGE
    }

    pub fn map(&mut self, len: usize, kind: Kind) -> Span {
        let span = Span::at(self.next_address, len);
        self.next_address = span.end;
        self.run(Job::owning(span), Event::Changed(span, Change::Mapped(kind)));
        span
    }

    pub fn write(&mut self, address: usize) {
        let fault = (self.costs.batch + TRAPS + UNMAP) / PAGES_PER_BLOCK;
        if !self.pages.contains_key(&address) {
            (self.bill, self.served[0]) = (self.bill + fault, self.served[0] + PAGE);
        }
        if !std::mem::replace(&mut self.pages.entry(address).or_default().is_written, true) {
            (self.stock_bill, self.written) = (self.stock_bill + fault, self.written + PAGE);
        }
    }

    pub fn release(&mut self, span: Span, change: Change) {
        self.run(Job::leaving(span), Event::Nothing);
        self.run(Job::splitting(), Event::Changed(span, change));
        let gone = pages(span).filter_map(|address| self.pages.remove(&address));
        self.written -= gone.filter(|page| page.is_written).count() * PAGE;
    }

    pub fn wake_watcher(&mut self, faults: usize) {
        self.run(Job::watching(), Event::Woke { faults, idle: false, slept: 0 });
    }

    pub fn wake_watcher_while_asleep(&mut self, faults: usize) {
        self.run(Job::watching(), Event::Woke { faults, idle: true, slept: 0 });
    }

    fn run(&mut self, mut job: Job, mut event: Event) {
        let mut time = 0;
        for step in 0.. {
            assert!(step < 10_000, "a job must end");
            let Some(action) = self.policy.step(&self.params, &mut job, event) else { break };
            let cost;
            (event, cost) = self.perform(action);
            time += cost;
        }
        self.bill += time;
        self.policy.learn(&self.params, &mut job, Event::Spent(time));
    }

    fn count(&self, span: Span, test: fn(&Page) -> bool) -> usize {
        self.pages.range(span.start..span.end).filter(|(_, page)| test(page)).count() * PAGE
    }

    fn perform(&mut self, action: Action) -> (Event, Nanos) {
        match action {
            Action::ReadClock => (Event::Clock(self.work + self.bill), MICROSECOND),
            Action::Survey(_) => (Event::Surveyed { anonymous: self.resident(), room: Some(Room::UNLIMITED) }, LOOK),
            Action::TimeFaults => (Event::Timed { small: WARM.batch + TRAPS, batch: WARM.batch }, 10 * LOOK),
            Action::Look(look) => {
                self.looks += 1;
                (Event::Seen(look, self.count(look.span, |page| page.is_written)), LOOK)
            }
            Action::Split(block) => {
                self.splits.push(self.count(block, |page| !page.is_written));
                pages(block).for_each(|address| {
                    self.pages
                        .remove(&address)
                        .filter(|it| it.is_written)
                        .map(|_| self.pages.insert(address, Page { is_written: true, is_huge: false }));
                });
                (Event::Split(block, Some(self.count(block, |_| true))), 10 * LOOK)
            }
            Action::Make(order) => {
                let is_huge = order.how != Method::Batch;
                let span = if is_huge { self.params.sizes.block_of(order.span.start) } else { order.span };
                let (present, small) = (self.count(span, |_| true), self.count(span, |page| !page.is_huge));
                if order.how == Method::CatchUp && self.count(span, |page| page.is_written) < span.len() / 8 * 7 {
                    return (Event::Failed(order, None), LOOK);
                }
                let (added, share) =
                    (span.len() - present, |cost: Nanos, bytes: usize| cost * bytes as Nanos / BLOCK as Nanos);
                let cost = if is_huge {
                    share(self.costs.huge, span.len()) + share(COPY, present)
                } else {
                    share(self.costs.batch, added)
                };
                // Small pages are dear to unmap, and that is billed as they come.
                self.bill += if is_huge { -share(UNMAP, small) } else { share(UNMAP, added) };
                pages(span).for_each(|address| self.pages.entry(address).or_default().is_huge |= is_huge);
                self.served[1 + usize::from(is_huge)] += added;
                self.longest_batch = self.longest_batch.max(if is_huge { 0 } else { span.len() });
                self.caught_up += if order.how == Method::CatchUp { span.len() } else { 0 };
                (Event::Made { order, added, cost }, cost)
            }
        }
    }
}
