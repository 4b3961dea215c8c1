//! Seeded sequences of mapping, allocation, fork and thread calls give the same results, errno and contents as stock,
//! with about as many mappings, and within the memory promise.

use std::ops::RangeInclusive;
use std::sync::Mutex;

use crate::case::{ALWAYS, AUTO, Case, pool};
use crate::common::shapes::{kernel_is_at_least, promised};
use crate::common::{self, MIB};
use crate::outcome::text;

/// The library's own mappings, its slabs, the gaps that alignment leaves, and ranges that advice has split.
/// Each page of a pool can add two more.
const MORE_MAPPINGS: u64 = 80;
/// Stock's own memory at one step differs by up to 32 MiB between runs, as the heap's layout follows its address and
/// the order of threads. So the promise is broken only if none of this many more runs of stock explains the figure.
const MORE_STOCK_RUNS: usize = 20;
/// The figures are of one moment, at which the default policy may be past its bound. Odd seeds put nothing at risk.
const MOST_AT_RISK: u64 = 96 * MIB;

/// What the program measures of itself every 100 steps.
#[derive(Debug)]
struct Figures {
    mappings: u64,
    memory: u64,
    huge: u64,
    pooled: u64,
}

/// What one run under the shim had beyond stock, at most. The program's own advice gives stock huge pages too.
#[derive(Debug)]
struct Excess {
    policy: &'static str,
    has_thp: bool,
    mappings: u64,
    memory: u64,
    huge: u64,
    pooled: u64,
    prefaulted: Option<u64>,
}

fn program(seed: u64, steps: u64) -> Case {
    Case::new(common::compile("differential/random_calls")).arg(seed.to_string()).arg(steps.to_string())
}

/// Compares one seed under both policies. Every fourth seed turns huge pages off, which leaves batched faults.
fn compare(seed: u64, steps: u64) -> [Excess; 2] {
    let file = tempfile::NamedTempFile::new().unwrap();
    let take_figures = || {
        let lines = text(file.path());
        file.as_file().set_len(0).unwrap();
        let numbers: Vec<u64> = lines.split_whitespace().map(|number| number.parse().unwrap()).collect();
        assert_eq!(numbers.len() as u64, steps / 100 * 4);
        numbers
            .chunks(4)
            .map(|row| Figures { mappings: row[0], memory: row[1], huge: row[2], pooled: row[3] })
            .collect::<Vec<_>>()
    };
    let has_thp = !seed.is_multiple_of(4);
    let (risk, at_risk) = if seed.is_multiple_of(2) { ("", MOST_AT_RISK) } else { ("0", 0) };
    let case = program(seed, steps).env("FIGURES", file.path()).env("HUGESHIM_RISK", risk);
    let case = if has_thp { case.warm() } else { case.arg("no-thp").without_huge_pages() };
    let stock = case.oracle().unwrap();
    let mut plain = take_figures();
    [AUTO.reporting(), ALWAYS].map(|variant| {
        let policy = variant.policy;
        let records = case.matches(&stock, variant);
        let figures = take_figures();
        let keeps_promise = |ours: &Figures, theirs: &Figures| {
            policy == "always" || pool().is_some() || ours.memory <= promised(theirs.memory) + at_risk
        };
        for _ in 0..MORE_STOCK_RUNS {
            if figures.iter().zip(&plain).all(|(ours, theirs)| keeps_promise(ours, theirs)) {
                break;
            }
            case.oracle().unwrap();
            plain.iter_mut().zip(take_figures()).for_each(|(most, next)| most.memory = most.memory.max(next.memory));
        }
        for (index, (ours, theirs)) in figures.iter().zip(&plain).enumerate() {
            let place = format!("seed {seed}, {policy}, step {}: {ours:?} against {theirs:?}", 100 * (index + 1));
            assert!(
                ours.mappings <= theirs.mappings + MORE_MAPPINGS + ours.pooled / MIB,
                "too many mappings at {place}"
            );
            assert!(keeps_promise(ours, theirs), "too much memory at {place}");
            assert!(has_thp || ours.huge <= theirs.huge, "huge pages against the program's wish at {place}");
        }
        let most = |figure: fn(&Figures) -> u64| {
            figures.iter().zip(&plain).map(|(ours, theirs)| figure(ours).saturating_sub(figure(theirs))).max().unwrap()
        };
        Excess {
            policy,
            has_thp,
            mappings: most(|figures| figures.mappings),
            memory: most(|figures| figures.memory),
            huge: most(|figures| figures.huge),
            pooled: most(|figures| figures.pooled),
            prefaulted: records.last().and_then(|record| record["prefault_bytes"].as_u64()),
        }
    })
}

/// Compares the seeds on `threads` threads, and stops at the first that fails.
fn compare_all(seeds: RangeInclusive<u64>, steps: u64, threads: usize) -> Vec<Excess> {
    let queue = Mutex::new(Some(seeds));
    let next = || queue.lock().unwrap().as_mut()?.next();
    let compare_or_stop = |seed| {
        std::panic::catch_unwind(|| compare(seed, steps)).unwrap_or_else(|_| {
            queue.lock().unwrap().take();
            panic!("to repeat it: scripts/differential --seeds {seed}-{seed} --steps {steps}")
        })
    };
    std::thread::scope(|scope| {
        let work = || std::iter::from_fn(next).flat_map(compare_or_stop).collect::<Vec<_>>();
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("a seed failed")).collect()
    })
}

/// `scripts/differential` sets the variables.
#[test]
fn random_calls() {
    let setting = |name, default: &str| std::env::var(name).unwrap_or(default.into());
    let seeds = setting("DIFFERENTIAL_SEEDS", "1-4");
    let seeds = seeds.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    let seeds = seeds.filter(|seeds| !seeds.is_empty()).expect("DIFFERENTIAL_SEEDS is FIRST-LAST, such as 1-100");
    let steps = setting("DIFFERENTIAL_STEPS", "5000").parse().ok().filter(|&steps| steps >= 1000);
    let steps = steps.expect("DIFFERENTIAL_STEPS is 1000 or more");
    let runs = compare_all(seeds, steps, setting("DIFFERENTIAL_JOBS", "1").parse().expect("DIFFERENTIAL_JOBS"));
    for policy in ["auto", "always"] {
        let runs: Vec<_> = runs.iter().filter(|run| run.policy == policy).collect();
        let most = |figure: fn(&Excess) -> u64| runs.iter().map(|run| figure(run)).max().unwrap();
        let (huge, prefaulted) = (most(|run| run.huge), most(|run| run.prefaulted.unwrap_or(0)));
        println!(
            "{policy}: {} steps as stock; at most {:+} mappings, {:+} MiB in all, {:+} MiB huge, {} MiB prefaulted",
            runs.len() as u64 * steps,
            most(|run| run.mappings),
            most(|run| run.memory) / MIB,
            huge / MIB,
            prefaulted / MIB,
        );
        // In mode `always`, stock has as many.
        if common::thp_mode_is("madvise") && common::huge_pages_fit(policy) && runs.iter().any(|run| run.has_thp) {
            assert!(huge >= 4 * MIB, "huge pages took no part: {runs:?}");
        }
        if std::env::var_os("POOL_IS_FULL").is_some() {
            assert!(most(|run| run.pooled) >= 4 * MIB, "the pool took no part: {runs:?}");
        } else if kernel_is_at_least([5, 14]) && runs.iter().any(|run| !run.has_thp) {
            assert!(prefaulted >= MIB, "batched faults took no part: {runs:?}");
        }
    }
}

/// Shorter sequences also run with no report, and with MADV_COLLAPSE failing.
#[test]
fn every_variant() {
    for seed in 1..=4 {
        program(seed, 1000).matches_stock();
    }
}
