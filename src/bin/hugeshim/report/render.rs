//! A summary as text.

use super::sample::Source;
use super::style::Style;
use super::summary::{Group, Miss, Program, Summary};
use crate::cause::Cause;
use crate::text::{self, percent, seconds, size};

/// With these, the summary of a large build fits one screen. States are always explained.
pub const MAX_PROGRAMS: usize = 10;
const LEAST_SHARE: f64 = 0.05;
const CAUSES_IN_A_ROW: usize = 3;

/// The summary of a finished tree.
pub fn summary(summary: &Summary, all: bool, style: Style) -> String {
    let total = &summary.total;
    let mut headline = format!(
        "{} of anonymous memory was on huge pages, weighted by CPU time.\n{} used {} of CPU, {} of it in the shim.\n",
        percent(total.coverage),
        text::processes(total.processes),
        seconds(total.cpu_seconds),
        seconds(total.shim_seconds),
    );
    if total.mthp_bytes > 0 {
        headline += &format!("Apart from that, {} in all came as multi-size THP.\n", size(total.mthp_bytes));
    }
    let tip = tip(summary).map(|tip| style.prose(&format!("\n{tip}\n"))).unwrap_or_default();
    style.prose(&headline) + &styled_details(summary, all, style) + &tip
}

/// What may gain more than huge pages do.
pub fn tip(summary: &Summary) -> Option<String> {
    (!summary.on_glibc_malloc.is_empty()).then(|| {
        format!(
            "Most of the memory of {} is in glibc's malloc, so another allocator may gain more.\n\
             Try --allocator mimalloc, or let `hugeshim tune` find the fastest settings.",
            text::names(&summary.on_glibc_malloc)
        )
    })
}

/// The tables and the causes. `all` lifts the limits on how many programs and causes are shown.
pub fn details(summary: &Summary, all: bool) -> String {
    styled_details(summary, all, Style::Plain)
}

fn styled_details(Summary { total, programs, unlisted_processes, .. }: &Summary, all: bool, style: Style) -> String {
    let mut out = String::from("\n");
    let shown = if all { programs.len() } else { programs.len().min(MAX_PROGRAMS) };
    let headings = ["program", ">count", ">CPU", ">largest", ">huge", "why not more"];
    out += &style.table(&headings, programs[..shown].iter().map(row));
    if shown < programs.len() {
        let rest = seconds(programs[shown..].iter().map(|program| program.group.cpu_seconds).sum());
        out += &style.prose(&format!("  and {} more, with {rest} of CPU\n", programs.len() - shown));
    }
    if *unlisted_processes > 0 {
        out += &style
            .prose(&format!("  and {} of too many programs to tell apart\n", text::processes(*unlisted_processes)));
    }
    if !total.kinds.is_empty() {
        out += &format!("\n{}", kinds(total, style));
    }
    out + &causes(total, all, style)
}

fn row(Program { program, group }: &Program) -> Vec<String> {
    let causes: Vec<_> = group.causes.iter().take(CAUSES_IN_A_ROW).map(|miss| text::name(&miss.cause.cause)).collect();
    vec![
        text::name(program),
        group.processes.to_string(),
        seconds(group.cpu_seconds),
        size(group.peak_bytes),
        percent(group.coverage),
        causes.join(", "),
    ]
}

fn kinds(total: &Group, style: Style) -> String {
    let mut kinds: Vec<_> = total.kinds.iter().collect();
    kinds.sort_by_key(|(_, usage)| std::cmp::Reverse(usage.bytes));
    let rows = kinds.iter().map(|(kind, usage)| vec![text::name(kind), size(usage.bytes), percent(usage.coverage())]);
    style.table(&["memory", if total.processes == 1 { ">size" } else { ">mean size" }, ">huge"], rows)
}

pub fn matters(miss: &Miss) -> bool {
    miss.source == Source::State || miss.cause.detail.is_some() || miss.share >= LEAST_SHARE
}

fn causes(total: &Group, all: bool, style: Style) -> String {
    let (main, minor): (Vec<_>, Vec<_>) = total.causes.iter().partition(|miss| all || matters(miss));
    let mut out = String::new();
    if !main.is_empty() {
        out += &style.prose("\nWhy not more:\n");
        out.extend(main.into_iter().map(|miss| style.cause(&particular(miss))));
    }
    if !minor.is_empty() {
        let names: Vec<_> = minor.iter().map(|miss| text::name(&miss.cause.cause)).collect();
        out += &style.prose(&format!(
            "\nMinor causes, under {} of memory each: {}.\n",
            percent(LEAST_SHARE),
            names.join(", ")
        ));
    }
    out
}

/// The cause, with where it applies and to how much.
pub fn particular(miss: &Miss) -> Cause {
    let amount = match (miss.source, miss.processes) {
        (Source::State | Source::Inferred, _) => String::new(),
        (_, 1) => format!("{} in ", size(miss.max_bytes)),
        _ => format!("up to {} each in ", size(miss.max_bytes)),
    };
    let (programs, processes) = (text::names(&miss.programs), text::processes(miss.processes));
    let known = miss.cause.detail.as_ref().map(|detail| format!("; {detail}")).unwrap_or_default();
    let detail = format!("{amount}{programs} ({processes}, {} of CPU){known}", seconds(miss.cpu_seconds));
    miss.cause.clone().with(detail)
}
