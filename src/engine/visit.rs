//! One thread's stay in the slow path.

use core::cell::Cell;
use core::sync::atomic::AtomicBool;
use core::sync::atomic::Ordering::Relaxed;

use spin::mutex::SpinMutex;

use super::scanner::Scanner;
use super::{ACTIVITY, CLAIM, HAS_HUGE_HEAP, REST, UNVISITED, backing, inbox, ledger, marks, notes};
use crate::policy::{Action, Backing, Event, History, Job, Kind, Method, Order, Params, Policy, Refusal};
use crate::process::host::{self, Fact};
use crate::process::{self, Permit, config, tasks};
use crate::settings::Mode;
use crate::sys::task;
use crate::units::{LEAST_HUGE, Nanos, Span, align_down, align_up};

static POLICY: SpinMutex<Policy> = SpinMutex::new(Policy::new());
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);

/// A step takes a few microseconds. If the lock is held for longer, its holder is not running, and we go without.
const LOCK_ATTEMPTS: usize = 1000;

fn params() -> Params {
    let (settings, sizes) = (&config::get().settings, host::sizes());
    let preset =
        if settings.mode == Mode::Always { Params::always(sizes) } else { Params::auto(sizes, settings.floor) };
    let batch = settings.prefault && Fact::Populates.holds() && !Fact::Userfaultfd.holds();
    Params { huge: host::allows_huge(), collapse: Fact::Collapses.holds(), batch, ..preset }
}

fn lock() -> Option<spin::mutex::SpinMutexGuard<'static, Policy>> {
    (0..LOCK_ATTEMPTS).find_map(|_| {
        (!POLICY.is_locked()).then(|| POLICY.try_lock()).flatten().or_else(|| {
            core::hint::spin_loop();
            None
        })
    })
}

/// Brings the policy up to date.
fn read_inbox(policy: &mut Policy, params: &Params) {
    inbox::drain().for_each(|(span, change)| policy.learn(params, &mut Job::default(), Event::Changed(span, change)));
    if inbox::has_overflowed() {
        policy.regions.clear();
    }
    notes::update(policy, params);
}

/// Asks the policy, as it now stands. `ask` must be brief, and make no system call.
pub fn inspect<T>(ask: impl FnOnce(&Policy, &Params) -> T) -> Option<T> {
    let (mut policy, params) = (HAS_BEGUN.load(Relaxed).then(lock)??, params());
    read_inbox(&mut policy, &params);
    Some(ask(&policy, &params))
}

/// From its first action on, its time is charged to the time account.
pub struct Visit {
    params: Params,
    pub scanner: Scanner,
    /// The thread's CPU time when the charge began.
    started: Cell<Option<Nanos>>,
    /// Its latest reading, if nothing has been done since.
    latest: Cell<Option<Nanos>>,
    // Dropped last, so that a pause also waits for the scanner's files to close.
    _permit: Permit,
}

/// A visit, if the shim may work now.
pub fn enter() -> Option<Visit> {
    let _permit = process::permit()?;
    let visit = Visit {
        params: params(),
        scanner: Scanner::default(),
        started: Cell::new(None),
        latest: Cell::new(None),
        _permit,
    };
    if !HAS_BEGUN.load(Relaxed) {
        visit.start_clock();
        let history = visit.params.samples.then(ledger::read).flatten().unwrap_or(History::default());
        let mut policy = lock()?;
        if !HAS_BEGUN.swap(true, Relaxed) {
            policy.begin(&visit.params, &history);
            ACTIVITY.fetch_add(1, Relaxed);
        }
    }
    Some(visit)
}

impl Visit {
    /// Call it before a system call that is to be charged.
    pub fn start_clock(&self) -> Nanos {
        self.latest.set(None);
        self.started.get().unwrap_or_else(|| {
            let now = task::thread_time();
            self.started.set(Some(now));
            now
        })
    }

    /// Charges the time since the thread's clock read `start` instead.
    pub fn charge_from(&self, start: Nanos) {
        self.started.set(Some(start));
    }

    /// Tells the policy of something that needs no action.
    pub fn tell(&self, event: Event) -> Option<()> {
        let mut policy = lock()?;
        read_inbox(&mut policy, &self.params);
        policy.learn(&self.params, &mut Job::default(), event);
        notes::update(&policy, &self.params);
        Some(())
    }

    pub fn run(&self, job: Job) -> Job {
        self.run_after(Event::Nothing, job)
    }

    pub fn run_after(&self, event: Event, job: Job) -> Job {
        self.drive(event, job, Span::default())
    }

    /// Splits the huge pages that must not wait, now that `span` is given back. `doomed` is about to be unmapped.
    pub(super) fn after_release(&self, span: Span, doomed: Span) {
        self.drive(Event::Nothing, Job::splitting(), doomed);
        let blocks = Span { start: align_down(span.start, LEAST_HUGE), end: align_up(span.end, LEAST_HUGE) };
        marks::clear(blocks);
        inspect(|policy, _| {
            let edges = [Span::at(blocks.start, LEAST_HUGE), Span::at(blocks.end - LEAST_HUGE, LEAST_HUGE)];
            let is_backed = |&edge: &Span| policy.regions.bytes(edge, |region| region.backing != Backing::Small) > 0;
            edges.into_iter().filter(is_backed).for_each(marks::set);
        });
    }

    fn drive(&self, mut event: Event, mut job: Job, doomed: Span) -> Job {
        while let Some((action, is_clear)) = self.step(&mut job, event) {
            event = match action {
                Action::Make(order) if !is_clear => Event::Failed(order, None),
                _ => self.perform(action, &job, doomed),
            };
        }
        if job.is_watcher {
            CLAIM.leave();
        }
        job
    }

    /// The next action, and whether it may still be taken.
    fn step(&self, job: &mut Job, event: Event) -> Option<(Action, bool)> {
        let (mut policy, params) = (lock()?, &self.params);
        // An outcome comes before the notices that arrived while it was under way.
        policy.learn(params, job, event);
        read_inbox(&mut policy, params);
        let action = (!process::is_paused()).then(|| policy.step(params, job, Event::Nothing)).flatten();
        notes::update(&policy, params);
        if job.is_watcher {
            CLAIM.leave();
        }
        if action.is_none() && job.has_begun {
            REST.store(policy.rest(), Relaxed);
            UNVISITED.store(0, Relaxed);
            ACTIVITY.fetch_add(usize::from(job.progress > 0 || job.own.len() >= LEAST_HUGE), Relaxed);
        }
        let action = action?;
        let Action::Make(order) = action else { return Some((action, true)) };
        let span = self.reach(order);
        marks::set(span);
        HAS_HUGE_HEAP.fetch_or(order.kind == Kind::Heap && order.how != Method::Batch, Relaxed);
        Some((action, !job.is_watcher || CLAIM.enter(span.start, span.end, || inbox::mentions(span))))
    }

    fn reach(&self, order: Order) -> Span {
        match order.how {
            Method::Batch | Method::Advise => order.span,
            Method::Ahead | Method::CatchUp => self.params.sizes.block_of(order.span.start),
        }
    }

    fn perform(&self, action: Action, job: &Job, doomed: Span) -> Event {
        let (is_first, latest) = (self.started.get().is_none(), self.latest.get());
        let started = self.start_clock();
        let reading = latest.or(is_first.then_some(started));
        match action {
            Action::ReadClock => Event::Clock(task::process_time()),
            Action::Survey(least) => self.scanner.survey(least),
            Action::TimeFaults => backing::time_faults(),
            Action::Look(look) => Event::Seen(look, self.scanner.used(look).unwrap_or(0)),
            Action::Split(block) => Event::Split(block, backing::split(&self.scanner, block, doomed)),
            Action::Make(order) => {
                self.make(order, job, reading).unwrap_or_else(|refusal| Event::Failed(order, refusal))
            }
        }
    }

    /// `reading` is the thread's clock, if that has only just been read.
    fn make(&self, order: Order, job: &Job, reading: Option<Nanos>) -> Result<Event, Option<Refusal>> {
        let added = backing::check(&self.scanner, order, job)?;
        let start = reading.filter(|_| job.own.covers(self.reach(order))).unwrap_or_else(task::thread_time);
        // Text may have to be read or written back, and the thread then waits with no CPU time to show for it.
        let wall_start = (order.kind == Kind::Text).then(task::wall_time);
        let made = backing::make(&self.scanner, order, job, added);
        let end = task::thread_time();
        let waited = wall_start.map_or(0, |wall_start| (task::wall_time() - wall_start - (end - start)).max(0));
        self.started.set(self.started.get().map(|started| started - waited));
        self.latest.set(Some(end));
        made.map(|()| Event::Made { order, added, cost: end - start + waited })
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        if let Some(started) = self.started.get() {
            self.tell(Event::Spent(
                (self.latest.get().unwrap_or_else(task::thread_time) - started).max(0) + self.scanner.time_aside(),
            ));
        }
    }
}

/// Call it before `process` has forgotten the parent's threads.
#[allow(unsafe_code)]
pub fn after_fork_in_child() {
    if !HAS_BEGUN.load(Relaxed) {
        return;
    }
    CLAIM.reset();
    // With signals blocked in every step, this thread is not the holder. Otherwise it may be, and goes on to finish.
    if POLICY.is_locked() && tasks::is_threaded() && !host::is_filtered() {
        // SAFETY: the holder did not come along through the fork, and what it may have left half done is overwritten.
        unsafe {
            POLICY.as_mut_ptr().write_bytes(0, 1);
            POLICY.force_unlock();
        }
        inbox::reset();
        HAS_BEGUN.store(false, Relaxed);
    } else if let Some(mut policy) = POLICY.try_lock() {
        let params = params();
        read_inbox(&mut policy, &params);
        policy.become_child(&params);
        notes::update(&policy, &params);
    }
}
