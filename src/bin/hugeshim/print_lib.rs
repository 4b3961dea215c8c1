//! `hugeshim lib`

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;

use crate::allocator;
use crate::environment::{Environment, LIB_DIR};
use crate::library::Carried;

#[derive(clap::Args)]
pub struct Args {
    /// Print the path of this allocator instead: mimalloc, which is built in, or jemalloc
    #[arg(long, value_name = "NAME")]
    allocator: Option<OsString>,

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
    let path = match args.allocator.filter(|wanted| !wanted.as_bytes().trim_ascii().is_empty()) {
        None => environment.library()?.plain_path(),
        Some(wanted) if allocator::is_carried(&wanted) => environment.carried(Carried::Mimalloc)?.plain_path(),
        Some(wanted) => allocator::find(&wanted)?.path,
    };
    io::stdout().write_all(&[path.as_os_str().as_bytes(), b"\n"].concat())?;
    Ok(ExitCode::SUCCESS)
}
