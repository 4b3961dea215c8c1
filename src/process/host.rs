//! What the kernel offers this process. It is read once, when the shim first has work, and hooks keep it up to date.

use core::ffi::{CStr, c_int};
use core::fmt::Write;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU32, AtomicUsize};

use super::sandbox::{self, Filter};
use super::state::State;
use super::{config, tasks};
use crate::sys::memory::{self, Advice};
use crate::sys::text::Buffer;
use crate::sys::thp::{self, Mode as ThpMode};
use crate::sys::{file, parse, task};
use crate::units::{KIB, LEAST_HUGE, Sizes, Span};

/// Their order is part of the card's format.
#[derive(Clone, Copy)]
pub enum Fact {
    /// The filters have been read.
    Known,
    /// A seccomp filter was inherited, perhaps a container's.
    Filtered,
    /// It is not a container's. We then keep to the calls that libc makes in any program.
    Confined,
    Lethal,
    /// MADV_COLLAPSE works. It came with Linux 6.1.
    Collapses,
    /// MADV_POPULATE_WRITE works. It came with Linux 5.14.
    Populates,
    /// The THP mode is `always`.
    HugeUnasked,
    ThpNever,
    ThpDisabled,
    ThpUnavailable,
    /// The NUMA policy spreads pages over nodes, and a collapse would gather them on one.
    Interleaves,
    /// The program expects to see the first touch of every page.
    Userfaultfd,
    /// Every new mapping is locked.
    LocksMemory,
    /// A split frees the pages that hold only zeroes. It came with Linux 6.12.
    FreesZeroes,
    /// We have given advice about huge pages, which keeps mappings apart.
    HasAdvised,
    /// The program has, and we cannot always tell where.
    ProgramAdvises,
    /// glibc asks for huge pages itself, or /etc/tunables.conf, which it reads since 2.44, sets how the heap grows.
    MallocTuned,
    /// The program has started a thread.
    HasThreads,
}

pub static FACTS: AtomicU32 = AtomicU32::new(0);
pub static HUGE: AtomicUsize = AtomicUsize::new(LEAST_HUGE);

impl Fact {
    pub fn holds(self) -> bool {
        self.is_in(FACTS.load(Relaxed))
    }

    pub fn is_in(self, facts: u32) -> bool {
        facts & 1 << self as u32 != 0
    }

    /// Sets it if it `holds`, and never clears it.
    pub fn note(self, holds: bool) {
        if holds && !self.holds() {
            self.set(true);
        }
    }

    pub fn set(self, holds: bool) {
        if holds {
            FACTS.fetch_or(1 << self as u32, Relaxed);
        } else {
            FACTS.fetch_and(!(1 << self as u32), Relaxed);
        }
    }
}

#[inline]
pub fn sizes() -> Sizes {
    Sizes { page: config::get().page, huge: HUGE.load(Relaxed) }
}

pub fn is_filtered() -> bool {
    Fact::Filtered.holds() || !Fact::Known.holds()
}

pub fn is_confined() -> bool {
    Fact::Confined.holds() || !Fact::Known.holds()
}

/// As the report gives it.
pub fn state_name(state: State, facts: u32) -> &'static str {
    match state {
        State::Unset | State::Busy | State::Dormant | State::Active => obstacle_in(facts).unwrap_or("active"),
        State::Off => "off",
        State::Skipped => "skipped",
        State::Blind => "thp-unavailable",
        State::Sanitizer => "sanitizer",
        State::NotGlibc => "not-glibc",
        State::Sealed => "seccomp",
    }
}

/// What rules out huge pages for the whole process.
fn obstacle_in(facts: u32) -> Option<&'static str> {
    let names = [
        (Fact::Userfaultfd, "userfaultfd"),
        (Fact::ThpUnavailable, "thp-unavailable"),
        // Without /sys, the process's own flag looks like the mode `never`.
        (Fact::ThpDisabled, "thp-disabled"),
        (Fact::ThpNever, "thp-never"),
    ];
    names.into_iter().find(|(fact, _)| fact.is_in(facts)).map(|(_, name)| name)
}

pub fn allows_huge() -> bool {
    obstacle_in(FACTS.load(Relaxed)).is_none() && !Fact::Interleaves.holds()
}

/// Whether a NUMA policy is MPOL_INTERLEAVE or MPOL_WEIGHTED_INTERLEAVE.
pub fn interleaves(mode: c_int) -> bool {
    matches!(mode & 0xff, 3 | 6)
}

/// Notes the flags of PR_SET_THP_DISABLE, and lifts it if the user has asked for that.
pub fn note_thp_disable(is_total: bool) {
    let lifts = || config::get().settings.overrides_thp_disable && !is_confined() && task::lift_thp_disable().is_ok();
    Fact::ThpDisabled.set(is_total && !lifts());
}

/// Reads the process's status, unless that has been done.
pub(super) fn read_filter() -> Option<()> {
    if !Fact::Known.holds() {
        let status = sandbox::status()?;
        Fact::Filtered.set(status.filter != Filter::None);
        Fact::Confined.set(matches!(status.filter, Filter::Unknown | Filter::Lethal));
        Fact::Lethal.set(status.filter == Filter::Lethal);
        Fact::ThpDisabled.set(status.thp_disabled);
        Fact::Known.set(true);
    }
    Some(())
}

/// Returns the state that follows from the host.
#[cold]
pub(super) fn read() -> State {
    if read_filter().is_none() {
        return State::Blind;
    } else if Fact::Lethal.holds() {
        return State::Sealed;
    }
    tasks::claim();
    // An empty range only tests whether the kernel knows the advice.
    Fact::Collapses.set(memory::advise(Span::default(), Advice::Collapse).is_ok());
    Fact::Populates.set(memory::advise(Span::default(), Advice::PopulateWrite).is_ok());
    if !is_filtered() {
        Fact::Interleaves.set(interleaves(task::memory_policy()));
    }
    note_thp_disable(Fact::ThpDisabled.holds());
    let mode = read_thp();
    Fact::MallocTuned.set(file::find(c"/etc/tunables.conf", config::tunes_malloc).is_some());
    Fact::FreesZeroes.set(file::exists(c"/sys/kernel/mm/transparent_hugepage/shrink_underused".as_ptr() as usize));
    Fact::ThpUnavailable.set(mode.is_none());
    Fact::ThpNever.set(mode == Some(ThpMode::Never));
    Fact::HugeUnasked.set(mode == Some(ThpMode::Always));
    State::Active
}

fn read_thp() -> Option<ThpMode> {
    let huge = file::find(c"/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", |line| parse::number(line, 0));
    if huge.is_none() && thp::is_hidden() {
        HUGE.store(thp::usual_sizes(sizes().page).huge, Relaxed);
        // Scratch memory would be filled, and count against the limit on locked memory.
        return if Fact::LocksMemory.holds() { None } else { thp::probe(sizes()) };
    }
    let huge = huge.filter(|&huge| huge.is_power_of_two() && huge >= LEAST_HUGE)?;
    HUGE.store(huge, Relaxed);
    mode_of_size(huge).or_else(general_mode)
}

/// Since Linux 6.8 each size has a mode of its own.
pub(super) fn mode_of_size(size: usize) -> Option<ThpMode> {
    let mut path = Buffer::<80>::new();
    let _ = write!(path, "/sys/kernel/mm/transparent_hugepage/hugepages-{}kB/enabled", size / KIB);
    mode(path.whole()?)?.or_else(general_mode)
}

fn general_mode() -> Option<ThpMode> {
    mode(c"/sys/kernel/mm/transparent_hugepage/enabled")?
}

/// The inner `None` is the mode `inherit`.
fn mode(path: &CStr) -> Option<Option<ThpMode>> {
    file::find(path, |line| match parse::selected(line)? {
        b"always" => Some(Some(ThpMode::Always)),
        b"madvise" => Some(Some(ThpMode::Madvise)),
        b"never" => Some(Some(ThpMode::Never)),
        _ => Some(None),
    })
}
