//! The THP mode as a process can find it without /sys. MADV_COLLAPSE would not tell, since it ignores the mode.

use super::memory::{self, Advice, READ_WRITE};
use super::pages::Inspector;
use super::{Errno, file, parse};
use crate::units::{LEAST_HUGE, Sizes, Span};

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Always,
    Madvise,
    Never,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Always => "always",
            Self::Madvise => "madvise",
            Self::Never => "never",
        }
    }
}

/// Whether a sandbox has left out the kernel's settings. A kernel without THP has this folder too.
pub fn is_hidden() -> bool {
    !file::exists(c"/sys/kernel/mm".as_ptr() as usize)
}

/// A huge page covers one page table of 8-byte entries.
pub fn usual_sizes(page: usize) -> Sizes {
    Sizes { page, huge: page * (page / 8) }
}

/// Asks smaps what scratch mappings are eligible for. It is `None` on a kernel without THP.
pub fn probe(sizes: Sizes) -> Option<Mode> {
    let is_eligible = |len, advice: Option<Advice>| {
        on_scratch(len, |mapping| {
            advice.map_or(Ok(()), |advice| memory::advise(mapping, advice))?;
            Ok(eligibility(mapping))
        })
    };
    let roomy = 2 * sizes.huge;
    match is_eligible(roomy, Some(Advice::Huge)).ok()? {
        Some(false) => Some(Mode::Never),
        // A mapping that is too small for a huge page is eligible if a smaller size is enabled, which hides the answer.
        Some(true) if is_eligible(sizes.huge - sizes.page, Some(Advice::Huge)) == Ok(Some(false)) => {
            Some(if is_eligible(roomy, None) == Ok(Some(true)) { Mode::Always } else { Mode::Madvise })
        }
        _ => Some(if faults_huge(sizes)? { Mode::Madvise } else { Mode::Never }),
    }
}

/// Linux 5.0 added the field.
fn eligibility(scratch: Span) -> Option<bool> {
    let mut is_ours = false;
    file::find(c"/proc/thread-self/smaps", |line| {
        is_ours = parse::mapping(line).map_or(is_ours, |(mapping, _)| mapping.span.contains(scratch.start));
        parse::labelled(line, "THPeligible:").filter(|_| is_ours).map(|value| value != 0)
    })
}

/// Whether one advised fault fills a block. Only the smallest huge page is cheap enough for this.
fn faults_huge(sizes: Sizes) -> Option<bool> {
    if sizes.huge != LEAST_HUGE {
        return None;
    }
    let census = on_scratch(2 * sizes.huge, |mapping| {
        let block = sizes.blocks_inside(mapping).next().ok_or(Errno(libc::EINVAL))?;
        // SAFETY: the mapping is ours alone.
        memory::advise(mapping, Advice::Huge).and_then(|()| unsafe { memory::touch(block.start) })?;
        Ok(Inspector::default().census(sizes, block))
    });
    Some(census.ok()??.written == sizes.pages_per_block())
}

fn on_scratch<T>(len: usize, work: impl FnOnce(Span) -> super::Result<T>) -> super::Result<T> {
    let mapping = memory::map(0, len, READ_WRITE, libc::MAP_NORESERVE)?;
    let result = work(mapping);
    // SAFETY: the mapping is ours alone.
    unsafe { memory::unmap(mapping) };
    result
}
