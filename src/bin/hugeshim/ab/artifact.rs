//! `--same`: checks that every run leaves the same files.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use super::arm::Arm;

pub struct Artifact {
    path: PathBuf,
    /// The first run's arm, and the digest of what it left.
    first: Option<(String, u64)>,
}

impl Artifact {
    pub fn new(path: PathBuf) -> Self {
        Self { path, first: None }
    }

    pub fn check(&mut self, arm: &Arm) -> Result<()> {
        let shown = self.path.display();
        let digest = digest(Path::new(&arm.place.expand(&self.path)))
            .with_context(|| format!("--same {shown} cannot be read after a run of '{}'", arm.name))?;
        match self.first.get_or_insert_with(|| (arm.name.clone(), digest)) {
            (_, expected) if *expected == digest => Ok(()),
            (name, _) if *name == arm.name => {
                bail!("--same {shown} differs between two runs of '{name}', so the command's output is not repeatable")
            }
            (name, _) => bail!(
                "--same {shown} differs between '{name}' and '{}'. A time stamp, or the scratch folder's path, in the \
                 output would also cause that",
                arm.name
            ),
        }
    }
}

/// Covers names, link targets and contents.
fn digest(root: &Path) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        entry.path().strip_prefix(root)?.hash(&mut hasher);
        if entry.file_type().is_symlink() && entry.depth() > 0 {
            entry.path().read_link()?.hash(&mut hasher);
        } else if entry.path().is_file() {
            let (file, mut piece) = (File::open(entry.path())?, Vec::new());
            while (&file).take(1 << 20).read_to_end(&mut piece)? > 0 {
                std::mem::take(&mut piece).hash(&mut hasher);
            }
        }
    }
    Ok(hasher.finish())
}
