//! The command line of `hugeshim ab`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{bail, ensure};
use serde::Serialize;

use super::places::{PORT, TMP, mentions};
use super::plan::Method;
use super::results::Metric;
use crate::options::Options;

/// More than anyone would wait for, so a larger count is a slip of the finger.
pub const MOST_RUNS: u32 = 10_000;
/// Keeps a deadline within what a clock can hold.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);
/// A bare number from here on is more likely a percentage without its sign.
const WIDEST_BARE: f64 = 0.25;

#[derive(clap::Args, Debug)]
pub struct Args {
    /// Make the baseline the shim with these settings, not stock: '[LABEL:] [NAME=VALUE]... [OPTION]...'
    #[arg(long, value_name = "SETTINGS", value_parser = ArmSpec::parse, allow_hyphen_values = true, help_heading = "Arms")]
    pub a: Option<ArmSpec>,
    /// Add an arm with the shim and these settings, in place of the default one (repeatable)
    #[arg(long, value_name = "SETTINGS", value_parser = ArmSpec::parse, allow_hyphen_values = true, help_heading = "Arms")]
    pub b: Vec<ArmSpec>,
    /// Add an arm with these settings and no shim (repeatable)
    #[arg(long, value_name = "SETTINGS", value_parser = ArmSpec::parse, allow_hyphen_values = true, help_heading = "Arms")]
    pub plain: Vec<ArmSpec>,
    /// Add glibc, mimalloc or jemalloc, set up for huge pages, or the allocator at a path (repeatable)
    #[arg(long, value_name = "PEER", value_delimiter = ',', help_heading = "Arms")]
    pub peer: Vec<String>,
    /// Turn each of the shim's toggles off in turn
    #[arg(long, help_heading = "Arms")]
    pub ablate: bool,
    /// Compare every other arm with the arm of this name (repeatable)
    #[arg(long, value_name = "ARM", help_heading = "Arms")]
    pub baseline: Vec<String>,

    /// Pairs of runs for each comparison, at most [default: 11, without --width or --time-limit]
    #[arg(long, value_name = "N", help_heading = "Method")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=i64::from(MOST_RUNS)))]
    pub runs: Option<u32>,
    /// Run until each speed-up's interval is this narrow from end to end, such as 2% or 0.02
    #[arg(long, value_name = "WIDTH", value_parser = width, help_heading = "Method")]
    pub width: Option<f64>,
    /// Run for this long at most, such as 90s, 10m or 1h [default: 30m, with --width and without --runs]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Method")]
    pub time_limit: Option<Duration>,
    /// Untimed runs of each arm. The run that checks the experiment counts as one, and always takes place
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Method")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=i64::from(MOST_RUNS)))]
    pub warmup: u32,
    #[command(flatten)]
    pub work: Work,

    /// Exit with status 1 if the shim, or a --b arm, is slower than a baseline
    #[arg(long, help_heading = "Output")]
    pub fail_if_slower: bool,
    /// Print on stderr the coverage and the causes of each shim arm's first, untimed run
    #[arg(long, conflicts_with = "load", help_heading = "Output")]
    pub summary: bool,
    /// Write the comparisons, the raw samples and the host's facts as JSON ('-' for stdout)
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub json: Option<PathBuf>,
    /// Write the tables as Markdown ('-' for stdout)
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub markdown: Option<PathBuf>,
    /// Plot every pair and each interval ('-' for stdout)
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub svg: Option<PathBuf>,

    #[command(flatten, next_help_heading = "Every arm with the shim")]
    pub options: Options,
}

/// What every arm does. `ab` and `tune` both take these options.
#[derive(clap::Args, Debug)]
pub struct Work {
    /// Run two arms at once on one core (in tune, all) and compare CPU time, not wall time
    #[arg(long, help_heading = "Method")]
    duet: bool,
    /// Like --duet, but with all arms at once, so that one run of the baseline serves them all
    #[arg(long, help_heading = "Method")]
    together: bool,
    /// The state of the free huge pages
    #[arg(long, value_enum, default_value = "as-is", ignore_case = true, help_heading = "Method")]
    pub pages: Pages,
    /// A shell command to run, untimed and without the arm's settings, before every run
    #[arg(long, value_name = "CMD", help_heading = "Method")]
    pub prepare: Option<OsString>,
    /// A file or folder that every run must leave with the same contents (repeatable)
    #[arg(long, value_name = "PATH", help_heading = "Method")]
    pub same: Vec<PathBuf>,

    /// Start the command as a server for each arm, and compare its CPU time under each run of this shell command
    #[arg(long, value_name = "CMD", conflicts_with = crate::environment::REPORT, help_heading = "A service")]
    pub load: Option<OsString>,
    /// A shell command that succeeds once the server is ready [default: wait until it listens on {port}]
    #[arg(long, value_name = "CMD", requires = "load", help_heading = "A service")]
    pub ready: Option<OsString>,
    /// How long a server may take to get ready
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration, help_heading = "A service")]
    pub ready_timeout: Duration,

    /// The command. {tmp} stands for the arm's own folder and, with --load, {port} for its own port, also in options
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true, help_heading = None)]
    pub command: Vec<OsString>,
}

impl Work {
    pub fn method(&self) -> Method {
        match (self.together, self.duet) {
            (true, _) => Method::Together,
            (false, true) => Method::Duet,
            (false, false) => Method::Wall,
        }
    }

    /// The metric behind each speed-up.
    pub fn measures(&self) -> Metric {
        if self.method() == Method::Wall && self.load.is_none() { Metric::WallSeconds } else { Metric::CpuSeconds }
    }

    pub fn check(&self) -> anyhow::Result<()> {
        if let Some(shared) = self.same.iter().find(|path| self.method() != Method::Wall && !mentions(path, TMP)) {
            bail!("arms that run at once would both write {shared:?}; put it, and the command's output, under {TMP}");
        }
        let Some(load) = &self.load else { return Ok(()) };
        let has_port = mentions(load, PORT);
        ensure!(has_port || mentions(load, TMP), "--load must find each arm's own server: use {PORT} or {TMP} in it");
        ensure!(has_port || self.ready.is_some(), "a server without a {PORT} needs --ready");
        let is_blank = |ready: &OsString| ready.as_encoded_bytes().trim_ascii().is_empty();
        ensure!(!self.ready.as_ref().is_some_and(is_blank), "--ready is empty; give it a command, or leave it out");
        Ok(())
    }
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pages {
    /// Whatever the machine has
    #[default]
    AsIs,
    /// Whatever the machine has after 6 s of idleness
    Idle,
    /// Backed by the VM's host, so quick to fault in
    Warm,
    /// Given back to the VM's host, so slow to fault in
    Cold,
}

/// An arm as the user wrote it.
#[derive(Clone, Debug, Default)]
pub struct ArmSpec {
    pub label: Option<String>,
    pub settings: Vec<(String, String)>,
    pub options: Options,
}

impl ArmSpec {
    fn parse(text: &str) -> Result<Self, String> {
        let (label, rest) = match text.split_once(':') {
            Some((label, rest)) if !label.contains('=') && !label.trim_start().starts_with("--") => {
                (Some(label.trim().to_owned()), rest)
            }
            _ => (None, text),
        };
        let words = shlex::split(&rest.replace('\r', " ")).ok_or("a quote is not closed")?;
        let (words, options) = words.split_at(words.iter().take_while(|word| !word.starts_with('-')).count());
        let options = Options::parse(options).map_err(|error| without_usage(&error))?;
        let setting = |word: &String| match word.split_once('=') {
            Some((name, value)) if is_variable_name(name) => Ok((name.to_owned(), value.to_owned())),
            _ => Err(format!("{word:?} is not NAME=VALUE or an option of `run`; quote a value that has spaces")),
        };
        let settings = words.iter().map(setting).collect::<Result<_, _>>()?;
        Ok(Self { label: label.filter(|label| !label.is_empty()), settings, options })
    }

    /// The label, or else the settings, or else `default`.
    pub fn name(&self, default: &str) -> String {
        let settings = self.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let words: Vec<_> = settings.chain(self.options.words()).collect();
        self.label.clone().unwrap_or_else(|| if words.is_empty() { default.to_owned() } else { words.join(" ") })
    }
}

/// A bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_ascii_lowercase();
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let time = seconds.or_else(|| humantime::parse_duration(&text).ok()).filter(|time| !time.is_zero());
    time.map(|time| time.min(LONGEST)).ok_or("write a time such as 90s, 10m or 1h30m")
}

fn width(text: &str) -> Result<f64, &'static str> {
    let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_normal() && *number > 0.0);
    let width = match text.trim().strip_suffix('%') {
        Some(percent) => number(percent).map(|percent| percent / 100.0),
        None => number(text).filter(|&bare| bare < WIDEST_BARE),
    };
    width.ok_or("write a width such as 2% or 0.02")
}

fn without_usage(error: &clap::Error) -> String {
    let message = error.to_string();
    let cause = message.trim_start_matches("error: ").split("\n\nUsage:").next().unwrap_or_default();
    format!("{}\n  An arm takes NAME=VALUE words, and then options of `run`", cause.trim_end())
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn settings_are_split_as_a_shell_would() {
        let spec = ArmSpec::parse("  big pad : A='x y'\r\n B=thp:always\tC= \r").unwrap();
        assert_eq!(spec.name("unused"), "big pad");
        assert_eq!(ArmSpec { label: None, ..spec }.name("unused"), "A=x y B=thp:always C=");
        assert_eq!(ArmSpec::parse("MALLOC_CONF=thp:always").unwrap().label, None);
        assert_eq!(ArmSpec::parse(" ").unwrap().name("hugeshim"), "hugeshim");
    }

    #[test]
    fn options_follow_the_variables() {
        assert_eq!(ArmSpec::parse("A=1 --policy=always").unwrap().name("unused"), "A=1 --policy always");
        assert_eq!(ArmSpec::parse("--profile a:b").unwrap().name("unused"), "--profile a:b");
        assert_eq!(ArmSpec::parse("tuned: --profile a").unwrap().options.words(), ["--profile", "a"]);
        assert!(ArmSpec::parse("--polcy always").unwrap_err().contains("'--policy'"));
    }

    #[test]
    fn a_width_is_a_percentage_or_a_small_number() {
        assert_eq!(["2%", " 2 % ", "0.02", ".02", "2e-2"].map(width), [Ok(0.02); 5]);
        assert!(["2", "0.5", "0", "-1%", "nan", "inf%", "", "0,02"].map(width).iter().all(Result::is_err));
    }

    #[test]
    fn a_word_that_is_no_setting_is_named() {
        assert!(ArmSpec::parse("A=1 always").unwrap_err().contains("\"always\" is not NAME=VALUE"));
        assert!(ArmSpec::parse("A = 1").is_err());
        assert!(ArmSpec::parse("A='1").unwrap_err().contains("quote"));
    }
}
