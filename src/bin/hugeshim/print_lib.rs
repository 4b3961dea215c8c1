//! `hugeshim lib`

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;

use crate::environment::{Environment, LIB_DIR};

#[derive(clap::Args)]
pub struct Args {
    /// The folder into which the launcher extracts the library [env: HUGESHIM_LIB_DIR]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    lib_dir: Option<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut environment = Environment::inherit();
    if let Some(folder) = args.lib_dir {
        environment.set(LIB_DIR, folder);
    }
    environment.check_settings()?;
    let path = environment.library()?.plain_path();
    io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}
