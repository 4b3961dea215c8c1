//! A live process's mappings, added up by kind and by what keeps them on small pages.

use std::collections::BTreeMap;

use procfs::process::{MMPermissions, MMapPath, MemoryMap, VmFlags};

use crate::host::{Thp, proc};
use crate::report::Usage;

#[derive(Default)]
pub struct Memory {
    pub anonymous: Usage,
    pub kinds: BTreeMap<String, Usage>,
    /// Resident memory on small pages, by cause. Amounts below one huge page are left out.
    pub small: BTreeMap<&'static str, u64>,
}

impl Memory {
    pub fn of(mappings: &[MemoryMap], thp: &Thp) -> Self {
        let code_files: Vec<_> = mappings.iter().filter(|m| is_executable(m)).map(|m| (m.dev, m.inode)).collect();
        let mut memory = Self::default();
        let mut previous = None;
        for mapping in mappings {
            memory.anonymous.bytes += proc::field(mapping, "Anonymous");
            memory.anonymous.huge_bytes += proc::field(mapping, "AnonHugePages");
            let in_program = |m: &MemoryMap| m.inode != 0 && code_files.contains(&(m.dev, m.inode));
            let after_data = previous.replace(mapping).is_some_and(|before| {
                in_program(before) && is_writable(before) && before.address.1 == mapping.address.0
            });
            let (kind, bytes) = (kind(mapping, in_program(mapping), after_data), proc::field(mapping, "Rss"));
            if bytes == 0 {
                continue;
            }
            let (usage, huge_bytes) = (memory.kinds.entry(kind.into()).or_default(), proc::huge_bytes(mapping));
            usage.bytes += bytes;
            usage.huge_bytes += huge_bytes;
            if let Some(cause) = why_small(mapping, kind, thp) {
                *memory.small.entry(cause).or_default() += bytes.saturating_sub(huge_bytes);
            }
        }
        memory.small.retain(|_, bytes| *bytes >= thp.huge_page_bytes);
        memory
    }
}

fn is_executable(mapping: &MemoryMap) -> bool {
    mapping.perms.contains(MMPermissions::EXECUTE)
}

fn is_writable(mapping: &MemoryMap) -> bool {
    mapping.perms.contains(MMPermissions::WRITE)
}

/// /proc cannot tell thread arenas and large malloc blocks from the program's own mappings, so all are `mmap`.
fn kind(mapping: &MemoryMap, in_program: bool, after_data: bool) -> &'static str {
    let is_shared = mapping.perms.contains(MMPermissions::SHARED);
    let in_memory = |path: &str| ["/dev/zero", "/dev/shm/", "/memfd:"].iter().any(|start| path.starts_with(start));
    match &mapping.pathname {
        MMapPath::Heap => "heap",
        MMapPath::Vsys(_) => "shm",
        MMapPath::Path(path) if is_shared && in_memory(&path.to_string_lossy()) => "shm",
        MMapPath::Path(_) if in_program && is_writable(mapping) => "data",
        MMapPath::Path(_) if in_program => "text",
        MMapPath::Path(_) => "file",
        MMapPath::Other(name) if name.starts_with("anon_shmem:") => "shm",
        MMapPath::Other(name) if name.starts_with("anon:") => "mmap",
        MMapPath::Anonymous if is_executable(mapping) => "text",
        MMapPath::Anonymous if after_data => "data",
        MMapPath::Anonymous => "mmap",
        _ => "other",
    }
}

fn why_small(mapping: &MemoryMap, kind: &str, thp: &Thp) -> Option<&'static str> {
    let ((start, end), huge, flags) = (mapping.address, thp.huge_page_bytes, mapping.extension.vm_flags);
    let has_whole_block = start.div_ceil(huge) < end / huge;
    let misaligned = mapping.inode != 0 && start % huge != mapping.offset % huge;
    // THPeligible is also set where only a smaller size is enabled.
    let mode = if kind == "shm" { &thp.shmem } else { &thp.mode };
    let is_unasked =
        proc::field(mapping, "THPeligible") == 1 && !matches!(mode.as_deref(), Some("madvise" | "advise" | "never"));
    match kind {
        "file" | "other" => None,
        "text" => (has_whole_block && misaligned).then_some("misaligned"),
        _ if flags.contains(VmFlags::NH) => Some("program"),
        _ if !has_whole_block => Some("layout"),
        _ if flags.contains(VmFlags::HG) || is_unasked => Some("not-collapsed"),
        _ => Some("not-advised"),
    }
}
