//! The process whose memory is being explained: this one, or another that `hugeshim status` reads.

use core::sync::atomic::Ordering::Relaxed;

use crate::engine;
use crate::engine::scanner::Scanner;
use crate::policy::{Kind, Region};
use crate::process::config::{self, Config};
use crate::process::host::{self, Fact};
use crate::settings::{Mode, Text};
use crate::sys::pages::Census;
use crate::units::{Sizes, Span};

pub trait Subject {
    fn outlook(&self) -> &Outlook;
    /// The first region of the policy's table that overlaps `span`.
    fn first_region(&self, span: Span) -> Option<Region>;
    fn census(&self, span: Span) -> Option<Census>;
}

/// What holds for the whole process.
#[derive(Clone, Copy)]
pub struct Outlook {
    pub sizes: Sizes,
    pub facts: u32,
    pub choices: Choices,
    pub floor: usize,
    pub is_past_floor: bool,
    pub has_headroom: bool,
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

/// The parts of `span`, in order, each with its region if the table has one.
pub fn parts(subject: &dyn Subject, mut rest: Span) -> impl Iterator<Item = (Span, Option<Region>)> {
    core::iter::from_fn(move || {
        let (end, region) = match (!rest.is_empty()).then(|| subject.first_region(rest))? {
            Some(region) if region.span.start <= rest.start => (region.span.end.min(rest.end), Some(region)),
            Some(later) => (later.span.start, None),
            None => (rest.end, None),
        };
        Some((Span { start: core::mem::replace(&mut rest.start, end), end }, region))
    })
}

/// The kind that the table gives most of `span`.
pub fn main_kind(subject: &dyn Subject, span: Span) -> Option<Kind> {
    let mut totals = Kind::ALL.map(|kind| (0, kind));
    for (part, region) in parts(subject, span) {
        let total = region.and_then(|region| totals.get_mut(region.kind as usize));
        total.into_iter().for_each(|(bytes, _)| *bytes += part.len());
    }
    totals.into_iter().filter(|&(bytes, _)| bytes > 0).max_by_key(|&(bytes, _)| bytes).map(|(_, kind)| kind)
}

/// This process. Its user holds a permit, and may open files.
pub struct Own(Outlook, Scanner);

impl Own {
    pub fn new() -> Self {
        let (config, scanner) = (config::get(), Scanner::default());
        scanner.set_private();
        let tests = engine::inspect(|policy, params| (policy.is_past_floor(params), policy.has_headroom(params)));
        let (is_past_floor, has_headroom) = tests.unwrap_or((false, true));
        let (sizes, facts, floor) = (host::sizes(), host::FACTS.load(Relaxed), config.settings.floor);
        Self(Outlook { sizes, facts, choices: Choices::of(config), floor, is_past_floor, has_headroom }, scanner)
    }
}

impl Subject for Own {
    fn outlook(&self) -> &Outlook {
        &self.0
    }

    fn first_region(&self, span: Span) -> Option<Region> {
        engine::regions(span).next()
    }

    fn census(&self, span: Span) -> Option<Census> {
        self.1.census(span)
    }
}
