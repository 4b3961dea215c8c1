//! `hugeshim env`

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::options::Options;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,

    #[arg(hide = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    ensure!(args.command.is_empty(), "`hugeshim env` only prints exports; to run env(1), use `hugeshim run env ...`");
    let mut script = Vec::new();
    for (name, value) in args.options.environment()?.changes() {
        let quoted = shlex::bytes::try_quote(value.as_bytes())?;
        script.extend([b"export ", name.as_bytes(), b"=", &quoted, b"\n"].concat());
    }
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
