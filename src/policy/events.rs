//! What the policy is told, and what it asks for.

use super::params::{HOOK_LOOKS, WATCHER_LOOKS};
use super::{Kind, Refusal, Room};
use crate::units::{Nanos, Span};

/// A change to the address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The range is usable. Parts of it that are known already stay as they are.
    Mapped(Kind),
    /// The program has written every page.
    Used,
    Unmapped,
    /// MADV_DONTNEED: the range stays mapped, and may fill again.
    Discarded,
    /// The program wants small pages here, which also undoes our huge ones.
    Forbidden,
    /// The program has given advice with which we would interfere, such as MADV_FREE.
    Claimed,
    /// The process forks, so its pages are shared.
    Forked,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// Nothing new: it only asks for the next action.
    Nothing,
    Changed(Span, Change),
    /// A mapping has moved to this address, pages and all.
    Moved(Span, usize),
    Refused(Span, Refusal),
    /// A heap has been padded by this range. `calloc` clears what it cuts from there, so it costs as if it were made.
    Padded(Span),
    /// The watcher has woken: the program's page faults since last time, and whether that was asleep as well.
    Woke {
        faults: usize,
        idle: bool,
        slept: Nanos,
    },
    /// The end of a visit, and the time that it took.
    Spent(Nanos),
    // The answers to actions.
    Clock(Nanos),
    Surveyed {
        anonymous: usize,
        room: Option<Room>,
    },
    /// What `PRICED` bytes cost in small faults, and in a batch.
    Timed {
        small: Nanos,
        batch: Nanos,
    },
    Seen(Look, usize),
    Made {
        order: Order,
        added: usize,
        cost: Nanos,
    },
    Failed(Order, Option<Refusal>),
    /// The bytes of the block that the process still holds, unless the split failed.
    Split(Span, Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read the process's CPU time.
    ReadClock,
    /// Read the process's size and, if it is at least this, the limits on it.
    Survey(usize),
    /// Time small faults and a batch of them.
    TimeFaults,
    Look(Look),
    Make(Order),
    /// Split the huge page of a block.
    Split(Span),
}

/// Count the bytes of a range, within one block, that the program has used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Look {
    pub span: Span,
    pub kind: Kind,
    /// We made its pages, so only their contents can show use.
    pub is_ahead: bool,
    /// Pages that are shared with another process do not count.
    pub forked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub how: Method,
    /// The range that is expected to fill. It lies within one block, unless it is to be advised.
    pub span: Span,
    pub kind: Kind,
    pub forked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Small pages, in one call.
    Batch,
    /// A huge page for the block, ahead of use.
    Ahead,
    /// A huge page for the block, provided that it is dense.
    CatchUp,
    Advise,
}

/// What one caller is there for, and how far it has come.
#[derive(Clone, Copy, Debug, Default)]
pub struct Job {
    /// New memory that the program has not been given yet. A hook makes nothing else ahead of use.
    pub own: Span,
    /// The mapping that `own` is part of. Advice for less would split it, and `mremap` would then fail.
    pub mapping: Span,
    /// Whole mappings, in or around `own`, that have no advice about huge pages and may be held.
    pub unadvised: Span,
    /// The program has asked for all of `own` to be filled.
    pub is_certain: bool,
    /// `own` is in an arena that is below the floor.
    pub is_small: bool,
    /// `own` is in a heap that is below the floor. No `mremap` grows it, so a batch may leave advice on it.
    pub may_mark: bool,
    /// Memory that is about to be given back. The job only looks at it.
    pub leaving: Span,
    pub is_watcher: bool,
    pub only_splits: bool,
    /// The program is asleep, so time is cheap.
    pub is_idle: bool,
    /// Its time is paid from outside the account, so no price is too high for a dense block. `attach` lends in this way.
    pub is_prepaid: bool,
    /// What its huge pages and batches have taken so far.
    pub stalled: Nanos,
    pub looks: usize,
    pub has_clock: bool,
    pub has_survey: bool,
    pub has_begun: bool,
    pub has_marked: bool,
    /// The end of the part of `own` that is expected to fill.
    pub marked: usize,
    pub has_retracted: bool,
    /// The huge page that is to be split, unless the look under way finds that it has filled.
    pub suspect: Option<Span>,
    pub other_edge: Option<Look>,
    /// The bytes that it has found dense or made.
    pub progress: usize,
}

impl Job {
    pub fn owning(own: Span) -> Self {
        Self { own, mapping: own, ..Self::default() }
    }

    /// `own` is a mapping that the kernel has just made and placed.
    pub fn fresh(own: Span) -> Self {
        Self { unadvised: own, ..Self::owning(own) }
    }

    pub fn leaving(leaving: Span) -> Self {
        Self { leaving, ..Self::default() }
    }

    /// It only splits huge pages.
    pub fn splitting() -> Self {
        Self { only_splits: true, ..Self::default() }
    }

    pub fn is_cut_short(&self) -> bool {
        self.looks > if self.is_watcher { WATCHER_LOOKS } else { HOOK_LOOKS }
    }

    pub fn watching() -> Self {
        Self { is_watcher: true, ..Self::default() }
    }
}
