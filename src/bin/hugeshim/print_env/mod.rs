//! `hugeshim env`

mod undo;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::options::Options;
use crate::{library, text};
use undo::Undo;

#[derive(clap::Args)]
pub struct Args {
    /// Print the commands that undo every earlier `hugeshim env` in this shell
    #[arg(long, exclusive = true)]
    unset: bool,

    #[command(flatten)]
    options: Options,

    #[arg(hide = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

/// Variables and their new values. One without a value is removed.
type Changes = Vec<(OsString, Option<OsString>)>;

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.command.is_empty(), "`hugeshim env` only prints exports; to run env(1), use `hugeshim run env ...`");
    ensure!(!args.options.attach, "no variable can do what --attach does; use `hugeshim attach --tree $$ &`");
    let undo = Undo::inherited()?;
    let changes = if args.unset { unset(&undo) } else { set(&args.options, undo)? };
    let script: Vec<_> = changes.iter().map(|(name, value)| line(name, value.as_deref())).collect::<Result<_>>()?;
    io::stdout().write_all(&script.concat())?;
    Ok(ExitCode::SUCCESS)
}

fn set(options: &Options, mut undo: Undo) -> Result<Changes> {
    let mut changes = Changes::new();
    for (name, value) in options.environment()?.changes() {
        undo.note(name, value);
        changes.push((name.clone(), Some(value.clone())));
    }
    if !changes.is_empty() {
        changes.push((undo::VARIABLE.into(), Some(undo.value()?)));
    }
    Ok(changes)
}

fn unset(undo: &Undo) -> Changes {
    let (changes, preload) = (undo.changes(), env::var_os("LD_PRELOAD").unwrap_or_default());
    if changes.is_empty() && library::preload_entries(&preload).any(library::is_shim) {
        text::warn("the shim stays in LD_PRELOAD, since `hugeshim env` has no record of putting it there");
    }
    changes.into_iter().chain([(undo::VARIABLE.into(), None)]).collect()
}

fn line(name: &OsStr, value: Option<&OsStr>) -> Result<Vec<u8>> {
    let name = shlex::bytes::try_quote(name.as_bytes())?;
    Ok(match value {
        Some(value) => [&b"export "[..], &name, b"=", &shlex::bytes::try_quote(value.as_bytes())?, b"\n"].concat(),
        None => [&b"unset "[..], &name, b"\n"].concat(),
    })
}
