//! What is in a range of our own memory. Everything goes through the kernel, so a range that another thread has just
//! unmapped gives an error and not a crash.

use core::cell::OnceCell;

use super::file::{self, File};
use super::memory;
use super::parse::{self, Mapping};
use super::raw::Result;
use crate::units::{KIB, Sizes, Span};

/// The pages of a range that are in memory or in swap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Written, and this process's alone.
    pub written: usize,
    /// The zero page, a file's page, a swapped page, or one shared since a fork. A collapse would add memory.
    pub borrowed: usize,
}

impl Census {
    /// `read_at` reads the pagemap of any process, and returns the count of bytes.
    pub fn take(sizes: Sizes, span: Span, read_at: impl Fn(usize, &mut [u8]) -> Option<usize>) -> Option<Self> {
        const PRESENT: u64 = 1 << 63;
        const SWAPPED: u64 = 1 << 62;
        const FILE: u64 = 1 << 61;
        const EXCLUSIVE: u64 = 1 << 56;
        let (mut census, mut entries) = (Self::default(), [0; 2 * KIB]);
        let (mut offset, end) = (8 * sizes.pages_in(span.start), 8 * sizes.pages_in(span.end));
        while offset < end {
            let entries = entries.get_mut(..(2 * KIB).min(end - offset))?;
            offset += read_at(offset, entries).filter(|&count| count == entries.len())?;
            for entry in entries.as_chunks().0.iter().map(|bytes| u64::from_ne_bytes(*bytes)) {
                let written = entry & (PRESENT | FILE | EXCLUSIVE) == PRESENT | EXCLUSIVE;
                census.written += usize::from(written);
                census.borrowed += usize::from(!written && entry & (PRESENT | SWAPPED) != 0);
            }
        }
        Some(census)
    }
}

/// Opens each file when it is first needed. `thread-self` still works after the main thread has ended.
#[derive(Default)]
pub struct Inspector {
    pagemap: OnceCell<Option<File>>,
    memory: OnceCell<Option<File>>,
}

impl Inspector {
    pub fn census(&self, sizes: Sizes, span: Span) -> Option<Census> {
        let pagemap = self.pagemap.get_or_init(|| File::open(c"/proc/thread-self/pagemap").ok()).as_ref()?;
        Census::take(sizes, span, |offset, entries| pagemap.read_at(offset, entries).ok())
    }

    /// The mapping that holds `address`.
    pub fn mapping_at(&self, address: usize) -> Option<Mapping> {
        let holding = |line: &[u8]| parse::mapping(line).map(|it| it.0).filter(|it| it.span.contains(address));
        file::find(c"/proc/thread-self/maps", holding)
    }

    pub fn read(&self, address: usize, into: &mut [u8]) -> Option<()> {
        let memory = self.memory.get_or_init(|| File::open(c"/proc/thread-self/mem").ok()).as_ref()?;
        (memory.read_at(address, into) == Ok(into.len())).then_some(())
    }
}

/// The pages of `span` that are in memory. It fails with ENOMEM if some of it is not mapped.
pub fn resident(sizes: Sizes, span: Span) -> Result<usize> {
    let (mut count, mut start) = (0, span.start);
    while start < span.end {
        let (mut pages, len) = ([0; 4 * KIB], sizes.pages_in(span.end - start).clamp(1, 4 * KIB));
        memory::residency(sizes, start, pages.get_mut(..len).unwrap_or_default())?;
        count += pages
            .as_chunks()
            .0
            .iter()
            .take(len.div_ceil(8))
            .map(|eight| count_flags(u64::from_ne_bytes(*eight)))
            .sum::<usize>();
        start += len * sizes.page;
    }
    Ok(count)
}

/// How many of the word's bytes have their low bit set. The product sums them into its top byte.
fn count_flags(bytes: u64) -> usize {
    const LOW_BITS: u64 = u64::MAX / 0xff;
    ((bytes & LOW_BITS).wrapping_mul(LOW_BITS) >> 56) as usize
}
