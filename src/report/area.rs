//! One entry of smaps, and the kind of memory that it holds.

use super::subject::Subject;
use crate::policy::Kind as Source;
use crate::sys::parse::{self, Mapping};
use crate::units::KIB;

/// glibc and musl put a page or two below a thread's stack, or 64 KiB on AArch64.
const LONGEST_GUARD: usize = 64 * KIB;
const POOLED: &[u8] = b"/anon_hugepage";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Heap,
    Mmap,
    Pack,
    Commit,
    Data,
    Shm,
    Text,
    File,
    Other,
}

/// In the order of [`Kind`].
pub const KIND_NAMES: [&str; 9] = ["heap", "mmap", "pack", "commit", "data", "shm", "text", "file", "other"];

/// What a mapping's name says about it.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Name {
    Heap,
    Stack,
    /// Shared anonymous memory, or a SysV segment.
    Shared,
    /// A file that exists only in memory.
    MemoryFile,
    /// Private hugetlb memory.
    Pooled,
    /// The vDSO and the like.
    Kernel,
    #[default]
    Ordinary,
}

#[derive(Clone, Copy, Default)]
pub struct Area {
    pub mapping: Mapping,
    pub name: Name,
    pub resident: usize,
    pub huge: usize,
    pub anonymous: usize,
    pub anonymous_huge: usize,
    /// MADV_HUGEPAGE, and MADV_NOHUGEPAGE.
    pub is_advised: bool,
    pub is_forbidden: bool,
}

impl Area {
    /// The area that a line starts, if it is the first of an entry.
    pub fn starting_with(line: &[u8]) -> Option<Self> {
        let (mapping, name) = parse::mapping(line)?;
        let is_named = |prefixes: &[&[u8]]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_shared = mapping.access.ends_with(b"s");
        let name = match name {
            b"[heap]" => Name::Heap,
            b"[stack]" => Name::Stack,
            _ if is_shared && is_named(&[b"/dev/zero", b"/SYSV", b"[anon_shmem", POOLED]) => Name::Shared,
            _ if is_named(&[POOLED]) => Name::Pooled,
            _ if is_shared && is_named(&[b"/dev/shm/", b"/memfd:"]) => Name::MemoryFile,
            _ if is_named(&[b"["]) && !is_named(&[b"[anon:"]) => Name::Kernel,
            _ => Name::Ordinary,
        };
        Some(Self { mapping, name, ..Self::default() })
    }

    /// Takes in one of the entry's other lines.
    pub fn read(&mut self, line: &[u8]) {
        let value = |label| parse::labelled(line, label).unwrap_or(0);
        self.resident += value("Rss:");
        self.huge += value("AnonHugePages:") + value("ShmemPmdMapped:") + value("FilePmdMapped:");
        self.anonymous += value("Anonymous:");
        self.anonymous_huge += value("AnonHugePages:");
        // The kernel leaves hugetlb pages out of all the figures above.
        let pooled = value("Private_Hugetlb:") + value("Shared_Hugetlb:");
        (self.resident, self.huge) = (self.resident + pooled, self.huge + pooled);
        if self.name == Name::Pooled {
            (self.anonymous, self.anonymous_huge) = (self.anonymous + pooled, self.anonymous_huge + pooled);
        }
        for flag in line.strip_prefix(b"VmFlags:").unwrap_or_default().split(|&byte| byte == b' ') {
            self.is_advised |= flag == b"hg";
            self.is_forbidden |= flag == b"nh";
        }
    }

    /// Its resident bytes on small pages.
    pub fn missed(&self) -> usize {
        self.resident.saturating_sub(self.huge)
    }
}

/// Tells a mapping's kind from the table and from its neighbours.
#[derive(Default)]
pub struct Sorter {
    /// The file of the latest executable mapping, and where that object has reached.
    object: usize,
    object_end: usize,
    guard_end: usize,
}

impl Sorter {
    /// It also names a thread's stack, which smaps does not.
    pub fn sort(&mut self, area: &mut Area, next: Mapping, subject: &Subject) -> Kind {
        let Mapping { span, access, inode, .. } = area.mapping;
        let (follows_object, follows_guard) = (span.start == self.object_end, span.start == self.guard_end);
        let source = subject.main_kind(span);
        if inode == 0 && access == *b"---p" && span.len() <= LONGEST_GUARD {
            self.guard_end = span.end;
        }
        // An object's headers come before its code.
        let is_code = |it: Mapping| it.inode == inode && it.access.contains(&b'x');
        if inode != 0 && (is_code(area.mapping) || is_code(next)) {
            self.object = inode;
        }
        if inode != 0 && inode == self.object || source == Some(Source::Text) {
            self.object_end = span.end;
            return if access.contains(&b'w') { Kind::Data } else { Kind::Text };
        }
        match (area.name, source) {
            (Name::Shared | Name::MemoryFile, _) => Kind::Shm,
            (Name::Stack | Name::Kernel, _) => Kind::Other,
            _ if inode != 0 && area.name != Name::Pooled => Kind::File,
            (Name::Heap, _) | (_, Some(Source::Heap | Source::Chunk)) => Kind::Heap,
            (_, Some(Source::Pack)) => Kind::Pack,
            (_, Some(Source::Commit)) => Kind::Commit,
            (_, Some(Source::Data)) => Kind::Data,
            (_, None) if follows_object => Kind::Data,
            (_, None) if follows_guard && area.mapping.is_anonymous() => {
                area.name = Name::Stack;
                Kind::Other
            }
            _ => Kind::Mmap,
        }
    }
}
