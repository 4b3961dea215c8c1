//! Adds up report files as it reads them, skipping what is not a record. No record is kept.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use serde::Serialize;

use super::execs::{Execs, MOST_WAITING, Settled};
use super::record::Record;
use super::tally::{MOST_KEPT, Tallies};
use super::{Summary, line};
use crate::text;

/// Enough to show what is wrong with a file, and few enough to leave the summary on the screen.
const MAX_WARNINGS: usize = 10;
/// A record is about 800 bytes. The limit stops a device or a disk image from filling memory.
const MAX_LINE: usize = 16 << 20;
const BUFFER: usize = 256 << 10;

/// This is what `report --json` prints.
#[derive(Debug, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub summary: Summary,
    /// The programs that called `exec` for something that left no record.
    pub lost_after: Vec<String>,
    /// The programs that started others without the shim in their environment.
    pub cleared_by: Vec<String>,
    pub skipped_lines: u64,
    /// The first few of the skipped lines.
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    lost_track: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Warning {
    /// Given where there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    pub line: u64,
    pub message: String,
}

impl Report {
    /// Merges files, where `-` is standard input. `visit` sees each program that ran, with its own share of the counters.
    pub fn open(paths: &[impl AsRef<Path>], visit: impl FnMut(&Record)) -> Result<Self> {
        let mut reader = Reader::new(visit);
        for path in paths.iter().map(AsRef::as_ref) {
            // One shard that cannot be read must not pass for a part of the sum.
            if let (0, Some(Warning { line, message, .. })) = reader.open(path, paths.len() > 1)? {
                bail!("{} has no records that can be read: line {line} {message}", text::path(path));
            }
        }
        Ok(reader.finish())
    }

    /// A file that no process has created, or in which nothing can be read, is an empty report.
    pub fn if_written(path: &Path, visit: impl FnMut(&Record)) -> Result<Self> {
        let mut reader = Reader::new(visit);
        if path.try_exists()? {
            reader.open(path, false)?;
        }
        Ok(reader.finish())
    }

    pub fn is_empty(&self) -> bool {
        self.summary.total.processes == 0
    }

    /// Names the skipped lines on standard error.
    pub fn warn(&self) {
        for Warning { file, line, message } in &self.warnings {
            let file = file.as_deref().map_or("the report".into(), text::printable);
            text::warn(&format!("line {line} of {file} {message}"));
        }
        let more = self.skipped_lines - self.warnings.len() as u64;
        if more > 0 {
            text::warn(&format!("{more} more lines were skipped"));
        }
        if self.lost_track {
            text::warn(&format!(
                "over {MOST_WAITING} processes had no record after an exec, so the briefest were not followed; their time \
                 before it may count twice"
            ));
        }
    }
}

struct Reader<V> {
    visit: V,
    tallies: Tallies,
    lost_after: BTreeSet<String>,
    cleared_by: BTreeSet<String>,
    skipped_lines: u64,
    warnings: Vec<Warning>,
    lost_track: bool,
}

impl<V: FnMut(&Record)> Reader<V> {
    fn new(visit: V) -> Self {
        let (tallies, lost_after, cleared_by, skipped_lines, warnings, lost_track) = Default::default();
        Self { visit, tallies, lost_after, cleared_by, skipped_lines, warnings, lost_track }
    }

    /// Returns the number of records, and the first line that was skipped.
    fn open(&mut self, path: &Path, is_one_of_many: bool) -> Result<(u64, Option<Warning>)> {
        let name = is_one_of_many.then(|| path.to_string_lossy().into_owned());
        let read = if path == Path::new("-") {
            self.read(io::stdin().lock(), name)
        } else {
            File::open(path)
                .map_err(Into::into)
                .and_then(|file| self.read(BufReader::with_capacity(BUFFER, file), name))
        };
        read.with_context(|| format!("cannot read the report {}", text::path(path)))
    }

    /// Each file has processes of its own: two machines use the same IDs.
    fn read(&mut self, mut input: impl BufRead, file: Option<String>) -> Result<(u64, Option<Warning>)> {
        let (mut execs, mut bytes, mut records, mut first_skipped) = (Execs::default(), Vec::new(), 0, None);
        for number in 1.. {
            bytes.clear();
            if input.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut bytes)? == 0 {
                break;
            }
            ensure!(bytes.len() <= MAX_LINE, "line {number} is longer than 16 MiB, so this is not a report");
            let found = line::records(&bytes.to_str_lossy(), |record| {
                records += 1;
                execs.add(record, &mut |settled| self.count(settled));
            });
            if let Err(message) = found {
                let warning = Warning { file: file.clone(), line: number, message };
                first_skipped.get_or_insert_with(|| warning.clone());
                self.skipped_lines += 1;
                self.warnings.extend((self.warnings.len() < MAX_WARNINGS).then_some(warning));
            }
        }
        self.lost_track |= execs.overflowed;
        execs.finish().for_each(|settled| self.count(settled));
        Ok((records, first_skipped))
    }

    fn count(&mut self, settled: Settled) {
        let (Settled::Ended(record) | Settled::Lost(record)) = &settled;
        (self.visit)(record);
        self.tallies.add_record(record);
        if record.cleared_env && self.cleared_by.len() < MOST_KEPT {
            self.cleared_by.insert(record.program.clone());
        }
        if let Settled::Lost(record) = settled
            && self.lost_after.len() < MOST_KEPT
        {
            self.lost_after.insert(record.program);
        }
    }

    fn finish(self) -> Report {
        let Self { tallies, lost_after, skipped_lines, warnings, lost_track, .. } = self;
        let lost_after = lost_after.into_iter().collect();
        Report {
            cleared_by: self.cleared_by.into_iter().collect(),
            summary: tallies.into(),
            lost_after,
            skipped_lines,
            warnings,
            lost_track,
        }
    }
}
