//! The launcher: it carries the library, runs commands under it, and explains and measures the result.

mod ab;
mod allocator;
mod attach;
mod cause;
mod doctor;
mod environment;
mod host;
mod in_arm;
mod ledger;
mod library;
mod manual;
mod options;
mod perf_map;
mod print_env;
mod print_lib;
mod profile;
mod report;
mod run;
mod status;
mod suggest;
mod switch;
mod text;
mod tune;
mod usage;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The same status as clap gives a bad flag.
const REFUSED: u8 = 2;

const EXAMPLES: &str = "Examples:
  hugeshim --summary make -j8
  make CC='hugeshim gcc'

`hugeshim help run` lists the options, and the variable that each one sets.";

/// Puts unmodified Linux programs on transparent huge pages
#[derive(Parser)]
#[command(version, args_override_self = true, max_term_width = 120)]
#[command(override_usage = "hugeshim [run] [OPTIONS] [--] COMMAND...\n       hugeshim SUBCOMMAND [OPTIONS]")]
#[command(subcommand_help_heading = "Subcommands", subcommand_value_name = "SUBCOMMAND")]
#[command(after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Run a command and all its children under the shim
    Run(run::Args),
    /// Put running processes on huge pages from outside: also static, 32-bit, musl and Go programs
    Attach(attach::Args),
    /// Print the library's path, for LD_PRELOAD=$(hugeshim lib)
    Lib(print_lib::Args),
    /// Print shell exports, for eval "$(hugeshim env)", or with --unset their undoing
    Env(print_env::Args),
    /// Test whether a command is faster under the shim, with confidence intervals and a verdict
    Ab(Box<ab::Args>),
    /// Find the settings under which a command is fastest, and write them as a profile
    Tune(Box<tune::Args>),
    /// Show how much of a finished process tree was on huge pages, and why not more
    Report(report::Args),
    /// Show how much of a live process is on huge pages, and why not more
    Status(status::Args),
    /// Switch the shim off in running processes
    Off(host::select::Selection),
    /// Switch it on again
    On(host::select::Selection),
    /// Check what this host, and a program, allow
    Doctor(doctor::Args),
    /// Write /tmp/perf-PID.map, so that perf can name functions under HUGESHIM_TEXT=copy
    PerfMap(perf_map::Args),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manpages(manual::Manpages),
}

fn main() -> ExitCode {
    run::survive_file_size_limit();
    let outcome = match parse().command {
        Job::Run(args) => run::run(args),
        Job::Attach(args) => attach::run(args),
        Job::Lib(args) => print_lib::run(args),
        Job::Env(args) => print_env::run(args),
        Job::Ab(args) => ab::run(*args),
        Job::Tune(args) => tune::run(*args),
        Job::Report(args) => report::run(args),
        Job::Status(args) => status::run(args),
        Job::Off(selection) => switch::run(&selection, false),
        Job::On(selection) => switch::run(&selection, true),
        Job::Doctor(args) => doctor::run(args),
        Job::PerfMap(args) => perf_map::run(args),
        Job::Completions(args) => manual::completions(args),
        Job::Manpages(args) => manual::manpages(args),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::from(128 + libc::SIGPIPE as u8);
        }
        complain(&error);
        ExitCode::from(REFUSED)
    })
}

/// `run` is implied, so that the launcher can stand in front of a compiler as ccache does.
fn parse() -> Cli {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let is_ours = |word: &str| Job::has_subcommand(word) || ["help", "-h", "--help", "-V", "--version"].contains(&word);
    if arguments.get(1).is_none_or(|first| first.to_str().is_some_and(is_ours)) {
        return Cli::parse_from(arguments);
    }
    arguments.insert(1, "run".into());
    Cli::try_parse_from(&arguments).unwrap_or_else(|error| suggest::for_unknown_option(error, &arguments[2..]).exit())
}

/// Unlike `eprintln!`, this does not panic when stderr is a closed pipe.
fn complain(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "hugeshim: {error:#}");
}
