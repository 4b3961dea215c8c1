//! What the kernel offers this process. It is read once, when the shim first has work.

use core::ffi::CStr;
use core::fmt::Write;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::sandbox::{self, Filter};
use super::{State, config};
use crate::sys::memory::{self, Advice};
use crate::sys::text::Buffer;
use crate::sys::{file, parse, room};
use crate::units::{KIB, LEAST_HUGE, MIB, Sizes, Span};

/// Address space that must stay free under `ulimit -v` and `-d`, far more than all our padding together.
const ADDRESS_SPACE_MARGIN: usize = 64 * MIB;

static HUGE: AtomicUsize = AtomicUsize::new(LEAST_HUGE);
static COLLAPSES: AtomicBool = AtomicBool::new(false);
static HUGE_UNASKED: AtomicBool = AtomicBool::new(false);
static FILTERED: AtomicBool = AtomicBool::new(false);
static CONFINED: AtomicBool = AtomicBool::new(false);
static LOCKS_MEMORY: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
enum ThpMode {
    Always,
    Madvise,
    Never,
}

#[inline]
pub fn sizes() -> Sizes {
    Sizes { page: config::get().page, huge: HUGE.load(Relaxed) }
}

/// Whether MADV_COLLAPSE works. It came with Linux 6.1.
pub fn collapses() -> bool {
    COLLAPSES.load(Relaxed)
}

/// Whether the THP mode is `always`.
pub fn is_huge_unasked() -> bool {
    HUGE_UNASKED.load(Relaxed)
}

/// Whether any seccomp filter was inherited, a container's included.
pub fn is_filtered() -> bool {
    FILTERED.load(Relaxed)
}

/// Whether an unknown seccomp filter was inherited. We then keep to the calls that libc makes in any program.
pub fn is_confined() -> bool {
    CONFINED.load(Relaxed)
}

pub fn set_locks_memory(locks: bool) {
    LOCKS_MEMORY.store(locks, Relaxed);
}

/// Whether we may map `len` bytes that the program did not ask for. Limits can be lowered at any time.
pub fn can_spare(len: usize) -> bool {
    !LOCKS_MEMORY.load(Relaxed) && room::address_space_left(sizes()) >= len.saturating_add(ADDRESS_SPACE_MARGIN)
}

/// Whether we may map any amount that the program did not ask for.
pub fn is_unlimited() -> bool {
    !LOCKS_MEMORY.load(Relaxed) && room::address_space_left(sizes()) == usize::MAX
}

/// Returns the state that follows from the host.
#[cold]
pub(super) fn read() -> State {
    let Some(status) = sandbox::status() else { return State::ThpUnavailable };
    if status.filter == Filter::Lethal {
        return State::Sealed;
    }
    FILTERED.store(status.filter != Filter::None, Relaxed);
    CONFINED.store(status.filter == Filter::Unknown, Relaxed);
    let huge = file::find(c"/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", |line| parse::number(line, 0));
    let Some(huge) = huge.filter(|&huge| huge.is_power_of_two() && huge >= LEAST_HUGE) else {
        return State::ThpUnavailable;
    };
    HUGE.store(huge, Relaxed);

    // Since Linux 6.8 each size has a mode of its own, which is normally `inherit`.
    let mut own = Buffer::<80>::new();
    let _ = write!(own, "/sys/kernel/mm/transparent_hugepage/hugepages-{}kB/enabled", huge / KIB);
    match own.whole().and_then(mode).or_else(|| mode(c"/sys/kernel/mm/transparent_hugepage/enabled")) {
        None => State::ThpUnavailable,
        Some(ThpMode::Never) => State::ThpNever,
        Some(_) if status.thp_disabled => State::ThpDisabled,
        Some(mode) => {
            HUGE_UNASKED.store(mode == ThpMode::Always, Relaxed);
            // An empty range only tests whether the kernel knows the advice.
            COLLAPSES.store(memory::advise(Span::default(), Advice::Collapse).is_ok(), Relaxed);
            State::Active
        }
    }
}

fn mode(path: &CStr) -> Option<ThpMode> {
    file::find(path, |line| match parse::selected(line)? {
        b"always" => Some(ThpMode::Always),
        b"madvise" => Some(ThpMode::Madvise),
        b"never" => Some(ThpMode::Never),
        _ => None,
    })
}
