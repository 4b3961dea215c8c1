//! Collects one tree's records for `--summary`.
//!
//! They go to a file of their own, because the user's report may be a pipe or be shared with other trees.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::outputs::{Outputs, Wanted};
use super::relay::Relay;
use crate::report::{Report, Tree, TreeSummary, render};
use crate::text;

/// Children that change user can append to the file, but only by knowing its random name.
const FOLDER_MODE: u32 = 0o711;
const FILE_MODE: u32 = 0o622;
/// More than a record, and than the rest of the file's last block.
const PROBE: [u8; 4096] = [b'\n'; 4096];

pub struct Collector {
    /// With the folder gone, a process that outlives the command cannot create the file again.
    _folder: TempDir,
    path: PathBuf,
    users_report: Option<File>,
    relay: Option<Relay>,
    outputs: Outputs,
}

impl Collector {
    pub fn new(users_report: Option<&Path>, wanted: &Wanted) -> Result<Self> {
        let outputs = wanted.open(users_report)?;
        let open = |path| {
            File::options().append(true).create(true).open(path).with_context(|| format!("cannot write {path:?}"))
        };
        let users_report = users_report.map(open).transpose()?;
        let create = || -> Result<Self> {
            let folder = folder_in_view()?;
            fs::set_permissions(&folder, Permissions::from_mode(FOLDER_MODE))?;
            let (file, path) =
                tempfile::Builder::new().prefix("report-").rand_bytes(16).tempfile_in(&folder)?.keep()?;
            file.set_permissions(Permissions::from_mode(FILE_MODE))?;
            // Without it only a read-only sandbox's records are lost, and the summary counts their time as unseen.
            let relay = Relay::start(&path).ok();
            Ok(Self { _folder: folder, path, users_report, relay, outputs })
        };
        create().context("--summary needs a temporary folder; set TMPDIR to one that can be written")
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Passes the records on to the user's report, and writes their summary.
    pub fn finish(mut self, tree: &Tree) -> Result<()> {
        let relayed = self.relay.take().map_or(Ok(()), Relay::finish).context("cannot collect the records");
        let passed = self.users_report.as_ref().map_or(Ok(()), |report| self.append_to(report));
        let summary = TreeSummary::read(&self.path, tree)?;
        if let Some(lack) = self.lack_of_room() {
            // The summary's usual reasons for missing records would be wrong.
            let rest = Some(Report::if_written(&self.path, |_| ())?).filter(|rest| !rest.is_empty());
            let shown = |style| rest.as_ref().map_or(String::new(), |it| render::summary(&it.summary, false, style));
            self.outputs.write(&summary, |style| style.prose(&lack) + &shown(style))?;
        } else {
            self.outputs.write(&summary, |style| summary.text(style))?;
        }
        relayed.and(passed.context("cannot write the report"))
    }

    /// The library drops a record in silence if it does not fit.
    fn lack_of_room(&self) -> Option<String> {
        let error = File::options().append(true).open(&self.path).ok()?.write_all(&PROBE).err()?;
        let remedy = if error.kind() == ErrorKind::FileTooLarge { "Raise `ulimit -f`" } else { "Set TMPDIR elsewhere" };
        let folder = text::path(self.path.parent()?.parent()?);
        Some(format!("Records may be missing, as no more can be written to {folder}: {error}.\n  -> {remedy}.\n"))
    }

    /// One write for each line, as the library does it, so that concurrent writers do not mix.
    fn append_to(&self, mut report: &File) -> std::io::Result<()> {
        let mut lines = BufReader::new(File::open(&self.path)?).split(b'\n');
        lines.try_for_each(|line| report.write_all(&[&line?[..], b"\n"].concat()))
    }
}

/// Sandboxes give a program a /tmp of its own far more often than a /var/tmp.
fn folder_in_view() -> std::io::Result<TempDir> {
    let within = |parent: &Path| tempfile::Builder::new().prefix("hugeshim-").tempdir_in(parent);
    match std::env::temp_dir() {
        usual if usual == Path::new("/tmp") => within("/var/tmp".as_ref()).or_else(|_| within(&usual)),
        chosen => within(&chosen),
    }
}
