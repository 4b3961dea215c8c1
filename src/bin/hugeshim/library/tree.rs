//! A library's folder: the file itself, a link to it for each 64-bit platform, and a stub for each 32-bit one.

use std::borrow::Cow;
use std::ffi::OsStr;
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::platform::{self, PLATFORMS};
use super::trust;

/// Children that change user must still read the files, whatever the umask.
const FILE_MODE: u32 = 0o644;
const FOLDER_MODE: u32 = 0o755;

enum Entry {
    File(Cow<'static, [u8]>),
    Link(PathBuf),
}

/// Entries by relative path.
pub struct Tree(Vec<(PathBuf, Entry)>);

impl Tree {
    pub fn holding(name: &OsStr, bytes: &'static [u8]) -> Self {
        let mut tree = Self::linking(name, &Path::new("..").join(name));
        tree.0.insert(0, (name.into(), Entry::File(bytes.into())));
        tree
    }

    /// Adds a file that no loader looks for.
    pub fn with(mut self, name: &str, bytes: &'static [u8]) -> Self {
        self.0.push((name.into(), Entry::File(bytes.into())));
        self
    }

    pub fn linking(name: &OsStr, target: &Path) -> Self {
        let path = |platform: &str| Path::new(platform).join(name);
        let links = PLATFORMS.native.iter().map(|platform| (path(platform), Entry::Link(target.into())));
        let stubs = PLATFORMS.narrow.iter().map(|platform| (path(platform), Entry::File(platform::stub().into())));
        Self(links.chain(stubs).collect())
    }

    /// The real path of `folder`, if it already holds this tree and is fit to load from.
    pub fn find(&self, folder: &Path) -> Result<PathBuf> {
        let folder = folder.canonicalize()?;
        trust::check_place(&folder)?;
        for (name, entry) in &self.0 {
            let path = folder.join(name);
            trust::check_owner(path.parent().unwrap_or(&folder))?;
            ensure!(entry.is_at(&path), "{path:?} is missing or has changed");
        }
        Ok(folder)
    }

    /// Writes whatever is missing or damaged, and returns the real path of `folder`. Each entry appears by a rename,
    /// so launchers can race, and programs that have the old file mapped keep it.
    pub fn write(&self, folder: &Path) -> Result<PathBuf> {
        if let Ok(folder) = self.find(folder) {
            return Ok(folder);
        }
        let folder = path::absolute(folder)?;
        // A place that will be refused is left as it was found.
        let (existing, rest) = folder
            .ancestors()
            .find_map(|above| Some((above.canonicalize().ok()?, folder.strip_prefix(above).ok()?)))
            .context("the root folder cannot be read")?;
        trust::check_spelling(rest)?;
        trust::check_place(&existing)?;
        for (name, entry) in &self.0 {
            let path = folder.join(name);
            let parent = path.parent().unwrap_or(&folder);
            create_folders(parent)?;
            trust::check_owner(&parent.canonicalize()?)?;
            if !entry.is_at(&path) {
                entry.write(parent, &path).with_context(|| format!("cannot write {path:?}"))?;
            }
        }
        self.find(&folder)
    }
}

impl Entry {
    fn is_at(&self, path: &Path) -> bool {
        match self {
            Self::Link(target) => fs::read_link(path).is_ok_and(|found| found == *target),
            Self::File(bytes) => {
                let plausible = |found: fs::Metadata| {
                    found.is_file()
                        && found.len() == bytes.len() as u64
                        && found.mode() & 0o066 == FILE_MODE & 0o066
                        && trust::is_trusted_user(found.uid())
                };
                fs::symlink_metadata(path).is_ok_and(plausible) && fs::read(path).is_ok_and(|found| found == **bytes)
            }
        }
    }

    fn write(&self, parent: &Path, path: &Path) -> io::Result<()> {
        let scratch = tempfile::Builder::new();
        let written = match self {
            Self::Link(target) => scratch.make_in(parent, |link| symlink(target, link))?.into_temp_path(),
            Self::File(bytes) => {
                let mut file = scratch.tempfile_in(parent)?;
                file.write_all(bytes)?;
                file.as_file().set_permissions(Permissions::from_mode(FILE_MODE))?;
                file.into_temp_path()
            }
        };
        Ok(written.persist(path)?)
    }
}

fn create_folders(folder: &Path) -> Result<()> {
    let missing: Vec<_> = folder.ancestors().take_while(|above| !above.exists()).collect();
    for folder in missing.into_iter().rev() {
        // Other programs keep private files in the user's cache.
        let mode = if folder.ends_with(".cache") { 0o700 } else { FOLDER_MODE };
        match DirBuilder::new().mode(mode).create(folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
            created => created.and_then(|()| fs::set_permissions(folder, Permissions::from_mode(mode))),
        }
        .with_context(|| format!("cannot create {folder:?}"))?;
    }
    Ok(())
}
