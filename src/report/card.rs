//! The card: where `hugeshim status` finds what a report would say. It reads the process's memory, and the process
//! does nothing for it but fill in the card as it loads.

use core::mem::offset_of;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize};

use super::subject::Choices;
use crate::engine::board::{IS_SWITCHED_OFF, NOTES, Notes};
use crate::policy::Region;
use crate::process::{self, config, host};
use crate::settings::program_name;
use crate::sys::pool_tally;

/// Raise it when a release changes the meaning of anything that the card leads to: the order of an enum's variants, a
/// structure's fields, or the notes.
const VERSION: u8 = 2;

/// It starts the card. The compiler chooses the layout of a region, so that is part of the format.
pub const HEADER: [[u8; 8]; 3] = [
    *b"hugeshim",
    [VERSION, b'c', b'a', b'r', b'd', 0, 0, 0],
    [
        size_of::<Region>() as u8,
        offset_of!(Region, span.start) as u8,
        offset_of!(Region, span.end) as u8,
        offset_of!(Region, kind) as u8,
        offset_of!(Region, state) as u8,
        offset_of!(Region, advice) as u8,
        offset_of!(Region, refusal) as u8,
        offset_of!(Region, forked) as u8,
    ],
];

#[repr(C)]
pub struct Card {
    header: [[u8; 8]; 3],
    pub state: &'static AtomicU8,
    pub facts: &'static AtomicU32,
    pub huge: &'static AtomicUsize,
    pub notes: &'static Notes,
    pub is_switched_off: &'static AtomicU8,
    /// The address of the pool's tally, or 0.
    pub pool_tally: AtomicUsize,
    pub choices: AtomicUsize,
    pub floor: AtomicUsize,
    /// As the program was started, since servers rewrite their titles. Zeroes follow it.
    pub program: [AtomicU8; 256],
}

/// Its initial value puts it in .data, with the few other variables that every process writes.
#[used]
static CARD: Card = Card {
    header: HEADER,
    state: &process::STATE,
    facts: &host::FACTS,
    huge: &host::HUGE,
    notes: &NOTES,
    is_switched_off: &IS_SWITCHED_OFF,
    pool_tally: AtomicUsize::new(0),
    choices: AtomicUsize::new(0),
    floor: AtomicUsize::new(0),
    program: [const { AtomicU8::new(0) }; _],
};

/// Call it once the settings have been read.
#[inline(always)]
pub fn fill_in() {
    // Nothing in this process reads the card, so the compiler would drop the stores.
    let (card, config) = (core::hint::black_box(&CARD), config::get());
    card.choices.store(Choices::of(config).0, Relaxed);
    card.pool_tally.store(pool_tally::find().map_or(0, |tally| core::ptr::from_ref(tally).addr()), Relaxed);
    card.floor.store(config.settings.floor, Relaxed);
    for (slot, &byte) in card.program.iter().zip(program_name(config::argv0())).take(255) {
        slot.store(byte, Relaxed);
    }
}
