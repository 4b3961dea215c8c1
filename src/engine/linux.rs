//! The real kernel, for one visit to the workspace.

use super::limits::Limits;
use super::scanner::{self, Scanner};
use super::watcher::{self, Round};
use super::{board, inbox, pages};
use crate::policy::{Family, Kernel, Kind, Refusal, Room, Usage};
use crate::process::folios;
use crate::process::host::{self, Fact};
use crate::sys::memory::{self, Advice};
use crate::sys::task;
use crate::units::{MILLISECOND, Nanos, Span};

pub struct Linux<'a> {
    pub scanner: Scanner,
    pub limits: &'a mut Limits,
    /// There is none where another thread may be keeping the watcher away.
    pub round: Option<Round>,
    /// Our CPU time before this visit, and the thread's clock at the visit's first system call.
    pub spent: Nanos,
    pub started: Option<Nanos>,
    pub now: Option<u32>,
}

impl Linux<'_> {
    fn start_clock(&mut self) -> Nanos {
        *self.started.get_or_insert_with(task::thread_time)
    }

    /// Makes a call that changes pages, and returns what it cost.
    fn timed<E>(&mut self, span: Span, call: impl FnOnce(&Scanner) -> Result<(), E>) -> Option<Result<Nanos, E>> {
        let start = if self.started.is_none() { self.start_clock() } else { task::thread_time() };
        let result = inbox::claiming(span, || call(&self.scanner))?;
        Some(result.map(|()| task::thread_time() - start))
    }
}

impl Kernel for Linux<'_> {
    fn now(&mut self) -> u32 {
        *self.now.get_or_insert_with(|| (task::wall_time() / MILLISECOND) as u32)
    }

    fn usage(&mut self) -> Usage {
        self.start_clock();
        if !scanner::is_direct() {
            return Usage { cpu: task::process_time() - self.spent, faults: 0 };
        }
        let usage = task::usage_of(libc::RUSAGE_SELF);
        Usage { cpu: usage.cpu - self.spent, faults: usage.faults }
    }

    fn family(&mut self) -> Family {
        if !scanner::is_direct() {
            return Family { has_children: true, reaped: 0 };
        }
        Family { has_children: task::has_children(), reaped: task::usage_of(libc::RUSAGE_CHILDREN).faults }
    }

    fn room(&mut self, size: usize) -> Room {
        self.start_clock();
        let unused_ram = unused_ram();
        if self.scanner.may_open() && self.limits.is_stale(size) {
            self.limits.read(size, unused_ram);
        }
        self.limits.room(size, unused_ram)
    }

    fn watch(&mut self, has_shared: bool) -> bool {
        self.start_clock();
        self.round.map_or(watcher::is_running(), |round| watcher::summon(round, has_shared))
    }

    fn leave_alone(&mut self, class: usize, count: u32) {
        board::leave_alone(class, count);
    }

    fn resident(&mut self, span: Span, kind: Kind) -> Option<usize> {
        self.start_clock();
        self.scanner.resident(span, kind)
    }

    fn data(&mut self, span: Span) -> Option<usize> {
        self.start_clock();
        self.scanner.data(span)
    }

    fn is_zero(&mut self, span: Span) -> bool {
        self.scanner.is_zero(span) == Some(true)
    }

    fn is_written(&mut self, span: Span) -> bool {
        inbox::claiming(span, || self.scanner.is_written(span)) == Some(Some(true))
    }

    fn advise(&mut self, span: Span, is_huge: bool) -> bool {
        self.start_clock();
        inbox::claiming(span, || advise(span, is_huge)) == Some(true)
    }

    #[allow(unsafe_code)]
    fn keep_small(&mut self, page: Span, kind: Kind) {
        // The page table outlasts the page. A first write also lets the mapping's pieces merge again, if advice parts them.
        let touch = if kind == Kind::Mmap { Advice::PopulateWrite } else { Advice::PopulateRead };
        if memory::advise(page, touch).is_ok() && kind == Kind::Mmap {
            // SAFETY: the kernel has only just made this mapping, and the program has not been given it.
            let _ = unsafe { memory::free(page, libc::MADV_DONTNEED) };
        }
    }

    fn populate(&mut self, span: Span) -> Option<Nanos> {
        self.timed(span, |_| memory::advise(span, Advice::PopulateWrite))?.ok()
    }

    fn populate_small_heap(&mut self, span: Span) -> (Option<Nanos>, bool) {
        if self.scanner.may_open() {
            folios::read();
        }
        let is_advised = folios::need_advice();
        (self.timed(span, |_| pages::populate_small_heap(span, is_advised)).and_then(Result::ok), is_advised)
    }

    fn collapse(&mut self, blocks: Span, kind: Kind) -> Result<Nanos, Option<Refusal>> {
        let collapse = |scanner: &Scanner| match kind {
            Kind::Text => pages::collapse_text(scanner, blocks),
            _ => pages::collapse(blocks),
        };
        self.timed(blocks, collapse).unwrap_or(Err(None))
    }

    fn split(&mut self, block: Span) {
        self.start_clock();
        // It harms no memory, so it needs no claim.
        pages::split(block);
    }
}

pub fn unused_ram() -> Option<usize> {
    if host::is_filtered() { None } else { task::unused_ram() }
}

/// Returns whether the range now has the advice. Where the kernel needs none, it is given none.
pub fn advise(span: Span, is_huge: bool) -> bool {
    if Fact::HugeUnasked.holds() {
        return true;
    }
    Fact::HasAdvised.note(true);
    // With a hole in the range it fails, but the rest has the advice. Advice that is refused is not asked for again.
    let result = memory::advise(span, if is_huge { Advice::Huge } else { Advice::NoHuge });
    !is_huge || matches!(result, Ok(()) | Err(crate::sys::Errno(libc::ENOMEM)))
}
