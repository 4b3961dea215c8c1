//! Finds copied text in a live process: anonymous code that lies inside a loaded file's code segment.

use anyhow::Result;
use procfs::process::{MMPermissions, MMapPath, MemoryMap, MemoryMaps, Process};

use super::Files;
use crate::host::proc;
use crate::report::TextCopy;

pub fn copies(process: &Process, files: &mut Files) -> Result<Vec<TextCopy>> {
    let mappings = proc::parse::<MemoryMaps>(process, "maps")?.0;
    let is_file = |mapping: &&MemoryMap| mapping.inode != 0;
    let mut copies = Vec::new();
    for (index, code) in mappings.iter().enumerate() {
        if code.inode == 0
            && code.perms == MMPermissions::READ | MMPermissions::EXECUTE | MMPermissions::PRIVATE
            && !matches!(code.pathname, MMapPath::Vdso | MMapPath::Vsyscall)
        {
            // What is left of the file is on one side of the copy, or on both.
            let neighbours = [mappings[..index].iter().rfind(is_file), mappings[index..].iter().find(is_file)];
            copies.extend(neighbours.into_iter().flatten().find_map(|file| copy_of(process.pid, code, file, files)));
        }
    }
    Ok(copies)
}

fn copy_of(pid: i32, code: &MemoryMap, file: &MemoryMap, files: &mut Files) -> Option<TextCopy> {
    let MMapPath::Path(path) = &file.pathname else { return None };
    // The path is the one that the process sees, perhaps in a container.
    let path = format!("/proc/{pid}/root{}", path.display());
    let segments = &files.symbols(&path).ok()?.segments;
    let (page, (start, end)) = (procfs::page_size(), code.address);
    let holds_the_copy = |&base: &u64| {
        segments.iter().filter(|segment| segment.executable).any(|segment| {
            let (first, last) =
                (base.saturating_add(segment.addresses.start), base.saturating_add(segment.addresses.end));
            first / page <= start / page && end / page <= last.div_ceil(page)
        })
    };
    // Two segments can share a page of the file, so a mapping is matched by its protection too.
    let is_code = file.perms.contains(MMPermissions::EXECUTE);
    let mut bases = segments.iter().filter(|segment| segment.executable == is_code).filter_map(|segment| {
        let length = segment.addresses.end - segment.addresses.start;
        let in_file = segment.file_offset / page * page..segment.file_offset.saturating_add(length);
        let address = segment.addresses.start.wrapping_sub(segment.file_offset).wrapping_add(file.offset);
        file.address.0.checked_sub(address).filter(|_| in_file.contains(&file.offset))
    });
    let base = bases.find(holds_the_copy)?;
    Some(TextCopy { start, end, path, base })
}
