//! The next allocator, and whether it is glibc's and ours to steer.

use core::ffi::{c_int, c_void};
use core::mem::transmute;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicU8, AtomicUsize};

use once_cell::race::OnceBool;

use crate::process::host::Fact;
use crate::process::{self, State, config};
use crate::sys::link::{self, Next};
use crate::units::{KIB, LEAST_HUGE, is_aligned};

pub static MALLOC: Next = Next::new(c"malloc");
pub static FREE: Next = Next::new(c"free");
pub static REALLOC: Next = Next::new(c"realloc");
pub static MALLOPT: Next = Next::new(c"mallopt");

const UNDECIDED: u8 = 0;
const STEERED: u8 = 1;
const FORWARDED: u8 = 2;
#[unsafe(link_section = ".data")]
static ROLE: AtomicU8 = AtomicU8::new(UNDECIDED);
/// glibc's malloc and free once they are steered, and 0 otherwise: the hottest hooks test and call one word.
#[unsafe(link_section = ".data")]
static STEERED_PAIR: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

#[inline(always)]
pub fn steered_malloc() -> Option<extern "C" fn(usize) -> *mut c_void> {
    // SAFETY: it is 0 or malloc.
    unsafe { transmute(STEERED_PAIR[0].load(Acquire)) }
}

#[inline(always)]
pub fn steered_free() -> Option<unsafe extern "C" fn(*mut c_void)> {
    // SAFETY: it is 0 or free.
    unsafe { transmute(STEERED_PAIR[1].load(Acquire)) }
}

/// Whether every pointer is glibc's, so that its header can be read. Once true, it stays true.
#[inline(always)]
pub fn is_steered() -> bool {
    let role = ROLE.load(Acquire);
    role == STEERED || role == UNDECIDED && decide()
}

#[cold]
#[inline(never)]
fn decide() -> bool {
    let live = process::configure();
    if matches!(process::state(), State::Unset | State::Busy) {
        return false;
    }
    let config = config::get();
    let steered = live && config.settings.heap && !config.malloc_goes_huge && is_glibc();
    ROLE.store(if steered { STEERED } else { FORWARDED }, Release);
    if steered {
        STEERED_PAIR[0].store(MALLOC.address(), Release);
        STEERED_PAIR[1].store(FREE.address(), Release);
    }
    steered
}

/// Whether glibc asks for huge pages itself, as it may by default or by a setting that we cannot see. It then ends the
/// heap on a block boundary each time that it grows it, and once in 512 times that is chance.
pub fn goes_huge() -> bool {
    const PIECE: usize = 120 * KIB;
    static ANSWER: OnceBool = OnceBool::new();
    // SAFETY: `sbrk(0)` changes nothing.
    let end = || unsafe { libc::sbrk(0) } as usize;
    #[inline(never)]
    fn next_end(end: impl Fn() -> usize) -> usize {
        let (first, mut pieces) = (end(), [core::ptr::null_mut(); LEAST_HUGE / PIECE + 2]);
        for piece in &mut pieces {
            if end() == first {
                *piece = malloc(PIECE);
            }
        }
        let next = end();
        for &piece in pieces.iter().rev() {
            // SAFETY: it is null, or was allocated just now.
            unsafe { free(piece) };
        }
        next
    }
    ANSWER.get_or_init(|| {
        let goes_huge = is_aligned(end(), LEAST_HUGE) && is_aligned(next_end(end), LEAST_HUGE);
        Fact::MallocTuned.note(goes_huge);
        goes_huge
    })
}

/// Other allocators export `__libc_malloc` too, so the test is which object the functions come from.
pub fn is_glibc() -> bool {
    let is_from_glibc =
        |name| link::next_definition(name).is_some_and(|(object, _)| object.find(c"gnu_get_libc_version").is_some());
    link::standby_definition(c"malloc").is_none()
        && [c"malloc", c"free", c"calloc", c"realloc", c"memalign"].into_iter().all(is_from_glibc)
}

#[inline(always)]
pub fn malloc(size: usize) -> *mut c_void {
    // SAFETY: it is malloc, which takes any size.
    unsafe { transmute::<usize, extern "C" fn(usize) -> *mut c_void>(MALLOC.address())(size) }
}

/// # Safety
/// As for C's `free`.
#[inline(always)]
pub unsafe fn free(pointer: *mut c_void) {
    // SAFETY: it is free, and the caller vouches for the pointer.
    unsafe { transmute::<usize, extern "C" fn(*mut c_void)>(FREE.address())(pointer) }
}

/// # Safety
/// As for C's `realloc`.
#[inline(always)]
pub unsafe fn realloc(pointer: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: it is realloc, and the caller vouches for the pointer.
    unsafe { transmute::<usize, extern "C" fn(*mut c_void, usize) -> *mut c_void>(REALLOC.address())(pointer, size) }
}

pub fn mallopt(parameter: c_int, value: c_int) -> c_int {
    // SAFETY: it is mallopt, which checks its arguments.
    unsafe { transmute::<usize, extern "C" fn(c_int, c_int) -> c_int>(MALLOPT.address())(parameter, value) }
}
