//! What the policy has last decided, for hooks to read without entering the workspace, and for `hugeshim status`.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicUsize};

use crate::policy::{Advice, Backing, Kind, Policy, SITES};
use crate::units::{LEAST_HUGE, Nanos, Sizes};

/// The figures that a report and `status` need. The layout is part of the card's format.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub is_past_floor: bool,
    pub lacks_headroom: bool,
    /// All of the shim's CPU time, and the part of it and of the program's that bought nothing.
    pub spent: Nanos,
    pub wasted: Nanos,
    /// The bytes that came as huge pages and were then used, and those that were batched.
    pub served: usize,
    pub batched: usize,
}

/// The address and the length of the table, and then the figures.
pub type Notes = [AtomicUsize; 8];
pub static NOTES: Notes = [const { AtomicUsize::new(0) }; _];
/// `hugeshim off` and `hugeshim on` write this from outside.
pub static IS_SWITCHED_OFF: AtomicU8 = AtomicU8::new(0);

static BACKING: AtomicU8 = AtomicU8::new(Backing::Small as u8);
static SPARE: AtomicUsize = AtomicUsize::new(0);
static TRUSTED: [AtomicUsize; SITES] = [const { AtomicUsize::new(0) }; _];
/// For each size class, the requests that are still to be left alone.
static RESTS: [AtomicU32; 128] = [const { AtomicU32::new(0) }; _];
static PLACED_ADVICE: AtomicU8 = AtomicU8::new(Advice::None as u8);
static HAS_HUGE_PAGES: AtomicBool = AtomicBool::new(false);
static HAS_SHARED: AtomicBool = AtomicBool::new(false);
#[allow(unsafe_code)]
#[unsafe(link_section = ".data")]
static LACKS_WATCHER: AtomicBool = AtomicBool::new(false);

impl Figures {
    pub fn of(policy: &Policy, spent: Nanos) -> Self {
        /// Zeroing a warm huge page, which the program did in vain if that was then split.
        const FAULT_TIME: Nanos = 150_000;
        let costs = policy.costs;
        Self {
            is_past_floor: policy.is_past_floor(),
            lacks_headroom: !policy.has_headroom(),
            spent,
            wasted: (spent - costs.useful).max(0) + (costs.undone / LEAST_HUGE) as Nanos * FAULT_TIME,
            served: costs.served,
            batched: costs.batched,
        }
    }

    /// The small faults that huge pages have taken the place of.
    pub fn saved_faults(&self, sizes: Sizes) -> usize {
        sizes.pages_in(self.served) - sizes.blocks_in(self.served)
    }

    #[cfg(not(preload))]
    pub fn from_words([floor, headroom, spent, wasted, served, batched]: [usize; 6]) -> Self {
        let [spent, wasted] = [spent, wasted].map(|time| (time as Nanos).max(0));
        Self { is_past_floor: floor != 0, lacks_headroom: headroom != 0, spent, wasted, served, batched }
    }
}

pub fn update(policy: &Policy, spent: Nanos) {
    let (table, it) = (policy.regions.all(), Figures::of(policy, spent));
    let [floor, headroom, spent, wasted] =
        [it.is_past_floor.into(), it.lacks_headroom.into(), it.spent as usize, it.wasted as usize];
    let words = [table.as_ptr() as usize, table.len(), floor, headroom, spent, wasted, it.served, it.batched];
    for (word, value) in NOTES.iter().zip(words).chain(TRUSTED.iter().zip(policy.trusted_sites())) {
        word.store(value, Relaxed);
    }
    BACKING.store(policy.backing() as u8, Relaxed);
    SPARE.store(policy.spare(), Relaxed);
    PLACED_ADVICE.store(policy.placed_advice as u8, Relaxed);
    HAS_HUGE_PAGES.store(policy.regions.totals.huge + policy.regions.totals.exposed > 0, Relaxed);
    HAS_SHARED.store(policy.regions.totals.shared > 0, Relaxed);
    LACKS_WATCHER.store(!policy.is_watched && policy.wants_watcher(), Relaxed);
}

/// What the next block of a heap, or of small mappings, is to have.
pub fn backing() -> Backing {
    let all = [Backing::Small, Backing::Batch, Backing::Huge];
    all.get(usize::from(BACKING.load(Relaxed))).copied().unwrap_or(Backing::Small)
}

/// Returns whether `len` more bytes may be advised, and counts them.
pub fn take_spare(len: usize) -> bool {
    SPARE.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(len)).is_ok()
}

/// The advice, for huge pages or against, that a mapping placed by the program is likely to need.
pub fn placed_advice() -> Option<bool> {
    let advice = PLACED_ADVICE.load(Relaxed);
    (advice == Advice::Given as u8 || advice == Advice::Withdrawn as u8).then_some(advice == Advice::Given as u8)
}

/// Whether the mappings made at this call site have been filled.
pub fn is_trusted(site: usize) -> bool {
    TRUSTED.get(Policy::site_slot(site)).is_some_and(|trusted| trusted.load(Relaxed) == site)
}

pub fn lacks_watcher() -> bool {
    LACKS_WATCHER.load(Relaxed)
}

pub fn has_huge_pages() -> bool {
    HAS_HUGE_PAGES.load(Relaxed)
}

pub fn has_shared() -> bool {
    HAS_SHARED.load(Relaxed)
}

/// How many more mappings of this size are to be left alone.
#[inline]
pub fn rest(len: usize) -> u32 {
    RESTS.get(Policy::class(Kind::Mmap, len)).map_or(0, |rest| rest.load(Relaxed))
}

pub fn leave_alone(class: usize, count: u32) {
    if let Some(rest) = RESTS.get(class) {
        rest.store(count, Relaxed);
    }
}

/// Whether this request is to be left alone, since the latest ones like it came to nothing.
#[inline]
pub fn is_left_alone(kind: Kind, len: usize) -> bool {
    let Some(rest) = RESTS.get(Policy::class(kind, len)) else { return false };
    let left = rest.load(Relaxed);
    if left > 0 {
        // Threads may race here, and only lengthen the rest.
        rest.store(left - 1, Relaxed);
    }
    left > 0
}
