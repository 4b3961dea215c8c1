mod machine;

use fastrand::Rng;
use machine::{BLOCK, Costs, Machine, PAGE, SIZES, WARM};

use super::{Change, History, Kind, Region, Regions, Room, Stage};
use crate::sys::room::Limit;
use crate::units::{GIB, MIB, MICROSECOND, MILLISECOND, Nanos, Sizes, Span};

const COLD_HUGE: Costs = Costs { huge: 5 * MILLISECOND, ..WARM };
const ALL_COLD: Costs = Costs { batch: 6 * MILLISECOND, huge: 3 * MILLISECOND };

/// Maps, writes and releases at random, with habits and prices that change. `check` is called after each step.
fn run_at_random(sizes: Sizes, seed: u64, check: impl Fn(&Machine)) -> Machine {
    let (mut random, mut machine, mut mapped) =
        (Rng::with_seed(seed), Machine::with(sizes, &History::default()), Vec::new());
    for _ in 0..12 {
        let price = |random: &mut Rng, least: Nanos| {
            if random.u32(..3) > 0 { least } else { random.i64(least..6 * MILLISECOND) }
        };
        machine.costs = Costs { batch: price(&mut random, WARM.batch), huge: price(&mut random, WARM.huge) };
        let (density, kind) = (
            random.choice([0, 5, 50, 90, 100, 100]).unwrap(),
            random.choice([Kind::Heap, Kind::Chunk, Kind::Mmap]).unwrap(),
        );
        let (most_pages, pace) = (random.choice([8, 64, 512]).unwrap(), random.i64(0..300 * MICROSECOND));
        for _ in 0..random.usize(1..40) {
            let span = machine.map(random.usize(1..=most_pages) * PAGE, kind);
            for (index, address) in (span.start..span.end).step_by(PAGE).enumerate() {
                (random.u32(..100) < density).then(|| machine.write(address));
                machine.work += pace;
                (index % 64 == 63).then(|| machine.wake_watcher(density as usize * 10));
            }
            mapped.push(span);
            if random.u32(..4) == 0 {
                let change = random.choice([Change::Unmapped, Change::Discarded]).unwrap();
                let whole = mapped.swap_remove(random.usize(..mapped.len()));
                let start = whole.start + random.usize(..2) * random.usize(..whole.len() / PAGE) * PAGE;
                machine.release(Span { start, ..whole }, change);
            }
            check(&machine);
        }
    }
    machine
}

/// Returns the bytes that came in batches, and as huge pages.
fn check_memory(sizes: Sizes, seeds: u64) -> [usize; 2] {
    let served = (0..seeds).map(|seed| {
        let check = |it: &Machine| {
            let extra = it.resident() - it.written;
            assert!(extra <= (32 * MIB).max(it.written * 8 / 100), "seed {seed}: {extra} over {}", it.written);
            assert!(it.longest_batch <= BLOCK, "seed {seed}: a batch of {}", it.longest_batch);
        };
        run_at_random(sizes, seed, check).served
    });
    let [_, batched, huge] = served.reduce(|all, one| std::array::from_fn(|way| all[way] + one[way])).unwrap();
    [batched, huge]
}

#[test]
fn memory_stays_within_the_promise() {
    let [batched, huge] = check_memory(SIZES[0], 40);
    assert!(batched > GIB / 4 && huge > GIB, "both backings must take part: {batched}, {huge}");
}

#[test]
fn memory_stays_within_the_promise_with_larger_pages() {
    for &sizes in &SIZES[1..] {
        let [batched, _] = check_memory(sizes, 8);
        assert!(batched > GIB / 4, "{sizes:?}: only {batched} in batches");
    }
}

/// One mapping fills with no call to any hook.
#[test]
fn larger_pages_get_batches_and_then_what_the_account_can_pay() {
    for (sizes, least_huge, most_huge) in [(SIZES[1], GIB, 2 * GIB), (SIZES[2], 0, 0)] {
        let mut machine = Machine::with(sizes, &History::default());
        let span = machine.map(2 * GIB, Kind::Mmap);
        for address in (span.start..span.end).step_by(PAGE) {
            machine.write(address);
            machine.work += 2 * MILLISECOND;
            (address % BLOCK == 0).then(|| machine.wake_watcher(sizes.pages_in(BLOCK)));
        }
        assert!(machine.served[1] > GIB, "{sizes:?}: {:?}", machine.served);
        assert!((least_huge..=most_huge).contains(&machine.caught_up), "{sizes:?}: {}", machine.caught_up);
    }
}

#[test]
fn time_stays_within_the_promise() {
    /// The grant and the overdraft, one dear page that comes as a surprise, and the action under way.
    const LOAN: Nanos = 28 * MILLISECOND;
    for (sizes, seed) in
        SIZES.into_iter().zip([140, 110, 110]).flat_map(|(it, end)| (100..end).map(move |seed| (it, seed)))
    {
        run_at_random(sizes, seed, |it| {
            let (loss, stock) = (it.bill - it.stock_bill, it.work + it.stock_bill);
            assert!(loss <= LOAN + stock / 50, "{sizes:?}, seed {seed}: {loss} ns lost of {stock}");
        });
    }
}

/// Grows densely, and returns the share of the bytes that came by faults, in batches and as huge pages.
fn grow(machine: &mut Machine, blocks: usize) -> [usize; 3] {
    let before = machine.served;
    for _ in 0..blocks {
        let span = machine.map(BLOCK, Kind::Mmap);
        (span.start..span.end).step_by(PAGE).for_each(|address| machine.write(address));
        machine.work += MILLISECOND;
    }
    std::array::from_fn(|way| 100 * (machine.served[way] - before[way]) / (blocks * BLOCK))
}

#[test]
fn it_converges_on_the_cheapest_backing_when_prices_change() {
    for seed in 0..10 {
        let (mut random, mut machine) = (Rng::with_seed(seed), Machine::new(&History::default()));
        for _ in 0..5 {
            let costs = random.choice([WARM, COLD_HUGE, ALL_COLD]).unwrap();
            machine.costs = costs;
            grow(&mut machine, 300);
            let shares = grow(&mut machine, 100);
            assert!(shares[if costs.huge < costs.batch { 2 } else { 1 }] >= 90, "seed {seed}, {costs:?}: {shares:?}");
        }
    }
}

#[test]
fn a_series_of_processes_warms_huge_pages_and_a_single_one_does_not() {
    let mut first = Machine::new(&History::default());
    first.costs = COLD_HUGE;
    assert!(grow(&mut first, 20)[2] <= 10);
    let mut next = Machine::new(&History { cpu: 800 * MILLISECOND, ..first.policy.history() });
    next.costs = COLD_HUGE;
    assert!(grow(&mut next, 20)[2] >= 75);
}

#[test]
fn a_process_below_the_floor_gets_batches_and_no_huge_page() {
    let mut machine = Machine::new(&History::default());
    for _ in 0..16 {
        let span = machine.map(4 * PAGE, Kind::Heap);
        (span.start..span.end).step_by(PAGE).for_each(|address| machine.write(address));
    }
    assert!(machine.served[1] >= MIB && machine.served[2] == 0, "{:?}", machine.served);
}

#[test]
fn a_sleeping_process_is_swept_only_past_the_floor() {
    for (used, looks) in [(MIB, 0..10), (8 * MIB, 512..1024)] {
        let mut machine = Machine::new(&History::default());
        let span = machine.map(GIB, Kind::Mmap);
        (span.start..span.end).step_by(GIB / used * PAGE).for_each(|address| machine.write(address));
        (0..8).for_each(|round| machine.wake_watcher_while_asleep(if round == 0 { used / SIZES[0].page } else { 0 }));
        assert!(looks.contains(&machine.looks), "{used}: {}", machine.looks);
    }
}

/// Each block is left partly blank, and some are filled in long after the front has gone by.
#[test]
fn a_huge_page_is_split_only_if_it_is_still_blank() {
    const BLOCKS: usize = 100;
    for seed in 0..10 {
        let (mut random, mut machine) = (Rng::with_seed(seed), Machine::new(&History::default()));
        let mut blocks = Vec::new();
        for _ in 0..BLOCKS {
            let span = machine.map(BLOCK, Kind::Heap);
            let blank = random.usize(BLOCK / 4..BLOCK / 2) / PAGE;
            (span.start..span.end).step_by(PAGE).skip(blank).for_each(|address| machine.write(address));
            blocks.push(span);
            if let Some(late) = blocks.iter().nth_back(random.usize(8..64)) {
                (late.start..late.end).step_by(PAGE).for_each(|address| machine.write(address));
            }
            machine.work += 10 * MILLISECOND;
        }
        assert!(machine.splits.len() > 10 && !machine.splits.contains(&0), "seed {seed}: {:?}", machine.splits);
        assert!(machine.served[2] >= BLOCKS * BLOCK / 10 * 8, "seed {seed}: {:?}", machine.served);
    }
}

#[test]
fn the_table_agrees_with_a_map_of_pages() {
    let (mut random, mut regions, mut model) = (Rng::with_seed(2), Regions::new(), [None; 200]);
    for _ in 0..5_000 {
        let first = random.usize(..model.len());
        let pages = first..random.usize(first..model.len().min(first + 30)) + 1;
        let (span, kind) =
            (Span { start: pages.start * PAGE, end: pages.end * PAGE }, random.choice(Kind::ALL).unwrap());
        match random.u32(..3) {
            0 => {
                regions.add(Region { unused: PAGE, ..Region::new(span, kind) });
                model[pages].iter_mut().for_each(|page| *page = page.or(Some((kind, Stage::Waiting))));
            }
            1 => {
                regions.edit(span, &mut |region| region.stage = Stage::Used);
                model[pages].iter_mut().flatten().for_each(|(_, stage)| *stage = Stage::Used);
            }
            _ => {
                regions.edit(span, &mut Region::remove);
                model[pages].fill(None);
            }
        }
        assert_eq!(std::array::from_fn(|page| regions.at(page * PAGE).map(|it| (it.kind, it.stage))), model);
        assert_eq!(regions.unused(), regions.all().iter().map(|region| region.unused).sum::<usize>());
    }
}

#[test]
fn processes_under_one_limit_stay_within_a_tenth_of_it_together() {
    let mut random = Rng::with_seed(7);
    for _ in 0..2_000 {
        let sizes: Vec<_> = (0..random.usize(1..12)).map(|_| random.usize(5 * MIB..GIB)).collect();
        let used = sizes.iter().sum();
        let limit = Limit { size: used + used / 10 * random.usize(1..30), used };
        let allowed: usize = sizes.iter().map(|&size| Room::UNLIMITED.under(limit, size).allowance).sum();
        assert!(allowed <= limit.size / 11, "{sizes:?} under {limit:?}");
    }
}
