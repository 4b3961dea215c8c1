use super::bucket::{Bucket, CAPACITY, CATCH_UP_SHARE, GRANT, REFILL_SHARE};
use super::*;
use crate::units::{GIB, MICROSECOND, SECOND};

const WARM: Candidate =
    Candidate { promising: true, untouched: 2 * MIB, cost: 300 * MICROSECOND, saving: MILLISECOND, is_optional: false };

fn standing() -> Standing {
    Standing { past_floor: true, balance: GRANT, unused: 0, room: Room::unlimited(0) }
}

#[test]
fn each_test_holds_a_block_back_by_itself() {
    let full = Room::unlimited(0).under(Limit { size: GIB, used: GIB - 100 * MIB }, GIB / 2);
    assert_eq!(judge(WARM, standing()), Ok(()));
    assert_eq!(judge(WARM, Standing { past_floor: false, ..standing() }), Err(Test::Floor));
    assert_eq!(judge(Candidate { promising: false, ..WARM }, standing()), Err(Test::Density));
    assert_eq!(judge(WARM, Standing { unused: LEAST_ALLOWANCE, ..standing() }), Err(Test::Density));
    assert_eq!(judge(WARM, Standing { room: full, ..standing() }), Err(Test::Headroom));
    assert_eq!(judge(Candidate { cost: 7 * MILLISECOND, saving: -1, ..WARM }, standing()), Err(Test::Cost));
    let dense = Candidate { untouched: 0, ..WARM };
    assert_eq!(judge(dense, Standing { unused: GIB, ..standing() }), Ok(()), "it adds no memory");
}

#[test]
fn the_loss_is_bounded_for_any_sequence_of_costs() {
    for seed in 0..300 {
        let (mut random, bucket) = (fastrand::Rng::with_seed(seed), Bucket::new());
        let share = if seed % 2 == 1 { CATCH_UP_SHARE } else { REFILL_SHARE };
        let (mut time, mut saved, mut worst, mut usual) = (0, 0, 0, 1);
        for _ in 0..2_000 {
            // Costs come in runs, and the guess may be anything.
            if random.usize(..50) == 0 {
                usual = 1 << random.u32(10..26);
            }
            time += random.i64(..).rem_euclid(3 * MILLISECOND);
            bucket.refill(time, seed % 2 == 1);
            let guess = Candidate { cost: random.i64(0..usual), saving: random.i64(-9..9), ..WARM };
            if judge(guess, Standing { balance: bucket.balance(), ..standing() }).is_ok() {
                let (cost, saving) = (random.i64(0..2 * usual), random.i64(0..2 * MILLISECOND));
                bucket.debit(cost);
                bucket.credit(saving);
                (time, saved, worst) = (time + cost, saved + saving, worst.max(cost));
            }
            assert!(bucket.spent() - saved <= GRANT + OVERDRAFT + worst + time / share, "seed {seed}");
            assert!(bucket.balance() <= CAPACITY);
        }
    }
}

#[test]
fn processes_under_one_limit_stay_within_a_tenth_of_it_together() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..2_000 {
        let sizes: Vec<_> = (0..random.usize(1..12)).map(|_| random.usize(5 * MIB..GIB)).collect();
        let used = sizes.iter().sum();
        let limit = Limit { size: used + used / 10 * random.usize(1..30), used };
        let allowed: usize = sizes.iter().map(|&size| Room::unlimited(size).under(limit, size).limit_allowance).sum();
        assert!(allowed <= limit.size / 11, "{sizes:?} under {limit:?}");
    }
}

#[test]
fn an_idle_watcher_soon_wakes_rarely_and_a_busy_program_brings_it_back() {
    let (mut nap, mut slept, mut wakes) = (pace::SHORTEST_NAP, 0, 0);
    while slept < 60 * SECOND {
        nap = pace::next_nap(nap, 0, 512, false);
        (slept, wakes) = (slept + nap, wakes + 1);
    }
    assert!(wakes < 80, "{wakes}");
    assert!(pace::next_nap(nap, 500_000, 512, true) < 5 * MILLISECOND);
}
