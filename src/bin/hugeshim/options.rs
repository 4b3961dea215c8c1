//! The options that say how a command runs under the shim. `run`, `env`, `ab` and `tune` all take them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueHint, value_parser};
use hugeshim::settings::{Key, Settings, Spec, TABLE};

use crate::environment::Environment;
use crate::{allocator, in_arm, ledger};

#[derive(Args, Clone, Debug, Default)]
pub struct Options {
    /// Stack the shim on another allocator: mimalloc, which is built in, jemalloc or a library's path
    #[arg(long, value_name = "NAME|PATH")]
    allocator: Option<OsString>,

    /// Also set glibc's own huge-page tunable, which reaches static and 32-bit programs. It then governs malloc in
    /// every program, in place of the shim's policy
    #[arg(long)]
    glibc_tunable: bool,

    /// Also reach the processes that cannot load the shim, as `hugeshim attach` does. It takes CAP_SYS_NICE
    #[arg(long)]
    pub attach: bool,

    #[command(flatten)]
    flags: SettingFlags,
}

impl Options {
    /// Reads options that stand alone, as an arm's do.
    pub fn parse(words: &[String]) -> Result<Self, clap::Error> {
        let command = Command::new("an arm").no_binary_name(true).disable_help_flag(true).args_override_self(true);
        Self::from_arg_matches(&Self::augment_args(command).try_get_matches_from(words)?)
    }

    /// The options as they could be typed again.
    pub fn words(&self) -> Vec<String> {
        let flags = self.flags.0.iter().map(|(spec, value)| (spec.flag, value));
        let valued = self.allocator.iter().map(|wanted| ("allocator", wanted)).chain(flags);
        let words = valued.flat_map(|(flag, value)| [format!("--{flag}"), value.to_string_lossy().into()]);
        let switches = [(self.glibc_tunable, "--glibc-tunable"), (self.attach, "--attach")];
        words.chain(switches.into_iter().filter(|&(is_on, _)| is_on).map(|(_, flag)| flag.into())).collect()
    }

    /// These options, and `usual` wherever they are silent.
    pub fn or(&self, usual: &Self) -> Self {
        Self {
            allocator: self.allocator.clone().or_else(|| usual.allocator.clone()),
            glibc_tunable: self.glibc_tunable || usual.glibc_tunable,
            attach: self.attach || usual.attach,
            flags: SettingFlags([&usual.flags.0[..], &self.flags.0].concat()),
        }
    }

    /// Removes the flag for `variable`, and returns its value unless that is empty.
    pub fn take(&mut self, variable: &str) -> Option<OsString> {
        let taken = self.flags.0.extract_if(.., |(spec, _)| spec.variable == variable).last();
        taken.map(|(_, value)| value).filter(|value| is_given(value))
    }

    /// The variables that the flags stand for, checked. Where one comes twice, the later counts.
    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        self.flags.variables()
    }

    /// Everything that a child needs to run under the shim.
    pub fn environment(&self) -> Result<Environment> {
        let (mut environment, mut options) = (Environment::inherit(), self.clone());
        if in_arm::is_without_shim() {
            return Ok(environment);
        }
        for (name, value) in self.variables()?.into_iter().filter(|(name, _)| !in_arm::sets(name)) {
            environment.set(name, value);
        }
        if in_arm::sets(in_arm::ALLOCATOR) {
            // Any other allocator is in LD_PRELOAD already, but a profile would replace the rule that starts this one.
            options.allocator = in_arm::sets(in_arm::MIMALLOC).then(|| in_arm::MIMALLOC.into());
        }
        options.add_shim(&mut environment, ledger::of_user)?;
        Ok(environment)
    }

    /// Completes an environment that has the [`variables`](Self::variables) already.
    pub fn add_shim(&self, environment: &mut Environment, ledger: impl FnOnce() -> Option<PathBuf>) -> Result<()> {
        environment.add_shim(self.allocator.as_deref().filter(|wanted| is_given(wanted)))?;
        environment.add_ledger(ledger);
        if self.glibc_tunable {
            environment.add_option("GLIBC_TUNABLES", "glibc.malloc.hugetlb", "1");
        }
        Ok(())
    }

    /// What [`in_arm`] must say of an arm's allocator.
    pub fn allocator_marks(&self) -> &'static [&'static str] {
        match &self.allocator {
            Some(wanted) if allocator::is_carried(wanted) => &[in_arm::ALLOCATOR, in_arm::MIMALLOC],
            Some(_) => &[in_arm::ALLOCATOR],
            None => &[],
        }
    }
}

/// As with the settings, an empty value is the default.
fn is_given(value: &OsStr) -> bool {
    !value.as_bytes().trim_ascii().is_empty()
}

/// One flag for each row of the settings table, or only for those that apply from `OUTSIDE` a process.
#[derive(Clone, Debug, Default)]
pub struct SettingFlags<const OUTSIDE: bool = false>(Vec<(&'static Spec, OsString)>);

impl<const OUTSIDE: bool> SettingFlags<OUTSIDE> {
    fn specs() -> impl Iterator<Item = &'static Spec> {
        use Key::{Floor, Heap, Mmap, Mode, Only, Profile, Report, Shm, Skip};
        let applies = |key| matches!(key, Mode | Floor | Heap | Mmap | Shm | Only | Skip | Report | Profile);
        TABLE.iter().filter(move |spec| !OUTSIDE || applies(spec.key))
    }

    pub fn variables(&self) -> Result<Vec<(&'static str, OsString)>> {
        let checked = |(spec, value): &(&'static Spec, OsString)| {
            let mut trial = Settings::DEFAULT;
            let applied = trial.apply(spec.variable.as_bytes(), value.as_bytes());
            applied.map(|()| (spec.variable, value.clone())).map_err(|problem| anyhow!("--{}: {problem}", spec.flag))
        };
        self.0.iter().map(checked).collect()
    }
}

fn flag(spec: &Spec) -> Arg {
    let (value_name, hint) = match spec.key {
        Key::TopPad | Key::Floor => ("SIZE".into(), ValueHint::Other),
        Key::Only | Key::Skip => ("GLOBS".into(), ValueHint::Other),
        Key::Report | Key::Ledger | Key::Profile => ("FILE".into(), ValueHint::FilePath),
        Key::LibDir => ("FOLDER".into(), ValueHint::DirPath),
        _ => (spec.accepts.replace(", ", "|"), ValueHint::Other),
    };
    let default = if spec.default.is_empty() { String::new() } else { format!(" [default: {}]", spec.default) };
    Arg::new(spec.variable)
        .long(spec.flag)
        .value_name(value_name)
        .value_hint(hint)
        .value_parser(value_parser!(OsString))
        .help(format!("{} [env: {}]{default}", spec.help, spec.variable))
        .help_heading("Settings")
}

impl<const OUTSIDE: bool> Args for SettingFlags<OUTSIDE> {
    fn augment_args(command: Command) -> Command {
        command.args(Self::specs().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const OUTSIDE: bool> FromArgMatches for SettingFlags<OUTSIDE> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |spec: &'static Spec| Some((spec, matches.get_one::<OsString>(spec.variable)?.clone()));
        Ok(Self(Self::specs().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| self.0.extend(flags.0))
    }
}
