//! The two ways to lay a summary out: for a terminal, and for a page that shows Markdown.

use crate::cause::Cause;
use crate::text::{self, markdown};

#[derive(Clone, Copy)]
pub enum Style {
    Plain,
    Markdown,
}

impl Style {
    /// Whole lines. In Markdown they become one paragraph, set apart from what comes before and after.
    pub fn prose(self, lines: &str) -> String {
        match self {
            Self::Plain => lines.into(),
            Self::Markdown => format!("\n{}\n\n", text::markdown_prose(lines.trim())),
        }
    }

    pub fn table(self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
        match self {
            Self::Plain => text::table(headings, rows),
            Self::Markdown => text::markdown_table(headings, rows),
        }
    }

    /// An item of a list.
    pub fn cause(self, cause: &Cause) -> String {
        if let Self::Plain = self {
            return cause.paragraph();
        }
        let detail = cause.detail.as_ref().map(|detail| format!(": {}", markdown(detail))).unwrap_or_default();
        let advice: String =
            cause.advice("*Remedy:*", "*Risk:*").map(|(label, it)| format!(" {label} {}", markdown(it))).collect();
        format!("- **{}**{detail}. {}{advice}\n", markdown(&cause.cause), markdown(cause.meaning))
    }

    /// A whole output. Markdown may be appended to a page that has other sections, so it gets a heading.
    pub fn page(self, title: &str, body: &str) -> String {
        match self {
            Self::Plain => body.into(),
            Self::Markdown => {
                let blocks = body.split("\n\n").map(str::trim).filter(|block| !block.is_empty());
                blocks.fold(format!("### {}\n\n", markdown(title)), |page, block| page + block + "\n\n")
            }
        }
    }
}
