//! What an ELF file says about how it will run. Nothing here executes it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use goblin::elf::header::{EM_AARCH64, EM_LOONGARCH, EM_PPC64, EM_RISCV, EM_S390, EM_X86_64, ET_DYN, ET_EXEC};
use goblin::elf::program_header::PT_LOAD;
use goblin::elf::{Elf, ProgramHeader, Sym};
use serde::Serialize;

use crate::text;

/// A part of a library's name, a symbol that the allocator defines, and the allocator.
const ALLOCATORS: &[(&str, &[&str])] = &[
    ("jemalloc", &["mallctl", "je_mallctl", "_rjem_mallctl", "_rjem_malloc"]),
    ("tcmalloc", &["tc_malloc", "TCMallocInternalMalloc"]),
    ("mimalloc", &["mi_malloc"]),
    ("snmalloc", &["sn_malloc"]),
    ("tbbmalloc_proxy", &[]),
    ("hardened_malloc", &[]),
];
/// Each has a runtime called `libNAME` or `libclang_rt.NAME` that defines `__NAME_init`.
const SANITIZERS: &[&str] = &["asan", "hwasan", "tsan", "msan", "lsan"];

#[derive(Clone, Debug, Serialize)]
pub struct Binary {
    pub bits: u8,
    /// Whether it is built for this CPU.
    pub native: bool,
    pub linkage: Linkage,
    /// Whether it defines `malloc` for other files to use.
    pub exports_malloc: bool,
    pub allocator: Option<&'static str>,
    pub sanitizer: Option<&'static str>,
    pub go: bool,
    pub text: Text,
    #[serde(skip)]
    pub needed: Vec<String>,
    /// `DT_RPATH` and `DT_RUNPATH`.
    #[serde(skip)]
    pub search_path: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Linkage {
    Glibc,
    Musl,
    OtherLibc,
    Static,
    Library,
}

/// Code and read-only data.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Text {
    pub bytes: u64,
    /// The whole huge pages that can be mapped from the file.
    pub collapsible_bytes: u64,
    /// Whether a segment is large enough for a huge page, but not aligned for one.
    pub misaligned: bool,
}

/// Opens a regular file. Opening a FIFO would block, and a device may never end.
pub fn open(path: &Path) -> Result<File> {
    let opened = || {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        Ok(File::open(path)?)
    };
    opened().with_context(|| format!("cannot read {}", text::path(path)))
}

/// Parses the file and hands it to `inspect`.
pub fn with_parsed<T>(path: &Path, inspect: impl FnOnce(&Elf) -> T) -> Result<T> {
    let (mut file, mut bytes) = (open(path)?, Vec::new());
    file.by_ref().take(4).read_to_end(&mut bytes)?;
    ensure!(bytes == b"\x7fELF", "{} is not an ELF file", text::path(path));
    file.read_to_end(&mut bytes)?;
    Ok(inspect(&Elf::parse(&bytes).with_context(|| format!("{} is a damaged ELF file", text::path(path)))?))
}

pub fn loaded_segments<'a>(elf: &'a Elf) -> impl Iterator<Item = &'a ProgramHeader> {
    elf.program_headers.iter().filter(|segment| segment.p_type == PT_LOAD)
}

/// The allocator that a shared library's file name stands for.
pub fn allocator_named(library: &str) -> Option<&'static str> {
    ALLOCATORS.iter().map(|&(name, _)| name).find(|name| library.starts_with(&format!("lib{name}")))
}

/// The sanitizer that a shared library's file name stands for.
pub fn sanitizer_named(library: &str) -> Option<&'static str> {
    let name = library.strip_prefix("libclang_rt.").or_else(|| library.strip_prefix("lib"))?;
    SANITIZERS.iter().copied().find(|&sanitizer| name.split(['.', '-']).next() == Some(sanitizer))
}

impl Binary {
    pub fn inspect(path: &Path, huge_page_bytes: u64) -> Result<Self> {
        with_parsed(path, |elf| {
            let runnable = matches!(elf.header.e_type, ET_EXEC | ET_DYN);
            ensure!(runnable, "{} is an object or core file, not a program or a library", text::path(path));
            Ok(Self::of(elf, huge_page_bytes))
        })?
    }

    fn of(elf: &Elf, huge_page_bytes: u64) -> Self {
        let dynamic = || elf.dynsyms.iter().filter_map(|sym| Some((elf.dynstrtab.get_at(sym.st_name)?, sym)));
        let all = || dynamic().chain(elf.syms.iter().filter_map(|sym| Some((elf.strtab.get_at(sym.st_name)?, sym))));
        let is_defined = |sym: &Sym| sym.st_shndx != 0;
        let linkage = linkage(elf);
        let exports_malloc = dynamic().any(|(name, sym)| name == "malloc" && is_defined(&sym));

        let (mut allocator, mut sanitizer) = (None, None);
        for (name, _) in all().filter(|(_, sym)| is_defined(sym)) {
            allocator = allocator.or_else(|| ALLOCATORS.iter().find(|(_, marks)| marks.contains(&name)).map(|a| a.0));
            let runtime = name.strip_prefix("__").and_then(|name| name.strip_suffix("_init"));
            sanitizer = sanitizer.or_else(|| SANITIZERS.iter().copied().find(|&known| runtime == Some(known)));
        }
        let sanitizer = sanitizer.or_else(|| elf.libraries.iter().find_map(|library| sanitizer_named(library)));
        let allocator = allocator
            .or_else(|| elf.libraries.iter().find_map(|library| allocator_named(library)))
            .or((exports_malloc && sanitizer.is_none() && !elf.soname.is_some_and(is_glibc))
                .then_some("an unknown allocator"));
        let mut sections = elf.section_headers.iter().filter_map(|section| elf.shdr_strtab.get_at(section.sh_name));
        let search_path = elf.rpaths.iter().chain(&elf.runpaths).flat_map(|list| list.split(':'));
        Self {
            bits: if elf.is_64 { 64 } else { 32 },
            native: is_native(elf.header.e_machine),
            linkage,
            exports_malloc,
            allocator,
            sanitizer,
            go: sections.any(|name| matches!(name, ".go.buildinfo" | ".note.go.buildid")),
            text: Text::of(elf, linkage, huge_page_bytes),
            needed: elf.libraries.iter().map(|&name| name.into()).collect(),
            search_path: search_path.map(Into::into).collect(),
        }
    }
}

fn is_glibc(library: &str) -> bool {
    library.starts_with("libc.so.6")
}

fn linkage(elf: &Elf) -> Linkage {
    let needs_glibc = elf.libraries.iter().copied().any(is_glibc);
    match elf.interpreter {
        Some(loader) if loader.contains("ld-musl") => Linkage::Musl,
        Some(loader) if needs_glibc || loader.contains("ld-linux") || loader.contains("ld64.so") => Linkage::Glibc,
        Some(_) => Linkage::OtherLibc,
        None if elf.is_lib => Linkage::Library,
        None => Linkage::Static,
    }
}

fn is_native(machine: u16) -> bool {
    let ours = match std::env::consts::ARCH {
        "x86_64" => EM_X86_64,
        "aarch64" => EM_AARCH64,
        "powerpc64" => EM_PPC64,
        "riscv64" => EM_RISCV,
        "s390x" => EM_S390,
        "loongarch64" => EM_LOONGARCH,
        _ => return true,
    };
    machine == ours
}

impl Text {
    fn of(elf: &Elf, linkage: Linkage, huge: u64) -> Self {
        // The kernel puts a PIE at any multiple of its alignment, but aligns a large mapping that the loader makes.
        let base_is_aligned = elf.header.e_type == ET_EXEC
            || linkage == Linkage::Library
            || loaded_segments(elf).any(|segment| segment.p_align >= huge);
        let mut text = Self::default();
        for segment in loaded_segments(elf).filter(|segment| !segment.is_write()) {
            text.bytes = text.bytes.saturating_add(segment.p_filesz);
            if base_is_aligned && segment.p_vaddr % huge == segment.p_offset % huge {
                let (first, end) =
                    (segment.p_vaddr.div_ceil(huge), segment.p_vaddr.saturating_add(segment.p_filesz) / huge);
                text.collapsible_bytes = text.collapsible_bytes.saturating_add(end.saturating_sub(first) * huge);
            } else {
                text.misaligned |= segment.p_filesz >= huge;
            }
        }
        text
    }
}
