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

use snapshot::Snapshot;
use spin::mutex::SpinMutex;

use crate::engine;
use crate::process::config::{self, ORIGIN, Origin};
use crate::process::{self, State, heirs, host, tasks};
use crate::settings::PIPE_SUFFIX;
use crate::sys::file::File;
use crate::sys::text::Buffer;
use crate::sys::{Errno, pool_tally, room, task};
use crate::units::LEAST_HUGE;

static FULLEST: SpinMutex<Snapshot> = SpinMutex::new(Snapshot::EMPTY);
/// The engine's activity at the last look, and at the last fork.
static CHANGES_SEEN: AtomicUsize = AtomicUsize::new(0);
static CHANGES_AT_FORK: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Exit,
    Exec,
}

#[inline]
pub fn is_wanted() -> bool {
    !matches!(process::state(), State::Unset | State::Busy | State::Sealed) && config::get().reporting
}

fn pooled() -> usize {
    pool_tally::find().map_or(0, |tally| tally.held.load(Relaxed))
}

fn activity() -> usize {
    engine::activity() + pooled()
}

fn resident() -> Option<usize> {
    Some(room::footprint(host::sizes())?.resident + pooled())
}

/// Reads smaps if the process has grown by an eighth. Call it before the slow paths, with the size of any memory
/// that is about to be given back.
#[inline]
pub fn note_size(releasing: usize) {
    if is_wanted() {
        let changes = activity();
        if CHANGES_SEEN.swap(changes, Relaxed) != changes || releasing >= LEAST_HUGE && changes > 0 {
            sample();
        }
    }
}

#[inline(never)]
fn sample() -> Option<()> {
    tasks::has_stack_to_spare().then_some(())?;
    let (_permit, mut fullest) = (process::quiet_permit()?, FULLEST.try_lock()?);
    tasks::with_files(|| {
        let resident = resident()?;
        (resident > fullest.resident + fullest.resident / 8).then(|| *fullest = Snapshot::take(resident))
    })
}

#[inline(always)]
pub fn write(end: End) {
    process::configure();
    if is_wanted() && tasks::has_stack_to_spare() {
        append(end);
    }
}

#[inline(never)]
fn append(end: End) -> Option<()> {
    let (_permit, mut origin) = (process::quiet_permit()?, ORIGIN.try_lock()?);
    // A vfork child is not the process that these variables describe, and a child that only execs gets no line.
    let is_idle_child = tasks::is_forked() && activity() == CHANGES_AT_FORK.load(Relaxed) && !heirs::has_cleared();
    if origin.pid != task::pid() || end == End::Exec && is_idle_child {
        return None;
    }
    // A dormant shim has yet to learn whether the host would have let it work.
    process::permit();
    let now = Snapshot::take(resident().unwrap_or(0));
    write_line(&origin, end, &now)?;
    if end == End::Exit {
        origin.pid = 0;
    }
    Some(())
}

/// It is not inlined, so that its buffers and those of a reading are not on a thread's small stack together.
#[inline(never)]
fn write_line(origin: &Origin, end: End, now: &Snapshot) -> Option<()> {
    // The last reading is the most current, so it stands unless an earlier one was clearly fuller.
    let fuller = FULLEST.try_lock().filter(|old| old.resident > now.resident + now.resident / 16);
    let line = record::format(origin, end, fuller.as_deref().unwrap_or(now))?;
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
    if let Some(mut origin) = is_wanted().then(|| ORIGIN.try_lock()).flatten() {
        origin.pid = task::pid();
        CHANGES_AT_FORK.store(activity(), Relaxed);
        if let Some(mut fullest) = FULLEST.try_lock() {
            *fullest = Snapshot::EMPTY;
        }
    }
}
