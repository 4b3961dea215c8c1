//! Collapses the dense blocks of another process, as far as its time and its memory allow.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use hugeshim::policy::Room;
use hugeshim::settings::{Mode, Settings};
use hugeshim::units::{Sizes, Span};
use nix::errno::Errno;

use super::areas::{Amounts, Area};
use super::handle::Handle;
use super::outcome::Work;
use super::pagemap::{Block, Pagemap, dense_part};
use crate::host::limits::Limit;

/// Our CPU time may be one part in this many of the process's, and this much more.
const PARTS: u32 = 64;
const MOST_SAVED: Duration = Duration::from_millis(96);
/// After this long, a busy process gets a turn to itself.
const LONGEST_SPELL: Duration = Duration::from_millis(2);
/// A failure can cost a whole compaction, so after this many the other blocks wait for the next pass.
const MOST_BUSY: usize = 4;

pub struct Promoter {
    sizes: Sizes,
    is_eager: bool,
    is_dry: bool,
    /// That of the last pass, so that no block is collapsed after an `exec` that we have yet to notice.
    pagemap: Pagemap,
    /// Dense blocks on small pages.
    queue: VecDeque<Block>,
    /// Our huge pages, with the bytes that each added.
    made: BTreeMap<usize, usize>,
    /// Those of which the program has since given a part back.
    released: BTreeSet<usize>,
    /// The process's clock at the last charge, and the time that we have taken and that it has yet to earn.
    cpu: Duration,
    debt: Duration,
    anonymous: usize,
    room: Room,
    busy: usize,
    /// Since the last pass.
    pub refused: Amounts,
}

/// What one spell of work has to hand.
pub struct Spell<'a> {
    pub handle: &'a Handle,
    pub work: &'a mut Work,
    pub is_on_loan: bool,
}

impl Promoter {
    pub fn new(settings: &Settings, sizes: Sizes, pagemap: Pagemap, is_dry: bool) -> Self {
        let (queue, made, released, cpu, debt, refused) = Default::default();
        let (is_eager, room) = (settings.mode == Mode::Always, Room::UNLIMITED);
        Self {
            sizes,
            is_eager,
            is_dry,
            pagemap,
            queue,
            made,
            released,
            cpu,
            debt,
            anonymous: 0,
            room,
            busy: 0,
            refused,
        }
    }

    /// `time` is our CPU time. It takes in the target's stalls, which last while a block is copied for it.
    pub fn charge(&mut self, time: Duration, cpu: Duration) {
        self.debt = self.debt.saturating_sub(cpu.saturating_sub(self.cpu) / PARTS) + time;
        self.cpu = cpu;
    }

    pub fn is_solvent(&self) -> bool {
        self.is_eager || self.debt + 4 * LONGEST_SPELL < MOST_SAVED
    }

    /// Takes in a fresh look at the whole process, and returns the bytes of its dense blocks on small pages.
    pub fn review(&mut self, handle: &Handle, areas: &[Area], anonymous: usize) -> Result<usize> {
        self.pagemap = Pagemap::open(&handle.process, self.sizes)?;
        self.queue.clear();
        self.give_back(handle, areas);
        (self.anonymous, self.busy, self.refused) = (anonymous, 0, Amounts::new());
        self.room = if self.is_eager { Room::UNLIMITED } else { room(handle, anonymous) };
        let least = dense_part(self.sizes.huge);
        for area in areas.iter().filter(|area| area.small >= least) {
            // Before Linux 6.7, only the total shows whether our huge pages are still whole.
            let ours = self.made.range(area.span.start..area.span.end).count() * self.sizes.huge;
            let mut blocks = self.pagemap.dense_blocks(area.span, area.kind);
            if blocks.iter().map(|block| block.used).sum::<usize>() > area.small && ours <= area.huge {
                blocks.retain(|block| !self.made.contains_key(&block.span.start));
            }
            blocks.truncate(if self.is_dry { area.small / least } else { usize::MAX });
            self.queue.extend(blocks);
        }
        Ok(self.queue.iter().map(|block| block.used).sum())
    }

    /// A huge page with a hole keeps all its memory until it is split.
    fn give_back(&mut self, handle: &Handle, areas: &[Area]) {
        let made = self.made.len();
        let pagemap = &self.pagemap;
        let block_at = |&start: &usize| Span::at(start, self.sizes.huge);
        self.released.retain(|start| pagemap.resident(block_at(start)) > 0);
        let doubtful = self.made.keys().map(block_at).filter(|&block| !pagemap.is_huge(block));
        let counted = doubtful.map(|block| (block, pagemap.resident(block)));
        for (block, resident) in counted.filter(|&(block, resident)| resident < block.len()).collect::<Vec<_>>() {
            self.made.remove(&block.start);
            if resident > 0 {
                handle.split(block);
                self.released.insert(block.start);
            }
        }
        // Those that have gone may only have been moved, as by `realloc`.
        for area in areas.iter().filter(|area| area.huge > 0 && self.made.len() < made).collect::<Vec<_>>() {
            self.pagemap.huge_blocks(area.span).for_each(|start| _ = self.made.entry(start).or_default());
        }
    }

    /// Whether there are huge pages to watch for holes.
    pub fn has_made(&self) -> bool {
        !self.made.is_empty()
    }

    pub fn waiting_bytes(&self) -> usize {
        self.queue.len() * self.sizes.huge
    }

    pub fn has_leftovers(&self) -> bool {
        !self.queue.is_empty() || self.refused.contains_key("busy")
    }

    /// The test that holds the waiting blocks back.
    pub fn hindrance(&self, was_on_loan: bool) -> &'static str {
        match () {
            _ if self.room.free == 0 => "headroom",
            // Time was no object, so it is their unused pages that the allowance cannot bear.
            _ if was_on_loan => "sparse",
            _ => "cost",
        }
    }

    /// Works for about 2 ms, and returns whether that came to anything.
    pub fn work(&mut self, mut spell: Spell) -> bool {
        let (before, started) = (self.queue.len(), Instant::now());
        if before == 0 || self.pagemap.is_gone() || self.room.free == 0 || !spell.is_on_loan && !self.is_solvent() {
            return false;
        }
        let allowance = if self.is_eager { usize::MAX } else { self.room.allowance_for(self.anonymous) };
        let mut added: usize = self.made.values().sum();
        // On a busy host the time may be up before the first block, and no progress would pass for nothing to do.
        while (self.queue.len() == before || started.elapsed() < LONGEST_SPELL)
            && let Some(index) = self.queue.iter().position(|it| added + it.span.len() - it.used <= allowance)
            && let Some(block) = self.queue.remove(index)
        {
            match self.collapse(block, &mut spell) {
                Ok(fresh) => added += fresh,
                Err(errno) => self.failed(errno),
            }
        }
        self.queue.len() < before
    }

    /// Returns the bytes that it added. It fails with no error number if the block has thinned out since the pass.
    fn collapse(&mut self, Block { span: block, kind, .. }: Block, spell: &mut Spell) -> Result<usize, Option<Errno>> {
        // A collapse would refill the hole in a block that the program has given part of back.
        let least = if self.released.contains(&block.start) { block.len() / 64 * 63 } else { dense_part(block.len()) };
        let fresh = block.len() - Some(self.pagemap.used(block, kind)).filter(|&used| used >= least).ok_or(None)?;
        let (resident, wall) = (spell.handle.resident_pages(), Instant::now());
        let attempt = || if self.is_dry { Ok(()) } else { spell.handle.collapse(block) };
        // EAGAIN means that a page was in use for a moment.
        let result = attempt().or_else(|errno| if errno == Errno::EAGAIN { attempt() } else { Err(errno) });
        let stall = if self.is_dry { Duration::ZERO } else { wall.elapsed() };
        *spell.work += Work { stalled: stall, longest_stall: stall, ..Work::default() };
        result?;
        // The process gave memory back meanwhile. If that was from this block, the collapse has filled it again.
        if spell.handle.resident_pages() + self.sizes.pages_per_block() as u64 / 2 < resident {
            spell.handle.split(block);
            self.released.insert(block.start);
            self.queue.clear();
            return Err(None);
        }
        spell.work.promoted_bytes += block.len() as u64;
        spell.work.added_bytes += fresh as u64;
        self.released.remove(&block.start);
        // What an earlier huge page added to the block is still there.
        *self.made.entry(block.start).or_default() += fresh;
        Ok(fresh)
    }

    fn failed(&mut self, errno: Option<Errno>) {
        let reason = match errno {
            None => "released",
            Some(Errno::EINVAL | Errno::EFAULT) => "layout",
            Some(Errno::EAGAIN | Errno::EINTR | Errno::EBUSY | Errno::ENOMEM) => "busy",
            Some(_) => "unsupported",
        };
        self.busy += usize::from(matches!(errno, Some(Errno::EBUSY | Errno::ENOMEM)));
        let given_up = if self.busy == MOST_BUSY { std::mem::take(&mut self.queue).len() } else { 0 };
        *self.refused.entry(reason).or_default() += ((1 + given_up) * self.sizes.huge) as u64;
    }
}

fn room(handle: &Handle, resident: usize) -> Room {
    let limits = Limit::all(&handle.process).into_iter().map(|it| hugeshim::Limit {
        size: it.limit_bytes as usize,
        used: it.limit_bytes.saturating_sub(it.free_bytes) as usize,
    });
    limits.fold(Room::UNLIMITED, |room, limit| room.under(limit, resident))
}
