//! A kernel, a clock and a watcher. A block has 64 pages here, so that one word describes it.

use std::collections::BTreeMap;

use crate::policy::{Family, Kernel, Kind, Params, Policy, Refusal, Room, Usage};
use crate::sys::room::Limit;
use crate::units::{GIB, LEAST_HUGE, MIB, MILLISECOND, Nanos, SECOND, Sizes, Span};

const ALL: u64 = u64::MAX;
const SMALL_FAULT: Nanos = 20_000;
const HUGE_FAULT: Nanos = 110_000;
const SPLIT: Nanos = 500_000;

/// Each word has a bit for each page.
#[derive(Clone, Copy, Default)]
struct Block {
    advised: u64,
    /// What the program has written, and which of that is not zeroes.
    written: u64,
    data: u64,
    /// Pages of the process's own, and those that map the zero page.
    own: u64,
    borrowed: u64,
    has_table: bool,
    /// A huge page is held whole, however little of it is mapped.
    is_huge: bool,
}

pub struct Model {
    sizes: Sizes,
    blocks: BTreeMap<usize, Block>,
    time: Nanos,
    pub usage: Usage,
    /// The watcher's next round, and the time that the present one has taken.
    next_round: Option<Nanos>,
    spent: Nanos,
    /// In pages: what the process holds, and what it would hold without the shim.
    held: usize,
    stock: usize,
    pub memory: usize,
    pub may_watch: bool,
    pub collapse_price: Nanos,
}

impl Model {
    fn each(&mut self, span: Span, mut change: impl FnMut(&mut Block, u64)) {
        let (huge, page) = (self.sizes.huge, self.sizes.page);
        for start in (span.start / huge..span.end.div_ceil(huge)).map(|index| index * huge) {
            let part = span.within(Span::at(start, huge));
            let mask = ALL >> (64 - part.len().div_ceil(page)) << ((part.start - start) / page);
            let block = self.blocks.entry(start).or_default();
            let held = |it: &Block| if it.is_huge { 64 } else { it.own.count_ones() as usize };
            let before = *block;
            change(block, mask);
            self.held = self.held + held(block) - held(&before);
            self.stock = self.stock + block.written.count_ones() as usize - before.written.count_ones() as usize;
        }
    }

    fn count(&mut self, span: Span, pages: impl Fn(&Block) -> u64) -> usize {
        let mut count = 0;
        self.each(span, |block, mask| count += (pages(block) & mask).count_ones() as usize);
        count * self.sizes.page
    }

    /// Returns what the faults cost.
    fn fault(&mut self, span: Span, is_write: bool) -> Nanos {
        let (mut cost, mut faults) = (0, 0);
        self.each(span, |block, mask| {
            let missing = mask & !block.own & if is_write { ALL } else { !block.borrowed };
            if missing != 0 && !block.has_table && block.advised == ALL {
                (block.own, block.borrowed, block.is_huge) = if is_write { (ALL, 0, true) } else { (0, ALL, false) };
                (cost, faults) = (cost + HUGE_FAULT, faults + 1);
            } else if missing != 0 {
                block.own |= if is_write { missing } else { 0 };
                (block.borrowed, block.has_table) = ((block.borrowed | missing) & !block.own, true);
                // Each stands for eight real pages.
                let count = missing.count_ones() as usize;
                (cost, faults) = (cost + SMALL_FAULT * count as Nanos, faults + 8 * count);
            }
        });
        self.usage.faults += faults;
        cost
    }
}

impl Kernel for Model {
    fn now(&mut self) -> u32 {
        (self.time / MILLISECOND) as u32
    }

    fn usage(&mut self) -> Usage {
        self.usage
    }

    fn family(&mut self) -> Family {
        Family::default()
    }

    fn room(&mut self, _: usize) -> Room {
        let used = self.held * self.sizes.page;
        Room::UNLIMITED.under(Limit { size: self.memory, used }, used)
    }

    fn watch(&mut self, _: bool) -> bool {
        self.next_round = Some(self.time + MILLISECOND).filter(|_| self.may_watch);
        self.may_watch
    }

    fn leave_alone(&mut self, _: usize, _: u32) {}

    fn resident(&mut self, span: Span, _: Kind) -> Option<usize> {
        Some(self.count(span, |it| it.own | it.borrowed))
    }

    fn data(&mut self, span: Span) -> Option<usize> {
        Some(self.count(span, |it| it.data))
    }

    fn is_zero(&mut self, span: Span) -> bool {
        self.count(span, |it| it.data) == 0
    }

    fn is_written(&mut self, span: Span) -> bool {
        self.count(span, |it| it.borrowed) == 0
    }

    fn advise(&mut self, span: Span, is_huge: bool) -> bool {
        self.each(span, |it, mask| it.advised = if is_huge { it.advised | mask } else { it.advised & !mask });
        true
    }

    fn keep_small(&mut self, page: Span, _: Kind) {
        self.each(page, |it, _| it.has_table = true);
    }

    fn populate(&mut self, span: Span) -> Option<Nanos> {
        Some(self.fault(span, true))
    }

    fn populate_small_heap(&mut self, span: Span) -> (Option<Nanos>, bool) {
        (self.populate(span), false)
    }

    fn collapse(&mut self, blocks: Span, _: Kind) -> Result<Nanos, Option<Refusal>> {
        let count = blocks.len() / self.sizes.huge;
        self.each(blocks, |it, _| (it.own, it.borrowed, it.is_huge) = (ALL, 0, true));
        self.spent += self.collapse_price * count as Nanos;
        Ok(self.collapse_price * count as Nanos)
    }

    fn split(&mut self, block: Span) {
        self.spent += SPLIT;
        self.each(block, |it, _| {
            if it.is_huge {
                (it.own, it.borrowed, it.is_huge, it.has_table) = (it.data, it.own & !it.data, false, true);
            }
        });
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Touch {
    Data,
    Zeroes,
    Read,
}

/// A program under the default policy.
pub struct Process {
    pub policy: Box<Policy>,
    pub kernel: Model,
    /// The most that it has held beyond stock, and beyond the promise for memory that stays unused.
    pub peak_excess: usize,
    pub peak_breach: usize,
    top: usize,
}

impl Process {
    pub fn new() -> Self {
        Self::with_blocks_of(LEAST_HUGE)
    }

    pub fn with_blocks_of(huge: usize) -> Self {
        let (sizes, mut policy) = (Sizes { page: huge / 64, huge }, Box::new(Policy::new()));
        let allowed = Params { huge: true, collapse: true, batch: true, frees_zeroes: true, ..Params::default() };
        policy.params = Params { sizes, floor: 8 * MIB, risk: 4 * GIB, ..allowed };
        let kernel = Model {
            sizes,
            blocks: BTreeMap::new(),
            time: SECOND,
            usage: Usage::default(),
            next_round: None,
            spent: 0,
            held: 0,
            stock: 0,
            memory: 16 * GIB,
            may_watch: true,
            collapse_price: 600_000,
        };
        Self { policy, kernel, peak_excess: 0, peak_breach: 0, top: 64 * GIB }
    }

    pub fn page(&self) -> usize {
        self.kernel.sizes.page
    }

    pub fn huge(&self) -> usize {
        self.kernel.blocks.values().filter(|it| it.is_huge).count() * self.kernel.sizes.huge
    }

    pub fn excess(&self) -> usize {
        self.kernel.held.saturating_sub(self.kernel.stock) * self.page()
    }

    pub fn breach(&self) -> usize {
        self.excess().saturating_sub((32 * MIB).max(self.kernel.stock * self.page() / 100 * 8))
    }

    fn hook(&mut self, work: impl FnOnce(&mut Policy, &mut Model)) {
        self.policy.is_watched = self.kernel.next_round.is_some();
        work(&mut self.policy, &mut self.kernel);
        self.policy.settle(&mut self.kernel);
        self.compute(0);
    }

    /// A heap's growth follows the last, and any other mapping has a gap before it.
    pub fn map(&mut self, len: usize, kind: Kind, site: usize) -> Span {
        let start = if kind == Kind::Heap { self.top } else { (self.top + 1).next_multiple_of(self.kernel.sizes.huge) };
        let span = Span::at(start, len.next_multiple_of(self.page()));
        self.top = span.end;
        self.hook(|policy, kernel| policy.mapped(kernel, span, kind, Some(site)));
        span
    }

    pub fn give_back(&mut self, span: Span, unmaps: bool) {
        if unmaps {
            self.hook(|policy, kernel| policy.unmapped(kernel, span, true));
        }
        self.kernel.each(span, |it, mask| {
            [it.written, it.data, it.own, it.borrowed] =
                [it.written, it.data, it.own, it.borrowed].map(|it| it & !mask);
            (it.is_huge, it.has_table) = (it.is_huge && it.own != 0, mask != ALL && it.own | it.borrowed != 0);
            it.advised &= if unmaps { !mask } else { ALL };
        });
        self.hook(|policy, kernel| policy.discarded(kernel, if unmaps { Span::default() } else { span }));
    }

    /// Touches one page in every `stride` bytes.
    pub fn touch(&mut self, span: Span, stride: usize, touch: Touch) {
        for page in (span.start..span.end).step_by(stride).map(|it| Span::at(it, self.page())).collect::<Vec<_>>() {
            let cost = self.kernel.fault(page, touch != Touch::Read);
            self.kernel.each(page, |it, mask| {
                it.written |= if touch == Touch::Read { 0 } else { mask };
                it.data |= if touch == Touch::Data { mask } else { 0 };
            });
            self.compute(cost + 3000);
        }
    }

    pub fn compute(&mut self, time: Nanos) {
        self.peak_excess = self.peak_excess.max(self.excess());
        self.peak_breach = self.peak_breach.max(self.breach());
        self.kernel.usage.cpu += time;
        self.sleep(time);
    }

    pub fn sleep(&mut self, time: Nanos) {
        let end = self.kernel.time + time;
        while let Some(due) = self.kernel.next_round.filter(|&due| due <= end) {
            (self.kernel.time, self.kernel.spent, self.policy.is_watched) = (due, 10_000, true);
            let nap = self.policy.round(&mut self.kernel);
            self.kernel.next_round = Some(due + nap + self.kernel.spent).filter(|_| self.policy.wants_watcher());
            if self.kernel.next_round.is_none() {
                self.policy.do_without_watcher(&mut self.kernel);
            }
        }
        self.kernel.time = end;
    }
}
