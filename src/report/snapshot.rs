//! One reading of smaps, sorted into kinds of memory, with the promoter's reasons at that moment.

use crate::process::host;
use crate::promoter::{BOOKS, Entry, Source, Status};
use crate::sys::file;
use crate::sys::pages::{self, Inspector};
use crate::sys::parse::{self, Mapping};
use crate::units::Span;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Heap,
    Mmap,
    Pack,
    Commit,
    Data,
    Shm,
    Text,
    Other,
}

/// Blocks are looked at afresh only in proportion to the memory in use, or a giant sparse heap would take seconds.
const LEAST_LOOKS: usize = 1024;

/// In the order of [`Kind`].
pub const KIND_NAMES: [&str; 8] = ["heap", "mmap", "pack", "commit", "data", "shm", "text", "other"];

#[derive(Clone, Copy)]
pub struct Snapshot {
    pub resident: usize,
    pub anonymous: usize,
    pub anonymous_huge: usize,
    /// Resident bytes and huge bytes.
    pub kinds: [[usize; 2]; KIND_NAMES.len()],
    /// Bytes of blocks, in the order of [`Status::ALL`].
    pub statuses: [usize; Status::ALL.len()],
}

impl Snapshot {
    pub const EMPTY: Self = Self { resident: 0, anonymous: 0, anonymous_huge: 0, kinds: [[0; 2]; _], statuses: [0; _] };

    pub fn take(resident: usize) -> Self {
        let (mut snapshot, mut sorter) = (Self { resident, ..Self::EMPTY }, Sorter::default());
        let mut kind = Kind::Other;
        let _ = file::each_line(c"/proc/thread-self/smaps", &mut |line| {
            if let Some((mapping, name)) = parse::mapping(line) {
                kind = sorter.sort(mapping, name);
            } else if let Some([bytes, huge]) = snapshot.kinds.get_mut(kind as usize) {
                let value = |label| parse::labelled(line, label).unwrap_or(0);
                *bytes += value("Rss:");
                *huge += value("AnonHugePages:") + value("ShmemPmdMapped:") + value("FilePmdMapped:");
                snapshot.anonymous += value("Anonymous:");
                snapshot.anonymous_huge += value("AnonHugePages:");
            }
        });
        let (inspector, mut looks) = (Inspector::default(), LEAST_LOOKS + 4 * host::sizes().blocks_in(resident));
        for (_, block, entry) in BOOKS.table.iter_from(host::sizes(), 0) {
            let reason = current_reason(&inspector, &mut looks, block, entry);
            let position = Status::ALL.iter().position(|&status| status == reason);
            if let Some(bytes) = position.and_then(|position| snapshot.statuses.get_mut(position)) {
                *bytes += block.len();
            }
        }
        snapshot
    }
}

/// An entry gives the reason as of the scan's last look, which an empty bucket may have put off. A block that is dense
/// by now waits only for funds, and one that is not waits for density, whatever held it back at first.
fn current_reason(inspector: &Inspector, looks: &mut usize, block: Span, entry: Entry) -> Status {
    let sizes = host::sizes();
    let may_be_stale = matches!(entry.status, Status::Floor | Status::Density | Status::Cost) && BOOKS.was_past_floor();
    if !may_be_stale || entry.source == Source::Text {
        return entry.status;
    }
    let is_dense = || {
        let census = if entry.source == Source::Shm {
            pages::shared_census(sizes, block)
        } else {
            inspector.census(sizes, block)
        };
        census.is_some_and(|census| 4 * census.written >= 3 * sizes.pages_per_block())
    };
    *looks = looks.saturating_sub(1);
    match if *looks > 0 { is_dense() } else { entry.dense } {
        true if host::collapses() => Status::Cost,
        true => Status::Unsupported,
        false => Status::Density,
    }
}

/// Tells a mapping's kind from the table and from the mappings before it.
#[derive(Default)]
struct Sorter {
    /// The file of the latest executable mapping, and where that object has reached.
    object: usize,
    object_end: usize,
}

impl Sorter {
    fn sort(&mut self, mapping: Mapping, name: &[u8]) -> Kind {
        let Mapping { span, access: [_, write, execute, sharing], inode, .. } = mapping;
        let is_named = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let (follows_object, source) = (span.start == self.object_end, source_in(span));
        if execute == b'x' && inode != 0 {
            self.object = inode;
        }
        if inode != 0 && inode == self.object || source == Some(Source::Text) {
            self.object_end = span.end;
            return if write == b'w' { Kind::Data } else { Kind::Text };
        }
        match source {
            _ if sharing == b's' && is_named(&[b"/dev/zero", b"/SYSV", b"[anon_shmem"]) => Kind::Shm,
            _ if inode != 0 => Kind::Other,
            _ if name == b"[heap]" => Kind::Heap,
            Some(Source::Heap | Source::Chunk) => Kind::Heap,
            Some(Source::Mmap) => Kind::Mmap,
            Some(Source::Pack) => Kind::Pack,
            Some(Source::Commit) => Kind::Commit,
            Some(Source::Data) => Kind::Data,
            _ if follows_object && name.is_empty() => Kind::Data,
            _ => Kind::Other,
        }
    }
}

/// The source of most of the known blocks that start in `span`.
fn source_in(span: Span) -> Option<Source> {
    let mut counts = Source::ALL.map(|source| (0, source));
    BOOKS.table.each_in(host::sizes(), span, |block, entry| {
        if let Some((count, _)) = counts.get_mut(entry.source as usize) {
            *count += usize::from(span.contains(block.start));
        }
    });
    counts.into_iter().filter(|&(count, _)| count > 0).max_by_key(|&(count, _)| count).map(|(_, source)| source)
}
