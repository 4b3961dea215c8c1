//! Finds the dense blocks of another process, from its page tables. Its memory is never read.
#![allow(unsafe_code)]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use hugeshim::Census;
use hugeshim::policy::Kind;
use hugeshim::policy::params::{USED_SHARE, WHOLE};
use hugeshim::units::{Sizes, Span, align_down, align_up};
use procfs::process::Process;

use crate::host::proc;

#[derive(Clone, Copy)]
pub struct Block {
    pub span: Span,
    pub kind: Kind,
    /// The bytes that a collapse would not have to add.
    pub used: usize,
}

/// It is tied to one address space, and reads as empty after an `exec`.
pub struct Pagemap {
    file: File,
    sizes: Sizes,
}

/// The categories of `PAGEMAP_SCAN`.
const PRESENT: u64 = 1 << 3;
const HUGE: u64 = 1 << 6;

/// The least that a dense range of this length has in use.
pub fn dense_part(len: usize) -> usize {
    len / WHOLE * USED_SHARE
}

impl Pagemap {
    pub fn open(process: &Process, sizes: Sizes) -> Result<Self> {
        Ok(Self { file: proc::file(process, "pagemap")?, sizes })
    }

    fn census(&self, span: Span) -> Census {
        Census::take(self.sizes, span, |offset, into| self.file.read_at(into, offset as u64).ok()).unwrap_or_default()
    }

    /// The zero page, and pages that are shared since a fork, do not count: a collapse would copy them.
    pub fn used(&self, span: Span, kind: Kind) -> usize {
        let Census { written, borrowed } = self.census(span);
        (written + if kind == Kind::Shm { borrowed } else { 0 }) * self.sizes.page
    }

    /// Whether the process has exited or called `exec`.
    pub fn is_gone(&self) -> bool {
        !matches!(self.file.read_at(&mut [0; 8], 0), Ok(8))
    }

    pub fn resident(&self, span: Span) -> usize {
        self.used(span, Kind::Shm)
    }

    /// The dense blocks inside `span`. Before Linux 6.7, those that are huge already are among them.
    pub fn dense_blocks(&self, span: Span, kind: Kind) -> Vec<Block> {
        let (huge, least, mut found) = (self.sizes.huge, dense_part(self.sizes.huge), Vec::new());
        let mut rest = Span { start: align_up(span.start, huge), end: align_down(span.end, huge) };
        while !rest.is_empty() {
            // A quarter of a sparse block is enough to rule it out.
            let (block, head) = (Span::at(rest.start, huge), Span::at(rest.start, huge / 4));
            let (in_head, tail) = (self.used(head, kind), Span { start: head.end, ..block });
            if in_head + tail.len() >= least && !self.is_huge(block) {
                let used = in_head + self.used(tail, kind);
                found.extend((used >= least).then_some(Block { span: block, kind, used }));
            }
            rest.start = block.end;
            if in_head == 0 && !rest.is_empty() {
                rest.start = align_down(self.first_page(rest, PRESENT).unwrap_or(rest.start), huge);
            }
        }
        found
    }

    /// Whether a block is known to be huge.
    pub fn is_huge(&self, block: Span) -> bool {
        self.first_page(Span::at(block.start, self.sizes.page), PRESENT | HUGE) == Some(block.start)
    }

    /// The starts of the blocks inside `span` that are known to be huge.
    pub fn huge_blocks(&self, span: Span) -> impl Iterator<Item = usize> {
        let from = move |start| self.first_page(Span { start, ..span }, PRESENT | HUGE).filter(|&it| it < span.end);
        std::iter::successors(from(span.start), move |&start| from((start + self.sizes.huge).min(span.end)))
    }

    /// The first page that is in all these categories, or else the end. It passes over empty page tables at next to no
    /// cost, and needs Linux 6.7.
    fn first_page(&self, span: Span, categories: u64) -> Option<usize> {
        const PAGEMAP_SCAN: u32 = 0xc060_6610;
        let mut found = [0_u64; 3];
        let (start, end, output) = (span.start as u64, span.end as u64, found.as_mut_ptr() as u64);
        // `struct pm_scan_arg`, for one range of one page.
        let mut query = [96, 0, start, end, 0, output, 1, 1, 0, categories, 0, categories];
        // SAFETY: the structure has the size that it states, and `found` has room for the one range.
        let count = unsafe { libc::ioctl(self.file.as_raw_fd(), PAGEMAP_SCAN as _, query.as_mut_ptr()) };
        (count >= 0).then_some(if count == 0 { span.end } else { found[0] as usize })
    }
}
