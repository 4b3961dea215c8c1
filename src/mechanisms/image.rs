//! The executable and its libraries: text and read-only data (`HUGESHIM_TEXT`), and .bss (`HUGESHIM_DATA`).
//!
//! They are found from their program headers. That takes a lock of the dynamic linker's, but no system call, so every
//! process can afford it at start-up.

use core::ffi::{c_int, c_void};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use arrayvec::ArrayVec;

use super::settings;
use crate::engine::{self, Change};
use crate::policy::Kind;
use crate::process::{self, host, tasks};
use crate::settings::{Mode, Text};
use crate::units::{LEAST_HUGE, Span, align_down, align_up};

/// A smaller segment may not hold a whole block, and is not worth waking a process for.
const LEAST_SEGMENT: usize = 2 * LEAST_HUGE;

/// The objects that have been looked over. New ones come last in the linker's list.
#[unsafe(link_section = ".data")]
static KNOWN: AtomicUsize = AtomicUsize::new(0);
#[unsafe(link_section = ".data")]
static HAS_OPENED: AtomicBool = AtomicBool::new(false);
/// The engine knows of a segment that `dlclose` could take away.
static MAY_UNLOAD: AtomicBool = AtomicBool::new(false);

struct Walk<'a> {
    objects: usize,
    visit: &'a mut dyn FnMut(usize, Kind, Span),
}

/// Visits each large segment, with its object's place in the list. Returns the count of objects.
#[inline(always)]
fn each_segment(visit: &mut dyn FnMut(usize, Kind, Span)) -> usize {
    let mut walk = Walk { objects: 0, visit };
    // SAFETY: the callback gets the argument that it expects, and it outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit_object), (&raw mut walk).cast()) };
    walk.objects
}

#[unsafe(link_section = "startup")]
unsafe extern "C" fn visit_object(info: *mut libc::dl_phdr_info, _: usize, walk: *mut c_void) -> c_int {
    // SAFETY: the dynamic linker passes a valid description, and our own argument.
    let (info, walk) = unsafe { (&*info, &mut *walk.cast::<Walk>()) };
    // SAFETY: it has this many program headers.
    let headers = (0..info.dlpi_phnum.into()).map(|index| unsafe { &*info.dlpi_phdr.add(index) });
    for header in headers.filter(|header| header.p_type == libc::PT_LOAD) {
        let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
        let [middle, end] =
            [header.p_filesz, header.p_memsz].map(|len| align_up(start + len as usize, host::sizes().page));
        if middle - start >= LEAST_SEGMENT && header.p_flags & libc::PF_W == 0 {
            let blocks = Span { start: align_up(start, LEAST_HUGE), end: align_down(middle, LEAST_HUGE) };
            (walk.visit)(walk.objects, Kind::Text, blocks);
        }
        if end.saturating_sub(middle) >= LEAST_SEGMENT {
            (walk.visit)(walk.objects, Kind::Data, Span { start: middle, end });
        }
    }
    walk.objects += 1;
    0
}

/// Looks over the new objects. It makes no system call unless one has a large .bss, or the user wants huge text at once.
#[inline(never)]
#[unsafe(link_section = "startup")]
pub fn note_objects() {
    if process::configure() {
        let (known, mut is_urgent) = (KNOWN.load(Relaxed), false);
        KNOWN.store(each_segment(&mut |object, kind, span| is_urgent |= object >= known && note(kind, span)), Relaxed);
        if is_urgent {
            engine::catch_up();
        }
    }
}

/// Returns whether the segment cannot wait for the process to have another reason to wake.
#[inline(never)]
fn note(kind: Kind, span: Span) -> bool {
    let is_wanted = if kind == Kind::Text { settings().text != Text::Off } else { settings().data };
    if is_wanted {
        engine::note(span, Change::Found, kind);
        MAY_UNLOAD.fetch_or(KNOWN.load(Relaxed) > 0, Relaxed);
    }
    is_wanted && (kind == Kind::Data || settings().mode == Mode::Always || settings().text == Text::Copy)
}

pub fn before_dlopen() {
    after_dlopen();
    HAS_OPENED.store(true, Relaxed);
}

/// `dlopen` must be entered by a jump, so `dlsym` or the next `dlopen` is the first that we hear of its return.
pub fn after_dlopen() {
    // The walk over the objects takes a lock that `fork` does not reset, and whose holder may be waiting for the caller.
    if HAS_OPENED.load(Relaxed) && !tasks::is_forked() && !tasks::is_threaded() {
        HAS_OPENED.store(false, Relaxed);
        note_objects();
    }
}

pub fn around_dlclose<T>(close: impl FnOnce() -> T) -> T {
    if !process::configure() || tasks::is_forked() || tasks::is_threaded() && !MAY_UNLOAD.load(Relaxed) {
        return close();
    }
    let mut gone = ArrayVec::<Span, 16>::new();
    let before = each_segment(&mut |_, _, span| {
        if gone.is_full() {
            gone.pop_at(0);
        }
        let _ = gone.try_push(span);
    });
    let result = close();
    let after = each_segment(&mut |_, _, loaded| gone.retain(|span| *span != loaded));
    KNOWN.store(KNOWN.load(Relaxed).saturating_sub(before.saturating_sub(after)), Relaxed);
    for &span in &gone {
        engine::released(span, Change::Unmapped);
    }
    result
}
