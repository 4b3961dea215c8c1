//! Which call sites fill their mappings. Only those get pages before their first touch, so that a mapping which the
//! program leaves untouched, as for a userfaultfd, stays without any.

use super::kernel::Kernel;
use super::params::LEAST_SPAN;
use super::region::Kind;
use super::state::{Policy, SITES, Site};
use crate::units::{GIB, MIB, Span};

/// The filled mappings that earn trust. Each loss of it doubles that.
const LEAST_NEEDED: u8 = 2;
/// A trusted site is checked again after about this many bytes.
const CHECK_STEP: usize = MIB;
/// So many unused mappings in a row are no habit yet.
const FREE_STRIKES: u8 = 2;

impl Site {
    fn is_trusted(&self) -> bool {
        self.filled >= self.needed && self.address != 0
    }
}

impl Policy {
    /// Requests are left alone by size class. Heaps have one class, and commits have their own.
    pub fn class(kind: Kind, len: usize) -> usize {
        // Sizes just above and just below a power of two share a class.
        let size = len.saturating_add(len / 8).max(1).ilog2() as usize;
        match kind {
            Kind::Heap => 0,
            Kind::Commit => 64 + size,
            _ => size,
        }
    }

    /// Each request in a row that came to nothing doubles the number that are left alone, up to 1 GiB of them.
    pub fn note_outcome(&mut self, kernel: &mut dyn Kernel, kind: Kind, len: usize, was_used: bool) {
        let class = Self::class(kind, len);
        let Some(strikes) = self.strikes.get_mut(class) else { return };
        *strikes = if was_used { 0 } else { strikes.saturating_add(1) };
        if let Some(power) = strikes.checked_sub(FREE_STRIKES + 1) {
            kernel.leave_alone(class, (1 << power.min(16)).min(GIB / len.max(LEAST_SPAN)) as u32);
        }
    }

    pub fn site_slot(address: usize) -> usize {
        (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % SITES
    }

    /// For each slot, its site if that is trusted, or 0.
    pub fn trusted_sites(&self) -> impl Iterator<Item = usize> {
        self.sites.iter().map(|site| if site.is_trusted() { site.address } else { 0 })
    }

    /// Judges a site by its previous mapping, now that it has made `new`. Returns whether it is trusted.
    pub(super) fn judge_site(&mut self, kernel: &mut dyn Kernel, address: usize, new: Span, kind: Kind) -> bool {
        let (sizes, regions) = (self.params.sizes, &self.regions);
        let Some(site) = self.sites.get_mut(Self::site_slot(address)) else { return false };
        if site.address != address {
            *site = Site { address, latest: Span::default(), filled: 0, needed: LEAST_NEEDED };
        }
        let previous = core::mem::replace(&mut site.latest, new);
        if site.is_trusted() && previous.start / CHECK_STEP == new.start / CHECK_STEP {
            return true;
        }
        // One that has gone already shows nothing.
        let is_there =
            !previous.is_empty() && !previous.overlaps(new) && regions.bytes(previous, |_| true) == previous.len();
        let middle = sizes.block_of(previous.start + previous.len() / 2).within(previous);
        let is_filled = is_there && kernel.data(middle).is_some_and(|data| data >= middle.len() / 2);
        if is_filled {
            site.filled = site.filled.saturating_add(1).min(site.needed.saturating_mul(2));
        } else if is_there {
            // One miss may be a mapping that another thread is about to fill.
            let was_trusted = site.is_trusted();
            site.filled /= 2;
            site.needed = if was_trusted && !site.is_trusted() { site.needed.saturating_mul(2) } else { site.needed };
        }
        let is_trusted = site.is_trusted();
        if kind == Kind::Pack {
            self.note_outcome(kernel, kind, new.len(), is_filled || is_trusted);
        }
        is_trusted
    }
}
