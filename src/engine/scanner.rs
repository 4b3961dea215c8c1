//! Finds out what is in a range. It goes through the kernel, so a range that has just gone gives an error and no crash.

use core::cell::OnceCell;

use crate::policy::Kind;
use crate::process::{host, tasks};
use crate::sys::memory::{self, Advice};
use crate::sys::pages::{self, Inspector};
use crate::sys::parse::Mapping;
use crate::sys::task;
use crate::units::{KIB, Span};

/// The pages read from one range, and the head of each, which usually settles it.
const SAMPLES: usize = 16;
const HEAD: usize = 64;

#[derive(Default)]
pub struct Scanner {
    /// The watcher opens no file.
    is_watcher: bool,
    inspector: Inspector,
    tid: OnceCell<u32>,
}

/// Whether to use calls that libc does not make in every program, and not /proc. A filter that only looks like a
/// container's may forbid them, so there they wait until a thread has shown otherwise.
pub fn is_direct() -> bool {
    !host::is_filtered() || !host::is_confined() && tasks::has_company()
}

impl Scanner {
    pub fn new(is_watcher: bool) -> Self {
        Self { is_watcher, ..Self::default() }
    }

    pub fn may_open(&self) -> bool {
        !self.is_watcher && !tasks::is_threaded()
    }

    fn files(&self) -> Option<&Inspector> {
        self.may_open().then_some(&self.inspector)
    }

    pub fn mapping_at(&self, address: usize) -> Option<Mapping> {
        self.files()?.mapping_at(address)
    }

    pub fn resident(&self, span: Span, kind: Kind) -> Option<usize> {
        let sizes = host::sizes();
        // For a file, `mincore` tells what is in the page cache, and not what this process has mapped.
        if kind == Kind::Shm || kind != Kind::Text && is_direct() {
            return Some(pages::resident(sizes, span).ok()? * sizes.page);
        }
        self.files()?.census(sizes, span).map(|census| (census.written + census.borrowed) * sizes.page)
    }

    /// One present page from each of several equal parts of `span`, the same each time, and the count of all present.
    fn samples(&self, span: Span) -> Option<([[usize; 2]; SAMPLES], usize, usize)> {
        let (sizes, mut flags) = (host::sizes(), [1; 512]);
        // Of a larger block, this much stands for the rest.
        let flags = flags.get_mut(..sizes.pages_in(span.len()).min(512))?;
        if is_direct() {
            memory::residency(sizes, span.start, flags).ok()?;
        }
        let (parts, mut sources, mut count) = (SAMPLES.min(flags.len()), [[0, HEAD]; SAMPLES], 0);
        for part in 0..parts {
            let (first, end) = (part * flags.len() / parts, (part + 1) * flags.len() / parts);
            let hash = (sizes.pages_in(span.start) + first).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
            let middle = first + hash.checked_rem(end - first)?;
            if let Some(page) =
                (middle..end).chain(first..middle).find(|&page| flags.get(page).is_some_and(|it| it & 1 == 1))
            {
                sources.get_mut(count)?[0] = span.start + page * sizes.page;
                count += 1;
            }
        }
        let present = flags.iter().filter(|&flag| flag & 1 == 1).count();
        Some((sources, count, (span.len() * present).checked_div(flags.len())?))
    }

    /// An estimate of the bytes in pages that hold something other than zeroes.
    pub fn data(&self, span: Span) -> Option<usize> {
        // Without `mincore`, a read of a page that is missing would map it.
        if !is_direct() && self.resident(span, Kind::Mmap)? < span.len() / 8 * 7 {
            return Some(0);
        }
        let ((sources, count, present), mut heads) = (self.samples(span)?, [[0; HEAD]; SAMPLES]);
        let (Some(sources @ [_, ..]), Some(heads)) = (sources.get(..count), heads.get_mut(..count)) else {
            return Some(0);
        };
        self.read(sources, heads.as_flattened_mut())?;
        let (mut found, mut empty) = (heads.iter().filter(|head| **head != [0; HEAD]).count(), 0);
        for (&[address, _], _) in sources.iter().zip(&*heads).filter(|(_, head)| **head == [0; HEAD]) {
            // A range that is wholly untouched is the usual case, and three pages show that well enough.
            if found == 0 && empty == 3 {
                break;
            }
            if self.is_zero(Span::at(address, host::sizes().page))? {
                empty += 1;
            } else {
                found += 1;
            }
        }
        (present * found).checked_div(count)
    }

    pub fn is_zero(&self, span: Span) -> Option<bool> {
        let mut whole = [0; 16 * KIB];
        for address in (span.start..span.end).step_by(whole.len()) {
            let buffer = whole.get_mut(..(span.end - address).min(16 * KIB))?;
            self.read(&[[address, buffer.len()]], buffer)?;
            // With no early exit, this is vectorised.
            if buffer.as_chunks().0.iter().fold(0, |all, word| all | u64::from_ne_bytes(*word)) != 0 {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Whether the present pages are the process's own. Asking for the right to write one that is takes no fault.
    pub fn is_written(&self, span: Span) -> Option<bool> {
        let sizes = host::sizes();
        if !is_direct() {
            return Some(self.files()?.census(sizes, span)?.borrowed == 0);
        }
        let ((sources, count, _), faults) = (self.samples(span)?, task::usage_of(libc::RUSAGE_THREAD).faults);
        for &[address, _] in sources.get(..count)?.iter().step_by(4) {
            memory::advise(Span::at(address, sizes.page), Advice::PopulateWrite).ok()?;
            if task::usage_of(libc::RUSAGE_THREAD).faults != faults {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Reads ranges of one length, end to end.
    pub fn read(&self, sources: &[[usize; 2]], into: &mut [u8]) -> Option<()> {
        if is_direct() && memory::gather(*self.tid.get_or_init(task::tid), sources, into) == Ok(into.len()) {
            return Some(());
        }
        let (len, files) = (sources.first().map(|&[_, len]| len).filter(|&len| len > 0)?, self.files()?);
        sources.iter().zip(into.chunks_mut(len)).try_for_each(|(&[address, _], into)| files.read(address, into))
    }
}
