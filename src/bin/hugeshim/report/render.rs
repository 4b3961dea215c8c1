//! A summary as text.

use super::sample::Source;
use super::style::Style;
use super::summary::{Group, Miss, Program, Summary};
use super::tips;
pub use super::tips::allocator as tip;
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
        "{} of anonymous memory was on huge pages, weighted by CPU time. {} used {} of CPU.\n{}",
        percent(total.coverage),
        text::processes(total.processes),
        seconds(total.cpu_seconds),
        effect(total),
    );
    if total.mthp_bytes > 0 {
        headline += &format!("Apart from that, {} in all came as multi-size THP.\n", size(total.mthp_bytes));
    }
    style.prose(&headline) + &styled_details(summary, all, style)
}

/// What the shim added and what it cost, as far as that is known.
pub fn effect(total: &Group) -> String {
    match total.effects {
        Some(effects) => effects.describe(total.processes),
        None if total.shim_seconds > 0.0 => format!(
            "The shim worked for {}. Its release did not record how much of that paid, or what it added.\n",
            seconds(total.shim_seconds)
        ),
        None => String::new(),
    }
}

/// The tables, the causes and the tips. `all` shows every program, and every cause with its remedy.
pub fn details(summary: &Summary, all: bool) -> String {
    styled_details(summary, all, Style::Plain)
}

fn styled_details(summary: &Summary, all: bool, style: Style) -> String {
    let Summary { total, programs, unlisted_processes, .. } = summary;
    let mut out = String::from("\n");
    let shown = if all { programs.len() } else { programs.len().min(MAX_PROGRAMS) };
    let headings = ["program", ">count", ">CPU", ">largest", ">huge", ">added", "why not more"];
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
    out += &causes(total, all, style);
    for (number, tip) in (1..).zip(tips::best(summary)) {
        out += &style.prose(&format!("\nTip {number}: {}\n", tip.replace('\n', "\n       ")));
    }
    out
}

fn row(Program { program, group }: &Program) -> Vec<String> {
    let causes: Vec<_> = group.causes.iter().take(CAUSES_IN_A_ROW).map(|miss| text::name(&miss.cause.cause)).collect();
    vec![
        text::name(program),
        group.processes.to_string(),
        seconds(group.cpu_seconds),
        size(group.peak_bytes),
        percent(group.coverage),
        group.effects.map_or("?".into(), |effects| size(effects.sum.added_huge_bytes)),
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
        for cause in main.into_iter().map(particular) {
            // The best of these remedies come as tips.
            let is_brief = !all && cause.is_in_users_hands();
            out += &style.cause(&if is_brief { Cause { remedy: "", risk: None, ..cause } } else { cause });
        }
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
