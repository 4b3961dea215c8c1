//! Reads a report file, skipping what is not a record, and gives each program its own share of the counters.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::record::{Record, VERSION};
use super::{Sample, Summary};
use crate::text;

/// Enough to show what is wrong with a file, and few enough to leave the summary on the screen.
const MAX_WARNINGS: usize = 10;
/// A record is about 600 bytes. The limit stops a device or a disk image from filling memory.
const MAX_LINE: usize = 16 << 20;
/// How the library starts a line. A quote inside a JSON string is escaped, so a name cannot imitate it.
const OPENING: &str = "{\"version\"";
/// Thirty thousand years: a sum of such times is still a finite number.
const MAX_SECONDS: f64 = 1e12;

#[derive(Debug, Default)]
pub struct Report {
    /// One for each program that ran, with the counters of that program alone.
    pub records: Vec<Record>,
    /// The programs that called `exec` for something that left no record.
    pub lost_after: Vec<String>,
    pub skipped_lines: u64,
    /// The first few of the skipped lines.
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Serialize)]
pub struct Warning {
    pub line: u64,
    pub message: String,
}

impl Report {
    /// Reads a file, or standard input for `-`.
    pub fn open(path: &Path) -> Result<Self> {
        let report = if path == Path::new("-") {
            Self::read(io::stdin().lock())
        } else {
            File::open(path).map_err(Into::into).and_then(|file| Self::read(BufReader::new(file)))
        };
        report.with_context(|| format!("cannot read the report {}", text::path(path)))
    }

    /// A file that no process has created is an empty report.
    pub fn if_written(path: &Path) -> Result<Self> {
        if path.try_exists()? { Self::open(path) } else { Ok(Self::default()) }
    }

    pub fn read(mut input: impl BufRead) -> Result<Self> {
        let (mut report, mut line) = (Self::default(), Vec::new());
        for number in 1.. {
            line.clear();
            if input.by_ref().take(MAX_LINE as u64 + 1).read_until(b'\n', &mut line)? == 0 {
                break;
            }
            ensure!(line.len() <= MAX_LINE, "line {number} is longer than 16 MiB, so this is not a report");
            report.add_line(number, &String::from_utf8_lossy(&line));
        }
        report.split_at_execs();
        Ok(report)
    }

    fn add_line(&mut self, number: u64, line: &str) {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if line.is_empty() {
            return;
        }
        let message = match parse(line) {
            Ok(record) => return self.records.push(record),
            // A torn line has lost its newline too, so the next writer's record follows on the same line.
            Err(message) => match self.add_embedded(line) {
                (0, _) => message,
                (_, 0) => return,
                _ => "has torn or foreign text; the whole records on it were kept".into(),
            },
        };
        self.skipped_lines += 1;
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(Warning { line: number, message });
        }
    }

    /// Returns how many pieces of the line are records, and how many are not.
    fn add_embedded(&mut self, line: &str) -> (usize, usize) {
        let starts = line.match_indices(OPENING).map(|(at, _)| at).filter(|&at| at > 0);
        let cuts: Vec<_> = [0].into_iter().chain(starts).chain([line.len()]).collect();
        let before = self.records.len();
        self.records.extend(cuts.windows(2).filter_map(|piece| parse(&line[piece[0]..piece[1]]).ok()));
        let kept = self.records.len() - before;
        (kept, cuts.len() - 1 - kept)
    }

    /// Drops the lines of failed execs, and turns counters that ran on across `exec` into differences.
    fn split_at_execs(&mut self) {
        // For each process that has not exited: the place of its latest record, and its totals before and after it.
        let mut running: HashMap<(u32, u64), (usize, Counters, Counters)> = HashMap::new();
        let mut records: Vec<Record> = Vec::with_capacity(self.records.len());
        for mut record in std::mem::take(&mut self.records) {
            let (process, totals) = ((record.pid, record.started), Counters::of(&record));
            let (place, before) = match running.remove(&process) {
                Some((place, before, _)) if records[place].image == record.image => (place, before),
                Some((_, _, after)) => (records.len(), after),
                None => (records.len(), Counters::default()),
            };
            before.subtract_from(&mut record);
            if record.end == "exec" {
                running.insert(process, (place, before, totals));
            }
            match records.get_mut(place) {
                Some(failed_exec) => *failed_exec = record,
                None => records.push(record),
            }
        }
        self.lost_after = running.into_values().map(|(place, ..)| records[place].program.clone()).collect();
        self.lost_after.sort();
        self.lost_after.dedup();
        self.records = records;
    }

    pub fn summary(&self) -> Summary {
        Summary::of(&self.records.iter().map(Sample::of).collect::<Vec<_>>())
    }

    /// Names the skipped lines on standard error.
    pub fn warn(&self) {
        for Warning { line, message } in &self.warnings {
            text::warn(&format!("line {line} of the report {message}"));
        }
        let more = self.skipped_lines - self.warnings.len() as u64;
        if more > 0 {
            text::warn(&format!("{more} more lines of the report were skipped"));
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Counters {
    cpu_seconds: f64,
    minor_faults: u64,
    major_faults: u64,
}

impl Counters {
    fn of(&Record { cpu_seconds, minor_faults, major_faults, .. }: &Record) -> Self {
        Self { cpu_seconds, minor_faults, major_faults }
    }

    fn subtract_from(self, record: &mut Record) {
        record.cpu_seconds = (record.cpu_seconds - self.cpu_seconds).max(0.0);
        record.minor_faults = record.minor_faults.saturating_sub(self.minor_faults);
        record.major_faults = record.major_faults.saturating_sub(self.major_faults);
    }
}

/// The error completes the sentence "line N of the report ...".
fn parse(line: &str) -> Result<Record, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    if !line.starts_with('{') {
        return Err("is not a record (a report is UTF-8 text with one JSON object on each line)".into());
    }
    let parsed = serde_json::from_str::<Record>(line);
    let version = match &parsed {
        Ok(record) => record.version,
        Err(_) => serde_json::from_str::<Versioned>(line).map_or(VERSION, |other| other.version),
    };
    let possible = |seconds| (0.0..MAX_SECONDS).contains(&seconds);
    match parsed {
        _ if version > VERSION => {
            Err(format!("has format version {version}, and this hugeshim reads version {VERSION}: upgrade hugeshim"))
        }
        _ if version < VERSION => Err(format!("is not a record (there is no format version {version})")),
        Ok(record) if possible(record.cpu_seconds) && possible(record.shim_seconds) => Ok(record),
        Ok(_) => Err("is not a record (it has an impossible time)".into()),
        Err(error) if error.is_data() => {
            let detail = error.to_string().replace(" at line 1 column", " at column");
            Err(format!("is not a record ({})", text::shortened(&detail, 100)))
        }
        Err(error) => Err(format!("is torn, or is not one JSON object (at column {})", error.column())),
    }
}
