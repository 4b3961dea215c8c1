//! Notices of changes to the address space, each in one word, on their way to the policy.

use crate::policy::{Change, Kind};
use crate::sync::Ring;
use crate::units::Span;

const SLOTS: usize = 256;
pub type Inbox = Ring<SLOTS>;
pub static RING: Inbox = Ring::new();

// A word holds, from the top: 36 bits of address, 22 of length, one for the length's unit, 4 for the change, and a 1.
const UNITS: [u32; 2] = [12, 30];
const LENGTH_BITS: u32 = 22;
/// The kernel maps nothing higher unless a program asks for it.
const REACH: Span = Span { start: 0, end: 1 << 48 };
const OTHERS: [Change; 6] =
    [Change::Forked, Change::Used, Change::Unmapped, Change::Discarded, Change::Forbidden, Change::Claimed];

fn changes() -> impl Iterator<Item = Change> {
    OTHERS.into_iter().chain(Kind::ALL.map(Change::Mapped))
}

fn encode(span: Span, change: Change) -> impl Iterator<Item = u64> {
    let (span, code) = (span.within(REACH), changes().position(|it| it == change).unwrap_or(0));
    let coarse = if span.len() >> UNITS[0] >> LENGTH_BITS == 0 { 0 } else { span.len() >> UNITS[1] << UNITS[1] };
    let parts = [(span.start, coarse >> UNITS[1], 1), (span.start + coarse, (span.len() - coarse) >> UNITS[0], 0)];
    let word = move |(start, count, unit): (usize, usize, usize)| {
        (start >> UNITS[0] << 28 | count << 6 | unit << 5 | code << 1 | 1) as u64
    };
    parts.into_iter().filter(|&(_, count, _)| count > 0).map(word)
}

pub fn decode(word: u64) -> Option<(Span, Change)> {
    let word = word as usize;
    let len = (word >> 6 & ((1 << LENGTH_BITS) - 1)) << UNITS.get(word >> 5 & 1)?;
    Some((Span::at(word >> 28 << UNITS[0], len), changes().nth(word >> 1 & 15)?))
}

/// `span` is whole pages. Returns whether the inbox needs emptying.
pub fn push(span: Span, change: Change) -> bool {
    encode(span, change).map(|word| RING.push(word)).max() >= Some(SLOTS / 4)
}

// The rest is for the holder of the policy's lock.

pub fn pop() -> Option<(Span, Change)> {
    RING.pop().and_then(decode)
}

/// The notices that one step takes in, so that other threads cannot keep it at work.
pub fn drain() -> impl Iterator<Item = (Span, Change)> {
    core::iter::from_fn(pop).take(SLOTS)
}

pub fn has_overflowed() -> bool {
    RING.take_overflow()
}

pub fn mentions(span: Span) -> bool {
    RING.may_hold(|word| decode(word).is_none_or(|(noticed, _)| noticed.overlaps(span)))
}

pub fn reset() {
    RING.reset();
}

#[test]
fn any_range_of_pages_comes_back_whole() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..10_000 {
        let bits = random.u32(..35);
        let span = Span::at(random.usize(..1 << 35) << 12, random.usize(1..=1 << bits) << 12);
        let (change, mut reached) = (random.choice(changes().collect::<Vec<_>>()).unwrap(), span.start);
        for (part, decoded) in encode(span, change).map(|word| decode(word).unwrap()) {
            assert_eq!((part.start, decoded), (reached, change));
            reached = part.end;
        }
        assert_eq!(reached, span.end);
    }
}
