//! The promoter and the policy together, against the fake kernel.

use super::fake::{COLD, Machine, WARM};
use super::worth::UPKEEP_SHARE;
use super::*;
use crate::policy::OVERDRAFT;
use crate::policy::bucket::GRANT;
use crate::units::{GIB, KIB, MIB, MILLISECOND, SECOND};

/// Maps and fills one block at a time, with some work between.
fn grow(machine: &Machine, blocks: usize, work: Nanos) {
    for _ in 0..blocks {
        machine.write(machine.map(1)[0], PARTS);
        machine.compute(work);
    }
}

/// Fills one big mapping, with the watcher looking after every other block.
fn fill_watched(machine: &Machine, blocks: impl Iterator<Item = Span>) {
    for (index, block) in blocks.enumerate() {
        machine.write(block, PARTS);
        (index % 2 == 1).then(|| machine.watch());
    }
    (0..30).for_each(|_| machine.watch());
}

fn huge_percent(machine: &Machine) -> usize {
    100 * machine.huge() / machine.resident()
}

#[test]
fn nothing_goes_huge_below_the_floor() {
    let machine = Machine::new(WARM);
    grow(&machine, 1, MILLISECOND);
    machine.map(1);
    assert_eq!((machine.huge(), machine.count(Status::Floor)), (0, 2));
}

#[test]
fn growing_memory_goes_huge_ahead_of_use() {
    let machine = Machine::new(WARM);
    grow(&machine, 150, 0);
    assert!(huge_percent(&machine) >= 95);
    assert!(machine.time.get() < machine.stock_time.get() / 2);
}

#[test]
fn a_big_mapping_goes_huge_in_either_direction_whatever_is_written() {
    for (writes_zeroes, downwards) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut machine = Machine::new(WARM);
        machine.zeroes = if writes_zeroes { PARTS } else { 0 };
        let mut blocks = machine.map(150);
        downwards.then(|| blocks.reverse());
        fill_watched(&machine, blocks.into_iter());
        assert!(huge_percent(&machine) >= 90, "{writes_zeroes} {downwards}: {}%", huge_percent(&machine));
    }
}

#[test]
fn the_cost_for_each_gib_does_not_grow_with_size() {
    let [small, large] = [150, 1500].map(|count| {
        let machine = Machine::new(WARM);
        fill_watched(&machine, machine.map(count).into_iter());
        machine.time.get() / count as Nanos
    });
    assert!(large <= small, "{small} then {large}");
}

#[test]
fn a_front_that_has_stopped_gives_way_to_one_that_runs() {
    let machine = Machine::new(WARM);
    for _ in 0..3 {
        let blocks = machine.map(40);
        blocks[..8].iter().for_each(|&block| machine.write(block, PARTS));
        (0..30).for_each(|_| machine.watch());
        machine.compute(SECOND / 2);
    }
    let before = machine.time.get() - machine.stock_time.get();
    fill_watched(&machine, machine.map(100).into_iter());
    let saved = before - (machine.time.get() - machine.stock_time.get());
    assert!(machine.splits.get() > 0 && saved > 20 * MILLISECOND, "{saved}");
}

#[test]
fn an_outgrown_block_is_credited_while_another_thread_holds_both_locks() {
    let machine = Machine::new(WARM);
    grow(&machine, 20, 0);
    let (block, promoter) = (machine.map(1)[0], machine.promoter());
    machine.write(block, PARTS);
    let before = (promoter.unused_bytes(), promoter.get(block).unwrap().is_unproven());
    let _held = (promoter.books.scan.try_lock().unwrap(), promoter.books.sample.try_lock().unwrap());
    promoter.look_back(block);
    assert_eq!((before, promoter.unused_bytes()), ((2 * MIB, true), 0));
}

#[test]
fn memory_that_was_only_read_stays_small() {
    let machine = Machine::new(WARM);
    let blocks = machine.map(100);
    blocks[4..].iter().for_each(|&block| machine.read(block));
    fill_watched(&machine, blocks[..4].iter().copied());
    assert_eq!(machine.resident(), machine.written());
}

#[test]
fn a_short_job_on_cold_pages_loses_one_fault_and_a_long_one_recovers() {
    let machine = Machine::new(COLD);
    grow(&machine, 100, 3 * MILLISECOND);
    assert!(machine.huge() <= 2 * MIB && machine.count(Status::Cost) > 90);
    machine.huge_cost.set(WARM);
    grow(&machine, 600, 3 * MILLISECOND);
    assert!(huge_percent(&machine) >= 85, "{}%", huge_percent(&machine));
}

#[test]
fn nothing_goes_huge_near_a_limit() {
    let mut machine = Machine::new(WARM);
    machine.limit = Some(220 * MIB);
    grow(&machine, 100, 0);
    let before = machine.huge();
    machine.map(8);
    assert!(before > 150 * MIB && machine.huge() == before && machine.count(Status::Headroom) > 0);
}

#[test]
fn what_is_given_back_is_split_and_not_refilled() {
    let machine = Machine::new(WARM);
    let blocks = machine.map(50);
    fill_watched(&machine, blocks.iter().copied());
    blocks[..40].iter().for_each(|&block| machine.discard(block, 13));
    (0..30).for_each(|_| machine.watch());
    assert_eq!((machine.resident(), machine.count(Status::Released)), (machine.written(), 40));
    assert!(machine.splits.get() >= 37);
}

#[test]
fn small_holes_wait_unsplit_within_the_allowance() {
    let machine = Machine::new(WARM);
    let blocks = machine.map(150);
    fill_watched(&machine, blocks.iter().copied());
    blocks[..20].iter().for_each(|&block| machine.discard(block, 14));
    assert_eq!(machine.splits.get(), 0);
    blocks[20..].iter().for_each(|&block| machine.discard(block, 14));
    let waiting = (blocks.len() - machine.splits.get()) * machine.sizes.huge / 8;
    assert!(waiting <= 22 * MIB, "{waiting}");
}

#[test]
fn a_hole_that_is_made_during_a_collapse_is_split_off() {
    let machine = Machine::new(WARM);
    grow(&machine, 2, SECOND);
    let block = machine.map(1)[0];
    machine.write(block, PARTS);
    let promoter = machine.promoter();
    promoter.survey();
    let collapse = || {
        machine.discard(block, 12);
        promoter.kernel.make_huge(block, Source::Mmap, Census::default(), None)
    };
    let status = promoter.promote_by((block, promoter.get(block).unwrap()), true, 512, collapse);
    assert_eq!((status, machine.count(Status::Released), machine.resident()), (Status::Huge, 1, machine.written()));
}

#[test]
fn a_front_that_refills_discarded_memory_gets_huge_pages_ahead() {
    let machine = Machine::new(WARM);
    let blocks = machine.map(150);
    fill_watched(&machine, blocks.iter().copied());
    blocks.iter().for_each(|&block| machine.discard(block, 0));
    let before = machine.time.get() - machine.stock_time.get();
    fill_watched(&machine, blocks.iter().copied());
    let saved = before - (machine.time.get() - machine.stock_time.get());
    assert!(huge_percent(&machine) >= 90 && saved > 50 * MILLISECOND, "{saved}");
}

#[test]
fn a_front_that_meets_discarded_memory_leaves_it_empty() {
    let machine = Machine::new(WARM);
    let blocks = machine.map(40);
    blocks[20..].iter().for_each(|&block| machine.discard(block, 0));
    fill_watched(&machine, blocks[..20].iter().copied());
    assert_eq!((machine.resident(), machine.count(Status::Released)), (machine.written(), 20));
}

#[test]
fn tables_of_zeroes_do_not_use_up_the_allowance() {
    let mut machine = Machine::new(WARM);
    machine.zeroes = 3;
    grow(&machine, 400, 0);
    assert!(
        machine.time.get() < machine.stock_time.get() / 2,
        "{} of {}",
        machine.time.get(),
        machine.stock_time.get()
    );
}

#[test]
fn freed_huge_pages_end_a_cold_spell() {
    let machine = Machine::new(WARM);
    let blocks = machine.map(20);
    fill_watched(&machine, blocks.iter().copied());
    machine.huge_cost.set(COLD);
    grow(&machine, 20, 0);
    machine.huge_cost.set(WARM);
    blocks.iter().for_each(|&block| machine.discard(block, 0));
    let before = machine.huge();
    grow(&machine, 40, 0);
    assert!(machine.huge() - before >= 70 * MIB, "{}", machine.huge() - before);
}

#[test]
fn giant_huge_pages_are_given_only_to_memory_that_fills_them() {
    let mut machine = Machine::new(WARM);
    machine.sizes = Sizes { page: 64 * KIB, huge: 512 * MIB };
    let blocks = machine.map(4);
    machine.write(blocks[0], 1);
    fill_watched(&machine, [].into_iter());
    assert_eq!(machine.huge(), 0);
    machine.compute(SECOND);
    fill_watched(&machine, blocks[..2].iter().copied());
    assert_eq!((machine.huge(), machine.resident()), (GIB, GIB));
}

#[test]
fn both_promises_hold_for_any_mix_of_density_and_cost() {
    for seed in 0..150 {
        let (mut random, machine) = (fastrand::Rng::with_seed(seed), Machine::new(WARM));
        let (dense_percent, cold_percent) = (random.usize(..=100), random.usize(..30));
        for _ in 0..80 {
            machine.huge_cost.set(if random.usize(..100) < cold_percent { COLD } else { WARM });
            let (most, is_dense) = (random.choice([2, 2, 8, 30]).unwrap(), random.usize(..100) < dense_percent);
            let blocks = machine.map(random.usize(1..most));
            let head = random.usize(..=blocks.len());
            for (index, &block) in blocks.iter().enumerate() {
                machine.write(block, if is_dense || index < head { PARTS } else { random.usize(..PARTS) });
                random.bool().then(|| machine.watch());
            }
            machine.compute(random.i64(0..5 * MILLISECOND));
            let (written, stock) = (machine.written(), machine.stock_time.get());
            assert!(machine.resident() - written <= (32 * MIB).max(written / 100 * 8), "seed {seed}");
            // The fake kernel gives nothing back for the upkeep of small pages, which is part of what is credited.
            let upkeep = machine.sizes.pages_in(machine.huge()) as Nanos * fake::FAULT / UPKEEP_SHARE;
            assert!(machine.time.get() - upkeep <= stock + stock / 100 * 3 + GRANT + OVERDRAFT + COLD, "seed {seed}");
        }
    }
}

#[test]
fn an_entry_survives_packing() {
    for (status, source) in Status::ALL.into_iter().zip(Source::ALL.into_iter().cycle()) {
        for unused in 0..=PARTS {
            let [watched, dense, emptied, holed] = [2, 3, 5, 7].map(|period| unused % period == 0);
            let entry = Some(Entry { status, source, watched, dense, emptied, holed, unused });
            assert_eq!(Entry::unpack(Entry::pack(entry)), entry);
        }
    }
}
