//! Finds out how much of a range the program has used, and how large the process is.
//!
//! Everything goes through the kernel, so a range that another thread has just unmapped gives an error and not a crash.

use core::cell::{Cell, OnceCell};
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use crate::policy::params::{DENSE_SHARE, WHOLE};
use crate::policy::{Event, Kind, Look, Room};
use crate::process::host::{self, Fact};
use crate::process::tasks;
use crate::sys::pages::{self, Census, Inspector};
use crate::sys::parse::Mapping;
use crate::sys::{memory, room, task};
use crate::units::{KIB, MICROSECOND, Nanos, Span};

/// The pages read from one range, and the head of each, which usually settles it.
const SAMPLES: usize = 16;
const HEAD: usize = 96;
/// What a short-lived thread and its files cost, which the caller's own clock does not show.
const THREAD_COST: Nanos = 100 * MICROSECOND;

/// /proc has refused us, as it does after `setuid`.
static IS_SHUT_OUT: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Scanner {
    inspector: Inspector,
    tid: OnceCell<u32>,
    /// This thread has a descriptor table of its own.
    is_private: Cell<bool>,
    time_aside: Cell<Nanos>,
}

impl Scanner {
    pub fn set_private(&self) {
        self.is_private.set(true);
    }

    pub fn time_aside(&self) -> Nanos {
        self.time_aside.get()
    }

    /// Runs `work`, which opens files.
    pub fn with_files<T>(&self, work: impl FnOnce(&Inspector) -> Option<T>) -> Option<T> {
        if self.is_private.get() || tasks::is_threaded() { None } else { work(&self.inspector) }
    }

    /// Whether to use `mincore` and `process_vm_readv`, and not /proc. A filter that only looks like a container's may
    /// forbid them, so there they wait until the alternative is a thread, or nothing.
    fn is_direct(&self) -> bool {
        let must = || self.is_private.get() || tasks::is_threaded() || IS_SHUT_OUT.load(Relaxed);
        !host::is_filtered() || !host::is_confined() && must()
    }

    pub fn census(&self, span: Span) -> Option<Census> {
        let census = self.with_files(|inspector| inspector.census(host::sizes(), span));
        IS_SHUT_OUT.fetch_or(census.is_none(), Relaxed);
        census
    }

    pub fn mapping_at(&self, address: usize) -> Option<Mapping> {
        self.with_files(|inspector| inspector.mapping_at(address, !host::is_confined()))
    }

    /// The bytes of `span` that are in memory.
    pub fn resident(&self, span: Span, kind: Kind) -> Option<usize> {
        let sizes = host::sizes();
        let pages = match kind {
            // For a file, `mincore` tells what is in the page cache, and not what this process has mapped.
            Kind::Shm => pages::resident(sizes, span).ok(),
            _ if kind != Kind::Text && self.is_direct() => pages::resident(sizes, span).ok(),
            _ => self.census(span).map(|census| census.written + census.borrowed),
        };
        Some(pages? * sizes.page)
    }

    pub fn used(&self, look: Look) -> Option<usize> {
        let (span, page) = (look.span, host::sizes().page);
        let written = || Some(self.census(span)?.written * page);
        // A call that we did not see may have put a file here, and in tmpfs even a read fills a hole.
        let is_anonymous = || self.mapping_at(span.start).is_some_and(|it| it.is_anonymous() && it.span.covers(span));
        if Fact::Userfaultfd.holds() {
            // Reading a missing page would call the program's handler.
            return None;
        } else if look.is_ahead {
            let may_read = look.kind == Kind::Shm || self.resident(span, look.kind)? == span.len() || is_anonymous();
            return may_read.then(|| self.holding_data(span, true))?;
        } else if !self.is_direct() && look.kind != Kind::Text {
            return written();
        }
        let resident = self.resident(span, look.kind)?;
        if matches!(look.kind, Kind::Shm | Kind::Text) || resident < span.len() / WHOLE * DENSE_SHARE {
            return Some(resident);
        }
        let data = || Some(self.holding_data(span, true)?.min(resident));
        if look.forked || resident < span.len() {
            // A process that has changed its user cannot open pagemap.
            return written().or_else(|| (!look.forked && is_anonymous()).then(data)?);
        }
        // Pages that were only read are resident too. Data rules that out, and otherwise pagemap must tell.
        if self.holding_data(span, false)? >= resident {
            return Some(resident);
        }
        // Whole pages are slower to read than pagemap, unless that takes a thread.
        let is_aside = !self.is_private.get() && tasks::is_threaded();
        is_aside.then(data).flatten().filter(|&data| data > 0).or_else(written).or_else(data)
    }

    /// An estimate of the bytes in pages that hold something other than zeroes. The same pages are read each time.
    fn holding_data(&self, span: Span, past_heads: bool) -> Option<usize> {
        let (sizes, mut heads) = (host::sizes(), [[0; HEAD]; SAMPLES]);
        let (pages, mut sources) = (sizes.pages_in(span.len()), [[0, HEAD]; SAMPLES]);
        let count = (pages / 16).clamp(SAMPLES / 4, SAMPLES).min(pages);
        for (index, [address, _]) in sources.iter_mut().enumerate().take(count) {
            let (first, end) = (index * pages / count, (index + 1) * pages / count);
            let hash = (span.start / sizes.page + first).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
            *address = span.start + (first + hash % (end - first).max(1)) * sizes.page;
        }
        let sources = sources.get(..count)?;
        self.read(sources, heads.get_mut(..count)?.as_flattened_mut())?;
        let (mut found, mut empty) = (heads.iter().filter(|head| **head != [0; HEAD]).count(), 0);
        let mut buffer = None;
        for (&[address, _], _) in sources.iter().zip(&heads).filter(|(_, head)| **head == [0; HEAD] && past_heads) {
            // A range that is wholly untouched is the usual case, and three pages show that well enough.
            if found == 0 && empty == 3 {
                break;
            }
            #[expect(clippy::unnecessary_lazy_evaluations, reason = "the value takes 4 KiB of stores")]
            let is_zero = self.reads_as_zero(address, buffer.get_or_insert_with(|| [0; _]))?;
            *if is_zero { &mut empty } else { &mut found } += 1;
        }
        Some(if found == count { span.len() } else { span.len() / count.max(1) * found })
    }

    /// Whether a page holds only zeroes.
    pub fn is_zero(&self, page: usize) -> Option<bool> {
        self.reads_as_zero(page, &mut [0; _])
    }

    /// Clearing a buffer costs about as much as testing a page, so one serves all the pages of a look.
    fn reads_as_zero(&self, page: usize, buffer: &mut [u8; 4 * KIB]) -> Option<bool> {
        for address in (page..page + host::sizes().page).step_by(buffer.len()) {
            self.read(&[[address, buffer.len()]], buffer)?;
            // With no early exit, this is vectorised.
            if buffer.as_chunks().0.iter().fold(0, |all, word| all | u64::from_ne_bytes(*word)) != 0 {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Reads ranges of one length, end to end.
    pub fn read(&self, sources: &[[usize; 2]], into: &mut [u8]) -> Option<()> {
        match self.is_direct().then(|| memory::gather(*self.tid.get_or_init(task::tid), sources, into)) {
            Some(Ok(len)) => return (len == into.len()).then_some(()),
            Some(Err(crate::sys::Errno(libc::EFAULT))) => return None,
            _ => {}
        }
        let len = sources.first().map(|&[_, len]| len).filter(|&len| len > 0)?;
        let mut parts = sources.iter().zip(into.chunks_mut(len));
        let read =
            self.with_files(|inspector| parts.try_for_each(|(&[address, _], into)| inspector.read(address, into)));
        IS_SHUT_OUT.fetch_or(read.is_none(), Relaxed);
        read
    }

    /// The size of the process and, if it is at least `least`, the limits on it.
    pub fn survey(&self, least: usize) -> Event {
        let survey = self.with_files(|_| {
            let (footprint, mut room) = (room::footprint(host::sizes())?, Room::UNLIMITED);
            let is_large = footprint.anonymous >= least;
            is_large.then(|| room::each_limit(&mut |limit| room = room.under(limit, footprint.resident)));
            Some(Event::Surveyed { anonymous: footprint.anonymous, room: is_large.then_some(room) })
        });
        survey.unwrap_or(Event::Nothing)
    }
}
