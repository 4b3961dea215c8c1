//! Reads the card that the library keeps in a live process. It is found in memory, so the library's file may be in
//! another mount namespace, or may have been replaced since.

use std::fs::File;
use std::os::unix::fs::FileExt;

use hugeshim::Live;
use procfs::ProcError;
use procfs::process::{MMPermissions, MemoryMap, Process};

use crate::cause::Cause;
use crate::host::proc;

/// The library's .data is one page, of at most this size.
const LONGEST_DATA: u64 = 64 << 10;

/// Why a process that has the library does not tell its reasons.
pub enum Silence {
    /// Reading memory takes the right to trace, which Yama can deny even to the owner.
    NoAccess,
    OtherRelease,
    /// It is just starting or ending.
    Passing,
}

impl Silence {
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::NoAccess => Some(Cause::named("no-access")),
            Self::OtherRelease => Some(Cause::named("other-release")),
            Self::Passing => None,
        }
    }
}

pub struct Card {
    /// It stays tied to one address space, so nothing reaches a program that the process later runs.
    pub memory: File,
    bytes: Vec<u8>,
}

impl Card {
    pub fn find(memory: File, mappings: &[MemoryMap]) -> Result<Self, Silence> {
        let mut silence = Silence::Passing;
        for mapping in mappings.iter().filter(|it| proc::is_shim(it) && it.perms.contains(MMPermissions::WRITE)) {
            let (start, end) = mapping.address;
            let mut data = vec![0; (end - start).min(LONGEST_DATA) as usize];
            memory.read_exact_at(&mut data, start).map_err(|_| Silence::Passing)?;
            if let Some(card) = Live::card_in(&data) {
                return Ok(Self { memory, bytes: card.into() });
            }
            silence = Silence::OtherRelease;
        }
        Err(silence)
    }

    pub fn read(&self) -> Option<Live> {
        Live::read(&self.bytes, procfs::page_size() as usize, &reader(Some(&self.memory)))
    }
}

pub fn read(process: &Process, mappings: &[MemoryMap]) -> Result<Live, Silence> {
    let memory = process.mem().map_err(|error| match error {
        ProcError::PermissionDenied(_) => Silence::NoAccess,
        _ => Silence::Passing,
    })?;
    Card::find(memory, mappings)?.read().ok_or(Silence::Passing)
}

pub fn reader(file: Option<&File>) -> impl Fn(usize, &mut [u8]) -> Option<()> {
    move |offset, into| file?.read_exact_at(into, offset as u64).ok()
}
