//! The facts that the policy needs, read as seldom as is safe.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize};

use super::{Kernel, PARTS, Promoter, Source};
use crate::policy::{self, EARNED, RESERVE, Room, Standing};
use crate::sys::room::Footprint;
use crate::units::{MIB, MICROSECOND, Nanos};

/// The limits are read again after this much has been judged, or a quarter of what was free if that is less.
const SURVEY_STEP: usize = 64 * MIB;
/// Text counts towards the floor at this many sixteenths of its size, since a short run maps much that it barely uses.
const TEXT_FLOOR_SIXTEENTHS: usize = 5;
/// Text and anonymous memory share the allowance, but each overlooks this much of the other, so neither starves.
const GUARANTEED_SHARE: usize = 4 * MIB;
/// Bounds on the measured cost of a fault, for each 4 KiB: bare metal is near the first, a slow VM near the second.
const FAULT_COSTS: [Nanos; 2] = [250, 3 * MICROSECOND];
/// A refill is worth its clock readings when it brings this much.
const WORTHWHILE_REFILL: Nanos = 10 * MICROSECOND;
const MOST_PATIENCE: usize = 1023;

pub struct Survey {
    past_floor: AtomicBool,
    resident: AtomicUsize,
    /// Bytes seen dense. They count towards the floor even when they are shared memory.
    pub(super) dense: AtomicUsize,
    fault_cost: AtomicI64,
    room: [AtomicUsize; 3],
    fresh_for: AtomicUsize,
    /// While the bucket is empty, this many visits in a row do nothing, not even read the clock.
    patience: AtomicUsize,
    skips_left: AtomicUsize,
}

impl Survey {
    pub const fn new() -> Self {
        Self {
            past_floor: AtomicBool::new(false),
            resident: AtomicUsize::new(0),
            dense: AtomicUsize::new(0),
            fault_cost: AtomicI64::new(0),
            room: [const { AtomicUsize::new(0) }; 3],
            fresh_for: AtomicUsize::new(0),
            patience: AtomicUsize::new(0),
            skips_left: AtomicUsize::new(0),
        }
    }

    /// As last read.
    pub fn was_past_floor(&self) -> bool {
        self.past_floor.load(Relaxed)
    }
}

impl<K: Kernel> Promoter<'_, K> {
    /// Brings the facts up to date, at the start of a piece of work.
    pub fn survey(&self) {
        self.start_meter();
        let survey = &self.books.survey;
        if self.always || survey.was_past_floor() && (survey.fresh_for.load(Relaxed) > 0 || self.is_saving_up()) {
            return;
        }
        let Some(footprint) = self.kernel.footprint() else { return };
        survey.resident.store(footprint.resident, Relaxed);
        let past_floor = survey.was_past_floor() || footprint.anonymous.max(survey.dense.load(Relaxed)) >= self.floor;
        if (past_floor || self.is_past_floor(Source::Text)) && survey.fresh_for.load(Relaxed) == 0 {
            self.read_room(footprint);
        }
        // Last, since other threads take it to mean that the room is known.
        survey.past_floor.fetch_or(past_floor, Relaxed);
    }

    fn read_room(&self, footprint: Footprint) {
        let survey = &self.books.survey;
        let [least, most] = FAULT_COSTS.map(|cost| cost * (self.sizes.page / 4096) as Nanos);
        // It can be measured only once: a second thread would find the pages in memory.
        if survey.fault_cost.compare_exchange(0, least, Relaxed, Relaxed).is_ok() {
            survey.fault_cost.store(self.kernel.fault_cost().min(most).max(least), Relaxed);
        }
        let mut room = Room::unlimited(footprint.anonymous);
        self.kernel.each_limit(&mut |limit| room = room.under(limit, footprint.resident));
        for (fact, value) in survey.room.iter().zip([room.allowance, room.limit_allowance, room.free]) {
            fact.store(value, Relaxed);
        }
        survey.fresh_for.store((room.free / 4).clamp(self.sizes.huge.min(SURVEY_STEP), SURVEY_STEP), Relaxed);
    }

    /// Ages the survey by so many bytes. A large mapping counts as a few blocks, since most of it may never be used.
    pub(super) fn note_growth(&self, bytes: usize) {
        let fresh_for = &self.books.survey.fresh_for;
        fresh_for.store(fresh_for.load(Relaxed).saturating_sub(bytes.min(4 * self.sizes.huge)), Relaxed);
    }

    pub(super) fn note_promotion(&self) {
        self.books.survey.patience.store(0, Relaxed);
        self.books.survey.skips_left.store(0, Relaxed);
        self.note_growth(self.sizes.huge);
        self.survey();
    }

    /// As of the last survey.
    pub fn is_past_floor(&self, source: Source) -> bool {
        let survey = &self.books.survey;
        let text_counts =
            source == Source::Text && survey.resident.load(Relaxed) / 16 * TEXT_FLOOR_SIXTEENTHS >= self.floor;
        self.always || survey.was_past_floor() || text_counts
    }

    pub(super) fn fault_cost(&self) -> Nanos {
        self.books.survey.fault_cost.load(Relaxed)
    }

    pub(super) fn unused_bytes(&self) -> usize {
        self.books.table.unused() * (self.sizes.huge / PARTS)
    }

    /// Whether half of the allowance is taken.
    pub(super) fn is_crowded(&self) -> bool {
        !self.always && self.unused_bytes() > self.standing(Source::Heap).room.allowance / 2
    }

    pub(super) fn standing(&self, source: Source) -> Standing {
        let [allowance, limit_allowance, free] = self.books.survey.room.each_ref().map(|fact| fact.load(Relaxed));
        let (anonymous, text) = (self.unused_bytes(), self.books.text_unused.load(Relaxed) * (self.sizes.huge / PARTS));
        let (own, other) = if source == Source::Text { (text, anonymous) } else { (anonymous, text) };
        Standing {
            past_floor: self.is_past_floor(source),
            balance: self.books.bucket.balance(),
            unused: own + other.saturating_sub(GUARANTEED_SHARE.min(limit_allowance / 4)),
            room: Room { allowance, limit_allowance, free },
        }
    }

    /// Whether there is memory to spare for the heap's padding.
    pub fn has_room_for_padding(&self) -> bool {
        let room = self.standing(Source::Heap).room;
        self.always || self.is_past_floor(Source::Heap) && self.sizes.huge <= room.allowance.min(room.limit_allowance)
    }

    /// Whether the bucket can pay for a look. A process that has shown nothing dense keeps its reserve.
    pub fn is_solvent(&self) -> bool {
        self.always || self.books.bucket.balance() > self.least_for_looks() && !self.is_saving_up()
    }

    fn least_for_looks(&self) -> Nanos {
        if self.books.has_seen_density() { 0 } else { RESERVE }
    }

    /// Whether even an empty block would cost more than it saves.
    pub(super) fn are_pages_cold(&self) -> bool {
        self.candidate(Source::Heap, true, 0).saving < 0
    }

    /// Whether even an empty block would fail the cost test, as after a cold page. Scanning would then only put off
    /// the next try.
    pub fn is_saving_up(&self) -> bool {
        !self.always && !policy::affords(self.candidate(Source::Heap, true, 0), self.books.bucket.balance())
    }

    /// Whether the bucket can pay for work that may bring nothing.
    pub fn has_surplus(&self) -> bool {
        self.always || self.books.bucket.balance() > RESERVE + self.least_for_looks() * 3 / 4 && !self.is_saving_up()
    }

    /// Whether the bucket can pay for a pass over the text: it has earnings, or the user has asked for copies.
    pub fn can_pay_for_text(&self) -> bool {
        self.always
            || self.copies_text && self.is_solvent()
            || self.books.bucket.balance() > EARNED && !self.is_saving_up()
    }

    /// Whether this visit should make no system call. A program that maps and unmaps in a tight loop would otherwise
    /// pay more for our clock readings than the refill brings.
    pub fn dozes(&self) -> bool {
        let survey = &self.books.survey;
        if self.is_solvent() || self.is_metered() {
            return false;
        }
        if survey.skips_left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok() {
            return true;
        }
        let (before, patience) = (self.books.bucket.balance(), survey.patience.load(Relaxed));
        self.start_meter();
        let worthwhile = self.books.bucket.balance() - before >= WORTHWHILE_REFILL;
        let patience = if worthwhile { patience / 2 } else { (2 * patience + 1).min(MOST_PATIENCE) };
        survey.patience.store(patience, Relaxed);
        survey.skips_left.store(patience, Relaxed);
        false
    }
}
