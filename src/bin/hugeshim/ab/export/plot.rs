//! A forest plot: for each comparison, every pair's speed-up, with the median and its interval.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::super::results::Results;
use super::super::stats::NEGLIGIBLE;
use super::{command_line, interval, is_good, method_line, ratio};
use crate::text;

const WIDTH: u32 = 900;
const ROW: u32 = 52;
/// The room around the axes: for the heading, the scale, the arms' names and the verdicts.
const TOP: u32 = 66;
const BOTTOM: u32 = 50;
const LEFT: u32 = 240;
const RIGHT: u32 = 190;
/// How many characters fit in the heading, and beside a row.
const HEADING_LENGTH: usize = 90;
const NAME_LENGTH: usize = 24;

/// Blue and orange stay apart for colour-blind readers.
const GOOD: RGBColor = RGBColor(0, 114, 178);
const BAD: RGBColor = RGBColor(213, 94, 0);
const GREY: RGBColor = RGBColor(100, 100, 100);

pub fn svg(results: &Results) -> Result<String> {
    let rows = results.comparisons.len().max(1) as f64;
    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (WIDTH, TOP + ROW * rows as u32 + BOTTOM)).into_drawing_area();
    page.fill(&WHITE)?;
    let write = |line: &str, size: u32, colour: RGBColor, x: u32, y: i32, side| {
        let style = ("sans-serif", size).into_font().color(&colour).pos(Pos::new(side, VPos::Center));
        page.draw_text(line, &style, (x as i32, y))
    };
    write(&text::shortened(&command_line(results), HEADING_LENGTH), 19, BLACK, 16, 20, HPos::Left)?;
    write(&method_line(results), 15, GREY, 16, 44, HPos::Left)?;

    let values =
        results.comparisons.iter().flat_map(|one| one.each_speedup.iter().chain(one.interval.iter().flatten()));
    let band = (1.0 - NEGLIGIBLE, 1.0 + NEGLIGIBLE);
    let (low, high) = values.fold(band, |(low, high), &value| (low.min(value), high.max(value)));
    let pad = (high - low) / 20.0;
    let mut chart = ChartBuilder::on(&page)
        .margin_top(TOP)
        .margin_left(LEFT)
        .margin_right(RIGHT)
        .x_label_area_size(BOTTOM)
        .build_cartesian_2d(low - pad..high + pad, 0.0..rows)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .max_light_lines(0)
        .bold_line_style(BLACK.mix(0.08))
        .x_labels(8)
        .label_style(("sans-serif", 15))
        .x_desc("Speed-up: each pair, the median and its 95% interval")
        .draw()?;
    chart.draw_series([Rectangle::new([(band.0, 0.0), (band.1, rows)], BLACK.mix(0.06).filled())])?;
    chart.draw_series([PathElement::new([(1.0, 0.0), (1.0, rows)], GREY)])?;

    for (index, comparison) in results.comparisons.iter().enumerate() {
        let y = rows - index as f64 - 0.5;
        let colour = is_good(comparison.verdict).map_or(GREY, |good| if good { GOOD } else { BAD });
        let dots = comparison.each_speedup.iter().map(|&x| Circle::new((x, y - 0.2), 3, colour.mix(0.35).filled()));
        chart.draw_series(dots)?;
        let bar = |ends: [f64; 2]| PathElement::new(ends.map(|x| (x, y + 0.1)), colour.stroke_width(3));
        chart.draw_series(comparison.interval.map(bar))?;
        chart.draw_series([Circle::new((comparison.speedup, y + 0.1), 5, colour.filled())])?;

        let (middle, left, right) = (chart.backend_coord(&(1.0, y)).1, LEFT - 12, WIDTH - RIGHT + 12);
        let against = format!("against {}", text::shortened(&comparison.baseline, NAME_LENGTH));
        write(&text::shortened(&comparison.arm, NAME_LENGTH), 16, BLACK, left, middle - 9, HPos::Right)?;
        write(&against, 14, GREY, left, middle + 9, HPos::Right)?;
        let verdict = format!("{} {}", ratio(comparison.speedup), comparison.verdict.name());
        write(&verdict, 16, colour, right, middle - 9, HPos::Left)?;
        write(&interval(comparison.interval, ratio), 14, GREY, right, middle + 9, HPos::Left)?;
    }
    page.present()?;
    drop(chart);
    drop(page);
    Ok(svg)
}
