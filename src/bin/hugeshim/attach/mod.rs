//! `hugeshim attach`: huge pages for live processes, from outside.
//!
//! A `follower` gives each `target` its turns. In a turn, the target's `image` makes a pass if one is due: `areas` and
//! `pagemap` find the dense blocks. Its `promoter` then collapses them, within the library's bounds on memory.

mod areas;
mod beside;
mod follower;
mod handle;
mod image;
mod outcome;
mod pace;
mod pagemap;
mod progress;
mod promoter;
mod target;
mod terms;
mod totals;

use std::io;
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::environment::Environment;
use crate::host::select::Selection;
use crate::options::SettingFlags;
use crate::text;
pub use beside::Beside;
use follower::Follower;
pub use handle::obstacle;
use progress::Progress;
use terms::Terms;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Make one pass, and do not follow the processes until they end
    #[arg(long)]
    once: bool,
    /// Say what one pass would do, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    settings: SettingFlags<true>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut environment = Environment::inherit();
    args.settings.variables()?.into_iter().for_each(|(name, value)| environment.set(name, value));
    environment.resolve()?;
    if let Some(cause) = obstacle() {
        let message = format!("cannot attach to any process\n{}", cause.paragraph().trim_end());
        if args.dry_run { text::warn(&message) } else { bail!(message) }
    }
    let (stop, wake) = io::pipe()?;
    // Under nohup, a hang-up stays ignored.
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| signal != SIGHUP || !is_ignored(signal)) {
        signal_hook::low_level::pipe::register(signal, wake.try_clone()?)?;
    }

    let (is_once, is_dry) = (args.once || args.dry_run, args.dry_run);
    let terms = Terms { is_explicit: true, is_once, is_dry, ..Terms::new(&environment) };
    let (mut follower, mut progress) = (Follower::new(terms, args.selection.clone()), Progress::new());
    let is_whole = take_hold(&mut follower, &args.selection)?;
    follower.round();
    let is_aside = |target: &target::Target| target.image.as_ref().is_some_and(|image| image.outcome.aside.is_some());
    let is_futile = follower.targets.iter().all(is_aside) && (is_once || !follower.may_grow());
    while !is_futile && {
        progress.show(&follower.targets);
        follower.wait(stop.as_fd())
    } {
        follower.round();
    }
    drop(progress);
    let totals = follower.finish();
    text::print(&if args.json { text::json(&totals.json(is_dry))? } else { totals.render(is_dry) })?;
    Ok(ExitCode::from(u8::from(is_futile || !is_whole)))
}

fn is_ignored(signal: i32) -> bool {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.is_ok_and(|status| status.sigign & 1 << (signal - 1) != 0)
}

/// Fails if no process can be followed. Returns whether all can that were given by ID.
fn take_hold(follower: &mut Follower, selection: &Selection) -> Result<bool> {
    let mut errors: Vec<_> = selection.pids().filter_map(|pid| follower.add(pid).err()).collect();
    let is_whole = errors.is_empty();
    errors.extend(follower.search());
    let last = follower.targets.is_empty().then(|| errors.pop().unwrap_or(anyhow!("no process matches")));
    errors.iter().for_each(|error| text::warn(&format!("{error:#}")));
    last.map_or(Ok(is_whole), Err)
}
