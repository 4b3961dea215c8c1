//! The ledger's layout: 64 entries of sixteen 32-bit words. The first is shared, and executables hash to the others.
//! An entry starts with a tag and the time, and ends with a checksum.

use crate::policy::params::MOST_SAVED;
use crate::policy::{History, Price, Prices};
use crate::units::{KIB, MIB, MILLISECOND, Nanos};

pub const SIZE: usize = 4 * KIB;
pub const ENTRY: usize = 64;
/// The shared entry's tag, which also names the layout.
const MAGIC: u32 = u32::from_le_bytes(*b"hsl1");
/// How long entries hold, in seconds. Free pages go cold within a few. An executable's habits last, and its file may not.
const LIVES: [u32; 2] = [2, 3600];

type Words = [u32; 13];

/// FNV-1a.
pub fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

pub fn offset(executable: u32) -> usize {
    ENTRY * (1 + executable as usize % (SIZE / ENTRY - 1))
}

/// Whether a file that starts so may be written: it is new, or a ledger.
pub fn may_be_ours(shared: &[u8; ENTRY]) -> bool {
    shared.starts_with(&MAGIC.to_le_bytes()) || *shared == [0; ENTRY]
}

/// What the ledger holds after a run. `run.savings` is its change to the account.
pub fn merge(old: History, run: History) -> History {
    // One small run resets the peak, and it takes two large ones to pass the default floor.
    let peak = run.peak.min(2 * old.peak + 3 * MIB);
    History { savings: (old.savings + run.savings).clamp(-MOST_SAVED, MOST_SAVED), cpu: old.cpu + run.cpu, peak, ..run }
}

/// Who reads or writes, and when.
#[derive(Clone, Copy)]
pub struct Stamped {
    pub executable: u32,
    pub seconds: u32,
}

impl Stamped {
    fn seal(self, tag: u32, words: Words) -> [u8; ENTRY] {
        let mut entry = [0; ENTRY];
        let values = [tag, self.seconds].into_iter().chain(words);
        entry.as_chunks_mut().0.iter_mut().zip(values).for_each(|(bytes, value)| *bytes = value.to_le_bytes());
        if let Some((body, sum)) = entry.split_last_chunk_mut() {
            *sum = hash(body).to_le_bytes();
        }
        entry
    }

    fn unseal(self, entry: &[u8; ENTRY], tag: u32, life: u32) -> Option<Words> {
        let (body, sum) = entry.split_last_chunk()?;
        let mut values = body.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes));
        let is_valid = hash(body).to_le_bytes() == *sum && values.next()? == tag;
        (is_valid && self.seconds.abs_diff(values.next()?) <= life)
            .then(|| [(); _].map(|()| values.next().unwrap_or(0)))
    }

    pub fn encode(self, history: &History) -> [[u8; ENTRY]; 2] {
        let time = |time: Nanos| time.clamp(i32::MIN.into(), i32::MAX.into()) as u32;
        let size = |size: usize| u32::try_from(size / KIB).unwrap_or(u32::MAX);
        let price = |price: Price| [time(price.last), time(price.best), size(price.passed), price.misses];
        let Prices { huge, batch, per_fault } = history.prices;
        let mut shared = [time(history.savings), time(per_fault)].into_iter().chain(price(huge)).chain(price(batch));
        let densities = history.densities.map(|density| density as u32);
        let mut own = [size(history.peak), time(history.cpu / MILLISECOND)].into_iter().chain(densities);
        let words = |values: &mut dyn Iterator<Item = u32>| [(); _].map(|()| values.next().unwrap_or(0));
        [self.seal(MAGIC, words(&mut shared)), self.seal(self.executable, words(&mut own))]
    }

    pub fn decode(self, [shared, own]: &[[u8; ENTRY]; 2]) -> History {
        let (time, size) = (|word: u32| Nanos::from(word as i32), |word: u32| word as usize * KIB);
        let price = |[last, best, passed, misses]: [u32; 4]| Price {
            last: time(last).max(0),
            best: time(best).max(0),
            passed: size(passed),
            misses,
        };
        let [savings, per_fault, a, b, c, d, e, f, g, h, ..] = self.unseal(shared, MAGIC, LIVES[0]).unwrap_or_default();
        let [peak, cpu, densities @ .., _, _, _] = self.unseal(own, self.executable, LIVES[1]).unwrap_or_default();
        History {
            is_kept: false,
            prices: Prices { huge: price([a, b, c, d]), batch: price([e, f, g, h]), per_fault: time(per_fault) },
            savings: time(savings),
            peak: size(peak),
            cpu: time(cpu).max(0) * MILLISECOND,
            densities: densities.map(|density| density as usize),
        }
    }
}

#[cfg(test)]
mod tests;
