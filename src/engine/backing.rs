//! Has the kernel make pages, and take them apart again.
//!
//! A fresh block of held memory goes huge by a page fault, and any other by MADV_COLLAPSE. Either way no mapping stays
//! split, the kernel does not refill what the program gives back, and the program's own MADV_NOHUGEPAGE is obeyed.
#![allow(unsafe_code)]

use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use libc::c_int;

use super::scanner::Scanner;
use super::{batch, hold};
use crate::policy::params::{DENSE_SHARE, PRICED, WHOLE};
use crate::policy::{Event, Job, Kind, Look, Method, Order, Refusal};
use crate::process::host::{self, Fact};
use crate::process::{config, tasks};
use crate::settings::Text;
use crate::sys::memory::{self, Advice, READ_WRITE};
use crate::sys::{Errno, task};
use crate::units::{KIB, LARGEST_PAGE, Nanos, Span, align_up, is_aligned};

/// Why an order came to nothing. With no refusal, it was out of date.
type Outcome<T> = Result<T, Option<Refusal>>;

fn refusal(errno: Errno) -> Option<Refusal> {
    Some(match errno.0 {
        libc::EINVAL | libc::EFAULT => Refusal::Layout,
        libc::EAGAIN | libc::EBUSY | libc::ENOMEM | libc::EINTR => Refusal::Busy,
        _ => Refusal::Unsupported,
    })
}

/// Tests that an order still fits the address space, and returns the bytes that it will add.
pub fn check(scanner: &Scanner, order: Order, job: &Job) -> Outcome<usize> {
    let Order { how, span, kind, forked } = order;
    let reach = if matches!(how, Method::Batch | Method::Advise) { span } else { host::sizes().block_of(span.start) };
    if how != Method::CatchUp && job.own.covers(reach) || how == Method::Advise {
        return Ok(reach.len());
    }
    // A system call that we did not see may have put a file here, and a write fault would dirty it.
    if how != Method::CatchUp && !job.own.covers(span) && kind != Kind::Shm {
        let is_ours = |it: &crate::sys::parse::Mapping| it.span.covers(reach) && it.is_anonymous();
        scanner.mapping_at(span.start).filter(is_ours).ok_or(Refusal::Layout)?;
    }
    let present = if how == Method::CatchUp || forked {
        scanner.used(Look { span: reach, kind, is_ahead: false, forked })
    } else {
        scanner.resident(reach, kind)
    };
    let present = present.ok_or(Refusal::Layout)?;
    let is_dense = present >= reach.len() / WHOLE * DENSE_SHARE;
    let is_thin = how == Method::CatchUp && kind != Kind::Text && !is_dense;
    // The program got here first, so there are no faults left to save.
    let is_late = how == Method::Ahead && job.is_watcher && is_dense;
    // The user has accepted the memory of a copy.
    let is_copied = kind == Kind::Text && config::get().settings.text == Text::Copy;
    if is_thin || is_late { Err(None) } else { Ok(if is_copied { 0 } else { reach.len().saturating_sub(present) }) }
}

/// `added` is what [`check`] returned.
pub fn make(scanner: &Scanner, order: Order, job: &Job, added: usize) -> Outcome<()> {
    let block = host::sizes().block_of(order.span.start);
    match order.how {
        Method::Batch => batch::populate(order.span, job.may_mark && job.own.covers(order.span)).map_err(refusal),
        Method::Advise => hold::advise_huge(order.span).map_err(refusal),
        _ if order.kind == Kind::Text => collapse_text(scanner, block),
        _ if order.kind == Kind::Shm => make_huge(scanner, order, job, false),
        _ => {
            if is_worth_holding(order, job) && !hold::covers(job.unadvised) {
                hold::take(job.unadvised);
            }
            if !hold::covers(block) {
                return make_huge(scanner, order, job, false);
            }
            // While the hold is lifted the mapping is split. Only the watcher makes another thread's `mremap` wait.
            let is_alone = job.is_watcher || job.own.covers(block) || order.kind == Kind::Heap || !tasks::is_threaded();
            (is_alone || Fact::HugeUnasked.holds()).then_some(()).ok_or(None)?;
            hold::lifted(block, || make_huge(scanner, order, job, added == block.len()))
        }
    }
}

/// A hold costs the blocks that a mapping shares with its neighbours. glibc has touched its own, so they never merge.
fn is_worth_holding(order: Order, job: &Job) -> bool {
    let (sizes, unadvised) = (host::sizes(), job.unadvised);
    let stands_alone = is_aligned(unadvised.start, sizes.huge) && order.kind != Kind::Chunk;
    unadvised.covers(sizes.block_of(order.span.start)) && (stands_alone || !Fact::Collapses.holds())
}

fn make_huge(scanner: &Scanner, order: Order, job: &Job, may_fault: bool) -> Outcome<()> {
    let (sizes, can_collapse) = (host::sizes(), Fact::Collapses.holds());
    let (block, page) = (sizes.block_of(order.span.start), Span::at(order.span.start, sizes.page));
    (may_fault || can_collapse).then_some(()).ok_or(Refusal::Unsupported)?;
    if order.how == Method::Ahead {
        // A collapse needs one page to start from. In shared memory a read makes one, and dirties nothing.
        match order.kind {
            Kind::Shm => memory::advise(page, Advice::PopulateRead),
            _ if Fact::Populates.holds() => memory::advise(page, Advice::PopulateWrite),
            // SAFETY: `check` has found that the block is anonymous memory.
            _ => unsafe { memory::touch(page.start) },
        }
        .map_err(refusal)?;
    }
    // The fault is small if a page table is in the way, or if the host does not compact memory for faults.
    match may_fault && scanner.resident(block, order.kind).is_none_or(|resident| resident == block.len()) {
        true => Ok(()),
        false if can_collapse => collapse(scanner, block, order.kind, job.own.covers(block)),
        false => Err(Some(Refusal::Busy)),
    }
}

fn collapse(scanner: &Scanner, block: Span, kind: Kind, is_one_mapping: bool) -> Outcome<()> {
    // EAGAIN means that a page was in use for a moment, which says nothing about the next block.
    let attempt = || memory::advise(block, Advice::Collapse);
    match attempt().or_else(|errno| if errno == Errno(libc::EAGAIN) { attempt() } else { Err(errno) }) {
        Err(Errno(libc::EAGAIN)) => Err(None),
        // ENOMEM means a hole in the block as well as a lack of huge pages. Only a hole fails harmless advice too.
        Err(Errno(libc::ENOMEM)) if memory::advise(block, Advice::WillNeed).is_err() => Err(Some(Refusal::Layout)),
        Err(errno) => Err(refusal(errno)),
        // The kernel also reports success for a block that no one mapping covers.
        Ok(()) if !is_one_mapping && scanner.resident(block, kind) < Some(block.len()) => Err(Some(Refusal::Layout)),
        Ok(()) => Ok(()),
    }
}

/// The file's own pages are collapsed, so every process shares them and tools still see the file.
fn collapse_text(scanner: &Scanner, block: Span) -> Outcome<()> {
    let is_text = |it: &crate::sys::parse::Mapping| {
        it.span.covers(block) && it.inode != 0 && matches!(&it.access, b"r-xp" | b"r--p")
    };
    let text = scanner.mapping_at(block.start).filter(is_text).ok_or(Refusal::Layout)?;
    let is_congruent = is_aligned(text.span.start.wrapping_sub(text.offset), block.len());
    // A file that was just written gives EAGAIN until the kernel, which now starts on it, has written it back.
    let collapsed = match is_congruent.then(|| memory::advise(block, Advice::Collapse)) {
        None => Err(Some(Refusal::Misaligned)),
        Some(Err(Errno(libc::EINVAL))) => Err(Some(Refusal::Unsupported)),
        Some(result) => result.map_err(refusal),
    };
    if collapsed.is_ok() || config::get().settings.text != Text::Copy || host::is_confined() {
        return collapsed;
    }
    // SAFETY: nothing can write to the block, and `dlclose` waits for our permit.
    unsafe { replace_by_copy(scanner, block, text.protection()) }
}

/// Replaces a block of a private file mapping by an anonymous huge page with the same contents. The copy is built aside
/// and swapped in by one `mremap`, so a thread that is running the text never finds it missing.
///
/// # Safety
/// Nothing writes to `block`, or unmaps it, meanwhile.
pub unsafe fn replace_by_copy(scanner: &Scanner, block: Span, protection: c_int) -> Outcome<()> {
    let sizes = host::sizes();
    let start = memory::free_address(sizes, block.len(), 0).ok_or(Refusal::Busy)?;
    let aside = memory::map_at(Span::at(start, block.len()), READ_WRITE, 0).map_err(|_| Refusal::Busy)?;
    let swap = || {
        memory::advise(Span::at(aside.start, sizes.page), Advice::PopulateWrite).map_err(refusal)?;
        memory::advise(aside, Advice::Collapse).map_err(refusal)?;
        // SAFETY: the mapping is ours alone.
        let bytes = unsafe { core::slice::from_raw_parts_mut(aside.start as *mut u8, aside.len()) };
        // The kernel does the reading, so a file that has been cut short gives an error and not SIGBUS.
        scanner.read(&[[block.start, block.len()]], bytes).ok_or(Refusal::Unsupported)?;
        // SAFETY: the mapping is ours alone. The kernel syncs the instruction cache as it makes a page executable.
        unsafe { memory::protect(aside, protection) }.map_err(|_| Refusal::Denied)?;
        // SAFETY: it has the block's contents and protection, and the caller keeps the block still.
        unsafe { memory::move_over(aside, block.start) }.map_err(refusal)
    };
    // SAFETY: it was not moved, so it is still ours alone.
    swap().inspect_err(|_| unsafe { memory::unmap(aside) })
}

/// Splits a huge page, and returns the bytes of the block that stay in memory. `doomed` is about to be unmapped.
pub fn split(scanner: &Scanner, block: Span, doomed: Span) -> Option<usize> {
    // In halves, since advice for a whole huge page does not split it. Holes give ENOMEM, and change nothing else.
    let halves = [block.start, block.start + block.len() / 2].map(|start| Span::at(start, block.len() / 2));
    let is_locked = halves.map(|half| memory::advise(half, Advice::Cold)).contains(&Err(Errno(libc::EINVAL)));
    if is_locked {
        // Locked memory takes no such advice, but the lock on what is about to go no longer matters.
        let hole = Some(doomed.within(block)).filter(|hole| !hole.is_empty() && !host::is_confined())?;
        memory::unlock(hole).and_then(|()| memory::advise(hole, Advice::Cold)).ok()?;
    }
    // Only a block with no holes is worth counting.
    let is_whole = scanner.resident(block, Kind::Mmap) == Some(block.len()) && doomed.is_empty();
    let census = is_whole.then(|| scanner.census(block)).flatten();
    Some(census.map_or(block.len(), |census| census.written * host::sizes().page))
}

/// Times page faults, one by one and in a batch. The quickest round counts, since noise only ever slows one.
pub fn time_faults() -> Event {
    const LEAST_LEN: usize = 64 * KIB;
    const LEAST_PAGES: usize = 4;
    /// About what an empty system call takes on a current server core. No trap is quicker.
    const LEAST_TRAP: Nanos = 100;
    /// Pages of our own. A mapping made for this might land where the program has plans.
    static SCRATCH: [AtomicU8; LEAST_LEN + LEAST_PAGES * LARGEST_PAGE] = [const { AtomicU8::new(0) }; _];
    let page = host::sizes().page;
    let span = Span::at(align_up(SCRATCH.as_ptr() as usize, page), LEAST_LEN.max(LEAST_PAGES * page.min(LARGEST_PAGE)));
    let time = |fill: &dyn Fn() -> bool| {
        let start = task::thread_time();
        let cost = fill().then(|| (task::thread_time() - start) * (PRICED >> span.len().trailing_zeros()) as Nanos);
        // SAFETY: the range lies within `SCRATCH`, whose contents nobody reads.
        unsafe { memory::free(span, libc::MADV_DONTNEED) }.ok().and(cost)
    };
    let bytes = SCRATCH
        .get(span.start - SCRATCH.as_ptr() as usize..)
        .and_then(|rest| rest.get(..span.len()))
        .unwrap_or_default();
    // Each way makes one call, so that its fixed cost does not count against so small a batch.
    let touch = || {
        let _ = memory::advise(Span::at(span.start, page), Advice::PopulateWrite);
        bytes.iter().step_by(page).for_each(|byte| core::hint::black_box(byte).store(1, Relaxed));
        true
    };
    let populate = || memory::advise(span, Advice::PopulateWrite).is_ok();
    // A batch does the work of faults without their traps, so if it seems hardly cheaper there are more rounds.
    let mut least = [Nanos::MAX; 2];
    for round in 0..4 {
        least = [least[0].min(time(&touch).unwrap_or(Nanos::MAX)), least[1].min(time(&populate).unwrap_or(Nanos::MAX))];
        if round > 0 && (least[1] < least[0] - least[0] / 8 || least[1] == Nanos::MAX) {
            break;
        }
    }
    let [small, batch] = least;
    match (small, batch) {
        (Nanos::MAX, _) => Event::Nothing,
        (_, Nanos::MAX) => Event::Timed { small, batch: 2 * small },
        // Beside the zeroing of large pages, the traps can be lost in the noise.
        _ => Event::Timed { small, batch: batch.min(small - LEAST_TRAP * host::sizes().pages_in(PRICED) as Nanos) },
    }
}
