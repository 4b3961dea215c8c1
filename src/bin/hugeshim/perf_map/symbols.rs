//! An ELF file's functions and code segments, at addresses counted from the file's first byte in memory.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use goblin::elf::sym::{STT_FUNC, STT_GNU_IFUNC};

use crate::host::elf;
use crate::report::TextCopy;
use crate::text;

pub struct Symbols {
    /// In order of address, without aliases.
    functions: Vec<(Range<u64>, String)>,
    pub segments: Vec<Segment>,
}

pub struct Segment {
    pub addresses: Range<u64>,
    pub file_offset: u64,
    pub executable: bool,
}

impl Symbols {
    pub fn read(path: &Path) -> Result<Self> {
        elf::with_parsed(path, |elf| {
            let first_byte =
                elf::loaded_segments(elf).next().map_or(0, |first| first.p_vaddr.wrapping_sub(first.p_offset));
            let span = |address: u64, size: u64| {
                let start = address.wrapping_sub(first_byte);
                start..start.saturating_add(size)
            };
            let (table, names) =
                if elf.syms.is_empty() { (&elf.dynsyms, &elf.dynstrtab) } else { (&elf.syms, &elf.strtab) };
            let mut functions: Vec<_> = table
                .iter()
                .filter(|sym| matches!(sym.st_type(), STT_FUNC | STT_GNU_IFUNC) && sym.st_shndx != 0 && sym.st_size > 0)
                .filter_map(|sym| Some((span(sym.st_value, sym.st_size), readable(names.get_at(sym.st_name)?))))
                .collect();
            functions.sort_by_key(|(addresses, _)| addresses.start);
            functions.dedup_by_key(|(addresses, _)| addresses.start);
            let segments = elf::loaded_segments(elf).map(|segment| Segment {
                addresses: span(segment.p_vaddr, segment.p_filesz),
                file_offset: segment.p_offset,
                executable: segment.is_executable(),
            });
            Self { functions, segments: segments.collect() }
        })
    }

    /// The map's lines for the functions, or the parts of them, that lie inside a copy.
    pub fn lines(&self, copy: &TextCopy) -> impl Iterator<Item = String> {
        self.functions.iter().filter_map(|(addresses, name)| {
            let start = copy.base.checked_add(addresses.start)?.max(copy.start);
            let end = copy.base.checked_add(addresses.end)?.min(copy.end);
            (start < end).then(|| format!("{start:x} {:x} {name}", end - start))
        })
    }
}

/// perf shows a map's names as they are. Like perf, this leaves out C++ parameters and Rust's hashes.
fn readable(symbol: &str) -> String {
    let cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        // A plain C name such as `f` would be read as a mangled type.
        cpp_demangle::Symbol::new(Some(symbol).filter(|name| name.starts_with("_Z"))?).ok()?.demangle(&options).ok()
    };
    let rust = || rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    text::printable(&rust().or_else(cpp).unwrap_or_else(|| symbol.into()))
}
