//! Shows the results, and writes them to the files that were asked for.

mod plot;
mod table;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use nix::unistd::{AccessFlags, access};

use super::plan::Method;
use super::results::{Comparison, Results};
use super::stats::{Estimate, Verdict};
use super::syntax::{Args, Pages};
use crate::text;

type Render = fn(&Results) -> Result<String>;

pub struct Exports(Vec<(PathBuf, Render)>);

impl Exports {
    /// Finds a bad path now, before the runs rather than after them. An existing file stays as it is until then.
    pub fn new(args: &Args) -> Result<Self> {
        let json: Render = |results| Ok(serde_json::to_string_pretty(results)? + "\n");
        let wanted =
            [(&args.json, json), (&args.markdown, |results| Ok(table::markdown(results))), (&args.svg, plot::svg)];
        let mut exports = Self(Vec::new());
        for (path, render) in wanted.into_iter().filter_map(|(path, render)| Some((path.clone()?, render))) {
            ensure!(exports.0.iter().all(|(taken, _)| *taken != path), "two outputs would both go to {path:?}");
            if !is_stdout(&path) {
                check_writable(&path).with_context(|| format!("cannot write {path:?}"))?;
            }
            exports.0.push((path, render));
        }
        Ok(exports)
    }

    /// The files come first, so that a closed pipe cannot lose them.
    pub fn write(&self, results: &Results) -> Result<()> {
        let mut shown = table::terminal(results);
        let mut failure = Ok(());
        for (path, render) in &self.0 {
            if is_stdout(path) {
                shown = render(results)?;
            } else {
                let written = std::fs::write(path, render(results)?).with_context(|| format!("cannot write {path:?}"));
                failure = failure.and(written);
            }
        }
        text::print(&shown)?;
        results.warnings.iter().for_each(|warning| text::warn(&text::printable(warning)));
        failure
    }
}

fn is_stdout(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn check_writable(path: &Path) -> Result<()> {
    ensure!(!path.is_dir(), "it is a folder");
    let path = std::path::absolute(path)?;
    Ok(access(if path.exists() { path.as_path() } else { path.parent().unwrap_or(&path) }, AccessFlags::W_OK)?)
}

fn command_line(results: &Results) -> String {
    shell_words(results.command.iter().cloned())
}

/// One printable line.
pub fn shell_words(words: impl IntoIterator<Item = String>) -> String {
    let plain =
        |word: &str| !word.is_empty() && !word.contains(|c: char| !c.is_alphanumeric() && !"+,-./:=@_%".contains(c));
    let quoted = |word: String| shlex::try_quote(&word).ok().filter(|_| !plain(&word)).map_or(word.clone(), Into::into);
    text::printable(&words.into_iter().map(quoted).collect::<Vec<_>>().join(" "))
}

/// What was measured, and how.
fn method_line(results: &Results) -> String {
    let method = match results.method {
        Method::Wall if results.load.is_some() => "The server's CPU time, one arm under load at a time in random order",
        _ if results.load.is_some() => "The server's CPU time, with the servers under load at once on one core",
        Method::Wall => "Wall time, one arm at a time in random order",
        Method::Duet => "CPU time, two arms at once on one core (blind to waiting and parallelism)",
        Method::Together => "CPU time, all arms at once on one core (blind to waiting and parallelism)",
    };
    let pages = match results.pages {
        Pages::AsIs => "",
        Pages::Idle => "; after idling",
        Pages::Warm => "; warm huge pages",
        Pages::Cold => "; cold huge pages",
    };
    let options = shell_words(results.options.iter().cloned());
    let options = if options.is_empty() { options } else { format!("; the shim with {options}") };
    format!(
        "{method}{pages}{options}{}",
        if results.interrupted { "; interrupted, so the result is partial" } else { "" }
    )
}

fn title(comparison: &Comparison) -> String {
    text::printable(&format!("{} against {}", comparison.arm, comparison.baseline))
}

fn interval(ends: Option<[f64; 2]>, show: impl Fn(f64) -> String) -> String {
    ends.map_or("none".into(), |[low, high]| format!("{} to {}", show(low), show(high)))
}

fn ratio(value: f64) -> String {
    format!("{value:.3}")
}

fn conclusion(comparison: &Comparison) -> String {
    let more = comparison.more_runs.map(|runs| format!("; needs about {runs} more runs")).unwrap_or_default();
    speedup(comparison.estimate(), comparison.pairs) + &more
}

pub fn speedup(speed: Estimate, pairs: usize) -> String {
    let (ends, plural) = (interval(speed.interval, ratio), if pairs == 1 { "" } else { "s" });
    format!("speed-up {} (95% interval {ends}, {pairs} pair{plural})", ratio(speed.estimate))
}

/// Whether a verdict is good news, bad news or neither.
fn is_good(verdict: Verdict) -> Option<bool> {
    matches!(verdict, Verdict::Faster | Verdict::Slower).then_some(verdict == Verdict::Faster)
}
