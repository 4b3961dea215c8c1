//! Where the summary goes, and in which forms.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::report::{Style, TreeSummary};
use crate::text;

#[derive(clap::Args)]
pub struct Wanted {
    /// Afterwards, print on stderr how much of each program's memory was on huge pages
    #[arg(long)]
    summary: bool,
    /// Write that summary as JSON ('-' for stdout)
    #[arg(long, value_name = "FILE")]
    summary_json: Option<PathBuf>,
    /// Append that summary as Markdown, as to a CI job's summary page ('-' for stdout)
    #[arg(long, value_name = "FILE")]
    summary_markdown: Option<PathBuf>,
}

pub struct Outputs {
    plain: bool,
    json: Option<File>,
    markdown: Option<File>,
}

impl Wanted {
    pub fn is_any(&self) -> bool {
        self.summary || self.summary_json.is_some() || self.summary_markdown.is_some()
    }

    /// Finds a bad path before the command runs.
    pub fn open(&self, report: Option<&Path>) -> Result<Outputs> {
        let (json, markdown) = (self.summary_json.as_deref(), self.summary_markdown.as_deref());
        let paths: Vec<_> = [json, markdown, report].into_iter().flatten().flat_map(std::path::absolute).collect();
        for (index, path) in paths.iter().enumerate() {
            ensure!(!paths[..index].contains(path), "two outputs would both go to {path:?}");
        }
        let json = json.map(|path| open(path, false)).transpose()?;
        Ok(Outputs { plain: self.summary, json, markdown: markdown.map(|path| open(path, true)).transpose()? })
    }
}

fn open(path: &Path, append: bool) -> Result<File> {
    let file = if path == Path::new("-") {
        io::stdout().as_fd().try_clone_to_owned().map(File::from)
    } else {
        File::options().write(true).create(true).append(append).truncate(!append).open(path)
    };
    file.with_context(|| format!("cannot write {path:?}"))
}

impl Outputs {
    /// One that fails does not keep the others from being written.
    pub fn write(self, summary: &TreeSummary, in_words: impl Fn(Style) -> String) -> Result<()> {
        if self.plain {
            // The command's exit status matters more than a closed standard error.
            let _ = write!(io::stderr(), "hugeshim: {}", in_words(Style::Plain));
        }
        // The page so far may end in the middle of a line.
        let page = format!("\n{}", in_words(Style::Markdown));
        let write = |file: Option<File>, text: String| file.map_or(Ok(()), |mut file| file.write_all(text.as_bytes()));
        let (json, markdown) = (write(self.json, text::json(summary)?), write(self.markdown, page));
        json.and(markdown).context("cannot write the summary")
    }
}
