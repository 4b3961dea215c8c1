use super::*;

const NOW: Stamped = Stamped { executable: 77, seconds: 1000 };

fn history(random: &mut fastrand::Rng) -> History {
    let mut price = || Price {
        last: random.i64(0..1 << 30),
        best: random.i64(0..1 << 30),
        passed: random.usize(..1 << 20) * KIB,
        misses: random.u32(..9),
    };
    let prices = Prices { huge: price(), batch: price(), per_fault: random.i64(-99..1 << 20) };
    let (peak, cpu) = (random.usize(..1 << 30) * KIB, random.i64(0..1 << 30) * MILLISECOND);
    History {
        is_kept: false,
        prices,
        savings: random.i64(-MOST_SAVED..MOST_SAVED),
        peak,
        cpu,
        densities: [(); _].map(|()| random.usize(..=1024)),
    }
}

#[test]
fn a_history_comes_back_until_it_is_too_old_and_only_to_its_executable() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let written = history(&mut random);
        let (entries, History { prices, savings, .. }) = (NOW.encode(&written), written);
        assert_eq!(NOW.decode(&entries), written);
        assert_eq!(
            Stamped { executable: 78, ..NOW }.decode(&entries),
            History { prices, savings, ..History::default() }
        );
        assert_eq!(
            Stamped { seconds: 1060, ..NOW }.decode(&entries),
            History { prices: Prices::UNKNOWN, savings: 0, ..written }
        );
        assert_eq!(Stamped { seconds: 9000, ..NOW }.decode(&entries), History::default());
    }
}

/// Every place at which a writer can be killed, or a reader overtake it.
#[test]
fn a_torn_entry_is_old_new_or_empty() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..200 {
        let [old, new] = [(); 2].map(|()| NOW.encode(&history(&mut random)));
        for (index, cut) in (0..2).flat_map(|index| (0..ENTRY).map(move |cut| (index, cut))) {
            let with = |entry| NOW.decode(&std::array::from_fn(|at| if at == index { entry } else { old[at] }));
            let torn = with(std::array::from_fn(|at| if at < cut { new[index][at] } else { old[index][at] }));
            assert!([old[index], new[index], [0; ENTRY]].map(with).contains(&torn));
        }
    }
}

#[test]
fn one_large_run_does_not_lift_the_floor_for_the_next() {
    let (large, small) =
        (History { peak: 900 * MIB, ..History::default() }, History { peak: MIB, ..History::default() });
    let once = merge(History::default(), large);
    let twice = merge(once, large);
    assert!(once.peak < 5 * MIB && twice.peak > 5 * MIB && merge(twice, small).peak == MIB);
}
