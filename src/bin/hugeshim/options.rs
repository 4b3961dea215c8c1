//! The options that `run` and `env` share.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, anyhow};
use clap::{Arg, ArgMatches, Command, ValueHint, value_parser};
use hugeshim::settings::{Key, Settings, Spec, TABLE};

use crate::environment::Environment;
use crate::ledger;

#[derive(clap::Args)]
pub struct Options {
    /// Stack the shim on another allocator: mimalloc, which is built in, jemalloc or a library's path
    #[arg(long, value_name = "NAME|PATH")]
    allocator: Option<OsString>,

    /// Also set glibc's own huge-page tunable, which reaches static and 32-bit programs. It then governs malloc in
    /// every program, in place of the shim's policy
    #[arg(long)]
    glibc_tunable: bool,

    #[command(flatten)]
    flags: SettingFlags,
}

impl Options {
    /// Everything that a child needs to run under the shim.
    pub fn environment(&self) -> Result<Environment> {
        let mut environment = Environment::inherit();
        for (spec, value) in &self.flags.0 {
            let mut trial = Settings::DEFAULT;
            trial
                .apply(spec.variable.as_bytes(), value.as_bytes())
                .map_err(|problem| anyhow!("--{}: {problem}", spec.flag))?;
            environment.set(spec.variable, value);
        }
        // As with the settings, an empty value is the default.
        let wanted = self.allocator.as_deref().filter(|wanted| !wanted.as_bytes().trim_ascii().is_empty());
        environment.add_shim(wanted)?;
        environment.add_ledger(ledger::of_user);
        if self.glibc_tunable {
            environment.add_option("GLIBC_TUNABLES", "glibc.malloc.hugetlb", "1");
        }
        Ok(environment)
    }
}

/// One flag for each row of the settings table.
struct SettingFlags(Vec<(&'static Spec, OsString)>);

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

impl clap::Args for SettingFlags {
    fn augment_args(command: Command) -> Command {
        command.args(TABLE.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for SettingFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |spec: &'static Spec| Some((spec, matches.get_one::<OsString>(spec.variable)?.clone()));
        Ok(Self(TABLE.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| self.0.extend(flags.0))
    }
}
