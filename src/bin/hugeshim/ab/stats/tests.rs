use fastrand::Rng;
use statrs::distribution::Normal;

use super::*;
use crate::ab::stopping::{USUAL_RUNS, is_time_to_look};

type Noise = fn(&mut Rng) -> f64;

fn gaussian(rng: &mut Rng) -> f64 {
    (0.02 * Normal::standard().inverse_cdf(rng.f64())).exp()
}

fn skewed(rng: &mut Rng) -> f64 {
    1.0 - 0.1 * rng.f64().ln()
}

fn stalls(rng: &mut Rng) -> f64 {
    gaussian(rng) * if rng.f64() < 0.1 { 1.2 + rng.f64() } else { 1.0 }
}

/// Pairs whose true ratio is `truth`, on a machine whose speed also drifts from pair to pair.
fn simulate(rng: &mut Rng, noise: Noise, count: usize, truth: f64) -> Vec<(f64, f64)> {
    let pair = |_| {
        let drift = 1.0 + rng.f64();
        (truth * drift * noise(rng), drift * noise(rng))
    };
    (0..count).map(pair).collect()
}

fn coverage(noise: Noise, count: usize) -> f64 {
    const TRIALS: usize = 4000;
    let mut rng = Rng::with_seed(count as u64);
    let covers = |_: &usize| {
        let [low, high] = Estimate::ratio(&simulate(&mut rng, noise, count, 1.08)).unwrap().interval.unwrap();
        (low..=high).contains(&1.08)
    };
    (0..TRIALS).filter(covers).count() as f64 / TRIALS as f64
}

#[test]
fn intervals_cover_the_truth_95_times_in_100() {
    for (name, noise) in [("gaussian", gaussian as Noise), ("skewed", skewed), ("stalls", stalls)] {
        for count in [2, 3, 5, 6, 7, 11, 20, 51] {
            let covered = coverage(noise, count);
            println!("{name} noise, {count} pairs: {covered}");
            // Student's interval errs on the safe side when there are outliers.
            let most = if count < FEWEST_FOR_RANKS { 0.985 } else { 0.97 };
            assert!((0.935..=most).contains(&covered), "{name} noise, {count} pairs: {covered}");
        }
    }
}

/// How often the interval holds the truth when pairs are added until `is_done`, and their mean number.
fn coverage_until(noise: Noise, confidence: Confidence, is_done: impl Fn(&[(f64, f64)]) -> bool) -> (f64, usize) {
    const TRIALS: usize = 2000;
    let (mut rng, mut covered, mut total) = (Rng::with_seed(2), 0, 0);
    for _ in 0..TRIALS {
        let mut pairs = Vec::new();
        while !is_done(&pairs) {
            pairs.extend(simulate(&mut rng, noise, 1, 1.08));
        }
        let [low, high] = confidence.ratio(&pairs).unwrap().interval.unwrap();
        covered += usize::from((low..=high).contains(&1.08));
        total += pairs.len();
    }
    (covered as f64 / TRIALS as f64, total / TRIALS)
}

#[test]
fn intervals_cover_the_truth_when_the_runs_end_at_a_width() {
    let until = |noise, confidence: Confidence, width| {
        let is_narrow = |pairs: &[_]| is_time_to_look(pairs.len()) && confidence.ratio(pairs).unwrap().width() <= width;
        coverage_until(noise, confidence, is_narrow)
    };
    for (name, noise, widths) in [
        ("gaussian", gaussian as Noise, [0.045, 0.025]),
        ("skewed", skewed, [0.12, 0.07]),
        ("stalls", stalls, [0.06, 0.03]),
    ] {
        for width in widths {
            let (covered, pairs) = until(noise, Confidence::UNTIL_NARROW, width);
            println!("{name} noise, until {width} wide, {pairs} pairs: {covered}");
            assert!((0.945..=0.985).contains(&covered) && pairs > USUAL_RUNS, "{name} noise, {width}: {covered}");
        }
    }
    let (uncorrected, _) = until(gaussian, Confidence::PLANNED, 0.025);
    println!("gaussian noise, uncorrected: {uncorrected}");
    assert!(uncorrected < 0.94, "{uncorrected}");
}

#[test]
fn intervals_cover_the_truth_when_the_runs_end_at_a_time_limit() {
    for (name, noise) in [("gaussian", gaussian as Noise), ("skewed", skewed), ("stalls", stalls)] {
        let is_late = |pairs: &[(f64, f64)]| pairs.iter().map(|(first, second)| first + second).sum::<f64>() > 40.0;
        let (covered, pairs) = coverage_until(noise, Confidence::PLANNED, is_late);
        println!("{name} noise, until a time limit, {pairs} pairs: {covered}");
        assert!((0.935..=0.97).contains(&covered), "{name} noise: {covered}");
    }
}

#[test]
fn one_wild_pair_in_eleven_changes_nothing() {
    let mut pairs: Vec<_> = (0..10).map(|step| (1.07 + 0.002 * f64::from(step), 1.0)).collect();
    pairs.push((1.0, 5.0));
    let speedup = Estimate::ratio(&pairs).unwrap();
    assert!(speedup.interval.unwrap()[0] >= 1.07 && speedup.verdict() == Verdict::Faster, "{speedup:?}");
}

#[test]
fn swapping_the_arms_inverts_the_ratio_and_the_interval_holds_the_estimate() {
    let mut rng = Rng::with_seed(1);
    for count in (2..200).chain([MOST_RUNS as usize]) {
        let pairs = simulate(&mut rng, stalls, count, 0.9);
        let swapped: Vec<_> = pairs.iter().map(|&(first, second)| (second, first)).collect();
        let (forward, back) = (Estimate::ratio(&pairs).unwrap(), Estimate::ratio(&swapped).unwrap());
        let [low, high] = forward.interval.unwrap();
        assert!((low..=high).contains(&forward.estimate), "{count}: {forward:?}");
        assert!((forward.estimate * back.estimate - 1.0).abs() < 1e-9);
        assert!((low * back.interval.unwrap()[1] - 1.0).abs() < 1e-9);
    }
}

#[test]
fn zero_has_a_difference_but_no_ratio() {
    let pairs = [(0.9, 0.0), (0.7, 0.0), (0.8, 0.0)];
    assert!(Estimate::ratio(&pairs).is_none() && Estimate::ratio(&[]).is_none());
    assert_eq!(Confidence::PLANNED.difference(&pairs).unwrap().estimate, 0.8);
}

#[test]
fn verdicts_follow_their_definitions() {
    for (estimate, interval, verdict) in [
        (1.02, [1.001, 1.04], Verdict::Faster),
        (0.98, [0.9, 0.999], Verdict::Slower),
        (1.005, [1.002, 1.009], Verdict::NoDifference),
        (1.005, [1.002, 1.02], Verdict::Inconclusive),
        (1.2, [0.99, 1.4], Verdict::Inconclusive),
    ] {
        let speedup = Estimate { estimate, interval: Some(interval) };
        assert_eq!(speedup.verdict(), verdict, "{speedup:?}");
        assert_eq!(speedup.more_runs(11).is_some(), verdict == Verdict::Inconclusive);
    }
}

#[test]
fn an_interval_twice_too_wide_asks_for_four_times_the_runs() {
    assert_eq!(Estimate { estimate: 1.125, interval: Some([0.875, 1.375]) }.more_runs(10), Some(30));
    assert_eq!(Estimate::ratio(&[(2.0, 1.0)]).unwrap().more_runs(1), Some(5));
}
