//! The few blocks in which something is expected to happen soon. They are looked at first, and less as they age.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

/// Enough for the fronts of a dozen threads or arrays. The sweep finds any that drop out.
const SIZE: usize = 32;
/// A slot holds a block's address with its age, in ticks, in these low bits.
const AGE: usize = 0xff;
const OLDEST: usize = 64;
/// A block is looked at on each of its first ticks, and then at each power of two.
const YOUNG: usize = 4;

pub struct Focus {
    slots: [AtomicUsize; SIZE],
}

impl Focus {
    pub const fn new() -> Self {
        Self { slots: [const { AtomicUsize::new(0) }; SIZE] }
    }

    pub fn add(&self, block: usize) {
        self.put(block, 0);
    }

    /// Adds a block whose next look should wait a few ticks.
    pub fn add_for_later(&self, block: usize) {
        self.put(block, YOUNG + 1);
    }

    /// Takes the block's own slot, or a free one, or the oldest. A race can only lose a hint.
    fn put(&self, block: usize, age: usize) {
        let preference = |slot: &&AtomicUsize| match slot.load(Relaxed) {
            0 => OLDEST + 1,
            held if held & !AGE == block => OLDEST + 2,
            held => held & AGE,
        };
        if let Some(slot) = self.slots.iter().max_by_key(preference) {
            slot.store(block | age, Relaxed);
        }
    }

    /// Whether a block within `distance` of `address` came into focus in the last few ticks.
    pub fn has_young_near(&self, address: usize, distance: usize) -> bool {
        let mut held = self.slots.iter().map(|slot| slot.load(Relaxed));
        held.any(|held| held & AGE <= 4 * YOUNG && (held & !AGE).abs_diff(address) <= distance)
    }

    /// Ages every block, and calls `look` with those that are due. It returns whether to keep the block.
    pub fn tick(&self, mut look: impl FnMut(usize) -> bool) {
        for slot in &self.slots {
            let held = slot.load(Relaxed);
            let age = held & AGE;
            if held != 0 {
                let keep = !(age < YOUNG || age.is_power_of_two()) || look(held & !AGE);
                let _ = slot.compare_exchange(held, if keep && age < OLDEST { held + 1 } else { 0 }, Relaxed, Relaxed);
            }
        }
    }
}
