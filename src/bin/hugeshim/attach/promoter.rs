//! Runs the library's policy for another process.
//!
//! From outside, nothing can be made ahead of use. So the policy is told only of dense blocks, and decides which of
//! them the accounts and the limits allow.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::Result;
use hugeshim::policy::params::{BEST_HUGE, MOST_WARMING};
use hugeshim::policy::{Action, Backing, Change, Event, History, Job, Look, Order, Params, Policy, Refusal, Room};
use hugeshim::settings::{Mode, Settings};
use hugeshim::units::{MICROSECOND, Nanos, Sizes, Span};
use nix::errno::Errno;

use super::areas::{Amounts, Area};
use super::handle::Handle;
use super::outcome::Work;
use super::pagemap::{Block, Pagemap, dense_part};
use crate::host::limits::Limit;
use crate::host::thread_time;

/// The policy's table holds 1024 ranges. This leaves room for those that a collapse cuts in two.
const MOST_RANGES: usize = 512;
/// A failure can cost a whole compaction, so after this many the other blocks wait for the next pass.
const MOST_BUSY: usize = 4;

pub struct Promoter {
    policy: Box<Policy>,
    params: Params,
    is_dry: bool,
    /// That of the last pass, so that no block is collapsed after an `exec` that we have yet to notice.
    pagemap: Pagemap,
    /// Dense blocks that the policy has yet to be told of.
    queue: VecDeque<Block>,
    /// Our huge pages, with the bytes that each added.
    made: BTreeMap<usize, usize>,
    /// Those of which the program has since given a part back.
    released: BTreeSet<usize>,
    anonymous: usize,
    busy: usize,
    /// Since the last pass.
    pub refused: Amounts,
}

/// What one spell of work has to hand.
pub struct Spell<'a> {
    pub handle: &'a Handle,
    pub work: &'a mut Work,
    pub cpu: Duration,
    pub is_on_loan: bool,
}

fn nanos(time: Duration) -> Nanos {
    time.as_nanos() as Nanos
}

impl Promoter {
    pub fn params(settings: &Settings, sizes: Sizes) -> Params {
        let preset =
            if settings.mode == Mode::Always { Params::always(sizes) } else { Params::auto(sizes, settings.floor) };
        // A watcher's job stalls four times as long, which gives the 2 ms of a hook.
        Params { batch: false, samples: false, longest_stall: 500 * MICROSECOND, ..preset }
    }

    pub fn new(params: Params, pagemap: Pagemap, is_dry: bool) -> Self {
        // No block can be made ahead, so no saved faults pay for the first ones. The library lends as much at most.
        let (mut policy, mut history) =
            (Box::new(Policy::new()), History { savings: MOST_WARMING, ..History::default() });
        history.prices.huge.best = BEST_HUGE;
        policy.begin(&params, &history);
        let (queue, made, released, refused) = Default::default();
        Self { policy, params, is_dry, pagemap, queue, made, released, anonymous: 0, busy: 0, refused }
    }

    fn tell(&mut self, event: Event) {
        self.policy.learn(&self.params, &mut Job::default(), event);
    }

    /// `time` is our CPU time. It takes in the target's stalls, which last while a block is copied for it.
    pub fn charge(&mut self, time: Duration, cpu: Duration) {
        self.tell(Event::Clock(nanos(cpu)));
        self.tell(Event::Spent(nanos(time)));
    }

    pub fn is_solvent(&self) -> bool {
        self.policy.is_solvent(&self.params)
    }

    /// Takes in a fresh look at the whole process, and returns the bytes of its dense blocks on small pages.
    pub fn review(&mut self, handle: &Handle, areas: &[Area], anonymous: usize) -> Result<usize> {
        self.pagemap = Pagemap::open(&handle.process, self.params.sizes)?;
        self.drop_waiting();
        self.give_back(handle, areas);
        (self.anonymous, self.busy, self.refused) = (anonymous, 0, Amounts::new());
        let least = dense_part(self.params.sizes.huge);
        for area in areas.iter().filter(|area| area.small >= least) {
            // Before Linux 6.7, only the total shows whether our huge pages are still whole.
            let ours = self.made.range(area.span.start..area.span.end).count() * self.params.sizes.huge;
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
        let block_at = |&start: &usize| Span::at(start, self.params.sizes.huge);
        self.released.retain(|start| pagemap.resident(block_at(start)) > 0);
        let doubtful = self.made.keys().map(block_at).filter(|&block| !pagemap.is_huge(block));
        let counted = doubtful.map(|block| (block, pagemap.resident(block)));
        for (block, resident) in counted.filter(|&(block, resident)| resident < block.len()).collect::<Vec<_>>() {
            self.made.remove(&block.start);
            self.tell(Event::Changed(block, Change::Unmapped));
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

    /// The dense blocks that the policy knows of, and has not had collapsed.
    fn waiting(&self) -> impl Iterator<Item = Span> {
        self.policy.regions.all().iter().filter(|region| region.backing != Backing::Huge).map(|region| region.span)
    }

    pub fn waiting_bytes(&self) -> usize {
        self.waiting().chain(self.queue.iter().map(|block| block.span)).map(Span::len).sum()
    }

    pub fn has_leftovers(&self) -> bool {
        self.waiting_bytes() > 0 || self.refused.contains_key("busy")
    }

    fn drop_waiting(&mut self) {
        self.queue.clear();
        for span in self.waiting().collect::<Vec<_>>() {
            self.tell(Event::Changed(span, Change::Unmapped));
        }
    }

    /// The test that holds the waiting blocks back.
    pub fn hindrance(&self, was_on_loan: bool) -> &'static str {
        match () {
            _ if !self.policy.has_headroom(&self.params) => "headroom",
            _ if !self.policy.is_past_floor(&self.params) => "floor",
            // Time was no object, so it is their unused pages that the memory account cannot bear.
            _ if was_on_loan => "sparse",
            _ => "cost",
        }
    }

    /// Tells the policy of as many dense blocks as its table has room for.
    fn offer(&mut self, handle: &Handle) {
        if self.queue.is_empty() || self.waiting().next().is_some() {
            return;
        }
        if self.policy.regions.all().len() > MOST_RANGES / 2 {
            self.policy.regions.clear();
        }
        while self.policy.regions.all().len() < MOST_RANGES
            && let Some(Block { span, kind, used }) = self.queue.pop_front()
        {
            let discard = self.released.contains(&span.start).then_some(Change::Discarded);
            for change in [Change::Unmapped, Change::Mapped(kind)].into_iter().chain(discard) {
                self.tell(Event::Changed(span, change));
            }
            self.tell(Event::Seen(Look { span, kind, is_ahead: false, forked: false }, used));
            if self.policy.regions.at(span.start).is_some_and(|region| region.is_waiting()) {
                self.refuse(span, "released");
            }
        }
        self.tell(self.survey(handle));
    }

    fn refuse(&mut self, block: Span, reason: &'static str) {
        self.tell(Event::Changed(block, Change::Unmapped));
        *self.refused.entry(reason).or_default() += block.len() as u64;
    }

    /// Works for about 2 ms, and returns whether that came to anything.
    pub fn work(&mut self, mut spell: Spell) -> bool {
        let before = self.waiting_bytes();
        if before == 0 || self.pagemap.is_gone() {
            return false;
        }
        self.offer(spell.handle);
        let (mut job, mut event) = (Job { is_prepaid: spell.is_on_loan, ..Job::watching() }, Event::Nothing);
        while let Some(action) = self.policy.step(&self.params, &mut job, event) {
            event = match action {
                Action::ReadClock => Event::Clock(nanos(spell.cpu)),
                Action::Survey(_) => self.survey(spell.handle),
                Action::Look(look) => Event::Seen(look, self.pagemap.used(look.span, look.kind)),
                Action::Make(order) => self.collapse(order, &mut spell).unwrap_or_else(|failure| {
                    self.failed(order, failure);
                    Event::Nothing
                }),
                // Small faults are no rival to a block that is already in use, and `give_back` does the splitting.
                _ => Event::Nothing,
            };
        }
        self.waiting_bytes() < before
    }

    fn survey(&self, handle: &Handle) -> Event {
        let limits = Limit::all(&handle.process).into_iter().map(|it| hugeshim::Limit {
            size: it.limit_bytes as usize,
            used: it.limit_bytes.saturating_sub(it.free_bytes) as usize,
        });
        let room = limits.fold(Room::UNLIMITED, |room, limit| room.under(limit, self.anonymous));
        Event::Surveyed { anonymous: self.anonymous, room: Some(room) }
    }

    /// It fails with no error number if the block has thinned out since the pass.
    fn collapse(&mut self, order: Order, spell: &mut Spell) -> Result<Event, Option<Errno>> {
        let block = self.params.sizes.block_of(order.span.start);
        let used = Some(self.pagemap.used(block, order.kind)).filter(|&used| used >= dense_part(block.len()));
        let fresh = block.len() - used.ok_or(None)?;
        let (resident, wall, cpu) = (spell.handle.resident_pages(), Instant::now(), thread_time());
        let attempt = || if self.is_dry { Ok(()) } else { spell.handle.collapse(block) };
        // EAGAIN means that a page was in use for a moment.
        let result = attempt().or_else(|errno| if errno == Errno::EAGAIN { attempt() } else { Err(errno) });
        let cost = thread_time() - cpu;
        spell.work.stalled += if self.is_dry { Duration::ZERO } else { wall.elapsed() };
        result?;
        // The process gave memory back meanwhile. If that was from this block, the collapse has filled it again.
        if spell.handle.resident_pages() + self.params.sizes.pages_per_block() as u64 / 2 < resident {
            spell.handle.split(block);
            self.released.insert(block.start);
            self.queue.clear();
            return Err(None);
        }
        spell.work.promoted_bytes += block.len() as u64;
        spell.work.added_bytes += fresh as u64;
        self.released.remove(&block.start);
        // What an earlier huge page added to the block is still there.
        let added = self.made.entry(block.start).or_default();
        *added += fresh;
        Ok(Event::Made { order, added: *added, cost: nanos(cost) })
    }

    fn failed(&mut self, order: Order, errno: Option<Errno>) {
        let (reason, refusal) = match errno {
            None => ("released", None),
            Some(Errno::EINVAL | Errno::EFAULT) => ("layout", Some(Refusal::Layout)),
            Some(Errno::EAGAIN | Errno::EINTR) => ("busy", None),
            Some(Errno::EBUSY | Errno::ENOMEM) => ("busy", Some(Refusal::Busy)),
            Some(_) => ("unsupported", Some(Refusal::Unsupported)),
        };
        self.tell(Event::Failed(order, refusal));
        self.refuse(self.params.sizes.block_of(order.span.start), reason);
        self.busy += usize::from(refusal == Some(Refusal::Busy));
        if self.busy == MOST_BUSY {
            *self.refused.entry(reason).or_default() += self.waiting_bytes() as u64;
            self.drop_waiting();
        }
    }
}
