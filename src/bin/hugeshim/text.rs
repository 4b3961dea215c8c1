//! How the commands word numbers, names and tables.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

/// Keeps a table's row within a terminal's width.
const MAX_NAME: usize = 32;
/// How many programs a sentence names.
const MAX_LISTED: usize = 3;

/// Text from outside, with whatever could steer a terminal escaped.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders_text = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders_text { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

pub fn shortened(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => printable(&text[..end]) + "...",
        None => printable(text),
    }
}

pub fn name(name: &str) -> String {
    if name.is_empty() { "(no name)".into() } else { shortened(name, MAX_NAME) }
}

pub fn names(all: &[String]) -> String {
    let listed = all.iter().take(MAX_LISTED).map(|one| name(one)).collect::<Vec<_>>().join(", ");
    if all.len() > MAX_LISTED { format!("{listed} and {} more", all.len() - MAX_LISTED) } else { listed }
}

pub fn path(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

pub fn size(bytes: u64) -> String {
    humansize::format_size(bytes, humansize::BINARY.decimal_places(1).decimal_zeroes(1))
}

pub fn percent(share: f64) -> String {
    if share > 0.0 && share < 0.01 { "<1%".into() } else { format!("{:.0}%", share * 100.0) }
}

pub fn seconds(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1e3) } else { format!("{seconds:.2} s") }
}

pub fn processes(count: usize) -> String {
    format!("{count} process{}", if count == 1 { "" } else { "es" })
}

/// Text from outside, with whatever Markdown could take for markup escaped.
pub fn markdown(plain: &str) -> String {
    let marked = |c: char| r"\`*_[]<>|&#~$!".contains(c).then_some('\\').into_iter().chain([c]);
    printable(plain).chars().flat_map(marked).collect()
}

/// Several lines of such text, as one paragraph.
pub fn markdown_prose(plain: &str) -> String {
    markdown(&plain.lines().map(str::trim).collect::<Vec<_>>().join(" "))
}

/// Like [`table`], in Markdown. The cells are escaped.
pub fn markdown_table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let names = headings.iter().map(|heading| heading.trim_start_matches('>').into()).collect();
    let rules = headings.iter().map(|heading| if heading.starts_with('>') { "---:" } else { "---" }.into()).collect();
    let rows = rows.into_iter().map(|row| row.iter().map(|cell| markdown(cell)).collect());
    [names, rules].into_iter().chain(rows).map(line).collect()
}

/// A table without rules. A heading that starts with `>` aligns its column to the right.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(headings.iter().map(|heading| heading.trim_start_matches('>')));
    table.add_rows(rows);
    for (column, heading) in table.column_iter_mut().zip(headings) {
        column.set_padding((2, 0));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt() + "\n"
}

/// `body` as a line of JSON, with the version of the commands' `--json` output.
pub fn json(body: &impl Serialize) -> Result<String> {
    #[derive(Serialize)]
    struct Document<T> {
        version: u32,
        #[serde(flatten)]
        body: T,
    }
    Ok(serde_json::to_string(&Document { version: 1, body })? + "\n")
}

/// Unlike `print!`, this does not panic when standard output is a closed pipe.
pub fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

pub fn warn(message: &str) {
    note(&format!("warning: {message}"));
}

pub fn note(message: &str) {
    // There is nowhere to report a failure to write to standard error.
    let _ = writeln!(io::stderr(), "hugeshim: {message}");
}
