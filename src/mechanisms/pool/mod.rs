//! hugetlb pools (`HUGESHIM_POOL`). `docs/pools.md` has the rules.
//!
//! A pool's pages are laid over memory that nobody is using yet, and the mapping that was there is set aside. Before
//! any call whose meaning they could not keep, the contents are copied to that original, and it is put back.

mod advice;
pub mod calls;
pub mod events;
mod evict;
pub mod heap;
mod table;
mod take;
pub mod tally;

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::settings;
use crate::policy::Kind;
use crate::process::{host, tasks};
use crate::settings::Mode;
use crate::units::Span;

/// The one test that a hook makes while the pool is off.
#[inline(always)]
pub fn is_on() -> bool {
    settings().pool != 0
}

/// The chosen pool's pages, and those that serve what is too small for them.
fn page_sizes() -> [usize; 2] {
    [settings().pool, settings().pool.min(host::sizes().huge)]
}

/// Notes a request for `len` bytes. A small process would only waste the pool.
fn is_past_floor(len: usize) -> bool {
    static ASKED: AtomicUsize = AtomicUsize::new(0);
    let is_past = |asked: usize| asked >= settings().floor || settings().mode == Mode::Always;
    is_past(ASKED.load(Relaxed)) || is_past(ASKED.fetch_add(len, Relaxed).saturating_add(len))
}

/// Serves a .bss as the program loads. Returns whether that leaves nothing to do.
pub fn serve_bss(span: Span) -> bool {
    // SAFETY: there is no other thread, and none of the program's code runs meanwhile.
    is_on() && !tasks::is_threaded() && unsafe { calls::serve(span, Kind::Data) }
}
