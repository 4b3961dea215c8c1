//! The launcher: it carries the library, runs commands under it, and explains and measures the result.

mod allocator;
mod doctor;
mod environment;
mod host;
mod library;
mod options;
mod perf_map;
mod print_env;
mod print_lib;
mod report;
mod status;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// The same status as clap gives a bad flag.
const REFUSED: u8 = 2;

/// Puts unmodified Linux programs on transparent huge pages
#[derive(Parser)]
#[command(version, args_override_self = true, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Job,
}

#[derive(Subcommand)]
enum Job {
    /// Print the library's path, for LD_PRELOAD=$(hugeshim lib)
    Lib(print_lib::Args),
    /// Print shell exports, for eval "$(hugeshim env)"
    Env(print_env::Args),
    /// Show how much of a finished process tree was on huge pages, and why not more
    Report(report::Args),
    /// Show how much of a live process is on huge pages, and why not more
    Status(status::Args),
    /// Check what this host, and a program, allow
    Doctor(doctor::Args),
    /// Write /tmp/perf-PID.map, so that perf can name functions under HUGESHIM_TEXT=copy
    PerfMap(perf_map::Args),
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Job::Lib(args) => print_lib::run(args),
        Job::Env(args) => print_env::run(args),
        Job::Report(args) => report::run(args),
        Job::Status(args) => status::run(args),
        Job::Doctor(args) => doctor::run(args),
        Job::PerfMap(args) => perf_map::run(args),
    };
    outcome.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::from(128 + libc::SIGPIPE as u8);
        }
        complain(&error);
        ExitCode::from(REFUSED)
    })
}

/// Unlike `eprintln!`, this does not panic when stderr is a closed pipe.
fn complain(error: &anyhow::Error) {
    let _ = writeln!(io::stderr(), "hugeshim: {error:#}");
}
