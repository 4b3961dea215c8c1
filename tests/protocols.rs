//! The protocols in `src/sync`, built on shuttle's atomics and run under its schedules.

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../src/sync"]
mod sync {
    use shuttle::sync::atomic;
    pub mod claim;
    pub mod gate;
    pub mod phase;
    pub mod ring;
}

use std::sync::Arc;

use shuttle::sync::atomic::Ordering::SeqCst;
use shuttle::sync::atomic::{AtomicBool, AtomicUsize};
use shuttle::thread::{self, JoinHandle};
use sync::claim::Claim;
use sync::gate::Gate;
use sync::phase::{Duty, Phase};
use sync::ring::Ring;

fn check(model: impl Fn() + Send + Sync + 'static) {
    shuttle::Runner::new(shuttle::scheduler::RandomScheduler::new_from_seed(1, 5_000), Default::default()).run(model);
}

fn spawn<S: Send + Sync + 'static>(state: &Arc<S>, work: impl FnOnce(&Arc<S>) + Send + 'static) -> JoinHandle<()> {
    let state = state.clone();
    thread::spawn(move || work(&state))
}

fn join<const N: usize>(threads: [JoinHandle<()>; N]) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

fn wait_until(done: impl Fn() -> bool) {
    while !done() {
        thread::yield_now();
    }
}

#[test]
fn the_table_gets_each_notice_once_and_in_order_or_hears_of_a_loss() {
    check(|| {
        let ring = Arc::new(Ring::<2>::new());
        let writers = [[3, 5], [13, 15]].map(|words| spawn(&ring, move |ring| _ = words.map(|word| ring.push(word))));
        let mut read: Vec<_> = (0..4).filter_map(|_| ring.pop()).collect();
        join(writers);
        read.extend(std::iter::from_fn(|| ring.pop()));
        assert!(
            [false, true]
                .iter()
                .all(|&second| read.iter().filter(|&&word| (word > 10) == second).is_sorted_by(|a, b| a < b))
        );
        assert_eq!(read.len() < 4, ring.take_overflow(), "{read:?}");
    });
}

#[test]
fn the_watcher_never_fills_a_range_that_a_hook_has_given_back() {
    for is_move in [false, true] {
        check(move || {
            let state = Arc::new((Claim::new(), Ring::<2>::new(), AtomicBool::new(true)));
            let watcher = spawn(&state, |state| {
                let (claim, ring, is_mapped) = &**state;
                if claim.enter(10, 20, || ring.may_hold(|_| true)) {
                    assert!(is_mapped.load(SeqCst));
                }
                claim.leave();
            });
            let (claim, ring, is_mapped) = &*state;
            if is_move {
                claim.hold()
            } else {
                _ = ring.push(1)
            }
            wait_until(|| !claim.overlaps(15, 16));
            is_mapped.store(false, SeqCst);
            if is_move {
                ring.push(1);
                claim.unhold();
            }
            join([watcher]);
        });
    }
}

#[derive(Default)]
struct Counts {
    watchers: AtomicUsize,
    news: AtomicUsize,
    seen: AtomicUsize,
}

type Process = Arc<(Gate, Phase, Counts)>;

/// A slow path with work for the watcher. It returns once any watcher that it started has ended.
fn slow_path(process: &Process) {
    let (gate, phase, counts) = &**process;
    if gate.enter() {
        counts.news.fetch_add(1, SeqCst);
        let watcher = (phase.notify() == Duty::Start).then(|| {
            assert_eq!(counts.watchers.fetch_add(1, SeqCst), 0, "two watchers");
            spawn(process, watch)
        });
        gate.leave();
        watcher.into_iter().for_each(|watcher| join([watcher]));
    }
}

fn watch(process: &Process) {
    let (_, phase, counts) = &**process;
    loop {
        phase.take_news();
        counts.seen.store(counts.news.load(SeqCst), SeqCst);
        counts.watchers.fetch_sub(1, SeqCst);
        if phase.is_stopping() {
            return phase.end();
        } else if phase.try_end() {
            return;
        }
        counts.watchers.fetch_add(1, SeqCst);
    }
}

fn process() -> Process {
    Arc::new((Gate::new(), Phase::new(), Counts::default()))
}

#[test]
fn there_is_one_watcher_and_it_does_not_leave_news_unseen() {
    check(|| {
        let process = process();
        join([(); 3].map(|()| spawn(&process, slow_path)));
        assert!(process.1.is_gone() && process.2.seen.load(SeqCst) == 3);
    });
}

#[test]
fn no_watcher_runs_during_a_call_that_it_was_stopped_for() {
    check(|| {
        let process = process();
        let others = [(); 2].map(|()| spawn(&process, slow_path));
        let (gate, phase, counts) = &*process;
        gate.close();
        wait_until(|| gate.is_empty());
        phase.stop().then(|| wait_until(|| phase.is_gone()));
        assert!((0..3).all(|_| counts.watchers.load(SeqCst) == 0 && phase.is_gone()));
        gate.open();
        join(others);
    });
}

type Shared = (Gate, Claim, Ring<2>);

/// A fork leaves the other threads wherever they were, and the child has only the reset.
#[test]
fn a_forked_child_can_work_wherever_the_other_threads_stopped() {
    check(|| {
        let state = Arc::new((Gate::new(), Claim::new(), Ring::<2>::new()));
        let steps: [fn(&Shared); 6] = [
            |(gate, ..)| _ = gate.enter(),
            |(gate, ..)| gate.close(),
            |(_, claim, _)| claim.hold(),
            |(_, claim, _)| _ = claim.enter(10, 20, || false),
            |(.., ring)| _ = ring.push(3),
            |(.., ring)| _ = ring.pop(),
        ];
        let taken = move |state: &Arc<_>| {
            steps
                .iter()
                .filter(|_| shuttle::rand::RngCore::next_u32(&mut shuttle::rand::thread_rng()) & 1 == 0)
                .for_each(|step| step(state))
        };
        join([(); 2].map(|()| spawn(&state, taken)));
        let (gate, claim, ring) = &*state;
        gate.reset();
        claim.reset();
        ring.reset();
        assert!(
            gate.is_empty() && gate.enter() && !claim.overlaps(0, 99) && claim.enter(1, 2, || ring.may_hold(|_| true))
        );
        assert_eq!((ring.push(5), ring.pop(), ring.pop()), (0, Some(5), None));
    });
}
