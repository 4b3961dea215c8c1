//! A range of addresses, and what is known of it.

use super::params::WHOLE;
use crate::units::{LEAST_HUGE, Span, align_down, align_up};

/// How the program got the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Heap,
    /// A malloc block with a mapping of its own.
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
pub enum State {
    Reserved,
    /// No page has been seen.
    Fresh,
    /// Small pages, whose presence shows use.
    Small,
    /// Small pages that a batch, a split or a read has made present, so that only their contents show use.
    Thin,
    /// Small pages in use, which are worth a collapse when there is time.
    Dense,
    /// Small pages to be collapsed at once.
    Due,
    /// A huge page that has not been seen in use.
    Blank,
    /// A huge page of which a part has been given back. The kernel keeps that part until the page is split.
    Holed,
    /// A huge page in use.
    Used,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    None,
    Given,
    Withdrawn,
    /// The program has asked for small pages.
    Program,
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
    pub state: State,
    pub advice: Advice,
    pub refusal: Option<Refusal>,
    /// Its pages were there at a fork.
    pub forked: bool,
    /// The program was seen to fill it with zeroes.
    pub is_zeroed: bool,
    /// The regions of one large mapping share a number. That of any other is 0.
    pub mapping: u8,
    /// How often its contents were sampled since it took its state.
    pub looks: u8,
    /// The share that is ours and not in use. Of `Small` pages, it is the share that was present at the last look.
    pub share: u16,
    /// When it took its state, in milliseconds.
    pub since: u32,
}

impl Region {
    pub fn new(span: Span, kind: Kind, state: State) -> Self {
        let (advice, refusal, forked, is_zeroed) = (Advice::None, None, false, false);
        Self { span, kind, state, advice, refusal, forked, is_zeroed, mapping: 0, looks: 0, share: 0, since: 0 }
    }

    pub fn set(&mut self, state: State, share: usize, now: u32) {
        (self.state, self.share, self.since, self.looks) = (state, share.min(WHOLE) as u16, now, 0);
    }

    pub fn is_huge(&self) -> bool {
        matches!(self.state, State::Blank | State::Holed | State::Used)
    }

    pub fn is_proven(&self) -> bool {
        matches!(self.state, State::Dense | State::Used)
    }

    /// Whether it may yet be collapsed.
    pub fn is_open(&self) -> bool {
        matches!(self.refusal, None | Some(Refusal::Released))
    }

    pub fn unused(&self) -> usize {
        let len = match self.state {
            State::Small => 0,
            // The table no longer has the parts that were unmapped.
            State::Holed => align_up(self.span.end, LEAST_HUGE) - align_down(self.span.start, LEAST_HUGE),
            _ => self.span.len(),
        };
        len / WHOLE * usize::from(self.share)
    }

    /// The bytes that a fault or khugepaged may fill because of our advice.
    pub fn exposed(&self) -> usize {
        let may_fill = matches!(self.state, State::Fresh | State::Small | State::Thin);
        if may_fill && self.advice == Advice::Given { self.span.len() - self.unused() } else { 0 }
    }

    /// Whether `next` follows it in what may be one mapping of the program's.
    pub fn leads_to(&self, next: &Self) -> bool {
        self.span.end == next.span.start && self.kind == next.kind && self.mapping == next.mapping
    }

    pub(super) fn join(&self, next: &Self) -> Option<Self> {
        let sort = |it: &Self| (it.state, it.advice, it.refusal, it.forked, it.is_zeroed);
        let is_sampled = matches!(self.state, State::Blank | State::Thin);
        let history = |it: &Self| (it.share, it.looks, it.since);
        let differs =
            is_sampled && history(self) != history(next) || self.state == State::Holed && self.share != next.share;
        if !self.leads_to(next) || sort(self) != sort(next) || differs {
            return None;
        }
        let span = Span { end: next.span.end, ..self.span };
        let weigh = |it: &Self| it.span.len() / WHOLE * usize::from(it.share);
        let share = ((weigh(self) + weigh(next)) * WHOLE + span.len() / 2).checked_div(span.len())? as u16;
        let since = if self.state == State::Holed { self.since.min(next.since) } else { self.since.max(next.since) };
        Some(Self { span, share, since, ..*self })
    }
}
