//! What we read of glibc's malloc structures. We never write them.
//!
//! A chunk's header is the same in every 64-bit glibc since 2.17. The size of an arena's heaps is not, since a tunable
//! can change it, so a heap's header is read only once the kernel has shown that it is there.

use core::ffi::c_void;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::link::weak;
use super::{memory, task};
use crate::units::{KIB, MIB, Span, align_down, align_up, is_aligned};

/// Two words stand before each allocation: the offset within a mapping, and the size with three flag bits.
pub const HEADER: usize = 16;
/// The smallest chunk. glibc keeps at least this much at the top of a heap.
pub const SMALLEST: usize = 32;
/// A chunk is this much larger than the largest request that it can serve.
pub const OVERHEAD: usize = 8;
/// By default, a thread arena is a chain of heaps of this size and alignment. Each starts with the arena, the previous
/// heap and the size in use.
pub const ARENA_HEAP: usize = 64 * MIB;
const FOLLOWS_USED: usize = 1;
const IS_MAPPED: usize = 2;
const IN_ARENA: usize = 4;
const FLAGS: usize = 7;

/// Arenas' heaps are known to reserve at least this much. Their size is a power of two, and the same for all.
static LEAST_RESERVED: AtomicUsize = AtomicUsize::new(0);
static HAS_OTHER_LAYOUT: AtomicBool = AtomicBool::new(false);

/// # Safety
/// The word is mapped. Another thread may be changing it, so it is only a hint.
unsafe fn word(address: usize, index: usize) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe { (address as *const usize).add(index).read_volatile() }
}

/// Whether glibc's malloc hooks are in use, as under `mcheck` before glibc 2.34. Its pointers may then have any header.
pub fn is_hooked() -> bool {
    // SAFETY: each is a variable of libc's, where it exists.
    [weak!("__malloc_hook"), weak!("__free_hook")].into_iter().any(|hook| hook != 0 && unsafe { word(hook, 0) } != 0)
}

/// An allocation that stays live for as long as this value is used.
#[derive(Clone, Copy)]
pub struct Chunk {
    start: usize,
    size_and_flags: usize,
}

impl Chunk {
    /// There is none for a tagged pointer, whose header has another tag.
    ///
    /// # Safety
    /// `pointer` is null, or a live allocation of glibc's.
    #[inline(always)]
    pub unsafe fn of(pointer: *mut c_void) -> Option<Self> {
        let is_tagged = cfg!(target_arch = "aarch64") && pointer as usize >> 56 != 0;
        if pointer.is_null() || is_tagged {
            return None;
        }
        let start = (pointer as usize).wrapping_sub(HEADER);
        // SAFETY: the header is part of the allocation.
        Some(Self { start, size_and_flags: unsafe { word(start, 1) } })
    }

    pub fn size(self) -> usize {
        self.size_and_flags & !FLAGS
    }

    pub fn span(self) -> Span {
        Span::at(self.start, self.size())
    }

    /// Whether it has a mapping of its own.
    pub fn is_mapped(self) -> bool {
        self.size_and_flags & IS_MAPPED != 0
    }

    /// One test of the header. `len` is a power of two.
    #[inline(always)]
    pub fn is_mapped_or_at_least(self, len: usize) -> bool {
        self.size_and_flags & (IS_MAPPED | !(len - 1)) != 0
    }

    /// The mapping of a chunk that has its own.
    pub fn mapping(self, page: usize) -> Span {
        // SAFETY: the header is part of the allocation.
        let offset = unsafe { word(self.start, 0) } & !FLAGS;
        Span { start: align_down(self.start.wrapping_sub(offset), page), end: align_up(self.span().end, page) }
    }

    /// The heap of a chunk that has no mapping of its own. In an arena it may take [`Chunk::check_layout`] first.
    pub fn heap(self) -> Option<Heap> {
        if self.size_and_flags & IN_ARENA == 0 {
            return Some(Heap::Main);
        }
        let reserved = Span::at(align_down(self.start, ARENA_HEAP), LEAST_RESERVED.load(Relaxed));
        reserved.contains(self.span().end).then_some(Heap::Arena(reserved))
    }

    /// Whether [`Chunk::check_layout`] may yet find its heap.
    pub fn needs_check(self) -> bool {
        self.heap().is_none() && !HAS_OTHER_LAYOUT.load(Relaxed)
    }

    /// Has the kernel read the place where this chunk's heap would start. A process does so a dozen times at most.
    pub fn check_layout(self) {
        let (start, mut header) = (align_down(self.start, ARENA_HEAP), [[0; 8]; 3]);
        let is_read = memory::gather(task::tid(), &[[start, 24]], header.as_flattened_mut()) == Ok(24);
        let [arena, previous, size] = header.map(usize::from_ne_bytes);
        let has_arena = if previous == 0 { Span::at(start, KIB).contains(arena) } else { arena != 0 };
        let is_plausible = has_arena && is_aligned(previous, ARENA_HEAP) && is_aligned(size, 4 * KIB);
        if is_read && is_plausible && size <= ARENA_HEAP && Span::at(start, size).contains(self.span().end) {
            LEAST_RESERVED.fetch_max(size.next_power_of_two(), Relaxed);
        } else {
            HAS_OTHER_LAYOUT.store(true, Relaxed);
        }
    }

    /// Whether a chunk in a heap passes glibc's first checks on `free`. One that does not is for glibc to report.
    pub fn is_intact(self) -> bool {
        let next = self.span().end;
        let is_inside = self.heap().is_some_and(|heap| next.saturating_add(HEADER) <= heap.end());
        // SAFETY: the word lies between this header and the end of its heap.
        is_inside && unsafe { word(next, 1) } & FOLLOWS_USED != 0
    }

    /// Whether the heap's unused top follows it, as it does just after the heap has grown.
    pub fn is_below_top(self) -> bool {
        let next = self.span().end;
        // SAFETY: a chunk in a heap is always followed by another's header.
        self.heap().is_some_and(|heap| next.wrapping_add(unsafe { word(next, 1) } & !FLAGS) == heap.end())
    }
}

/// A heap that a live [`Chunk`] keeps from being unmapped.
#[derive(Clone, Copy, PartialEq)]
pub enum Heap {
    Main,
    /// With the range that it is known to have reserved.
    Arena(Span),
}

impl Heap {
    /// Where the part in use ends, right now.
    pub fn end(self) -> usize {
        match self {
            // SAFETY: with a heap in place, `sbrk(0)` only reads a variable.
            Self::Main => unsafe { libc::sbrk(0) as usize },
            // SAFETY: the heap is mapped.
            Self::Arena(reserved) => reserved.start.wrapping_add(unsafe { word(reserved.start, 2) }),
        }
    }

    /// The furthest that it is known to be able to grow.
    pub fn limit(self) -> usize {
        if let Self::Arena(reserved) = self { reserved.end } else { usize::MAX }
    }

    /// A lower bound on how much its arena holds, if this heap is in use from `start` to `end`.
    pub fn size(self, start: usize, end: usize) -> usize {
        // SAFETY: the heap is mapped.
        let is_later = matches!(self, Self::Arena(reserved) if unsafe { word(reserved.start, 1) } != 0);
        end.saturating_sub(start) + if is_later { ARENA_HEAP } else { 0 }
    }
}
