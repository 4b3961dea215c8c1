//! Finds a replacement allocator to preload.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use goblin::elf::Elf;
use goblin::elf::header::ET_DYN;
use goblin::elf::section_header::SHN_UNDEF;

use crate::library;

/// The allocators known by name, each with its Debian package.
const KNOWN: [(&str, &str); 2] = [("mimalloc", "libmimalloc2.0"), ("jemalloc", "libjemalloc2")];

/// A shared library that this host can load and that exports `malloc`.
pub struct Allocator {
    /// Absolute, and fit for `LD_PRELOAD`.
    pub path: PathBuf,
    /// It finds other libraries through `$ORIGIN`, so it must be loaded by its own path and not through a link.
    pub needs_origin: bool,
}

/// Whether it is the one that the launcher carries.
pub fn is_carried(wanted: &OsStr) -> bool {
    wanted.as_bytes().trim_ascii().eq_ignore_ascii_case(b"mimalloc")
}

/// Finds one on this host. It takes `mimalloc`, `jemalloc` or a path.
pub fn find(wanted: &OsStr) -> Result<Allocator> {
    let trimmed = wanted.to_str().unwrap_or_default().trim();
    let Some((name, package)) = KNOWN.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(trimmed)) else {
        ensure!(Path::new(wanted).exists(), "the allocator {wanted:?} is not mimalloc, jemalloc or an existing file");
        return inspect(wanted.as_ref());
    };
    let mut first_refusal = None;
    for file in library_folders().iter().flat_map(|folder| versions(folder, name)) {
        match inspect(&file) {
            Ok(allocator) => return Ok(allocator),
            Err(error) => first_refusal = first_refusal.or(Some(error)),
        }
    }
    first_refusal.map_or(Ok(None), Err)?.with_context(|| {
        format!("{name} is not installed; install it (Debian's package is {package}) or give the library's path")
    })
}

fn library_folders() -> Vec<PathBuf> {
    let own = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let system = ["/usr/local/lib64", "/usr/local/lib", &multiarch, "/usr/lib64", "/usr/lib"];
    env::split_paths(&own).filter(|folder| folder.is_absolute()).chain(system.map(PathBuf::from)).collect()
}

/// `libNAME.so.N` with the highest N first, then `libNAME.so`.
fn versions(folder: &Path, name: &str) -> Vec<PathBuf> {
    let suffixes = (1..=9).rev().map(|major| format!(".{major}")).chain([String::new()]);
    suffixes.map(|suffix| folder.join(format!("lib{name}.so{suffix}"))).filter(|file| file.exists()).collect()
}

fn inspect(file: &Path) -> Result<Allocator> {
    let check = || {
        let path = path::absolute(file)?;
        library::check_spelling(&path)?;
        ensure!(!library::is_shim(&path), "it is the shim itself");
        ensure!(path.is_file(), "it is not a regular file");
        let bytes = fs::read(&path)?;
        let elf = Elf::parse(&bytes).ok().filter(|elf| elf.header.e_type == ET_DYN && elf.is_lib);
        let elf = elf.context("it is not a shared library")?;
        let ours = Elf::parse_header(library::BYTES)?;
        ensure!(elf.header.e_machine == ours.e_machine, "it is built for another architecture");
        let mut defined = elf.dynsyms.iter().filter(|symbol| symbol.st_shndx != SHN_UNDEF as usize);
        ensure!(
            defined.any(|symbol| elf.dynstrtab.get_at(symbol.st_name) == Some("malloc")),
            "it does not export malloc, so preloading it would do nothing"
        );
        let needs_origin = elf.rpaths.iter().chain(&elf.runpaths).any(|folder| folder.contains("ORIGIN"));
        Ok(Allocator { path, needs_origin })
    };
    check().with_context(|| format!("cannot use {file:?} as an allocator"))
}
