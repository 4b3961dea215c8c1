//! Notices of changes to the address space, each in one word, on their way to the policy.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicBool, AtomicU64};

use crate::policy::Kind;
use crate::process::tasks;
use crate::sync::{Claim, Ring};
use crate::units::{LEAST_HUGE, Span, align_down};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Mapped,
    /// Mapped, and advised by the hook.
    Advised,
    /// Mapped at an address that the program chose, and short.
    Placed,
    /// The program has had it for a while.
    Found,
    Reserved,
    /// Made writable.
    Committed,
    Unmapped,
    Detached,
    Discarded,
    Trimmed,
    /// The program's own advice.
    WantsHuge,
    WantsSmall,
    Claimed,
    Interleaved,
}

const CHANGES: [Change; 14] = {
    use Change::*;
    [
        Mapped,
        Advised,
        Placed,
        Found,
        Reserved,
        Committed,
        Unmapped,
        Detached,
        Discarded,
        Trimmed,
        WantsHuge,
        WantsSmall,
        Claimed,
        Interleaved,
    ]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Whole pages.
    pub span: Span,
    pub change: Change,
    /// It matters only for new memory.
    pub kind: Kind,
}

pub const SLOTS: usize = 256;
static RING: Ring<SLOTS> = Ring::new();
static CLAIM: Claim = Claim::new();
/// The blocks of the notices that did not fit. Blocks 8 GiB apart share a bit.
static LOST: [AtomicU64; LOST_WORDS] = [const { AtomicU64::new(0) }; _];
const LOST_WORDS: usize = 64;
static HAS_LOST: AtomicBool = AtomicBool::new(false);

// A word holds, from the top: 36 bits of address, 19 of length, one for the length's unit, 4 for the change, 3 for the
// kind, and a 1.
const UNITS: [u32; 2] = [12, 30];
const LENGTH_BITS: u32 = 19;
/// The kernel maps nothing higher unless a program asks for it.
const REACH: Span = Span { start: 0, end: 1 << 48 };

#[inline]
fn encode(Notice { span, change, kind }: Notice) -> [Option<u64>; 2] {
    let (span, code) = (span.within(REACH), (change as usize) << 4 | (kind as usize) << 1 | 1);
    let coarse = if span.len() >> UNITS[0] >> LENGTH_BITS == 0 { 0 } else { span.len() >> UNITS[1] << UNITS[1] };
    let word = |start: usize, count: usize, unit: usize| {
        (count > 0).then_some((start >> UNITS[0] << 28 | count << 9 | unit << 8 | code) as u64)
    };
    [word(span.start, coarse >> UNITS[1], 1), word(span.start + coarse, (span.len() - coarse) >> UNITS[0], 0)]
}

fn decode(word: u64) -> Option<Notice> {
    let word = word as usize;
    let len = (word >> 9 & ((1 << LENGTH_BITS) - 1)) << UNITS.get(word >> 8 & 1)?;
    let span = Span::at(word >> 28 << UNITS[0], len);
    Some(Notice { span, change: *CHANGES.get(word >> 4 & 15)?, kind: *Kind::ALL.get(word >> 1 & 7)? })
}

pub fn len() -> usize {
    RING.len()
}

/// Returns whether that was news: a loop that repeats one call leaves one notice.
#[inline]
pub fn push(notice: Notice) -> bool {
    let mut is_news = false;
    for word in encode(notice).into_iter().flatten().filter(|&word| !RING.ends_with(word)) {
        is_news = true;
        if !RING.push(word) {
            lose(notice.span);
        }
    }
    is_news
}

fn lost_bit(address: usize) -> (usize, u64) {
    (address / LEAST_HUGE / 64 % LOST_WORDS, 1 << (address / LEAST_HUGE % 64))
}

#[cold]
fn lose(span: Span) {
    for address in (align_down(span.start, LEAST_HUGE)..span.end).step_by(LEAST_HUGE).take(64 * LOST_WORDS) {
        let (index, bit) = lost_bit(address);
        if let Some(word) = LOST.get(index) {
            word.fetch_or(bit, SeqCst);
        }
    }
    HAS_LOST.store(true, SeqCst);
}

/// Call it after a notice, and before the program's own call changes the range.
#[inline]
pub fn await_clear(span: Span) {
    CLAIM.await_clear(span.start, span.end, tasks::nap);
}

pub fn after_fork_in_child() {
    CLAIM.reset();
}

// The rest is for the thread in the workspace.

pub fn pop() -> Option<Notice> {
    decode(RING.pop()?)
}

/// If notices were lost since the last call, a test for whether they may have concerned the block at an address.
pub fn take_lost() -> Option<impl Fn(usize) -> bool> {
    if !HAS_LOST.load(SeqCst) {
        return None;
    }
    HAS_LOST.store(false, SeqCst);
    let words = LOST.each_ref().map(|word| word.swap(0, SeqCst));
    Some(move |address| words.get(lost_bit(address).0).is_some_and(|word| word & lost_bit(address).1 != 0))
}

/// Makes a system call on `span`, unless the program may be changing that.
pub fn claiming<T>(span: Span, call: impl FnOnce() -> T) -> Option<T> {
    let concerns = |word| decode(word).is_none_or(|notice| notice.span.overlaps(span));
    CLAIM.act(span.start, span.end, || RING.holds(concerns) || HAS_LOST.load(SeqCst), call)
}

#[test]
fn any_range_of_pages_comes_back_whole() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..10_000 {
        let bits = random.u32(..35);
        let span = Span::at(random.usize(..1 << 35) << 12, random.usize(1..=1 << bits) << 12);
        let notice = Notice { span, change: random.choice(CHANGES).unwrap(), kind: random.choice(Kind::ALL).unwrap() };
        let mut reached = span.start;
        for part in encode(notice).into_iter().flatten().map(|word| decode(word).unwrap()) {
            assert_eq!(part, Notice { span: Span { start: reached, end: part.span.end }, ..notice });
            reached = part.span.end;
        }
        assert_eq!(reached, span.end);
    }
}
