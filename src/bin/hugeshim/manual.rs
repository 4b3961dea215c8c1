//! `hugeshim completions` and `hugeshim manpages`: the help, in the forms that shells and `man` read.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;

#[derive(clap::Args)]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Manpages {
    folder: PathBuf,
}

pub fn completions(args: Completions) -> Result<ExitCode> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "hugeshim", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

pub fn manpages(Manpages { folder }: Manpages) -> Result<ExitCode> {
    fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
        .with_context(|| format!("cannot write the man pages to {folder:?}"))?;
    Ok(ExitCode::SUCCESS)
}
