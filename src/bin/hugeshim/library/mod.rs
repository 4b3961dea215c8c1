//! The embedded `libhugeshim.so`, the pool's object and mimalloc, and where on disk the loader finds them.

mod platform;
mod tree;
mod trust;

use std::env;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use nix::unistd::geteuid;

use tree::Tree;
pub use trust::check_spelling;

pub const FILE_NAME: &str = "libhugeshim.so";
pub static BYTES: &[u8] = include_bytes!(env!("LIBHUGESHIM_SO"));
const POOL_NAME: &str = "libhugeshim-pool.so";
static POOL_BYTES: &[u8] = include_bytes!(env!("LIBHUGESHIM_POOL_SO"));
/// Root's cache. Unlike root's home, it stays readable to children that change user.
const SYSTEM_CACHE: &str = "/var/cache/hugeshim";

macro_rules! from_mimalloc {
    ($name:literal) => {
        include_bytes!(concat!(env!("MIMALLOC_BUILD"), "/", $name))
    };
}

/// The libraries that the launcher carries. They share a folder, and each is extracted only when it is wanted.
#[derive(Clone, Copy)]
pub enum Carried {
    Shim,
    /// It serves hugetlb pools, and goes just before the shim.
    Pool,
    Mimalloc,
    /// The mimalloc that does nothing until the shim starts it.
    Standby,
}

impl Carried {
    fn file(self) -> (&'static str, &'static [u8]) {
        match self {
            Self::Shim => (FILE_NAME, BYTES),
            Self::Pool => (POOL_NAME, POOL_BYTES),
            Self::Mimalloc => ("libmimalloc.so.3", from_mimalloc!("libmimalloc.so.3")),
            Self::Standby => ("libhugeshim-standby.so", from_mimalloc!("libhugeshim-standby.so")),
        }
    }

    fn tree(self) -> Tree {
        let (name, bytes) = self.file();
        let tree = Tree::holding(name.as_ref(), bytes);
        match self {
            Self::Shim | Self::Pool => tree,
            Self::Mimalloc | Self::Standby => tree.with("LICENSE.mimalloc", from_mimalloc!("LICENSE")),
        }
    }
}

/// An intact copy of a library.
pub struct Library {
    folder: PathBuf,
    name: &'static str,
}

impl Library {
    /// Finds or extracts the library: under `chosen` if given, and otherwise in the default place.
    pub fn locate(which: Carried, chosen: Option<&Path>) -> Result<Self> {
        let tree = which.tree();
        let existing = || [installed(), inherited()].into_iter().flatten().find_map(|folder| tree.find(&folder).ok());
        let folder = match chosen.is_none().then(existing).flatten() {
            Some(folder) => folder,
            None => extract(&tree, &format!("{}-{}", env!("CARGO_PKG_VERSION"), digest(&[BYTES, POOL_BYTES])), chosen)?,
        };
        Ok(Self { folder, name: which.file().0 })
    }

    /// The file itself. 32-bit programs complain about it, and musl programs fail on it.
    pub fn plain_path(&self) -> PathBuf {
        self.folder.join(self.name)
    }

    /// The entry for `LD_PRELOAD`, which only the programs that can load the library resolve to it.
    pub fn preload_path(&self) -> PathBuf {
        self.folder.join(platform::TOKEN).join(self.name)
    }
}

/// An entry for `LD_PRELOAD` that hides someone else's library from 32-bit and musl programs, as ours is hidden.
pub fn preload_path_for(file: &Path, chosen: Option<&Path>) -> Result<PathBuf> {
    let name = file.file_name().context("the library has no file name")?;
    let folder = format!("link-{}", digest(&[file.as_os_str().as_bytes()]));
    Ok(extract(&Tree::linking(name, file), &folder, chosen)?.join(platform::TOKEN).join(name))
}

/// Whether an entry of `LD_PRELOAD` is some copy or version of this library.
pub fn is_shim(entry: &Path) -> bool {
    entry.file_name() == Some(OsStr::new(FILE_NAME))
}

/// The same, for the pool's object.
pub fn is_pool(entry: &Path) -> bool {
    entry.file_name() == Some(OsStr::new(POOL_NAME))
}

/// The entries of an `LD_PRELOAD` value, split as the loader splits them.
pub fn preload_entries(list: &OsStr) -> impl Iterator<Item = &Path> {
    let entries = list.as_bytes().split(|byte| b" :".contains(byte)).filter(|entry| !entry.is_empty());
    entries.map(|entry| Path::new(OsStr::from_bytes(entry)))
}

/// Where a package puts the library: `PREFIX/lib/hugeshim` beside `PREFIX/bin/hugeshim`.
fn installed() -> Option<PathBuf> {
    Some(env::current_exe().ok()?.parent()?.parent()?.join("lib/hugeshim"))
}

/// The copy that an outer launcher chose. A nested one may have no home to extract another into.
fn inherited() -> Option<PathBuf> {
    let list = env::var_os("LD_PRELOAD")?;
    let folder = preload_entries(&list).find(|entry| is_shim(entry))?.parent()?;
    Some(if folder.ends_with(platform::TOKEN) { folder.parent()? } else { folder }.to_owned())
}

fn extract(tree: &Tree, name: &str, chosen: Option<&Path>) -> Result<PathBuf> {
    let write_under =
        |place: &Path| tree.write(&place.join(name)).with_context(|| format!("cannot keep the library in {place:?}"));
    let written = match chosen {
        Some(place) => write_under(place),
        // Under fakeroot, or in a user namespace, root is not allowed into the system's cache.
        None if geteuid().is_root() => write_under(SYSTEM_CACHE.as_ref()).or_else(|_| write_under(&user_cache()?)),
        None => user_cache().and_then(|place| write_under(&place)),
    };
    written.map_err(|error| anyhow!("{error:#}\nChoose another folder with --lib-dir or HUGESHIM_LIB_DIR."))
}

fn user_cache() -> Result<PathBuf> {
    let absolute = |path: &PathBuf| path.is_absolute();
    let configured = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(absolute);
    let cache = configured.or_else(|| Some(env::home_dir().filter(absolute)?.join(".cache")));
    Ok(cache.context("there is no home folder to keep the library in")?.join("hugeshim"))
}

/// Keeps different builds apart. Nothing trusts it: the files are compared byte for byte before each use.
fn digest(parts: &[&[u8]]) -> String {
    let mut hasher = DefaultHasher::new();
    for part in parts {
        hasher.write(part);
    }
    format!("{:016x}", hasher.finish())
}
