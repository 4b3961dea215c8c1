//! One reading of smaps, sorted into kinds of memory, with the policy's reasons at that moment.

use super::reasons::Reasons;
use crate::engine;
use crate::policy::Kind as Source;
use crate::sys::file;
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

/// In the order of [`Kind`].
pub const KIND_NAMES: [&str; 8] = ["heap", "mmap", "pack", "commit", "data", "shm", "text", "other"];

#[derive(Clone, Copy)]
pub struct Snapshot {
    pub resident: usize,
    pub anonymous: usize,
    pub anonymous_huge: usize,
    /// Resident bytes and huge bytes.
    pub kinds: [[usize; 2]; KIND_NAMES.len()],
    pub reasons: Reasons,
}

impl Snapshot {
    pub const EMPTY: Self =
        Self { resident: 0, anonymous: 0, anonymous_huge: 0, kinds: [[0; 2]; _], reasons: Reasons::NONE };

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
        Self { reasons: Reasons::take(resident), ..snapshot }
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

/// The kind that the table gives most of `span`.
fn source_in(span: Span) -> Option<Source> {
    let bytes =
        engine::inspect(|policy, _| Source::ALL.map(|kind| (policy.regions.bytes(span, |it| it.kind == kind), kind)))?;
    bytes.into_iter().filter(|&(bytes, _)| bytes > 0).max_by_key(|&(bytes, _)| bytes).map(|(_, kind)| kind)
}
