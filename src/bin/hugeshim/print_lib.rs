//! `hugeshim lib`

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::Result;

use crate::allocator;
use crate::environment::{Environment, LIB_DIR, POOL};
use crate::library::Carried;

#[derive(clap::Args)]
pub struct Args {
    /// Print the path of this allocator instead: mimalloc, which is built in, or jemalloc
    #[arg(long, value_name = "NAME")]
    allocator: Option<OsString>,

    /// Print the path of the pool's object first, and a colon, as LD_PRELOAD takes them. Set HUGESHIM_POOL too
    #[arg(long, value_name = "SIZE", conflicts_with = "allocator")]
    pool: Option<OsString>,

    /// The folder into which the launcher extracts the library [env: HUGESHIM_LIB_DIR]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    lib_dir: Option<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut environment = Environment::inherit();
    if let Some(folder) = args.lib_dir {
        environment.set(LIB_DIR, folder);
    }
    if let Some(size) = &args.pool {
        environment.set(POOL, size);
    }
    environment.check_settings()?;
    let mut line = OsString::new();
    if args.pool.is_some() && environment.names_pool() {
        line.extend([environment.carried(Carried::Pool)?.plain_path().as_os_str(), ":".as_ref()]);
    }
    let path = match args.allocator.filter(|wanted| !wanted.as_bytes().trim_ascii().is_empty()) {
        None => environment.library()?.plain_path(),
        Some(wanted) if allocator::is_carried(&wanted) => environment.carried(Carried::Mimalloc)?.plain_path(),
        Some(wanted) => allocator::find(&wanted)?.path,
    };
    line.extend([path.as_os_str(), "\n".as_ref()]);
    io::stdout().write_all(line.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
