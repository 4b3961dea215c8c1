//! One way to run the command: its variables, and its own files.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use hugeshim::settings;
use serde::Serialize;

use super::places::Place;
use super::syntax::ArmSpec;
use crate::environment::{Environment, REPORT};
use crate::options::Options;
use crate::report::{Record, Report};
use crate::{attach, in_arm, library, text};

/// How much of a failed command's output is shown.
const TAIL_LINES: usize = 10;
const TAIL_WIDTH: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Stock,
    Shim,
    Ablation,
    Peer,
    Plain,
}

#[derive(Debug, Serialize)]
pub struct Arm {
    pub name: String,
    pub role: Role,
    pub settings: BTreeMap<String, String>,
    /// The options of `run` that it has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    options: Vec<String>,
    /// The settings with `{tmp}` expanded, and with the shim in front of any other preload.
    #[serde(skip)]
    environment: BTreeMap<OsString, OsString>,
    #[serde(skip)]
    pub place: Place,
    /// It runs the command through `hugeshim run --attach`, whose time then counts as the command's.
    #[serde(skip)]
    pub launcher: Option<PathBuf>,
    /// Where `--report` wants the records of the arm's first, untimed run.
    #[serde(skip)]
    pub report: Option<PathBuf>,
}

impl Arm {
    /// If it has the shim, it has the `usual` options too, below its own.
    pub fn new(role: Role, name: String, spec: &ArmSpec, usual: &Options, place: Place) -> Result<Self> {
        let (settings, options, environment, launcher, report) = Default::default();
        let mut arm = Self { name, role, settings, options, environment, place, launcher, report };
        spec.settings.iter().for_each(|(name, value)| arm.set(name, value.as_ref()));
        if arm.has_shim() {
            let mut usual = usual.clone();
            spec.settings.iter().for_each(|(name, _)| drop(usual.take(name)));
            arm.add_shim(spec.options.or(&usual)).with_context(|| format!("in the arm '{}'", arm.name))?;
            return Ok(arm);
        }
        let variables = arm.settings.keys().filter(|name| settings::is_ours(name.as_bytes()));
        if let Some(ours) = variables.chain(&spec.options.words()).next() {
            bail!("a --plain arm has no shim, so {ours} would do nothing; use --b");
        }
        arm.environment.insert(in_arm::VARIABLE.into(), in_arm::NO_SHIM.into());
        Ok(arm)
    }

    fn set(&mut self, name: &str, value: &OsStr) {
        self.settings.insert(name.into(), value.to_string_lossy().into());
        self.environment.insert(name.into(), self.place.expand(value));
    }

    fn add_shim(&mut self, mut options: Options) -> Result<()> {
        self.options = options.words();
        if let Some(cause) = options.attach.then(attach::obstacle).flatten() {
            bail!("--attach would do nothing\n{}", cause.paragraph().trim_end());
        }
        self.launcher = options.attach.then(std::env::current_exe).transpose()?;
        self.report = options.take(REPORT).map(|path| self.place.expand(path).into());
        options.variables()?.iter().for_each(|(name, value)| self.set(name, value));
        let decided = self.settings.keys().map(String::as_str).filter(|name| settings::is_ours(name.as_bytes()));
        let marks: Vec<_> = decided.chain([REPORT]).chain(options.allocator_marks().iter().copied()).collect();
        self.environment.insert(in_arm::VARIABLE.into(), marks.join(",").into());

        let mut environment = Environment::of(&self.command(&["true".into()]));
        options.add_shim(&mut environment, || Some(self.ledger()))?;
        self.environment.extend(environment.changes().clone());
        Ok(())
    }

    pub fn has_shim(&self) -> bool {
        matches!(self.role, Role::Shim | Role::Ablation)
    }

    /// Whether it turns on glibc's own huge pages, which need no preload.
    pub fn has_glibc_tunable(&self) -> bool {
        self.environment.get(OsStr::new("GLIBC_TUNABLES")).is_some_and(|list| asks_for_huge_pages(list))
    }

    pub fn preloads(&self) -> Vec<&Path> {
        self.environment.get(OsStr::new("LD_PRELOAD")).iter().flat_map(|list| library::preload_entries(list)).collect()
    }

    pub fn command(&self, words: &[OsString]) -> Command {
        let ours = self.launcher.iter().flat_map(|path| [path.into(), "run".into(), "--attach".into(), "--".into()]);
        let words: Vec<OsString> = ours.chain(words.iter().map(|word| self.place.expand(word))).collect();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        // Reporting makes the shim read smaps, which no other arm would pay for.
        command.env_remove(REPORT).envs(&self.environment);
        command
    }

    /// A shell command that has the arm's folder and port, but not its settings.
    pub fn shell(&self, script: &OsStr) -> Result<Command> {
        let mut command = Command::new("/bin/sh");
        command.arg("-c").arg(self.place.expand(script));
        self.redirect(command)
    }

    pub fn redirect(&self, mut command: Command) -> Result<Command> {
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(self.own_file("stderr"))?);
        Ok(command)
    }

    /// The end of one of its own files, to follow a message.
    pub fn last_lines(&self, extension: &str) -> String {
        let bytes = fs::read(self.own_file(extension)).unwrap_or_default();
        let all = String::from_utf8_lossy(&bytes);
        let lines = all.lines().skip(all.lines().count().saturating_sub(TAIL_LINES));
        lines.flat_map(|line| ["\n  ".into(), text::shortened(line, TAIL_WIDTH)]).collect()
    }

    /// Each run starts with an empty one, so that none learns from another.
    pub fn ledger(&self) -> PathBuf {
        self.own_file("ledger")
    }

    /// Those of its first run.
    pub fn records(&self) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        Report::if_written(&self.own_file("report"), |record| records.push(record.clone()))?;
        Ok(records)
    }

    /// A file beside the scratch folder, where the command cannot disturb it.
    pub fn own_file(&self, extension: &str) -> PathBuf {
        self.place.folder.with_extension(extension)
    }
}

/// It takes a value of `GLIBC_TUNABLES`.
pub fn asks_for_huge_pages(tunables: &OsStr) -> bool {
    let tunables = tunables.to_string_lossy();
    tunables.split(':').filter_map(|one| one.strip_prefix("glibc.malloc.hugetlb=")).any(|value| value != "0")
}
