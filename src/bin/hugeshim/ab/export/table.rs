//! One table for each comparison, with one row for each metric.

use comfy_table::{Cell, CellAlignment, Color, Table, presets};

use super::super::plan::Method;
use super::super::results::{Comparison, Metric, Results, Row};
use super::super::stats::NEGLIGIBLE;
use super::{command_line, conclusion, interval, method_line, ratio, title};
use crate::text;

const NOTHING_YET: &str = "No pair of runs was completed.";

pub fn terminal(results: &Results) -> String {
    let mut shown = format!("{}\n{}\n", command_line(results), method_line(results));
    for comparison in &results.comparisons {
        let mut table = table(results, comparison, text::name);
        if std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty()) {
            table.force_no_tty();
        }
        let (rows, verdict) = (table.load_preset(presets::NOTHING).trim_fmt(), comparison.verdict.name());
        shown += &format!("\n{}\n{rows}\n {verdict}: {}\n", title(comparison), conclusion(comparison));
    }
    let notes = results.comparisons.is_empty().then_some(NOTHING_YET).into_iter().chain(results.tip.as_deref());
    notes.fold(shown, |shown, note| format!("{shown}\n{note}\n"))
}

pub fn markdown(results: &Results) -> String {
    let host =
        text::markdown(&format!("{}, {} cores, Linux {}", results.host.cpu, results.host.cpus, results.host.kernel));
    let mut page = format!("    {}\n\n{}. {host}.\n", command_line(results), text::markdown(&method_line(results)));
    for comparison in &results.comparisons {
        let rows =
            table(results, comparison, text::markdown).force_no_tty().load_preset(presets::ASCII_MARKDOWN).to_string();
        let (title, verdict) = (text::markdown(&title(comparison)), comparison.verdict.name());
        page += &format!("\n### {title}\n\n**{verdict}**: {}\n\n{rows}\n", conclusion(comparison));
    }
    let notes = results.warnings.iter().map(|warning| format!("Warning: {}.", text::markdown(warning)));
    let notes = notes.chain(results.comparisons.is_empty().then(|| NOTHING_YET.into()));
    let notes = notes.chain(results.tip.as_deref().map(text::markdown_prose));
    notes.fold(page, |page, note| format!("{page}\n{note}\n"))
}

fn table(results: &Results, comparison: &Comparison, name: fn(&str) -> String) -> Table {
    let mut table = Table::new();
    table.set_header(["metric", &name(&comparison.baseline), &name(&comparison.arm), "ratio", "95% interval"]);
    table.add_rows(comparison.metrics.iter().map(|row| cells(row, results)));
    table.column_iter_mut().skip(1).for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}

fn cells(row: &Row, results: &Results) -> Vec<Cell> {
    let count = |value: f64| format!("{value:.0}");
    let (label, show): (_, fn(f64) -> String) = match row.metric {
        Metric::WallSeconds if results.load.is_some() => ("wall time of the load", seconds),
        Metric::WallSeconds if results.method == Method::Wall => ("wall time", seconds),
        Metric::WallSeconds => ("wall time, sharing the core", seconds),
        Metric::CpuSeconds => ("CPU time", seconds),
        Metric::Faults => ("page faults", count),
        Metric::PeakBytes => ("peak memory", |bytes| text::size(bytes as u64)),
        Metric::Coverage => ("huge coverage", text::percent),
        Metric::TlbMisses => ("TLB misses", count),
    };
    let change = match row.ratio {
        // Stock's coverage is usually zero, which leaves no ratio.
        _ if row.metric == Metric::Coverage => {
            let points = |share: f64| format!("{:+.0}", share * 100.0);
            [points(row.difference.estimate) + " points", interval(row.difference.interval, points)].map(Cell::new)
        }
        Some(change) => [ratio(change.estimate), interval(change.interval, ratio)].map(|text| match change.interval {
            Some([_, high]) if high < 1.0 - NEGLIGIBLE => Cell::new(text).fg(Color::Green),
            Some([low, _]) if low > 1.0 + NEGLIGIBLE => Cell::new(text).fg(Color::Red),
            _ => Cell::new(text),
        }),
        None => ["none", "none"].map(Cell::new),
    };
    [label.into(), show(row.baseline), show(row.arm)].into_iter().map(Cell::new).chain(change).collect()
}

fn seconds(value: f64) -> String {
    if value < 1.0 { format!("{:.1} ms", value * 1e3) } else { format!("{value:.3} s") }
}
