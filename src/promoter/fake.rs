//! A kernel and a clock for the tests, and a program that runs on them.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::*;
use crate::sys::room::{Footprint, Limit};
use crate::units::{MIB, MILLISECOND};

pub const FAULT: Nanos = 2 * MICROSECOND;
pub const WARM: Nanos = 250 * MICROSECOND;
pub const COLD: Nanos = 7 * MILLISECOND;

/// A block whose first pages are in use.
#[derive(Clone, Copy, Default)]
struct Block {
    written: usize,
    only_read: usize,
    huge: bool,
}

pub struct Machine {
    pub sizes: Sizes,
    pub huge_cost: Cell<Nanos>,
    pub limit: Option<usize>,
    /// So many sixteenths of each block are written with nothing but zeroes.
    pub zeroes: usize,
    pub time: Cell<Nanos>,
    /// The time that the same program would have taken on small pages.
    pub stock_time: Cell<Nanos>,
    pub splits: Cell<usize>,
    faults: Cell<usize>,
    blocks: RefCell<BTreeMap<usize, Block>>,
    next_address: Cell<usize>,
    books: Box<Books>,
}

impl Machine {
    pub fn new(huge_cost: Nanos) -> Self {
        Self {
            sizes: Sizes { page: 4096, huge: 2 * MIB },
            huge_cost: Cell::new(huge_cost),
            limit: None,
            zeroes: 0,
            time: Cell::new(0),
            stock_time: Cell::new(0),
            splits: Cell::new(0),
            faults: Cell::new(0),
            blocks: RefCell::default(),
            next_address: Cell::new(1 << 40),
            // SAFETY: the books start as zeroes. `Books::new` would not fit a test thread's stack.
            #[allow(unsafe_code)]
            books: unsafe { Box::from_raw(std::alloc::alloc_zeroed(std::alloc::Layout::new::<Books>()).cast()) },
        }
    }

    pub fn promoter(&self) -> Promoter<'_, &Self> {
        Promoter::new(&self.books, self, &Settings::DEFAULT)
    }

    fn spend(&self, time: Nanos) {
        self.time.set(self.time.get() + time);
    }

    pub fn compute(&self, time: Nanos) {
        self.spend(time);
        self.stock_time.set(self.stock_time.get() + time);
    }

    /// Maps some blocks directly after the last ones, and offers them.
    pub fn map(&self, blocks: usize) -> Vec<Span> {
        let span = Span::at(self.next_address.get(), blocks * self.sizes.huge);
        self.next_address.set(span.end);
        self.promoter().offer(Offer::mapping(Source::Mmap, span));
        self.sizes.blocks_from(span).collect()
    }

    /// Writes this many sixteenths of a fresh block.
    pub fn write(&self, block: Span, parts: usize) {
        let pages = self.sizes.pages_per_block() * parts / PARTS;
        let mut blocks = self.blocks.borrow_mut();
        let state = blocks.entry(block.start).or_default();
        state.written = pages;
        let faults = if state.huge { 0 } else { pages };
        self.faults.set(self.faults.get() + faults);
        self.spend(faults as Nanos * FAULT);
        self.stock_time.set(self.stock_time.get() + pages as Nanos * FAULT);
    }

    pub fn read(&self, block: Span) {
        self.blocks.borrow_mut().entry(block.start).or_default().only_read = self.sizes.pages_per_block();
    }

    pub fn discard(&self, block: Span, kept_parts: usize) {
        let kept = block.len() / PARTS * kept_parts;
        self.promoter().release(Span { start: block.start + kept, ..block }, Release::Discard);
        self.blocks.borrow_mut().insert(block.start, Block { written: self.sizes.pages_in(kept), ..Block::default() });
    }

    pub fn watch(&self) {
        let promoter = self.promoter();
        promoter.survey();
        promoter.tick(Pass::Thorough { faults: self.faults.take() });
    }

    fn total(&self, pages: impl Fn(&Block) -> usize) -> usize {
        self.blocks.borrow().values().map(pages).sum::<usize>() * self.sizes.page
    }

    pub fn written(&self) -> usize {
        self.total(|block| block.written)
    }

    pub fn huge(&self) -> usize {
        self.total(|block| usize::from(block.huge) * self.sizes.pages_per_block())
    }

    pub fn resident(&self) -> usize {
        self.total(|block| if block.huge { self.sizes.pages_per_block() } else { block.written })
    }

    pub fn count(&self, status: Status) -> usize {
        self.books.table.iter_from(self.sizes, 0).filter(|(_, _, entry)| entry.status == status).count()
    }

    fn block(&self, address: usize) -> Block {
        self.blocks.borrow().get(&self.sizes.block_of(address).start).copied().unwrap_or_default()
    }
}

impl Kernel for &Machine {
    fn sizes(&self) -> Sizes {
        self.sizes
    }

    fn thread_time(&self) -> Nanos {
        self.time.get()
    }

    fn process_time(&self) -> Nanos {
        self.time.get()
    }

    fn fault_cost(&self) -> Nanos {
        FAULT
    }

    fn footprint(&self) -> Option<Footprint> {
        Some(Footprint { resident: self.resident(), anonymous: self.resident(), ..Footprint::default() })
    }

    fn each_limit(&self, visit: &mut dyn FnMut(Limit)) {
        self.limit.into_iter().for_each(|size| visit(Limit { size, used: self.resident() }));
    }

    fn is_interrupted(&self) -> bool {
        false
    }

    fn present(&self, block: Span) -> Option<usize> {
        self.spend(MICROSECOND);
        let Block { written, only_read, huge } = self.block(block.start);
        Some(if huge { self.sizes.pages_per_block() } else { written.max(only_read) })
    }

    fn census(&self, block: Span, _: Source) -> Option<Census> {
        self.spend(8 * MICROSECOND);
        let Block { written, only_read, huge } = self.block(block.start);
        let (first, count) = (self.sizes.pages_in(block.start % self.sizes.huge), self.sizes.pages_in(block.len()));
        let inside = |pages: usize| pages.saturating_sub(first).min(count);
        Some(if huge {
            Census { written: count, borrowed: 0 }
        } else {
            Census { written: inside(written), borrowed: inside(only_read) }
        })
    }

    fn holds_data(&self, address: usize, _: &mut [u8]) -> Option<bool> {
        self.spend(2 * MICROSECOND);
        let page = self.sizes.pages_in(address % self.sizes.huge);
        Some(page * PARTS / self.sizes.pages_per_block() >= self.zeroes && page < self.block(address).written)
    }

    fn collapses(&self) -> bool {
        true
    }

    fn make_huge(&self, block: Span, _: Source, _: Census, _: Option<Span>) -> Result<(), Status> {
        self.spend(self.huge_cost.get());
        self.blocks.borrow_mut().entry(block.start).or_default().huge = true;
        Ok(())
    }

    fn advise_huge(&self, _: Span) -> Result<(), Status> {
        Err(Status::Unsupported)
    }

    fn split(&self, block: Span) {
        self.blocks.borrow_mut().entry(block.start).or_default().huge = false;
        self.splits.set(self.splits.get() + 1);
    }
}
