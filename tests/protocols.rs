//! The protocols in `src/sync`, with their own waits, built on shuttle's atomics and run under its schedules.

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../src/sync"]
mod sync {
    use shuttle::sync::atomic;
    pub mod claim;
    pub mod gate;
    pub mod ring;
}

use std::sync::Arc;

use shuttle::sync::atomic::Ordering::SeqCst;
use shuttle::sync::atomic::{AtomicBool, AtomicUsize};
use shuttle::thread::{self, JoinHandle};
use sync::claim::Claim;
use sync::gate::Gate;
use sync::ring::Ring;

fn check(model: impl Fn() + Send + Sync + 'static) {
    shuttle::Runner::new(shuttle::scheduler::RandomScheduler::new_from_seed(1, 5_000), Default::default()).run(model);
}

fn spawn<S: Send + Sync + 'static>(state: &Arc<S>, work: impl FnOnce(&S) + Send + 'static) -> JoinHandle<()> {
    let state = state.clone();
    thread::spawn(move || work(&state))
}

fn join<const N: usize>(threads: [JoinHandle<()>; N]) {
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}

fn nap() -> bool {
    thread::yield_now();
    true
}

#[test]
fn each_notice_that_fits_is_read_once_and_in_order() {
    check(|| {
        let state = Arc::new((Ring::<2>::new(), AtomicUsize::new(0)));
        let write = |words: [u64; 2]| {
            spawn(&state, move |(ring, kept)| {
                for word in words {
                    kept.fetch_add(ring.push(word).into(), SeqCst);
                }
            })
        };
        let writers = [[3, 5], [13, 15]].map(write);
        let mut read: Vec<_> = (0..4).filter_map(|_| state.0.pop()).collect();
        join(writers);
        read.extend(std::iter::from_fn(|| state.0.pop()));
        for is_second in [false, true] {
            assert!(read.iter().filter(|&&word| (word > 10) == is_second).is_sorted_by(|a, b| a < b), "{read:?}");
        }
        assert_eq!(read.len(), state.1.load(SeqCst));
    });
}

#[test]
fn a_notice_counts_as_a_repeat_only_while_it_is_the_newest_that_waits() {
    let model = || {
        let ring = Ring::<2>::new();
        assert!(!ring.ends_with(3) && ring.push(3) && ring.ends_with(3));
        assert!(ring.push(5) && !ring.ends_with(3));
        assert_eq!((ring.pop(), ring.pop(), ring.ends_with(5)), (Some(3), Some(5), false));
    };
    shuttle::check_random(model, 1);
}

#[test]
fn no_call_is_made_on_a_range_that_a_hook_has_given_back() {
    check(|| {
        let state = Arc::new((Claim::new(), Ring::<2>::new(), AtomicBool::new(true)));
        let watcher = spawn(&state, |(claim, ring, is_mapped)| {
            claim.act(10, 20, || ring.holds(|_| true), || assert!(is_mapped.load(SeqCst)));
        });
        let (claim, ring, is_mapped) = &*state;
        ring.push(1);
        claim.await_clear(15, 16, nap);
        is_mapped.store(false, SeqCst);
        join([watcher]);
    });
}

type Workspace = (Gate<1>, AtomicUsize, AtomicBool);

fn work((gate, inside, _): &Workspace) {
    assert_eq!(inside.fetch_add(1, SeqCst), 0, "two threads are on one stack");
    inside.fetch_sub(1, SeqCst);
    gate.leave();
}

#[test]
fn one_thread_works_at_a_time_and_none_unasked_during_a_pause() {
    check(|| {
        let state = Arc::new((Gate::new(), AtomicUsize::new(0), AtomicBool::new(false)));
        let hook = |state: &Workspace| {
            if state.0.enter() {
                assert!(!state.2.load(SeqCst), "a hook works during a pause");
                work(state);
            }
        };
        let guest = |state: &Workspace| {
            assert!(state.0.enter_anyway(nap));
            work(state);
        };
        let others = [spawn(&state, hook), spawn(&state, hook), spawn(&state, guest)];
        state.0.close(nap);
        state.2.store(true, SeqCst);
        guest(&state);
        state.2.store(false, SeqCst);
        state.0.open();
        join(others);
        assert!(state.0.is_free());
    });
}
