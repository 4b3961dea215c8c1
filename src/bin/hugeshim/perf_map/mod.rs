//! `hugeshim perf-map`: names for the functions in text that `HUGESHIM_TEXT=copy` has made anonymous.

mod live;
mod map_file;
mod symbols;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::host::proc;
use crate::report::{Record, Report, TextCopy};
use crate::text;
use symbols::Symbols;

#[derive(clap::Args)]
pub struct Args {
    /// A live process, or a file written through HUGESHIM_REPORT
    #[arg(value_name = "PID|REPORT_FILE")]
    target: PathBuf,
}

/// Each file is read once, however many processes ran it.
#[derive(Default)]
struct Files(HashMap<String, Result<Symbols>>);

impl Files {
    fn symbols(&mut self, path: &str) -> Result<&Symbols, &anyhow::Error> {
        self.0.entry(path.into()).or_insert_with(|| Symbols::read(Path::new(path))).as_ref()
    }
}

pub fn run(Args { target }: Args) -> Result<ExitCode> {
    let (mut files, mut by_process) = (Files::default(), BTreeMap::<u32, Vec<TextCopy>>::new());
    let mut owner = None;
    if let Some(pid) = target.to_str().and_then(|text| text.trim().parse::<i32>().ok()) {
        let process = proc::open(pid).map(|process| proc::live_thread(&process).unwrap_or(process))?;
        by_process.insert(pid.unsigned_abs(), live::copies(&process, &mut files)?);
        owner = process.uid().ok();
    } else {
        let keep = |record: &Record| by_process.entry(record.pid).or_default().extend(record.text_copies.clone());
        Report::open(&[&target], keep)?.warn();
    }
    by_process.retain(|_, copies| !copies.is_empty());
    let shown = text::path(&target);
    ensure!(!by_process.is_empty(), "found no copied text in {shown}; perf needs a map only under HUGESHIM_TEXT=copy");

    let mut written = 0;
    for (pid, copies) in by_process {
        let mut lines = Vec::new();
        for copy in &copies {
            match files.symbols(&copy.path).map(|symbols| symbols.lines(copy).collect::<Vec<_>>()) {
                Ok(more) if more.is_empty() => {
                    text::warn(&format!("{} names no function in its copied text", text::printable(&copy.path)));
                }
                Ok(more) => lines.extend(more),
                Err(error) => text::warn(&format!("{error:#}")),
            }
        }
        if !lines.is_empty() {
            let path = format!("/tmp/perf-{pid}.map");
            map_file::add(Path::new(&path), &lines, owner).with_context(|| format!("cannot write {path}"))?;
            text::print(&format!("{path}: {} functions\n", lines.len()))?;
            written += 1;
        }
    }
    ensure!(written > 0, "no map was written: the copied files are stripped or gone");
    Ok(ExitCode::SUCCESS)
}
