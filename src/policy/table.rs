//! The one table of the address space: sorted, disjoint ranges, with running totals.

use core::ops::Range;

use arrayvec::ArrayVec;

use super::region::{Advice, Kind, Region, State};
use crate::units::Span;

const CAPACITY: usize = 1024;

/// Bytes, without text and reservations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub mapped: usize,
    /// What has some pages. A heap or a small mapping is taken to have.
    pub touched: usize,
    pub proven: usize,
    pub unused: usize,
    pub exposed: usize,
    /// What has no advice, and may yet be collapsed.
    pub waiting: usize,
    /// The part of that in large mappings.
    pub waiting_large: usize,
    pub shared: usize,
    pub huge: usize,
}

impl Totals {
    const NONE: Self = Self {
        mapped: 0,
        touched: 0,
        proven: 0,
        unused: 0,
        exposed: 0,
        waiting: 0,
        waiting_large: 0,
        shared: 0,
        huge: 0,
    };

    fn update(&mut self, it: &Region, combine: fn(usize, usize) -> usize) {
        if it.kind == Kind::Text || it.state == State::Reserved {
            return;
        }
        let len = it.span.len();
        let len_if = |holds: bool| if holds { len } else { 0 };
        let is_waiting = !it.is_huge() && it.is_open() && it.exposed() == 0;
        let is_measured = it.is_proven() || it.is_huge();
        self.mapped = combine(self.mapped, len);
        self.touched =
            combine(self.touched, len_if(it.state != State::Fresh || matches!(it.kind, Kind::Heap | Kind::Pack)));
        self.proven = combine(self.proven, len_if(is_measured).saturating_sub(it.unused()));
        self.unused = combine(self.unused, it.unused());
        self.exposed = combine(self.exposed, it.exposed());
        self.waiting = combine(self.waiting, len_if(is_waiting));
        self.waiting_large = combine(self.waiting_large, len_if(is_waiting && it.mapping != 0));
        self.shared = combine(self.shared, len_if(is_waiting && it.kind == Kind::Shm));
        self.huge = combine(self.huge, len_if(it.is_huge()));
    }
}

pub struct Regions {
    list: ArrayVec<Region, CAPACITY>,
    pub totals: Totals,
}

impl Regions {
    pub const fn new() -> Self {
        Self { list: ArrayVec::new_const(), totals: Totals::NONE }
    }

    pub fn all(&self) -> &[Region] {
        &self.list
    }

    /// Whether a change should spare the table another cut.
    pub fn is_crowded(&self) -> bool {
        self.list.len() > CAPACITY / 8 * 7
    }

    fn range(&self, span: Span) -> Range<usize> {
        let first = self.list.partition_point(|region| region.span.end <= span.start);
        first..if span.is_empty() { first } else { self.list.partition_point(|region| region.span.start < span.end) }
    }

    pub fn within(&self, span: Span) -> &[Region] {
        self.list.get(self.range(span)).unwrap_or_default()
    }

    pub fn at(&self, address: usize) -> Option<Region> {
        self.within(Span::at(address, 1)).first().copied()
    }

    /// The bytes of `span` in regions that meet `test`.
    pub fn bytes(&self, span: Span, test: impl Fn(&Region) -> bool) -> usize {
        self.within(span).iter().filter(|region| test(region)).map(|region| region.span.overlap(span)).sum()
    }

    /// The first part of `rest` that meets `test`. `rest` then starts after it, so the table may change between calls.
    pub fn next(&self, rest: &mut Span, test: impl Fn(&Region) -> bool) -> Option<Region> {
        let region = self.within(*rest).iter().find(|region| test(region))?;
        let span = region.span.within(*rest);
        rest.start = span.end;
        Some(Region { span, ..*region })
    }

    /// The run of regions with our advice round `address`.
    pub fn advised_run(&self, address: usize) -> Span {
        self.run(address, |it| it.advice == Advice::Given)
    }

    /// The regions round `address` that lead to one another and meet `test`.
    pub fn run(&self, address: usize, test: impl Fn(&Region) -> bool) -> Span {
        let Some(middle) = self.at(address) else { return Span::default() };
        let (below, above) = self.list.split_at_checked(self.range(middle.span).start).unwrap_or_default();
        let mut run = middle;
        for lower in below.iter().rev() {
            if !lower.leads_to(&run) || !test(lower) {
                break;
            }
            run.span.start = lower.span.start;
        }
        for upper in above.iter().skip(1) {
            if !run.leads_to(upper) || !test(upper) {
                break;
            }
            run.span.end = upper.span.end;
        }
        run.span
    }

    /// Gives the unknown parts of its span to `new`.
    pub fn add(&mut self, new: Region) {
        let mut rest = new.span;
        while !rest.is_empty() {
            self.make_room();
            let known = self.within(rest).first().map_or(Span::at(rest.end, 0), |region| region.span);
            let gap = Span { start: rest.start, end: known.start };
            if !gap.is_empty() {
                self.insert(self.range(gap).start, Region { span: gap, ..new });
            }
            rest.start = known.end;
        }
        self.tidy(self.range(new.span));
    }

    pub fn remove(&mut self, span: Span) {
        self.edit(span, &mut |region| region.span = Span::default());
    }

    /// Applies `change` to exactly the known parts of `span`. A region that it leaves empty is dropped.
    pub fn edit(&mut self, span: Span, change: &mut dyn FnMut(&mut Region)) {
        if self.range(span).is_empty() {
            return;
        }
        self.make_room();
        self.cut(span.start);
        self.cut(span.end);
        let range = self.range(span);
        for region in self.list.get_mut(range.clone()).unwrap_or_default() {
            self.totals.update(region, usize::wrapping_sub);
            change(region);
            self.totals.update(region, usize::wrapping_add);
        }
        self.tidy(range);
    }

    fn insert(&mut self, index: usize, region: Region) {
        if index <= self.list.len() && self.list.try_insert(index, region).is_ok() {
            self.totals.update(&region, usize::wrapping_add);
        }
    }

    fn replace(&mut self, index: usize, new: Region) {
        if let Some(old) = self.list.get_mut(index) {
            self.totals.update(old, usize::wrapping_sub);
            self.totals.update(&new, usize::wrapping_add);
            *old = new;
        }
    }

    /// A full table drops what matters least: short regions with nothing of ours. It drops many, to search seldom.
    fn make_room(&mut self) {
        if self.list.remaining_capacity() >= 2 {
            return;
        }
        let worth =
            |it: &Region| it.span.len().ilog2() + if it.is_huge() || it.advice == Advice::Given { 64 } else { 0 };
        let least = self.list.iter().map(worth).min();
        let (totals, mut quota) = (&mut self.totals, CAPACITY / 8);
        self.list.retain(|region| {
            let goes = quota > 0 && Some(worth(region)) == least;
            if goes {
                totals.update(region, usize::wrapping_sub);
                quota -= 1;
            }
            !goes
        });
        self.make_room();
    }

    fn cut(&mut self, address: usize) {
        let index = self.range(Span::at(address, 1)).start;
        if let Some(&whole) = self.list.get(index).filter(|region| region.span.start < address) {
            self.replace(index, Region { span: Span { end: address, ..whole.span }, ..whole });
            self.insert(index + 1, Region { span: Span { start: address, ..whole.span }, ..whole });
        }
    }

    /// Drops empty regions and joins like ones, in `range` and at its ends.
    fn tidy(&mut self, range: Range<usize>) {
        let (first, end) = (range.start.saturating_sub(1), self.list.len().min(range.end + 1));
        let mut kept = first;
        for index in first..end {
            let Some(&next) = self.list.get(index).filter(|region| !region.span.is_empty()) else { continue };
            if let Some(joined) = self.list.get(first..kept).and_then(<[_]>::last).and_then(|last| last.join(&next)) {
                self.totals.update(&next, usize::wrapping_sub);
                self.replace(kept - 1, joined);
            } else if let Some(slot) = self.list.get_mut(kept) {
                (*slot, kept) = (next, kept + 1);
            }
        }
        if kept < end && end <= self.list.len() {
            self.list.drain(kept..end);
        }
    }
}
