//! Sizes, times and address ranges.

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const GIB: usize = 1 << 30;

/// The smallest huge page of any supported platform. Fast paths test against it; slow paths use [`Sizes`].
pub const LEAST_HUGE: usize = 2 * MIB;

/// A time or a duration.
pub type Nanos = i64;
pub const MICROSECOND: Nanos = 1_000;
pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;

/// The addresses from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub const ALL: Self = Self { start: 0, end: usize::MAX };

    /// A length that would overflow, as a program may pass to test for an error, ends at the last address.
    pub fn at(start: usize, len: usize) -> Self {
        Self { start, end: start.saturating_add(len) }
    }

    pub fn len(self) -> usize {
        self.end.saturating_sub(self.start)
    }

    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    pub fn contains(self, address: usize) -> bool {
        self.start <= address && address < self.end
    }

    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    /// The part that lies in `other`.
    pub fn within(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    /// The number of bytes in both.
    pub fn overlap(self, other: Self) -> usize {
        self.within(other).len()
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// The kernel's two page sizes, both powers of two. A *block* is an aligned range the size of a huge page.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sizes {
    pub page: usize,
    pub huge: usize,
}

impl Sizes {
    pub fn pages_in(self, bytes: usize) -> usize {
        bytes >> self.page.trailing_zeros()
    }

    pub fn blocks_in(self, bytes: usize) -> usize {
        bytes >> self.huge.trailing_zeros()
    }

    pub fn pages_per_block(self) -> usize {
        self.pages_in(self.huge)
    }

    pub fn block_of(self, address: usize) -> Span {
        Span::at(align_down(address, self.huge), self.huge)
    }

    /// The whole blocks inside `span`, which may be none.
    pub fn inside(self, span: Span) -> Span {
        Span { start: align_up(span.start, self.huge), end: align_down(span.end, self.huge) }
    }

    /// The blocks that `span` has a part in.
    pub fn around(self, span: Span) -> Span {
        Span { start: align_down(span.start, self.huge), end: align_up(span.end, self.huge) }
    }

    /// The parts of `span` that are less than a block.
    pub fn edges(self, span: Span) -> impl Iterator<Item = Span> {
        let head = Span { end: align_up(span.start, self.huge).min(span.end), ..span };
        let tail = Span { start: align_down(span.end, self.huge).max(head.end), ..span };
        [head, tail].into_iter().filter(|edge| !edge.is_empty())
    }

    /// The blocks that start inside `span`.
    pub fn blocks_from(self, span: Span) -> impl ExactSizeIterator<Item = Span> + DoubleEndedIterator + Clone {
        let first = align_up(span.start, self.huge);
        let count = self.blocks_in(align_up(span.end, self.huge).saturating_sub(first));
        (0..count).map(move |index| Span::at(first + index * self.huge, self.huge))
    }

    /// The blocks that lie wholly inside `span`.
    pub fn blocks_inside(self, span: Span) -> impl ExactSizeIterator<Item = Span> + DoubleEndedIterator + Clone {
        self.blocks_from(Span { start: span.start, end: align_down(span.end, self.huge) })
    }
}

pub fn align_down(value: usize, power_of_two: usize) -> usize {
    value & !power_of_two.wrapping_sub(1)
}

/// Rounds down instead where rounding up would overflow.
pub fn align_up(value: usize, power_of_two: usize) -> usize {
    align_down(value.saturating_add(power_of_two.wrapping_sub(1)), power_of_two)
}

pub fn is_aligned(value: usize, power_of_two: usize) -> bool {
    align_down(value, power_of_two) == value
}
