//! `hugeshim status`: the coverage of a live process or tree, from /proc alone.

mod memory;
mod snapshot;

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use procfs::process::Process;
use serde::Serialize;

use crate::host::{Thp, proc};
use crate::report::{Summary, render};
use crate::text;
use snapshot::{Binaries, Snapshot};

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(clap::Args)]
pub struct Args {
    /// The process to look at. It need not run under the shim
    #[arg(value_parser = pid)]
    pid: i32,
    /// Include its descendants
    #[arg(long)]
    tree: bool,
    /// Repeat until the process ends
    #[arg(long)]
    watch: bool,
    /// The pause between repeats
    #[arg(long, value_name = "SECONDS", default_value = "1", requires = "watch", value_parser = interval)]
    interval: Duration,
    /// List every program and cause, not only the main ones
    #[arg(long)]
    all: bool,
    /// Print JSON, one line for each look
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Status {
    #[serde(flatten)]
    summary: Summary,
    /// The process that was asked for comes first.
    tree: Vec<Snapshot>,
    /// Descendants that may not be inspected.
    unreadable: Vec<i32>,
}

/// `ps -o pid=` pads its numbers with spaces.
fn pid(text: &str) -> Result<i32, &'static str> {
    text.trim().parse().ok().filter(|&pid| pid > 0).ok_or("it must be one process ID; `pgrep -o NAME` finds one")
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().trim_end_matches('s').parse().ok().filter(|seconds| (0.01..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be a number of seconds from 0.01 to 3600")
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The open /proc folder stays tied to this process, even if another is given its ID.
    let (root, mut binaries) = (proc::open(args.pid)?, Binaries::new());
    let mut status = Status::take(&root, args.tree, &mut binaries)?;
    loop {
        text::print(&match (args.json, args.watch) {
            (true, _) => text::json(&status)?,
            (false, true) if io::stdout().is_terminal() => CLEAR_SCREEN.to_owned() + &status.render(args.all),
            (false, true) => status.render(args.all) + "\n",
            (false, false) => status.render(args.all),
        })?;
        if !args.watch {
            return Ok(ExitCode::SUCCESS);
        }
        status = loop {
            std::thread::sleep(args.interval);
            match Status::take(&root, args.tree, &mut binaries) {
                Ok(next) => break next,
                Err(error) if is_off_limits(&root) => return Err(error),
                Err(_) if proc::live_thread(&root).is_none() => return Ok(ExitCode::SUCCESS),
                // It is in the middle of an exec or an exit.
                Err(_) => {}
            }
        };
    }
}

impl Status {
    fn take(root: &Process, with_descendants: bool, binaries: &mut Binaries) -> Result<Self> {
        let thp = Thp::detect();
        let (mut tree, mut unreadable) = (vec![Snapshot::take(root, &thp, binaries)?], Vec::new());
        let others = if with_descendants { descendants(root.pid)? } else { Vec::new() };
        for process in others.into_iter().filter_map(|pid| Process::new(pid).ok()) {
            match Snapshot::take(&process, &thp, binaries) {
                Ok(snapshot) => tree.push(snapshot),
                Err(_) if is_off_limits(&process) => unreadable.push(process.pid),
                Err(_) => {}
            }
        }
        let summary = Summary::of(&tree.iter().map(Snapshot::sample).collect::<Vec<_>>());
        Ok(Self { summary, tree, unreadable })
    }

    fn render(&self, all: bool) -> String {
        let (root, loaded) = (&self.tree[0], self.tree.iter().filter(|process| process.shim_loaded).count());
        let (shim, weighting) = match self.tree.len() {
            1 if root.shim_loaded => ("loaded".into(), ""),
            1 => ("not loaded".into(), ""),
            count => (format!("loaded in {loaded} of {count} processes"), ", weighted by CPU time"),
        };
        let (name, coverage) = (text::name(&root.program), text::percent(self.summary.total.coverage));
        let mut out = format!("{name} (PID {}): the shim is {shim}.\n", root.pid);
        out += &format!("{coverage} of anonymous memory is on huge pages{weighting}.\n");
        if !self.unreadable.is_empty() {
            let pids: Vec<_> = self.unreadable.iter().map(i32::to_string).collect();
            out += &format!("Not allowed to inspect PID {}: set-id, or another user's.\n", text::names(&pids));
        }
        out + &render::details(&self.summary, all)
    }
}

/// Whether a process is running and cannot be read.
fn is_off_limits(process: &Process) -> bool {
    proc::live_thread(process).is_some_and(|thread| proc::smaps(&thread).is_err() && thread.is_alive())
}

/// Leaves out this command, which is a descendant of the user's shell.
fn descendants(root: i32) -> Result<Vec<i32>> {
    let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
    for stat in procfs::process::all_processes()?.filter_map(|process| process.ok()?.stat().ok()) {
        if stat.pid != std::process::id() as i32 {
            children.entry(stat.ppid).or_default().push(stat.pid);
        }
    }
    let (mut found, mut parents) = (Vec::new(), vec![root]);
    while let Some(parent) = parents.pop() {
        let next = children.remove(&parent).unwrap_or_default();
        found.extend(&next);
        parents.extend(next);
    }
    Ok(found)
}
