//! `hugeshim run`

mod inherited;
mod orphans;
mod outputs;
mod relay;
mod summary;
mod supervise;

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, anyhow};

use crate::attach::{self, Beside};
use crate::cause::Cause;
use crate::environment::REPORT;
use crate::host::program::shell_hint;
use crate::options::Options;
use crate::report::Tree;
use crate::{complain, in_arm, suggest, text};
pub use inherited::survive_file_size_limit;
use summary::Collector;

/// A shell's statuses.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    summary: outputs::Wanted,

    #[command(flatten)]
    options: Options,

    /// The program and its arguments. Nothing after the program is read as an option of hugeshim
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND", help_heading = None)]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("there is no command to run")?;
    let mut command = Command::new(program);
    inherited::restore(command.args(arguments));
    let mut environment = match args.options.environment() {
        // Under a low `ulimit -f` no folder can take the library, and the command matters more than its page size.
        Err(error) if format!("{error:#}").contains(&io::Error::from_raw_os_error(libc::EFBIG).to_string()) => {
            text::warn("running without the shim: `ulimit -f` is too low to write its library to disk");
            return Ok(did_not_start(program, &command.exec()));
        }
        environment => environment?,
    };
    command.envs(environment.changes());
    if in_arm::is_without_shim() {
        return Ok(did_not_start(program, &command.exec()));
    }
    let attaches = args.options.attach && can_attach();
    if !args.summary.is_any() && !attaches {
        return Ok(did_not_start(program, &command.exec()));
    }

    let collector =
        args.summary.is_any().then(|| Collector::new(environment.path(REPORT), &args.summary)).transpose()?;
    if let Some(collector) = &collector {
        environment.set(REPORT, collector.path());
    }
    let child = match supervise::spawn(command.envs(environment.changes())) {
        Ok(child) => child,
        Err(error) => return Ok(did_not_start(program, &error)),
    };
    // From here on the status is the command's, whatever becomes of the rest.
    let started = attaches.then(|| Beside::start(child.pid(), &environment).context("cannot attach"));
    let mut beside = started.and_then(|started| started.inspect_err(complain).ok());
    let ended = child.wait(|| beside = None).context("cannot wait for the command")?;
    drop(beside);
    if let Some(collector) = collector {
        let (cpu_seconds, signal) = (ended.cpu_time.as_secs_f64(), ended.status.signal());
        let tree = Tree { program, cpu_seconds, signal, running: ended.running };
        collector.finish(&tree).unwrap_or_else(|error| complain(&error));
    }
    Ok(supervise::end_like(ended.status))
}

/// The command matters more than its page size, so it runs in any case.
fn can_attach() -> bool {
    let warn = |cause: &Cause| text::warn(&format!("--attach will do nothing\n{}", cause.paragraph().trim_end()));
    attach::obstacle().inspect(warn).is_none()
}

fn did_not_start(program: &OsStr, error: &io::Error) -> ExitCode {
    let exists = if program.as_bytes().contains(&b'/') {
        std::fs::exists(program).unwrap_or(true)
    } else {
        // The error alone cannot tell: a folder in PATH that cannot be searched also gives "permission denied".
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
    };
    let (status, cause) = match error.kind() {
        ErrorKind::NotFound | ErrorKind::PermissionDenied if !exists => {
            let hint = suggest::subcommand(program).map_or(shell_hint(program).into(), |tip| format!(". {tip}"));
            (NOT_FOUND, format!("command not found{hint}"))
        }
        ErrorKind::NotFound => (NOT_FOUND, "its interpreter or loader was not found".into()),
        _ => (CANNOT_RUN, error.to_string()),
    };
    complain(&anyhow!("cannot run {program:?}: {cause}"));
    ExitCode::from(status)
}
