//! Pages that a fork has shared with a child.

use super::kernel::Kernel;
use super::params::{GRACE, WHOLE};
use super::region::{Advice, Kind, Refusal, State};
use super::state::{Costs, Policy};
use crate::units::{LEAST_HUGE, Span};

impl Policy {
    /// The process is about to fork.
    pub fn forking(&mut self, kernel: &mut dyn Kernel) {
        // The child shares the huge pages that have come since the last look too.
        self.find_huge_pages(kernel, Span::ALL);
        if self.regions.totals.touched + self.regions.totals.exposed == 0 {
            return;
        }
        // In the child, the pieces of a block would never merge again, and `realloc` would have to copy it.
        let mut rest = Span::ALL;
        while let Some(chunk) = self.regions.next(&mut rest, |it| it.kind == Kind::Chunk && it.mapping != 0) {
            let whole = self.regions.run(chunk.span.start, |_| true);
            self.before_remap(kernel, whole);
            rest.start = whole.end;
        }
        if !self.has_forked {
            (self.has_forked, self.faults_at_fork) = (true, kernel.usage().faults);
        }
        self.regions.edit(Span::ALL, &mut |it| {
            // `always` does not look at all that it has advised.
            let has_pages =
                !matches!(it.state, State::Fresh | State::Reserved) || self.params.is_eager && it.exposed() > 0;
            it.forked = has_pages && !matches!(it.kind, Kind::Shm | Kind::Text);
        });
    }

    /// A child's clock starts again, it has no watcher, and its parent serves their shared memory.
    pub fn become_child(&mut self) {
        (self.is_child, self.is_watched) = (true, false);
        (self.copying, self.next_sweep) = (0, 0);
        (self.usage, self.costs) = (Default::default(), Costs::default());
        if self.regions.totals.shared > 0 {
            self.regions.edit(Span::ALL, &mut |it| {
                if it.kind == Kind::Shm {
                    it.span = Span::default();
                }
            });
        }
    }

    pub(super) fn may_mend(&self) -> bool {
        let made = self.regions.totals.huge + self.costs.undone + self.costs.broken * LEAST_HUGE;
        self.has_forked && !self.is_child && made > self.allowance()
    }

    /// A page that a child shares is not split, and one that copy-on-write has broken up keeps all its memory. Both are
    /// mended when the child has gone.
    pub(super) fn follow_children(&mut self, kernel: &mut dyn Kernel) {
        if !self.has_forked || self.is_child {
            return;
        }
        let (family, now) = (kernel.family(), kernel.now());
        if family.has_children && family.reaped == self.reaped {
            return;
        }
        let copied = kernel.usage().faults.wrapping_sub(self.faults_at_fork).saturating_mul(self.params.sizes.page);
        let must_mend = !family.has_children && copied > self.allowance() / 4 && self.params.collapse;
        (self.has_forked, self.reaped) = (family.has_children, family.reaped);
        self.regions.edit(Span::ALL, &mut |it| {
            let is_split = match it.state {
                State::Thin => it.share == 0 && it.advice == Advice::Withdrawn,
                state => state == State::Small && it.refusal == Some(Refusal::Released),
            };
            if it.forked && is_split {
                it.set(State::Holed, WHOLE, now.wrapping_sub(GRACE));
            } else if it.forked && it.state == State::Used && must_mend {
                it.set(State::Due, 0, now);
            }
            it.forked &= family.has_children;
        });
    }
}
