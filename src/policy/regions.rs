//! The table of regions: sorted, disjoint address ranges, each with a kind, a backing and a stage.

use core::ops::Range;

use arrayvec::ArrayVec;

use super::params::LEAST_LARGE;
use super::prices::scaled;
use crate::units::{Nanos, Span};

const CAPACITY: usize = 1024;

/// The mechanism that found a region. Density is estimated for each kind by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Heap,
    /// Large malloc blocks.
    Chunk,
    Mmap,
    Pack,
    Commit,
    Data,
    Shm,
    Text,
}

impl Kind {
    pub const ALL: [Self; 8] =
        [Self::Heap, Self::Chunk, Self::Mmap, Self::Pack, Self::Commit, Self::Data, Self::Shm, Self::Text];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    /// Only pages that the program has touched.
    Small,
    /// Small pages, some of which we may have made.
    Batch,
    Huge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Not known to be in use.
    Waiting,
    /// Expected to fill, from its start upwards or from its end downwards.
    Rising,
    Falling,
    /// Made or padded ahead of use, and not yet seen full.
    Ahead,
    Used,
}

/// Why a region stays on small pages, other than by the policy's choice. `docs/report.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Program,
    Released,
    Layout,
    Misaligned,
    Unsupported,
    Busy,
    Denied,
    Threads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub span: Span,
    pub kind: Kind,
    pub backing: Backing,
    pub stage: Stage,
    pub refusal: Option<Refusal>,
    /// Its pages were there at a fork.
    pub forked: bool,
    /// Its charge in the memory account.
    pub unused: usize,
    /// The tick of its next look, and the looks in a row that found nothing new.
    pub due: usize,
    pub looks: u8,
}

impl Region {
    pub fn new(span: Span, kind: Kind) -> Self {
        let (backing, stage) = (Backing::Small, Stage::Waiting);
        Self { span, kind, backing, stage, refusal: None, forked: false, unused: 0, due: 0, looks: 0 }
    }

    /// Whether it may yet go huge.
    pub fn is_open(&self) -> bool {
        matches!(self.refusal, None | Some(Refusal::Released | Refusal::Busy | Refusal::Layout))
    }

    pub fn is_expected(&self) -> bool {
        matches!(self.stage, Stage::Rising | Stage::Falling)
    }

    /// Whether its page tables will show when it has been used.
    pub fn is_waiting(&self) -> bool {
        self.is_open() && (self.stage == Stage::Waiting || self.is_expected())
    }

    pub fn remove(&mut self) {
        (self.span, self.unused) = (Span::default(), 0);
    }

    fn joins(&self, next: &Self) -> bool {
        let sort = |it: &Self| (it.kind, it.backing, it.stage, it.refusal, it.forked);
        // Large mappings fill from their own ends.
        let is_apart = self.stage == Stage::Waiting && self.span.len().min(next.span.len()) >= LEAST_LARGE;
        self.span.end == next.span.start && sort(self) == sort(next) && self.stage != Stage::Ahead && !is_apart
    }
}

pub struct Regions {
    list: ArrayVec<Region, CAPACITY>,
    /// The sum of the charges, with those of regions that were dropped for lack of room.
    unused: usize,
}

impl Regions {
    pub const fn new() -> Self {
        Self { list: ArrayVec::new_const(), unused: 0 }
    }

    pub fn all(&self) -> &[Region] {
        &self.list
    }

    pub fn unused(&self) -> usize {
        self.unused
    }

    /// Whether there is room to keep track of more memory made ahead.
    pub fn has_room(&self) -> bool {
        const MOST: usize = CAPACITY / 8 * 7;
        self.list.len() < MOST || self.list.iter().filter(|region| region.backing != Backing::Small).count() < MOST
    }

    /// Forgets every region. What they were charged stays charged.
    pub fn clear(&mut self) {
        self.list.clear();
    }

    fn range(&self, span: Span) -> Range<usize> {
        let first = self.list.partition_point(|region| region.span.end <= span.start);
        first..if span.is_empty() { first } else { self.list.partition_point(|region| region.span.start < span.end) }
    }

    pub fn within(&self, span: Span) -> &[Region] {
        self.list.get(self.range(span)).unwrap_or_default()
    }

    pub fn at(&self, address: usize) -> Option<&Region> {
        self.within(Span::at(address, 1)).first()
    }

    /// The bytes of `span` in regions that meet `test`.
    pub fn bytes(&self, span: Span, test: impl Fn(&Region) -> bool) -> usize {
        self.within(span).iter().filter(|region| test(region)).map(|region| region.span.overlap(span)).sum()
    }

    /// Gives the unknown parts of its span to `new`.
    pub fn add(&mut self, new: Region) {
        let mut rest = new.span;
        while !rest.is_empty() {
            self.make_room();
            let known = self.within(rest).first().map_or(Span::at(rest.end, 0), |region| region.span);
            let gap = Span { start: rest.start, end: known.start };
            if !gap.is_empty() {
                let unused = if gap.start == new.span.start { new.unused } else { 0 };
                self.insert(self.range(gap).start, Region { span: gap, unused, ..new });
                self.unused += unused;
            }
            rest.start = known.end;
        }
        self.tidy(self.range(new.span));
    }

    /// Applies `change` to exactly the known parts of `span`.
    pub fn edit(&mut self, span: Span, change: &mut dyn FnMut(&mut Region)) {
        if self.range(span).is_empty() {
            return;
        }
        self.make_room();
        self.cut(span.start);
        self.cut(span.end);
        let range = self.range(span);
        for region in self.list.get_mut(range.clone()).unwrap_or_default() {
            self.unused -= region.unused;
            change(region);
            self.unused += region.unused;
        }
        self.tidy(range);
    }

    fn insert(&mut self, index: usize, region: Region) {
        if index <= self.list.len() {
            let _ = self.list.try_insert(index, region);
        }
    }

    /// A full table drops what matters least: a short region of which we have made nothing.
    fn make_room(&mut self) {
        while self.list.remaining_capacity() < 2 {
            let worth = |(_, region): &(usize, &Region)| (region.backing != Backing::Small, region.span.len());
            let least = self.list.iter().enumerate().min_by_key(worth).map_or(0, |(index, _)| index);
            self.list.pop_at(least);
        }
    }

    fn cut(&mut self, address: usize) {
        let index = self.range(Span::at(address, 1)).start;
        let Some(low) = self.list.get_mut(index).filter(|region| region.span.start < address) else { return };
        let (whole, mut high) = (*low, *low);
        (low.span.end, high.span.start) = (address, address);
        if whole.stage == Stage::Ahead {
            // The unused pages may all be on either side. The next look tells.
            (low.unused, high.unused) = (whole.unused.min(low.span.len()), whole.unused.min(high.span.len()));
        } else {
            low.unused = whole.unused.min(scaled(whole.unused as Nanos, low.span.len(), whole.span.len()) as usize);
            high.unused -= low.unused;
        }
        self.unused += low.unused + high.unused - whole.unused;
        self.insert(index + 1, high);
    }

    /// Drops removed regions and joins like ones, in `range` and at its ends.
    fn tidy(&mut self, range: Range<usize>) {
        let (first, end) = (range.start.saturating_sub(1), self.list.len().min(range.end + 1));
        let mut kept = first;
        for index in first..end {
            let Some(&next) = self.list.get(index).filter(|region| !region.span.is_empty()) else { continue };
            if let Some(last) = self.list.get_mut(first..kept).and_then(<[_]>::last_mut).filter(|it| it.joins(&next)) {
                (last.span.end, last.unused) = (next.span.end, last.unused + next.unused);
                (last.due, last.looks) = (last.due.min(next.due), last.looks.min(next.looks));
            } else if let Some(slot) = self.list.get_mut(kept) {
                (*slot, kept) = (next, kept + 1);
            }
        }
        if kept < end && end <= self.list.len() {
            self.list.drain(kept..end);
        }
    }
}
