//! Another process, rebuilt from [its card](super::card). Only the launcher runs this.
//!
//! That process runs on meanwhile and may hold any bytes, so every value is checked, and its regions go through a table
//! of our own, which keeps them sorted and disjoint.

use core::mem::offset_of;

use super::card::{Card, HEADER};
use super::snapshot::Snapshot;
use super::subject::{Choice, Choices, Outlook, Subject};
use crate::engine::board::Figures;
use crate::policy::{Advice, Kind, Refusal, Region, Regions, State as Stage};
use crate::process::{State, host};
use crate::settings::Mode;
use crate::sys::pages::Census;
use crate::sys::parse;
use crate::sys::pool_tally::CAUSES as POOL_CAUSES;
use crate::units::{GIB, LEAST_HUGE, Sizes, Span};

// Each is in the order of its enum.
const ADVICE: [Advice; 4] = [Advice::None, Advice::Given, Advice::Withdrawn, Advice::Program];
const STAGES: [Stage; 9] = {
    use Stage::*;
    [Reserved, Fresh, Small, Thin, Dense, Due, Blank, Holed, Used]
};
const REFUSALS: [Refusal; 8] = {
    use Refusal::*;
    [Program, Released, Layout, Misaligned, Unsupported, Busy, Denied, Threads]
};
const STATES: [State; 10] = {
    use State::*;
    [Unset, Busy, Dormant, Active, Off, Skipped, Blind, Sanitizer, NotGlibc, Sealed]
};

/// No address is higher, so no sum of sizes overflows.
const REACH: Span = Span { start: 0, end: 1 << 57 };
/// A table that changes under every reading is taken as it comes. At worst a few regions are then missing.
const READINGS: usize = 4;

/// Fills the buffer from an offset in a file.
pub type ReadAt<'a> = &'a dyn Fn(usize, &mut [u8]) -> Option<()>;

pub struct Live {
    outlook: Outlook,
    regions: Regions,
    state: State,
    /// Where the switch is, if the shim is at work or has only been switched off.
    switch: Option<usize>,
    program: [u8; 256],
    pool_missed: [usize; POOL_CAUSES.len()],
}

impl Live {
    /// A process of which only smaps tells.
    pub fn unknown(sizes: Sizes) -> Self {
        let outlook = Outlook {
            sizes,
            facts: 0,
            choices: Choices(0),
            floor: 0,
            figures: Figures { is_past_floor: true, ..Figures::default() },
        };
        Self {
            outlook,
            regions: Regions::new(),
            state: State::Unset,
            switch: None,
            program: [0; _],
            pool_missed: [0; _],
        }
    }

    /// The card in a copy of the library's .data, if it has one of this version.
    pub fn card_in(data: &[u8]) -> Option<&[u8]> {
        data.windows(size_of::<Card>()).find(|card| card.starts_with(HEADER.as_flattened()))
    }

    pub fn read(card: &[u8], page: usize, memory: ReadAt) -> Option<Self> {
        let [state] = fetch(memory, word(card, offset_of!(Card, state))?)?;
        let facts = u32::from_ne_bytes(fetch(memory, word(card, offset_of!(Card, facts))?)?);
        let [huge] = fetch_words(memory, word(card, offset_of!(Card, huge))?)?;
        let sizes =
            Some(Sizes { page, huge }).filter(|_| huge.is_power_of_two() && (LEAST_HUGE..=GIB).contains(&huge))?;
        let (choices, floor) = (Choices(word(card, offset_of!(Card, choices))?), word(card, offset_of!(Card, floor))?);
        let mut live = Self::unknown(sizes);
        live.outlook = Outlook { facts, choices, floor, ..live.outlook };
        live.state = *STATES.get(usize::from(state))?;
        if live.state.is_live() {
            live.switch = word(card, offset_of!(Card, is_switched_off));
            if fetch(memory, live.switch?)? != [0] {
                live.state = State::Off;
            }
        }
        live.program = *card.get(offset_of!(Card, program)..)?.first_chunk()?;
        if let Some(tally) = word(card, offset_of!(Card, pool_tally)).filter(|&address| address != 0) {
            live.pool_missed = fetch_words(memory, tally)?;
        }
        for _ in 0..READINGS {
            let earlier = core::mem::replace(&mut live.regions, Regions::new());
            live.read_table(card, memory)?;
            if live.regions.all() == earlier.all() {
                break;
            }
        }
        Some(live)
    }

    fn read_table(&mut self, card: &[u8], memory: ReadAt) -> Option<()> {
        let [table, count, figures @ ..]: [_; 8] = fetch_words(memory, word(card, offset_of!(Card, notes))?)?;
        self.outlook.figures = Figures::from_words(figures);
        let mut room = [0; size_of::<Regions>()];
        let bytes = room.get_mut(..count.checked_mul(size_of::<Region>())?)?;
        memory(table, bytes)?;
        for region in bytes.chunks(size_of::<Region>()).filter_map(region) {
            self.regions.add(region);
        }
        Some(())
    }

    pub fn figures(&self) -> Figures {
        self.outlook.figures
    }

    pub fn saved_faults(&self) -> usize {
        self.outlook.figures.saved_faults(self.outlook.sizes)
    }

    /// The address of the byte that switches the shim off while it is 1.
    pub fn switch(&self) -> Option<usize> {
        self.switch
    }

    /// The bytes that the shim's advice may yet put on huge pages, unless it has no advice out.
    pub fn advice_left(&self) -> Option<usize> {
        let advised = self.regions.all().iter().filter(|it| it.advice == Advice::Given);
        advised.map(Region::exposed).reduce(usize::saturating_add)
    }

    pub fn program(&self) -> &[u8] {
        self.program.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    /// As the report gives it.
    pub fn state(&self) -> &'static str {
        host::state_name(self.state, self.outlook.facts)
    }

    /// The bytes that have missed a hugetlb pool so far, by cause.
    pub fn pool_missed(&self) -> impl Iterator<Item = (&'static str, usize)> {
        POOL_CAUSES.into_iter().zip(self.pool_missed)
    }

    pub fn policy(&self) -> Mode {
        match self.state {
            State::Off => Mode::Off,
            _ if self.outlook.choices.has(Choice::Always) => Mode::Always,
            _ => Mode::Auto,
        }
    }

    /// A shim that has had no work has not learned whether the host would allow any.
    pub fn has_read_host(&self) -> bool {
        !matches!(self.state, State::Unset | State::Busy | State::Dormant)
    }

    pub fn snapshot(&self, smaps: &[u8], pagemap: ReadAt) -> Snapshot {
        let census =
            |span| Census::take(self.outlook.sizes, span, |offset, into| pagemap(offset, into).map(|()| into.len()));
        let subject = Subject { outlook: self.outlook, regions: &self.with_holes(smaps, &census), census: &census };
        Snapshot::of(&subject, |visit| smaps.split(|&byte| byte == b'\n').for_each(visit))
    }

    /// The table, with the holes in huge pages whose notices still wait in the process's inbox.
    fn with_holes(&self, smaps: &[u8], census: &dyn Fn(Span) -> Option<Census>) -> Regions {
        let (sizes, mut regions, mut mapping) = (self.outlook.sizes, Regions::new(), Span::default());
        let is_whole = |it: &Region| matches!(it.state, Stage::Blank | Stage::Used);
        let has_hole = |block| census(block).is_some_and(|it| it.written + it.borrowed < sizes.pages_per_block());
        for &region in self.regions.all() {
            regions.add(region);
        }
        for line in smaps.split(|&byte| byte == b'\n') {
            mapping = parse::mapping(line).filter(|(it, _)| it.inode == 0).map_or(mapping, |(it, _)| it.span);
            let Some(huge) = parse::labelled(line, "AnonHugePages:") else { continue };
            let mut rest = core::mem::take(&mut mapping);
            if huge >= self.regions.bytes(rest, is_whole) {
                continue;
            }
            while let Some(region) = self.regions.next(&mut rest, is_whole) {
                for block in sizes.blocks_inside(region.span).filter(|&block| has_hole(block)) {
                    regions.edit(block, &mut |it| (it.state, it.refusal) = (Stage::Holed, Some(Refusal::Released)));
                }
            }
        }
        regions
    }
}

fn fetch<const N: usize>(memory: ReadAt, address: usize) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    memory(address, &mut bytes).map(|()| bytes)
}

fn fetch_words<const N: usize>(memory: ReadAt, address: usize) -> Option<[usize; N]> {
    let mut words = [[0; size_of::<usize>()]; N];
    memory(address, words.as_flattened_mut()).map(|()| words.map(usize::from_ne_bytes))
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(usize::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn region(bytes: &[u8]) -> Option<Region> {
    let index = |offset: usize| bytes.get(offset).copied().map(usize::from);
    let (start, end) = (word(bytes, offset_of!(Region, span.start))?, word(bytes, offset_of!(Region, span.end))?);
    let (kind, stage) =
        (Kind::ALL.get(index(offset_of!(Region, kind))?)?, STAGES.get(index(offset_of!(Region, state))?)?);
    Some(Region {
        advice: *ADVICE.get(index(offset_of!(Region, advice))?)?,
        // `None` is the first number that no refusal has.
        refusal: REFUSALS.get(index(offset_of!(Region, refusal))?).copied(),
        forked: index(offset_of!(Region, forked))? != 0,
        ..Region::new(Span { start, end }.within(REACH), *kind, *stage)
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;

    use super::*;

    fn bytes_of<T>(value: &T) -> Vec<u8> {
        let (memory, mut bytes) = (std::fs::File::open("/proc/self/mem").unwrap(), vec![0; size_of::<T>()]);
        memory.read_exact_at(&mut bytes, core::ptr::from_ref(value).expose_provenance() as u64).unwrap();
        bytes
    }

    fn assert_whole_and_in_order<T: Copy>(variants: &[T]) {
        let numbers: Vec<_> = variants.iter().map(|&it| Some(it)).chain([None]).flat_map(|it| bytes_of(&it)).collect();
        assert!(
            numbers.iter().copied().eq(0..=variants.len() as u8),
            "list the variants, and raise the card's version"
        );
    }

    #[test]
    fn the_lists_follow_the_enums() {
        assert_whole_and_in_order(&Kind::ALL);
        assert_whole_and_in_order(&ADVICE);
        assert_whole_and_in_order(&STAGES);
        assert_whole_and_in_order(&REFUSALS);
        assert_whole_and_in_order(&STATES);
    }

    #[test]
    fn a_card_that_leads_to_any_bytes_gives_an_answer_that_adds_up() {
        let smaps = b"10000000-20000000 rw-p 00000000 00:00 0\nRss: 65536 kB\n";
        let mut answers = 0;
        for seed in 0..200 {
            let random = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
            let small = |_, into: &mut [u8]| {
                // Mostly zeroes, so that many values are in range.
                into.fill_with(|| random.borrow_mut().u8(..24).saturating_sub(16));
                if into.len() == size_of::<usize>() {
                    into.copy_from_slice(&LEAST_HUGE.to_ne_bytes());
                } else if let Some(count) = into.get_mut(9..16).filter(|_| seed % 2 == 0) {
                    count.fill(0);
                }
                Some(())
            };
            let card = [HEADER.as_flattened(), &[0; size_of::<Card>()]].concat();
            if let Some(live) = Live::read(&card, 4096, &small) {
                assert!(live.snapshot(smaps, &small).reasons.missed.total().abs_diff(64 << 20) < 24);
                answers += 1;
            }
        }
        assert!(answers >= 50);
    }
}
