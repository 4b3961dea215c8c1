//! Why memory is on small pages. smaps says how much each mapping has, and the table and pagemap share that out
//! among the causes, so that no byte goes without one.

use super::area::{Area, Kind, Name};
use super::subject::{Choice, Outlook, Subject};
use super::tally::Tally;
use crate::policy::params::{USED_SHARE, WHOLE};
use crate::policy::{Advice, Region, State};
use crate::process::host::Fact;
use crate::sys::pages::Census;
use crate::units::{Span, align_down, align_up, is_aligned};

pub const HELD_BACK: [&str; 4] = ["floor", "density", "cost", "headroom"];
/// In the order of [`crate::policy::Refusal`].
pub const REFUSED: [&str; 8] =
    ["program", "released", "layout", "misaligned", "unsupported", "busy", "denied", "threads"];

/// Blocks are looked at only in proportion to a mapping's memory, or a giant sparse one would take seconds.
const LEAST_LOOKS: usize = 256;

#[derive(Clone)]
pub struct Reasons {
    /// Resident bytes on small pages.
    pub missed: Tally,
    /// The table's whole blocks, touched or not, by the policy's own reason.
    pub blocks: Tally,
}

impl Reasons {
    pub const NONE: Self = Self { missed: Tally::new(), blocks: Tally::new() };

    pub(super) fn explain(&mut self, area: &Area, kind: Kind, subject: &Subject) {
        let (outlook, whole, missed) = (&subject.outlook, area.mapping.span, area.missed());
        let (judge, sizes) = (Judge { area, kind, outlook }, outlook.sizes);
        let mut looks = LEAST_LOOKS + 4 * sizes.blocks_in(area.resident);
        let (mut found, mut broken) = (Tally::new(), None);
        for (mut rest, region) in subject.parts(whole) {
            match region {
                Some(Region { state: State::Blank | State::Used, forked, .. }) => {
                    broken = Some(if forked { "forked" } else { "not-collapsed" });
                    continue;
                }
                Some(Region { state: State::Reserved, .. }) => continue,
                None if missed == 0 || rest == whole => continue,
                _ => {}
            }
            while !rest.is_empty() {
                let piece = if looks > 0 { rest.within(sizes.block_of(rest.start)) } else { rest };
                let look = judge.look(piece, region, (looks > 0).then(|| (subject.census)(piece)).flatten());
                if let Some(region) = region {
                    let is_early = !outlook.figures.is_past_floor && region.refusal.is_none();
                    let reason = if is_early { "floor" } else { judge.by_policy(&region, look) };
                    self.blocks.add(reason, sizes.blocks_from(piece).len() * sizes.huge);
                }
                found.add(judge.cause(piece, region, look), look.resident);
                (rest.start, looks) = (piece.end, looks.saturating_sub(1));
            }
        }
        // What the small regions do not hold is in huge pages that have been split, or that the kernel never gave.
        if let Some(cause) = broken.or_else(|| (found.total() == 0).then(|| judge.untracked(whole))) {
            found.add(cause, missed.saturating_sub(found.total()));
        }
        let share = |bytes: usize| (bytes as u128 * missed as u128 / found.total().max(1) as u128) as usize;
        found.iter().for_each(|(cause, bytes)| self.missed.add(cause, share(bytes)));
    }

    /// Nothing else about a process below the floor matters, except a large file. The policy's word is not enough,
    /// since it may not have measured the process lately.
    pub(super) fn finish(&mut self, outlook: &Outlook, size: usize) {
        if !outlook.figures.is_past_floor && !outlook.choices.has(Choice::Always) && size < outlook.floor {
            self.blocks.add("floor", size.saturating_sub(self.blocks.get("floor")));
            for (cause, bytes) in core::mem::replace(&mut self.missed, Tally::new()).iter() {
                self.missed.add(if cause == "file" && bytes >= outlook.floor { cause } else { "floor" }, bytes);
            }
        }
    }
}

/// What is in a part of one block.
#[derive(Clone, Copy)]
struct Look {
    resident: usize,
    is_dense: bool,
    /// Most of its pages are also a parent's or a child's.
    is_inherited: bool,
}

/// Finds the causes within one mapping.
struct Judge<'a> {
    area: &'a Area,
    kind: Kind,
    outlook: &'a Outlook,
}

impl Judge<'_> {
    /// Without a census, the piece is taken to be as full as its mapping.
    fn look(&self, piece: Span, region: Option<Region>, census: Option<Census>) -> Look {
        let Area { mapping, resident, .. } = *self.area;
        let is_forked = region.is_some_and(|region| region.forked) && mapping.inode == 0;
        let average = piece.len() / WHOLE * (resident / mapping.span.len().div_ceil(WHOLE).max(1));
        // In other memory, a borrowed page is the zero page or is in swap.
        let counted = |it: Census| it.written + if is_forked || mapping.inode != 0 { it.borrowed } else { 0 };
        let resident = census.map_or(average, |census| counted(census) * self.outlook.sizes.page);
        // The policy may not have looked since the block filled.
        let is_full = resident >= piece.len() / WHOLE * USED_SHARE;
        Look {
            resident,
            is_dense: is_full || region.is_some_and(|region| region.is_proven()),
            is_inherited: is_forked && census.is_some_and(|census| census.borrowed > census.written),
        }
    }

    /// The refusal that the policy met, or the first of its tests that fails, the floor apart.
    fn by_policy(&self, region: &Region, look: Look) -> &'static str {
        let outlook = self.outlook;
        match region.refusal.and_then(|refusal| REFUSED.get(refusal as usize)) {
            Some(refusal) => refusal,
            None if outlook.knows(Fact::Interleaves) => "program",
            None if outlook.figures.lacks_headroom => "headroom",
            None if !look.is_dense => "density",
            None if !outlook.knows(Fact::Collapses) => "unsupported",
            None => "cost",
        }
    }

    /// The policy's reason counts only where nothing else would keep the memory small, whatever the policy did.
    fn cause(&self, piece: Span, region: Option<Region>, look: Look) -> &'static str {
        let Some(region) = region else { return self.untracked(piece) };
        let outlook = self.outlook;
        match (self.by_policy(&region, look), self.obstacle(piece)) {
            (cause @ ("headroom" | "denied"), _) | (_, Some(cause)) => cause,
            _ if self.area.is_forbidden && !outlook.knows(Fact::HasAdvised) && region.advice != Advice::Withdrawn => {
                "program"
            }
            ("program", _) if self.area.is_advised => "not-collapsed",
            ("density" | "cost", _) if look.is_inherited => "forked",
            ("cost", _) if self.kind == Kind::Heap && outlook.is_malloc_tuned() => "malloc-tuned",
            ("cost", _) if outlook.choices.has(Choice::Always) => "not-collapsed",
            (cause, _) => cause,
        }
    }

    /// What about the mapping's place rules out a huge page for `piece`.
    fn obstacle(&self, piece: Span) -> Option<&'static str> {
        let (mapping, Outlook { sizes, choices, .. }) = (self.area.mapping, self.outlook);
        let is_shifted = mapping.inode != 0 && !is_aligned(mapping.span.start.wrapping_sub(mapping.offset), sizes.huge);
        let blocks =
            Span { start: align_up(mapping.span.start, sizes.huge), end: align_down(mapping.span.end, sizes.huge) };
        if blocks.overlap(piece) == 0 {
            return Some("layout");
        }
        (self.kind == Kind::Text && is_shifted && !choices.has(Choice::TextCopy)).then_some("misaligned")
    }

    /// Why `piece` is not in the table.
    fn untracked(&self, piece: Span) -> &'static str {
        let (area, kind, outlook) = (self.area, self.kind, self.outlook);
        let parts: &[_] = match kind {
            Kind::Heap => &[Choice::HeapOff],
            Kind::Data => &[Choice::DataOff],
            Kind::Shm => &[Choice::ShmOff],
            Kind::Text => &[Choice::TextOff],
            _ => &[Choice::HeapOff, Choice::MmapOff, Choice::PackOff],
        };
        let may_be_programs = outlook.knows(Fact::ProgramAdvises) || !outlook.knows(Fact::HasAdvised);
        match self.obstacle(piece) {
            _ if area.name == Name::Stack => "stack",
            _ if kind == Kind::File || area.name == Name::MemoryFile => "file",
            Some(obstacle) => obstacle,
            None if area.is_forbidden && may_be_programs || outlook.knows(Fact::Interleaves) => "program",
            None if parts.iter().any(|&part| outlook.choices.has(part)) => "part-off",
            None if kind == Kind::Shm && outlook.knows(Fact::Confined) => "inherited-seccomp",
            None if kind == Kind::Shm => "shared",
            None if kind == Kind::Text && outlook.knows(Fact::HasThreads) => "threads",
            None if kind == Kind::Text && !outlook.figures.is_past_floor => "density",
            None if kind == Kind::Data && area.mapping.inode != 0 => "static-data",
            None if kind == Kind::Heap && outlook.is_malloc_tuned() => "malloc-tuned",
            None if area.is_advised => "not-collapsed",
            None => "unseen",
        }
    }
}
