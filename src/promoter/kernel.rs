//! All that the promoter needs from the kernel and the clock. The tests put a fake behind it.

use super::entry::{Source, Status};
use crate::sys::pages::Census;
use crate::sys::room::{Footprint, Limit};
use crate::units::{Nanos, Sizes, Span};

/// Room for the start of one page.
pub type Sample = [u8; 4096];
/// Most pages in use show it in this many bytes at their start, which are quicker to read.
pub const SAMPLE_HEAD: usize = 256;

pub trait Kernel {
    fn sizes(&self) -> Sizes;
    fn thread_time(&self) -> Nanos;
    fn process_time(&self) -> Nanos;
    /// The time that one small-page fault takes.
    fn fault_cost(&self) -> Nanos;
    fn footprint(&self) -> Option<Footprint>;
    fn each_limit(&self, visit: &mut dyn FnMut(Limit));
    /// Whether the program is waiting for us to stop.
    fn is_interrupted(&self) -> bool;

    /// The pages that are in memory, written or not. It is far quicker than a census.
    fn present(&self, block: Span) -> Option<usize>;
    fn census(&self, block: Span, source: Source) -> Option<Census>;
    /// Whether the page at `address` holds anything but zeroes.
    fn holds_data(&self, address: usize, sample: &mut [u8]) -> Option<bool>;

    /// Whether a block can go huge once it is in use, and without knowing the mapping around it.
    fn collapses(&self) -> bool;
    /// Takes the huge-page fault now. `mapping` is known only while the block is being offered.
    fn make_huge(&self, block: Span, source: Source, census: Census, mapping: Option<Span>) -> Result<(), Status>;
    /// Leaves a whole mapping to the kernel's own huge-page faults.
    fn advise_huge(&self, mapping: Span) -> Result<(), Status>;
    /// Splits a huge page, so that the parts of it that were given back really are free.
    fn split(&self, block: Span);
}
