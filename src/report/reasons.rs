//! Why the blocks in the table are on small pages.

use crate::engine;
use crate::engine::scanner::Scanner;
use crate::policy::params::{DENSE_SHARE, WHOLE};
use crate::policy::{Backing, Kind, Refusal, Region, Stage};
use crate::process::host::{self, Fact};
use crate::units::Span;

pub const HELD_BACK: [&str; 4] = ["floor", "density", "cost", "headroom"];
pub const FLOOR: usize = 0;
const DENSITY: usize = 1;
const COST: usize = 2;
const HEADROOM: usize = 3;
/// In the order of [`Refusal`].
pub const REFUSED: [&str; 8] =
    ["program", "released", "layout", "misaligned", "unsupported", "busy", "denied", "threads"];

/// Blocks are looked at afresh only in proportion to the memory in use, or a giant sparse heap would take seconds.
const LEAST_LOOKS: usize = 1024;

/// Bytes of blocks, in the order of the names above.
#[derive(Clone, Copy)]
pub struct Reasons {
    pub held_back: [usize; HELD_BACK.len()],
    pub refused: [usize; REFUSED.len()],
}

impl Reasons {
    pub const NONE: Self = Self { held_back: [0; _], refused: [0; _] };

    pub fn take(resident: usize) -> Self {
        let (mut reasons, sizes, scanner) = (Self::NONE, host::sizes(), Scanner::default());
        scanner.set_private();
        let mut looks = LEAST_LOOKS + 4 * sizes.blocks_in(resident);
        let tests = engine::inspect(|policy, params| (policy.is_past_floor(params), policy.has_headroom(params)));
        let is_small = |region: &Region| region.backing != Backing::Huge && host::obstacle().is_none();
        for region in engine::regions(Span::ALL).filter(is_small) {
            let blocks = sizes.blocks_from(region.span);
            let all = blocks.len();
            match (region.refusal, tests) {
                (Some(refusal), _) => add(&mut reasons.refused, refusal as usize, all),
                _ if Fact::Interleaves.holds() => add(&mut reasons.refused, Refusal::Program as usize, all),
                (_, None | Some((false, _))) if region.kind == Kind::Text => {}
                (_, None | Some((false, _))) => add(&mut reasons.held_back, FLOOR, all),
                (_, Some((_, false))) => add(&mut reasons.held_back, HEADROOM, all),
                _ => {
                    // The policy may not have been able to pay for a look since the block filled.
                    let is_dense = |block: &Span| {
                        scanner
                            .census(*block)
                            .map(|it| it.written + if region.kind == Kind::Shm { it.borrowed } else { 0 })
                            >= Some(sizes.pages_per_block() * DENSE_SHARE / WHOLE)
                    };
                    let dense =
                        if region.stage == Stage::Used { all } else { blocks.take(looks).filter(is_dense).count() };
                    looks = looks.saturating_sub(all);
                    add(&mut reasons.held_back, DENSITY, all - dense);
                    if Fact::Collapses.holds() {
                        add(&mut reasons.held_back, COST, dense);
                    } else {
                        add(&mut reasons.refused, Refusal::Unsupported as usize, dense);
                    }
                }
            }
        }
        reasons
    }
}

fn add(totals: &mut [usize], reason: usize, blocks: usize) {
    totals.get_mut(reason).into_iter().for_each(|bytes| *bytes += blocks * host::sizes().huge);
}
