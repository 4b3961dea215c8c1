//! Both bounds on memory: what stays unused, and what is at risk meanwhile.

use fastrand::Rng;

use super::model::{Process, Touch};
use crate::policy::{Kind, Room};
use crate::sys::room::Limit;
use crate::units::{GIB, MIB, SECOND, Span};

fn touch_at_random(process: &mut Process, random: &mut Rng, span: Span) {
    let stride = process.page() * random.choice([1, 1, 1, 2, 3, 8, 64, 64, 200]).unwrap();
    let touch = random.choice([Touch::Data, Touch::Data, Touch::Data, Touch::Zeroes, Touch::Read]).unwrap();
    process.touch(span, stride, touch);
}

fn part_of(process: &Process, random: &mut Rng, span: Span) -> Span {
    let pages = span.len() / process.page();
    let [a, b] = [(); 2].map(|()| span.start + random.usize(..=pages) * process.page());
    if random.bool() { span } else { Span { start: a.min(b), end: a.max(b) } }
}

/// One phase of a program: it makes and uses some memory, or uses or gives back some that it has.
fn phase(process: &mut Process, random: &mut Rng, mappings: &mut Vec<Span>) {
    let choice = if mappings.is_empty() { 0 } else { random.u8(..6) };
    if choice < 3 {
        let kind = random.choice([Kind::Mmap, Kind::Chunk, Kind::Commit, Kind::Heap]).unwrap();
        let len = if kind == Kind::Heap { 2 * MIB } else { random.usize(1..=8) << random.u32(18..=25) };
        let (site, seed) = (random.usize(1..4), random.u64(..));
        for _ in 0..random.usize(1..=(128 * MIB / len).clamp(1, 60)) {
            let (span, mut habit) = (process.map(len, kind, site), Rng::with_seed(seed));
            let part = part_of(process, &mut habit, span);
            touch_at_random(process, &mut habit, part);
            mappings.push(span);
        }
        return;
    }
    let index = random.usize(..mappings.len());
    let part = part_of(process, random, mappings[index]);
    if choice == 3 {
        return touch_at_random(process, random, part);
    }
    let (unmaps, step) = (choice == 4, process.page() << random.u32(3..12));
    for start in (part.start..part.end).step_by(step) {
        process.give_back(Span::at(start, step - process.page()).within(part), unmaps);
    }
    if unmaps {
        mappings.swap_remove(index);
    }
}

/// Calls `check` a second after each phase of some random programs.
fn for_random_programs(make: impl Fn() -> Process, check: impl Fn(&Process) -> bool) {
    for seed in 0..std::env::var("POLICY_SEEDS").map_or(24, |seeds| seeds.parse().unwrap()) {
        let (mut process, mut random, mut mappings) = (make(), Rng::with_seed(seed), Vec::new());
        for number in 0..12 {
            phase(&mut process, &mut random, &mut mappings);
            if random.bool() {
                process.sleep(SECOND);
                let figures = [process.excess(), process.breach(), process.peak_excess, process.peak_breach];
                assert!(
                    check(&process),
                    "seed {seed}, phase {number}: {figures:?}, {:?}",
                    process.policy.regions.totals
                );
            }
        }
    }
}

#[test]
fn unused_memory_is_back_within_a_second() {
    for_random_programs(Process::new, |process| process.breach() == 0);
}

#[test]
fn meanwhile_an_eighth_of_what_is_free_is_at_risk() {
    let in_two_gibibytes = || {
        let mut process = Process::new();
        process.kernel.memory = 2 * GIB;
        process
    };
    for_random_programs(in_two_gibibytes, |process| process.breach() == 0 && process.peak_excess <= 2 * GIB / 8);
}

fn assert_bounded_at_all_times(restrict: fn(&mut Process)) {
    let restricted = || {
        let mut process = Process::new();
        restrict(&mut process);
        process
    };
    for_random_programs(restricted, |process| process.peak_breach == 0);
}

#[test]
fn with_nothing_at_risk_the_bound_holds_at_all_times() {
    assert_bounded_at_all_times(|process| process.policy.params.risk = 0);
}

#[test]
fn without_a_watcher_the_bound_holds_at_all_times() {
    assert_bounded_at_all_times(|process| process.kernel.may_watch = false);
}

#[test]
fn where_a_split_frees_no_zeroes_the_bound_holds_at_all_times() {
    assert_bounded_at_all_times(|process| process.policy.params.frees_zeroes = false);
}

#[test]
fn a_byte_in_each_block_stops_the_advice_early() {
    for (huge, stride) in [(2, 2), (2, 4), (32, 32), (512, 512)].map(|(huge, stride)| (huge * MIB, stride * MIB)) {
        let mut process = Process::with_blocks_of(huge);
        let span = process.map(2 * GIB, Kind::Mmap, 1);
        process.touch(span, stride, Touch::Data);
        process.sleep(SECOND);
        assert!(process.peak_excess < 128 * MIB && process.breach() == 0, "{huge}: {}", process.peak_excess);
    }
}

#[test]
fn reading_adds_nothing() {
    let mut process = Process::new();
    let span = process.map(GIB, Kind::Mmap, 1);
    process.touch(span, process.page(), Touch::Read);
    process.compute(5 * SECOND);
    process.sleep(5 * SECOND);
    assert_eq!(process.peak_excess.max(process.excess()), 0);
}

#[test]
fn the_processes_under_a_limit_share_less_than_its_last_tenth() {
    let mut random = Rng::with_seed(3);
    for _ in 0..1000 {
        let sizes: Vec<_> =
            (0..random.usize(1..64)).map(|_| random.usize(MIB..1 << random.clone().u32(21..32))).collect();
        let used: usize = sizes.iter().sum();
        let limit = Limit { size: used / 10 * 11, used };
        let unused = |&size: &usize| {
            let room = Room::UNLIMITED.under(limit, size);
            room.allowance_for(size).max(room.tolerance)
        };
        assert!(used + sizes.iter().map(unused).sum::<usize>() < limit.size, "{sizes:?}");
    }
}
