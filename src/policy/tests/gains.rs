//! Memory in use gets huge pages, and by faults where that is possible.

use super::model::{Process, Touch};
use crate::policy::Kind;
use crate::units::{MIB, SECOND, Span};

const SIZE: usize = 512 * MIB;

#[test]
fn arrays_that_fill_in_order_are_huge_from_their_first_touch() {
    let ways = [Kind::Chunk, Kind::Data].map(|kind| [(kind, Touch::Data), (kind, Touch::Zeroes)]);
    for (fronts, (kind, touch)) in
        [1, 4, 8].into_iter().flat_map(|it| ways.concat().into_iter().map(move |way| (it, way)))
    {
        let mut process = Process::new();
        let (len, page) = (SIZE / fronts, process.page());
        let arrays: Vec<_> = if kind == Kind::Data {
            // The last array is never used.
            let all = process.map(SIZE + len, kind, 1);
            (0..fronts).map(|index| Span::at(all.start + index * len, len)).collect()
        } else {
            (0..fronts).map(|_| process.map(len, kind, 1)).collect()
        };
        for offset in (0..len).step_by(page) {
            for array in &arrays {
                process.touch(Span::at(array.start + offset, page), page, touch);
            }
        }
        process.compute(2 * SECOND);
        let (huge, faults) = (process.huge() / MIB, process.kernel.usage.faults);
        assert!(
            huge >= 460 && faults < SIZE / 4096 / 6,
            "{fronts} of {kind:?}, {touch:?}: {huge} MiB, {faults} faults"
        );
    }
}

#[test]
fn with_nothing_at_risk_the_advice_keeps_ahead_of_a_steady_fill() {
    let mut process = Process::new();
    process.policy.params.risk = 0;
    let array = process.map(SIZE, Kind::Mmap, 1);
    for start in (array.start..array.end).step_by(MIB) {
        process.touch(Span::at(start, MIB), process.page(), Touch::Data);
        process.compute(SECOND / 1000);
    }
    assert!(process.huge() >= SIZE / 10 * 9 && process.peak_breach == 0, "{} MiB", process.huge() / MIB);
}

fn fill_a_table_at_random(process: &mut Process) {
    let (table, page, mut random) = (process.map(SIZE, Kind::Chunk, 1), process.page(), fastrand::Rng::with_seed(1));
    for _ in 0..4 * SIZE / page {
        process.touch(Span::at(table.start + random.usize(..SIZE / page) * page, page), page, Touch::Data);
        process.compute(5000);
    }
}

#[test]
fn a_table_that_fills_at_random_is_collapsed_before_it_is_full() {
    let mut process = Process::new();
    fill_a_table_at_random(&mut process);
    process.compute(SECOND / 2);
    assert!(process.huge() >= SIZE / 10 * 9, "{} MiB", process.huge() / MIB);
}

#[test]
fn on_cold_pages_such_a_table_is_collapsed_only_as_the_job_proves_long() {
    let mut process = Process::new();
    process.kernel.collapse_price = 5 * SECOND / 1000;
    fill_a_table_at_random(&mut process);
    let mut compute_until = |seconds| {
        while process.kernel.usage.cpu < seconds * SECOND {
            process.compute(SECOND / 100);
        }
        (process.policy.costs.useful, process.huge())
    };
    let (spent, _) = compute_until(4);
    assert!(spent < 4 * SECOND / 10, "{spent} ns");
    let (_, huge) = compute_until(25);
    assert!(huge >= SIZE / 10 * 9, "{} MiB", huge / MIB);
}
