//! `--same`: checks that every run leaves the same files.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use super::arm::Arm;
use super::syntax::expand;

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
        let digest = digest(Path::new(&expand(&self.path, &arm.scratch)))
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
    let mut hasher = Digest(DefaultHasher::new());
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        entry.path().strip_prefix(root)?.hash(&mut hasher.0);
        if entry.file_type().is_symlink() && entry.depth() > 0 {
            entry.path().read_link()?.hash(&mut hasher.0);
        } else if entry.path().is_file() {
            io::copy(&mut std::fs::File::open(entry.path())?, &mut hasher)?.hash(&mut hasher.0);
        }
    }
    Ok(hasher.0.finish())
}

struct Digest(DefaultHasher);

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
