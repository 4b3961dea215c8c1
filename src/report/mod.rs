//! `HUGESHIM_REPORT`: one JSON line for each program that a process runs. `docs/report.md` defines the format.

mod area;
pub mod card;
mod json;
#[cfg(not(preload))]
pub mod live;
pub mod reasons;
mod record;
mod snapshot;
mod subject;
mod tally;

use core::ffi::CStr;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

pub use record::End;
use snapshot::Snapshot;
use spin::mutex::SpinMutex;
use subject::{Choices, Outlook, Subject};

use crate::engine::{self, board::Figures};
use crate::process::config::{self, ORIGIN, Origin};
use crate::process::{self, heirs, host, tasks, workspace};
use crate::settings::PIPE_SUFFIX;
use crate::sys::file::File;
use crate::sys::pages::Inspector;
use crate::sys::text::Buffer;
use crate::sys::{Errno, pool_tally, room, task};
use crate::units::LEAST_HUGE;

static FULLEST: SpinMutex<Snapshot> = SpinMutex::new(Snapshot::EMPTY);
/// The engine's activity at the last look, and at the last fork.
static CHANGES_SEEN: AtomicUsize = AtomicUsize::new(0);
static CHANGES_AT_FORK: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub fn is_wanted() -> bool {
    process::state().is_settled() && config::get().reporting
}

fn pooled() -> usize {
    pool_tally::find().map_or(0, |tally| tally.held.load(Relaxed))
}

fn activity() -> usize {
    engine::ACTIVITY.load(Relaxed) + pooled()
}

/// Takes a reading if the process has grown by an eighth. Call it before the slow paths, with the size of any memory
/// that is about to be given back.
#[inline]
pub fn note_size(releasing: usize) {
    if is_wanted() {
        sample(releasing);
    }
}

#[inline(never)]
fn sample(releasing: usize) {
    let changes = activity();
    if CHANGES_SEEN.swap(changes, Relaxed) != changes || releasing >= LEAST_HUGE && changes > 0 {
        workspace::enter(|| with_subject(keep_if_fuller));
    }
}

/// The caller is in the workspace.
fn with_subject<T>(work: impl FnOnce(&Subject) -> T) -> Option<T> {
    let (config, inspector) = (config::get(), Inspector::default());
    engine::inspect(|policy, figures| {
        let (sizes, facts, floor) = (host::sizes(), host::FACTS.load(Relaxed), config.settings.floor);
        let outlook = Outlook { sizes, facts, choices: Choices::of(config), floor, figures };
        work(&Subject { outlook, regions: &policy.regions, census: &|span| inspector.census(sizes, span) })
    })
}

/// No file is opened beside a thread, so there the table has to stand in for smaps.
fn keep_if_fuller(subject: &Subject) {
    let Some(mut fullest) = FULLEST.try_lock() else { return };
    let footprint = if tasks::is_threaded() { None } else { room::footprint(host::sizes()) };
    let size = footprint.map_or(subject.regions.totals.touched, |it| it.resident + pooled());
    if size > fullest.size + fullest.size / 8 {
        let snapshot = if tasks::is_threaded() { Snapshot::estimate(subject) } else { Snapshot::take(subject) };
        if snapshot.resident > fullest.resident {
            *fullest = snapshot;
        }
        fullest.size = size;
    }
}

#[inline(always)]
pub fn write(end: End) {
    process::configure();
    if is_wanted() {
        append(end);
    }
}

#[inline(never)]
fn append(end: End) {
    workspace::pause();
    workspace::enter_in_pause(|| {
        let mut origin = ORIGIN.try_lock()?;
        // A vfork child is not the process that these variables describe, and a child that only execs gets no line.
        let is_idle_child = tasks::is_forked() && activity() == CHANGES_AT_FORK.load(Relaxed) && !heirs::has_cleared();
        if origin.pid != task::pid() || end == End::Exec && is_idle_child {
            return None;
        }
        // A dormant shim has yet to learn whether the host would have let it work.
        process::read_host();
        with_subject(|subject| write_line(&origin, end, &Snapshot::take(subject), subject.outlook.figures))??;
        if end == End::Exit {
            origin.pid = 0;
        }
        Some(())
    });
    workspace::resume();
}

fn write_line(origin: &Origin, end: End, now: &Snapshot, figures: Figures) -> Option<()> {
    // The last reading is the most current, so it stands unless an earlier one was clearly fuller.
    let fuller = FULLEST.try_lock().filter(|old| old.resident > now.resident + now.resident / 16);
    let line = record::format(origin, end, fuller.as_deref().unwrap_or(now), figures)?;
    let file = open(origin.path()?)?;
    // Writing past `ulimit -f` would raise SIGXFSZ.
    let [most, _] = task::limit(libc::RLIMIT_FSIZE).ok()?;
    if most == usize::MAX || file.size().unwrap_or(0).saturating_add(line.bytes().len()) <= most {
        file.write(line.bytes());
    }
    Some(())
}

/// A read-only mount still lets a pipe be written. Opening it for reading too rules out SIGPIPE.
fn open(report: &CStr) -> Option<File> {
    let pipe = || File::update(Buffer::<512>::new().push(report.to_bytes()).push(PIPE_SUFFIX.as_bytes()).whole()?).ok();
    match File::append(report) {
        Err(Errno(libc::EROFS)) => pipe(),
        opened => opened.ok(),
    }
}

pub fn after_fork_in_child() {
    if is_wanted()
        && let Some(mut origin) = ORIGIN.try_lock()
    {
        origin.pid = task::pid();
        CHANGES_AT_FORK.store(activity(), Relaxed);
        if let Some(mut fullest) = FULLEST.try_lock() {
            *fullest = Snapshot::EMPTY;
        }
    }
}
