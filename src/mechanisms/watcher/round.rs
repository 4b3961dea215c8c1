//! One waking of the watcher: a visit, and the length of the next nap.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::engine;
use crate::mechanisms::mapping::shared;
use crate::policy::{Event, Job};
use crate::process::{host, tasks};
use crate::sys::task;
use crate::units::{LEAST_HUGE, MICROSECOND, MILLISECOND, Nanos, SECOND};

/// A little less than a program takes to fill the default floor.
const FIRST_NAP: Nanos = 2 * MILLISECOND;
/// A wake-up takes about 0.1 ms on a VM, so shorter naps cost more than the time account earns.
const COSTLY_NAP: Nanos = 10 * MILLISECOND;
const SHORTEST_NAP: Nanos = 200 * MICROSECOND;
/// While the program runs, and while it sleeps.
const LONGEST_NAPS: [Nanos; 2] = [100 * MILLISECOND, SECOND];

/// The process's page faults as of the last round. It outlives a watcher, so that none go unseen.
static FAULTS: AtomicUsize = AtomicUsize::new(0);

/// What the watcher carries from one round to the next.
pub struct Round {
    pub nap: Nanos,
    program_time: Nanos,
    own_time: Nanos,
}

/// The parent-death signal of a child would come once more for a thread that outlives its parent. That is new to a
/// process with one thread, so there only shared memory, which the children fill, is reason enough.
pub fn may_run() -> bool {
    tasks::is_threaded() || shared::is_scanned_here() || !task::has_children()
}

impl Round {
    pub fn first() -> Self {
        Self { nap: FIRST_NAP, program_time: task::usage().cpu, own_time: 0 }
    }

    pub fn hurry(&mut self) {
        self.nap = self.nap.min(FIRST_NAP);
    }

    /// Returns whether there is still work for a watcher.
    pub fn run(&mut self) -> bool {
        let (usage, own_time) = (task::usage(), task::thread_time());
        let faults = usage.minor_faults.saturating_sub(FAULTS.load(Relaxed));
        let program_time = usage.cpu - own_time;
        let idle = faults == 0 && program_time - self.program_time < self.nap / 20;
        let Some(visit) = engine::enter() else { return false };
        visit.scanner.set_private();
        // Waking up costs time too. A sleeping program has no income, and must not run up a debt from that alone.
        visit.charge_from(if idle { own_time } else { self.own_time });
        let job = visit.run_after(Event::Woke { faults, idle, slept: self.nap }, Job::watching());
        let state = engine::inspect(|policy, params| (policy.wants_watcher(params), policy.is_solvent(params)));
        drop(visit);
        let (is_wanted, is_solvent) = state.unwrap_or((true, false));

        // The pages that it has made count as faults too.
        let faults_now = if job.progress > 0 { task::usage() } else { usage }.minor_faults;
        FAULTS.store(faults_now, Relaxed);
        (self.program_time, self.own_time) = (program_time, task::thread_time());
        // It aims to wake for every two strides that the program fills. A sweep that was cut short keeps its pace.
        let sizes = host::sizes();
        let [aim, progress] = [2 * LEAST_HUGE, job.progress].map(|bytes| sizes.pages_in(bytes) as Nanos);
        let paced = (self.nap * aim).checked_div(progress);
        let growth = if self.nap < COSTLY_NAP { 2 * self.nap } else { self.nap / 2 };
        let nap = paced.unwrap_or(Nanos::MAX).min(self.nap + if job.is_cut_short() && is_solvent { 0 } else { growth });
        let [busy, asleep] = LONGEST_NAPS;
        self.nap = nap.clamp(SHORTEST_NAP, if idle && !shared::is_scanned_here() { asleep } else { busy });
        is_wanted
    }
}
