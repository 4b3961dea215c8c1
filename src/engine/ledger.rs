//! The ledger (`HUGESHIM_LEDGER`): a 4 KiB file in which a process tells the next one how large its executable gets,
//! and that the tree is at work.
//!
//! It is advice only, and has no lock. The first entry is shared, and executables hash to the others. Each has a
//! checksum, so one that is torn or foreign counts as empty. The file is never created, and never mapped, since someone
//! could cut it short.

use crate::policy::History;
use crate::process::{config, host};
use crate::sys::file::File;
use crate::sys::task;
use crate::units::{KIB, MIB, SECOND};

const SIZE: usize = 4 * KIB;
const SLOT: usize = 64;
/// The shared entry's tag.
const MAGIC: u32 = u32::from_le_bytes(*b"hsl1");
/// How long entries hold, in seconds. Free pages go cold within a few. An executable's size lasts, and its file may not.
const LIVES: [u32; 2] = [2, 3600];

/// A tag, the time, the peak in KiB, and the checksum.
type Entry = [[u8; 4]; 4];

/// FNV-1a.
fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

fn seal(words: [u32; 3]) -> Entry {
    let body @ [tag, seconds, peak] = words.map(u32::to_le_bytes);
    [tag, seconds, peak, hash(body.as_flattened()).to_le_bytes()]
}

/// The peak, if the entry is whole, has this tag and is young enough.
fn unseal(entry: Entry, tag: u32, now: u32, life: u32) -> Option<usize> {
    let [_, seconds, peak, _] = entry.map(u32::from_le_bytes);
    (entry == seal([tag, seconds, peak]) && now.abs_diff(seconds) <= life).then_some(peak as usize * KIB)
}

struct Ledger {
    file: File,
    executable: u32,
    now: u32,
    history: History,
}

fn offset(executable: u32) -> usize {
    SLOT * (1 + executable as usize % (SIZE / SLOT - 1))
}

fn open() -> Option<Ledger> {
    let path = config::LEDGER.try_lock().filter(|path| !path.bytes().is_empty() && !host::is_confined())?;
    let (file, executable) = (File::update(path.whole()?).ok()?, hash(config::executable()));
    let [mut shared, mut own] = [Entry::default(); 2];
    file.read_at(0, shared.as_flattened_mut()).ok()?;
    file.read_at(offset(executable), own.as_flattened_mut()).ok()?;
    let is_ledger = shared[0] == MAGIC.to_le_bytes() || shared == Entry::default();
    if !is_ledger || file.read_at(SIZE - 1, &mut [0; 2]) != Ok(1) {
        return None;
    }
    let now = (task::wall_time() / SECOND) as u32;
    let peak = unseal(own, executable, now, LIVES[1]);
    let is_series = peak.is_some() && unseal(shared, MAGIC, now, LIVES[0]).is_some();
    Some(Ledger { file, executable, now, history: History { peak: peak.unwrap_or(0), is_series } })
}

pub fn read() -> History {
    open().map(|ledger| ledger.history).unwrap_or_default()
}

pub fn write(peak: usize) {
    let Some(Ledger { file, executable, now, history }) = open() else { return };
    // Writing past `ulimit -f` would raise SIGXFSZ.
    if task::limit(libc::RLIMIT_FSIZE).is_ok_and(|[most, _]| most >= SIZE) {
        // One small run resets the peak, and it takes two large ones to pass the default floor.
        let peak = u32::try_from(peak.min(2 * history.peak + 3 * MIB) / KIB).unwrap_or(u32::MAX);
        file.write_at(0, seal([MAGIC, now, 0]).as_flattened());
        file.write_at(offset(executable), seal([executable, now, peak]).as_flattened());
    }
}

#[test]
fn an_entry_comes_back_only_whole_young_and_to_its_executable() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let [old, new] = [(); 2].map(|()| [77, random.u32(1000..1010), random.u32(..)]);
        assert_eq!(unseal(seal(new), 77, 1010, 10), Some(new[2] as usize * KIB));
        assert_eq!((unseal(seal(new), 78, 1010, 10), unseal(seal(new), 77, 1021, 10)), (None, None));
        for written in 0..=16 {
            let mut torn = seal(old);
            torn.as_flattened_mut()[..written].copy_from_slice(&seal(new).as_flattened()[..written]);
            assert!(unseal(torn, 77, 1010, 10).is_none_or(|peak| [old[2], new[2]].contains(&((peak / KIB) as u32))));
        }
    }
}
