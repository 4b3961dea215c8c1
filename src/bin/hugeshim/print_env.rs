//! `hugeshim env`

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;

use crate::options::Options;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    for (name, value) in args.options.environment()?.changes() {
        let quoted = shlex::bytes::try_quote(value.as_bytes())?;
        script.extend([b"export ", name.as_bytes(), b"=", &quoted, b"\n"].concat());
    }
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
