//! The search, on a track whose times are made up.

use anyhow::Result;

use super::candidates::{Candidate, Program, busy_programs};
use super::outcome::caution;
use super::race::{Lap, Track};
use super::search::{Effort, Finding, search};
use crate::ab::syntax::Pages;

/// It takes a candidate's name, and how often that has run before.
struct Fake<F> {
    lap: F,
    limit: usize,
    runs: Vec<String>,
}

impl<F: FnMut(&str, usize) -> Lap> Track for Fake<F> {
    fn round(&mut self, field: &[&Candidate]) -> Result<Option<Vec<Lap>>> {
        let mut laps = Vec::new();
        for name in field.iter().map(|candidate| candidate.name()) {
            laps.push((self.lap)(&name, self.runs.iter().filter(|&earlier| *earlier == name).count()));
            self.runs.push(name);
        }
        Ok(Some(laps))
    }

    fn runs_left(&self) -> usize {
        self.limit.checked_sub(self.runs.len()).expect("the search keeps to the limit")
    }

    fn tell(&self, _: &str) {}
}

fn program(name: &str) -> Program {
    Program { name: name.into(), share: 0.5, has_glibc_malloc: true, ..Program::default() }
}

/// The winner's name and finding, and every run.
fn tune(
    programs: &[Program],
    limit: usize,
    lap: impl FnMut(&str, usize) -> Lap,
) -> (String, Option<Finding>, Vec<String>) {
    let mut track = Fake { lap, limit, runs: Vec::new() };
    let winner = search(&mut track, programs, Effort::new(1.0, None)).unwrap().filter(Finding::wins);
    track.runs_left();
    let name = winner.as_ref().map_or("nothing".into(), |it| Candidate::Shim(it.profile.clone()).name());
    (name, winner, track.runs)
}

fn factor(name: &str, part: &str, factor: f64) -> f64 {
    if name.contains(part) { factor } else { 1.0 }
}

#[test]
fn each_program_gets_its_own_best_and_the_simplest_of_equals() {
    let lap = |name: &str, _| Ok(factor(name, "ld: allocator=mimalloc", 0.8) * factor(name, "cc1: policy=always", 0.9));
    let (name, winner, runs) = tune(&[program("ld"), program("cc1"), program("as")], 1000, lap);
    assert_eq!(name, "ld: allocator=mimalloc; cc1: policy=always");
    assert!((winner.unwrap().over_stock.estimate - 1.0 / 0.72).abs() < 1e-9);
    assert_eq!(runs.iter().filter(|run| *run == "ld: policy=off").count(), 3, "a loser is dropped early");
}

#[test]
fn the_default_settings_win_if_nothing_improves_on_them() {
    assert_eq!(tune(&[program("ld")], 1000, |name, _| Ok(factor(name, "stock", 1.2))).0, "the default settings");
}

#[test]
fn a_winner_that_was_only_lucky_is_not_confirmed() {
    let lap = |name: &str, earlier| Ok(if earlier < 7 { factor(name, "text=copy", 0.5) } else { 1.0 });
    let (name, _, runs) = tune(&[program("ld")], 1000, lap);
    assert_eq!((&*name, &**runs.last().unwrap()), ("nothing", "ld: text=copy"));
}

#[test]
fn an_unfit_candidate_never_wins_however_late_it_fails() {
    for good_runs in [0, 2, 8] {
        let lap = |name: &str, earlier| match name.contains("mimalloc") {
            true if earlier >= good_runs => Err("it crashed".into()),
            true => Ok(0.1),
            false => Ok(factor(name, "stock", 1.2)),
        };
        assert_eq!(tune(&[program("ld")], 1000, lap).0, "the default settings");
    }
    assert_eq!(
        tune(&[program("ld")], 1000, |name, _| (name == "stock").then_some(1.0).ok_or("no".into())).0,
        "nothing"
    );
}

#[test]
fn a_short_limit_is_kept_by_trying_less() {
    for limit in 4..80 {
        for programs in [&[program("perl")][..], &[program("perl"), program("sort"), program("sh")]] {
            let (name, ..) = tune(programs, limit, |name, _| Ok(factor(name, "perl: allocator=mimalloc", 0.5)));
            assert_eq!(name, if limit < 12 { "nothing" } else { "perl: allocator=mimalloc" }, "{limit}");
        }
    }
    let mut track = Fake { lap: |_: &str, _| Ok(1.0), limit: 3, runs: Vec::new() };
    assert!(search(&mut track, &[], Effort::new(1.0, None)).unwrap_err().to_string().contains("--time-limit"));
}

#[test]
fn in_noise_a_real_gain_is_found_and_a_false_one_is_rare() {
    const SEARCHES: usize = 500;
    let mut random = fastrand::Rng::with_seed(1);
    for (gain, noise, expected) in
        [(1.15, 0.1, 0.98..=1.0), (1.3, 1.0, 0.85..=1.0), (1.0, 0.1, 0.0..=0.05), (1.0, 1.0, 0.0..=0.1)]
    {
        let mut lap = |name: &str, _| {
            let stall = if random.f64() < 0.03 { 2.0 } else { 1.0 };
            Ok(factor(name, "mimalloc", 1.0 / gain) * (1.0 + noise * random.f64()) * stall)
        };
        let searches: Vec<_> = (0..SEARCHES).map(|_| tune(&[program("perl")], 1000, &mut lap)).collect();
        let wins = searches.iter().filter(|(name, ..)| name != "nothing").count() as f64 / SEARCHES as f64;
        let runs = searches.iter().map(|(.., runs)| runs.len()).sum::<usize>() / SEARCHES;
        println!("gain {gain}, noise {noise}: a winner in {wins} of the searches, after {runs} runs on average");
        assert!(expected.contains(&wins) && runs < 100);
    }
}

#[test]
fn the_report_decides_what_is_tried() {
    let line = |(pid, (program, state, allocator, cpu_seconds)): (usize, (&str, &str, &str, f64))| {
        let record = serde_json::json!({
            "version": 1, "pid": pid, "end": "exit",
            "program": program, "state": state, "allocator": allocator, "cpu_seconds": cpu_seconds,
        });
        serde_json::from_value(record).unwrap()
    };
    let records = [
        ("rustc", "active", "other", 1.0),
        ("ruby", "thp-disabled", "glibc", 3.0),
        ("rustc", "active", "other", 1.0),
        ("sh", "active", "glibc", 0.1),
        ("tests", "sanitizer", "other", 2.0),
    ];
    let records: Vec<_> = records.into_iter().enumerate().map(line).collect();
    let tried = |program: &Program| program.variations(&Default::default()).map(|it| it.compact()).collect::<String>();
    let [ruby, rustc] = &busy_programs(&records).iter().map(tried).collect::<Vec<_>>()[..] else { panic!() };
    assert!(ruby.contains("ruby/thp-disable=override") && ruby.contains("mimalloc"), "{ruby}");
    assert!(rustc.contains("rustc/policy=always") && !rustc.contains("mimalloc") && !rustc.contains("override"));
}

#[test]
fn only_the_policy_is_varied_in_an_attached_program() {
    let (attached, base) = (Program { is_attached: true, ..program("legacy") }, Default::default());
    let names: Vec<_> = attached.variations(&base).map(|profile| Candidate::Shim(profile).name()).collect();
    assert_eq!(names, ["legacy: policy=always", "legacy: policy=off"]);
}

#[test]
fn always_comes_with_a_caution_unless_it_won_on_cold_pages() {
    let (attached, base) = (Program { is_attached: true, ..program("legacy") }, Default::default());
    let cautions = |pages| attached.variations(&base).map(|it| caution(&it, pages).is_some()).collect::<Vec<_>>();
    assert_eq!([cautions(Pages::AsIs), cautions(Pages::Idle)], [[true, false], [false, false]]);
}
