//! All that the policy can ask of the world. A request for a range that the program is giving back does nothing.

use super::region::{Kind, Refusal};
use super::room::Room;
use crate::units::{Nanos, Span};

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub cpu: Nanos,
    pub faults: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Family {
    pub has_children: bool,
    /// It changes whenever a child has been waited for.
    pub reaped: usize,
}

pub trait Kernel {
    /// Milliseconds.
    fn now(&mut self) -> u32;
    /// Of the program, without our own work.
    fn usage(&mut self) -> Usage;
    fn family(&mut self) -> Family;
    /// What the limits leave, now that the table shows `size` bytes touched.
    fn room(&mut self, size: usize) -> Room;
    /// Starts or wakes the watcher, and returns whether there is one.
    fn watch(&mut self, has_shared: bool) -> bool;
    /// Has the hooks pass over the next `count` requests of a size class.
    fn leave_alone(&mut self, class: usize, count: u32);

    /// The bytes of `span` that are present. The zero page counts. It fails on a hole.
    fn resident(&mut self, span: Span, kind: Kind) -> Option<usize>;
    /// An estimate of the bytes, within one block, in pages that hold something other than zeroes.
    fn data(&mut self, span: Span) -> Option<usize>;
    fn is_zero(&mut self, span: Span) -> bool;
    /// Whether the present pages of `span` are the process's own, and not the zero page.
    fn is_written(&mut self, span: Span) -> bool;

    /// MADV_HUGEPAGE or MADV_NOHUGEPAGE. Returns whether it was given.
    fn advise(&mut self, span: Span, is_huge: bool) -> bool;
    /// Gives the block of an untouched page a page table, so that it takes small faults.
    fn keep_small(&mut self, page: Span, kind: Kind);
    /// Faults `span` in, and returns what that cost.
    fn populate(&mut self, span: Span) -> Option<Nanos>;
    /// The same for a heap below the floor, which can have multi-size THP. Returns too whether that left it withdrawn.
    fn populate_small_heap(&mut self, span: Span) -> (Option<Nanos>, bool);
    /// It fails with no refusal if it is worth another try.
    fn collapse(&mut self, blocks: Span, kind: Kind) -> Result<Nanos, Option<Refusal>>;
    fn split(&mut self, block: Span);
}
