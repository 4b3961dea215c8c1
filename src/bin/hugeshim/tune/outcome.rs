//! Writes the winning profile, and says what was found.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::candidates::{ALWAYS, Candidate};
use super::search::Finding;
use super::syntax::Args;
use crate::ab::export::{check_writable, shell_words, speedup};
use crate::ab::plan::Method;
use crate::ab::results::Metric;
use crate::ab::stats::{Estimate, NEGLIGIBLE, Verdict};
use crate::ab::syntax::Pages;
use crate::profile::{Profile, Rule};
use crate::text;

const DEFAULT_FILE: &str = "hugeshim.toml";
const MARK: &str = "# Written by hugeshim tune";

pub struct Output<'a> {
    args: &'a Args,
    start: &'a Profile,
    path: PathBuf,
}

/// Runs that follow one another leave warm huge pages, and `always` does not step back from cold ones.
pub fn caution(winner: &Profile, pages: Pages) -> Option<&'static str> {
    let is_always = winner.rules.iter().flat_map(|rule| &rule.keys).any(|(key, value)| (*key, &**value) == ALWAYS);
    (is_always && !matches!(pages, Pages::Idle | Pages::Cold)).then_some(
        "policy=always can lose where huge pages are cold. If the command runs after a pause, use --pages idle.",
    )
}

impl<'a> Output<'a> {
    /// Finds a bad path now, before the runs rather than after them.
    pub fn new(args: &'a Args, start: &'a Profile) -> Result<Self> {
        let path = args.output.clone().unwrap_or(DEFAULT_FILE.into());
        check_writable(&path).with_context(|| format!("cannot write {path:?}"))?;
        let is_by_hand = |path: &Path| fs::read(path).is_ok_and(|old| !old.starts_with(MARK.as_bytes()));
        ensure!(
            args.output.is_some() || !is_by_hand(&path),
            "{DEFAULT_FILE} exists, and tune did not write it; name it, or another file, with --output"
        );
        Ok(Self { args, start, path })
    }

    /// `peaks` are stock's memory and the winner's.
    pub fn winner(&self, finding: &Finding, peaks: Option<(u64, u64)>) -> Result<String> {
        let mut lines = vec![format!("The winner is {}", Candidate::Shim(finding.profile.clone()).name())];
        lines.push(self.gain("against stock", finding.over_stock, finding));
        lines.extend(finding.over_default.map(|speed| self.gain("against the default settings", speed, finding)));
        let sizes = peaks.map(|(stock, winner)| (text::size(stock), text::size(winner)));
        lines.extend(sizes.map(|(stock, winner)| format!("Peak memory: {winner}, against stock's {stock}")));
        lines.extend(caution(&finding.profile, self.args.work.pages).map(String::from));
        if finding.profile.rules.is_empty() {
            lines.push("Nothing improved on them, so the profile adds no rule.".into());
        }
        self.write(&finding.profile.rules, &lines)
    }

    /// For a command in which nothing wins, and the default settings lose.
    pub fn turn_off(&self, best: Option<&Finding>, rule: &Rule) -> Result<String> {
        let loss = best
            .and_then(|best| Some(self.gain("of the default settings against stock", best.default_over_stock?, best)));
        let programs = if rule.globs == "*" { "every program".into() } else { text::printable(&rule.globs) };
        let verdict = format!("Nothing wins over stock, so the profile turns the shim off for {programs}");
        self.write(std::slice::from_ref(rule), &[verdict, loss.unwrap_or("The default settings were rejected".into())])
    }

    fn gain(&self, which: &str, speed: Estimate, finding: &Finding) -> String {
        let measure = if self.args.work.measures() == Metric::CpuSeconds { "CPU" } else { "Wall" };
        format!("{measure} time {which}: {}", speedup(speed, finding.pairs))
    }

    /// `lines` are the verdict, the reason that the file keeps, and then any more.
    fn write(&self, rules: &[Rule], lines: &[String]) -> Result<String> {
        let command = shell_words(self.args.work.command.iter().map(|word| word.to_string_lossy().into_owned()));
        let options: String = self.args.options.words().into_iter().map(|word| shell_words([word]) + " ").collect();
        let profile = format!("{MARK} {options}for: {command}\n# {}\n{}", lines[1], self.start.with(rules).to_toml());
        fs::write(&self.path, profile).with_context(|| format!("cannot write {:?}", self.path))?;
        let (said, file) = (lines.join("\n  "), shell_words([self.path.to_string_lossy().into()]));
        Ok(format!("{said}\nWrote {file}. To use it: hugeshim run {options}--profile {file} -- COMMAND\n"))
    }

    pub fn nothing_wins(&self, why: &str) -> String {
        let file = text::path(&self.path);
        let written = if self.path.exists() { format!("{file} is unchanged") } else { "No profile was written".into() };
        format!("Nothing wins: {why}.\n{written}.\n")
    }

    pub fn why_not(&self, best: &Finding) -> String {
        let (name, speed) = (Candidate::Shim(best.profile.clone()).name(), best.over_stock);
        let mut why = format!("there is no gain over stock. The best was {name}, with {}", speedup(speed, best.pairs));
        if speed.verdict() == Verdict::Inconclusive && speed.estimate > 1.0 + NEGLIGIBLE {
            let runs = best.pairs + speed.more_runs(best.pairs).unwrap_or(0);
            let otherwise = if self.args.work.method() != Method::Wall { "" } else { ", or --together" };
            why += &format!(".\nNoise may hide a gain: try --runs {runs}{otherwise}");
        }
        why
    }
}
