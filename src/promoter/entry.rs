//! What is known about one block, packed into 16 bits so that it can be changed without a lock.

use crate::policy::Test;

/// A block's use is measured in sixteenths.
pub const PARTS: usize = 16;

/// The mechanism that found a block. Each earns trust by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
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

impl Source {
    pub const ALL: [Self; 8] =
        [Self::Heap, Self::Chunk, Self::Mmap, Self::Pack, Self::Commit, Self::Data, Self::Shm, Self::Text];
}

/// Whether a block is huge, or why not. `docs/report.md` explains the reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Huge = 1,
    Floor,
    Density,
    Cost,
    Headroom,
    Program,
    Released,
    Layout,
    Misaligned,
    Unsupported,
    Busy,
    Denied,
    Threads,
}

impl Status {
    #[rustfmt::skip]
    pub const ALL: [Self; 13] = [
        Self::Huge, Self::Floor, Self::Density, Self::Cost, Self::Headroom, Self::Program, Self::Released,
        Self::Layout, Self::Misaligned, Self::Unsupported, Self::Busy, Self::Denied, Self::Threads,
    ];

    pub fn is_held_back(self) -> bool {
        matches!(self, Self::Floor | Self::Density | Self::Cost | Self::Headroom)
    }

    /// Whether the block may yet go huge without being offered again.
    pub fn is_waiting(self) -> bool {
        self.is_held_back() || matches!(self, Self::Released | Self::Busy)
    }
}

impl From<Test> for Status {
    fn from(test: Test) -> Self {
        match test {
            Test::Floor => Self::Floor,
            Test::Density => Self::Density,
            Test::Headroom => Self::Headroom,
            Test::Cost => Self::Cost,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub status: Status,
    pub source: Source,
    /// On probation: it is worth keeping the watcher for.
    pub watched: bool,
    /// It has been seen mostly in use.
    pub dense: bool,
    /// Most of it was once discarded. If it is dense now, the program is reusing what it gave back.
    pub emptied: bool,
    /// It was given back in part while it held pages that the program never used. Those still look written.
    pub holed: bool,
    /// The parts of a huge block that have not been seen in use, or that were given back and not yet split off.
    pub unused: usize,
}

impl Entry {
    pub fn new(source: Source, status: Status) -> Self {
        Self { status, source, watched: false, dense: false, emptied: false, holed: false, unused: 0 }
    }

    /// Huge on trust, with no evidence yet that the trust was right.
    pub fn is_unproven(self) -> bool {
        self.status == Status::Huge && !self.dense
    }

    /// Mostly discarded, and not seen dense since.
    pub fn is_empty_again(self) -> bool {
        self.emptied && !self.dense
    }

    /// No entry is 0.
    pub(super) fn pack(entry: Option<Self>) -> u16 {
        entry.map_or(0, |Self { status, source, watched, dense, emptied, holed, unused }| {
            status as u16
                | (source as u16) << 4
                | u16::from(watched) << 7
                | u16::from(dense) << 8
                | u16::from(emptied) << 9
                | u16::from(holed) << 10
                | (unused as u16) << 11
        })
    }

    #[inline(always)]
    pub(super) fn unpack(bits: u16) -> Option<Self> {
        let bits = usize::from(bits);
        Some(Self {
            status: *Status::ALL.get((bits & 15).checked_sub(1)?)?,
            source: *Source::ALL.get(bits >> 4 & 7)?,
            watched: bits >> 7 & 1 == 1,
            dense: bits >> 8 & 1 == 1,
            emptied: bits >> 9 & 1 == 1,
            holed: bits >> 10 & 1 == 1,
            unused: bits >> 11,
        })
    }
}
