//! The process whose memory is being explained: this one, or another that `hugeshim status` reads.

use crate::engine::board::Figures;
use crate::policy::{Kind, Region, Regions};
use crate::process::config::Config;
use crate::process::host::Fact;
use crate::settings::{Mode, Text};
use crate::sys::pages::Census;
use crate::units::{Sizes, Span};

pub struct Subject<'a> {
    pub outlook: Outlook,
    pub regions: &'a Regions,
    pub census: &'a dyn Fn(Span) -> Option<Census>,
}

/// What holds for the whole process.
#[derive(Clone, Copy)]
pub struct Outlook {
    pub sizes: Sizes,
    pub facts: u32,
    pub choices: Choices,
    pub floor: usize,
    pub figures: Figures,
}

impl Outlook {
    pub fn knows(&self, fact: Fact) -> bool {
        fact.is_in(self.facts)
    }

    pub fn is_malloc_tuned(&self) -> bool {
        self.choices.has(Choice::MallocTuned) || self.knows(Fact::MallocTuned)
    }
}

#[derive(Clone, Copy)]
pub enum Choice {
    Always,
    HeapOff,
    MmapOff,
    PackOff,
    DataOff,
    ShmOff,
    TextOff,
    TextCopy,
    MallocTuned,
}

/// The user's settings, with a bit for each [`Choice`].
#[derive(Clone, Copy)]
pub struct Choices(pub usize);

impl Choices {
    #[inline(always)]
    pub fn of(Config { settings, malloc_is_tuned, malloc_goes_huge, .. }: &Config) -> Self {
        let bit = |choice: Choice, is_made: bool| usize::from(is_made) << choice as usize;
        Self(
            bit(Choice::Always, settings.mode == Mode::Always)
                | bit(Choice::HeapOff, !settings.heap)
                | bit(Choice::MmapOff, !settings.mmap)
                | bit(Choice::PackOff, !settings.pack)
                | bit(Choice::DataOff, !settings.data)
                | bit(Choice::ShmOff, !settings.shm)
                | bit(Choice::TextOff, settings.text == Text::Off)
                | bit(Choice::TextCopy, settings.text == Text::Copy)
                | bit(Choice::MallocTuned, *malloc_is_tuned || *malloc_goes_huge),
        )
    }

    pub fn has(self, choice: Choice) -> bool {
        self.0 & 1 << choice as usize != 0
    }
}

impl Subject<'_> {
    /// The parts of `rest`, in order, each with its region if the table has one.
    pub fn parts(&self, mut rest: Span) -> impl Iterator<Item = (Span, Option<Region>)> {
        core::iter::from_fn(move || {
            let (end, region) = match self.regions.within(rest).first() {
                _ if rest.is_empty() => return None,
                Some(&region) if region.span.start <= rest.start => (region.span.end.min(rest.end), Some(region)),
                Some(later) => (later.span.start, None),
                None => (rest.end, None),
            };
            Some((Span { start: core::mem::replace(&mut rest.start, end), end }, region))
        })
    }

    /// The kind that the table gives most of `span`.
    pub fn main_kind(&self, span: Span) -> Option<Kind> {
        let totals = Kind::ALL.map(|kind| (self.regions.bytes(span, |region| region.kind == kind), kind));
        totals.into_iter().filter(|&(bytes, _)| bytes > 0).max_by_key(|&(bytes, _)| bytes).map(|(_, kind)| kind)
    }
}
