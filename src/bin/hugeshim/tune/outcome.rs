//! Writes the winning profile, and says what was found.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::candidates::{ALWAYS, Candidate};
use super::search::Finding;
use super::syntax::Args;
use crate::ab::export::{check_writable, shell_words, speedup};
use crate::ab::stats::{NEGLIGIBLE, Verdict};
use crate::ab::syntax::Pages;
use crate::profile::Profile;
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
        let words = || self.args.command.iter().map(|word| word.to_string_lossy().into_owned());
        let (command, measure) = (shell_words(words()), if self.args.together { "CPU" } else { "Wall" });
        let gain = format!("{measure} time against stock: {}", speedup(finding.over_stock, finding.pairs));
        let options: String = self.args.options.words().into_iter().map(|word| quoted(&word) + " ").collect();
        let toml = self.start.with(&finding.profile.rules).to_toml();
        let profile = format!("{MARK} {options}for: {command}\n# {gain}\n{toml}");
        fs::write(&self.path, profile).with_context(|| format!("cannot write {:?}", self.path))?;

        let mut lines = vec![format!("The winner is {}", Candidate::Shim(finding.profile.clone()).name()), gain];
        let over_default = finding.over_default.map(|speed| speedup(speed, finding.pairs));
        lines.extend(over_default.map(|speed| format!("{measure} time against the default settings: {speed}")));
        let sizes = peaks.map(|(stock, winner)| (text::size(stock), text::size(winner)));
        lines.extend(sizes.map(|(stock, winner)| format!("Peak memory: {winner}, against stock's {stock}")));
        lines.extend(caution(&finding.profile, self.args.pages).map(String::from));
        let file = quoted(&self.path.to_string_lossy());
        Ok(format!(
            "{}\nWrote {file}. To use it: hugeshim run {options}--profile {file} -- COMMAND\n",
            lines.join("\n  ")
        ))
    }

    pub fn nothing_wins(&self, why: &str) -> String {
        let file = text::path(&self.path);
        let written = if self.path.exists() { format!("{file} is unchanged") } else { "No profile was written".into() };
        format!("Nothing wins: {why}.\n{written}.\n")
    }

    pub fn why_not(&self, best: Option<&Finding>) -> String {
        let Some(best) = best else { return "every candidate that was left was rejected".into() };
        let (name, speed) = (Candidate::Shim(best.profile.clone()).name(), best.over_stock);
        let mut why = format!("there is no gain over stock. The best was {name}, with {}", speedup(speed, best.pairs));
        if speed.verdict() == Verdict::Inconclusive && speed.estimate > 1.0 + NEGLIGIBLE {
            let runs = best.pairs + speed.more_runs(best.pairs).unwrap_or(0);
            let otherwise = if self.args.together { "" } else { ", or --together" };
            why += &format!(".\nNoise may hide a gain: try --runs {runs}{otherwise}");
        }
        why
    }
}

/// An argument has no NUL, which is all that cannot be quoted.
fn quoted(argument: &str) -> String {
    text::printable(&shlex::try_quote(argument).unwrap_or_default())
}
