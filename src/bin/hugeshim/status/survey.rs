//! One look after another at the chosen processes.

use std::time::SystemTime;

use anyhow::{Error, anyhow};
use procfs::process::Process;
use serde::{Serialize, Serializer};

use super::snapshot::Snapshot;
use crate::cause::Cause;
use crate::host::program::Binaries;
use crate::host::select::{Family, Selection};
use crate::host::{Thp, proc};
use crate::report::{Summary, render};
use crate::text;

pub struct Survey<'a> {
    selection: &'a Selection,
    /// Those that were given by ID. An open /proc folder stays tied to its process, even if another is given the ID.
    given: Vec<Process>,
    /// Why the other IDs could not be opened, until the first look has said so.
    errors: Vec<Error>,
    family: Family,
    binaries: Binaries,
}

#[derive(Serialize)]
pub struct Status {
    #[serde(serialize_with = "as_seconds")]
    pub time: SystemTime,
    #[serde(flatten)]
    summary: Summary,
    /// Those that were given by ID come first.
    pub tree: Vec<Snapshot>,
    /// Those that may not be inspected.
    pub unreadable: Vec<i32>,
    /// Those that were in the middle of an exec or an exit.
    #[serde(skip)]
    pub changing: Vec<i32>,
    /// What went wrong with those that were given by ID.
    #[serde(skip)]
    pub errors: Vec<Error>,
}

fn as_seconds<S: Serializer>(time: &SystemTime, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_f64(time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64())
}

impl<'a> Survey<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        let (mut given, mut errors) = (Vec::new(), Vec::new());
        for pid in selection.pids() {
            proc::open(pid).map_or_else(|error| errors.push(error), |process| given.push(process));
        }
        Self { selection, given, errors, family: Family::default(), binaries: Binaries::new() }
    }

    /// Whether processes that have yet to start can match.
    pub fn is_open_ended(&self) -> bool {
        !self.selection.name.is_empty() || !self.selection.cgroup.is_empty()
    }

    /// The IDs, names and cgroups that were asked for.
    pub fn describe(&self) -> String {
        let Selection { name, cgroup, .. } = self.selection;
        let cgroups = cgroup.iter().map(|folder| folder.to_string_lossy().into_owned());
        self.selection
            .pids()
            .map(|pid| pid.to_string())
            .chain(name.clone())
            .chain(cgroups)
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn look(&mut self) -> Status {
        let (thp, mut errors) = (Thp::detect(), std::mem::take(&mut self.errors));
        let (mut tree, mut unreadable, mut changing) = (Vec::new(), Vec::new(), Vec::new());
        let given = self.given.iter().filter(|process| process.stat().is_ok()).map(|process| process.pid);
        let pids = self.selection.extended(given.collect(), &mut self.family);
        for process in pids.into_iter().filter_map(|pid| Process::new(pid).ok()) {
            match Snapshot::take(&process, &thp, &mut self.binaries) {
                Ok(snapshot) => tree.push(snapshot),
                Err(error) => {
                    errors.extend(self.given.iter().any(|given| given.pid == process.pid).then_some(error));
                    if let Some(thread) = proc::live_thread(&process).filter(|thread| !is_kernel_thread(thread)) {
                        let is_off_limits = proc::bytes(&thread, "smaps").is_err() && thread.is_alive();
                        if is_off_limits { &mut unreadable } else { &mut changing }.push(process.pid);
                    }
                }
            }
        }
        let summary = Summary::of(&tree.iter().map(Snapshot::sample).collect::<Vec<_>>());
        Status { time: SystemTime::now(), summary, tree, unreadable, changing, errors }
    }

    /// The error for a look that found nothing.
    pub fn why_none(&self, status: Status) -> Error {
        let refusal = status.refusal();
        status.errors.into_iter().next().unwrap_or_else(|| match refusal {
            Some(refusal) => anyhow!("nothing could be read:\n{}", refusal.paragraph().trim_end()),
            None => anyhow!("no process matches {}", text::printable(&self.describe())),
        })
    }
}

fn is_kernel_thread(thread: &Process) -> bool {
    thread.stat().is_ok_and(|stat| stat.flags & libc::PF_KTHREAD.cast_unsigned() != 0)
}

impl Status {
    pub fn refusal(&self) -> Option<Cause> {
        let pids: Vec<_> = self.unreadable.iter().map(i32::to_string).collect();
        (!pids.is_empty()).then(|| Cause::named("no-access").with(format!("PID {}", text::names(&pids))))
    }

    pub fn render(&self, all: bool) -> String {
        let coverage = text::percent(self.summary.total.coverage);
        let mut out = match &self.tree[..] {
            [only] => format!(
                "{} (PID {}): the shim is {}.\n{coverage} of anonymous memory is on huge pages.\n",
                text::name(&only.program),
                only.pid,
                only.standing()
            ),
            tree => format!(
                "The shim is loaded in {} of {} processes, and active in {}.\n\
                 {coverage} of anonymous memory is on huge pages, weighted by CPU time.\n",
                tree.iter().filter(|process| process.shim_loaded).count(),
                tree.len(),
                tree.iter().filter(|process| process.state == "active").count(),
            ),
        };
        out += &render::effect(&self.summary.total);
        out += &render::details(&self.summary, all);
        out + &self.refusal().map(|cause| format!("\nLeft out:\n{}", cause.paragraph())).unwrap_or_default()
    }
}
