//! What `scripts/kernel-test` asks of coverage: dense memory goes huge in modes `always` and `madvise`, and nothing
//! does in mode `never`, which MADV_COLLAPSE itself would ignore. The same holds where /sys is hidden.

use std::fs;

use crate::case::{ALWAYS, Case, wrapper};
use crate::common;
use crate::outcome::Outcome;

const SIZE_IN_MIB: &str = "128";
/// The partial blocks at the ends of each mapping or arena weigh more at this size than in the coverage tests.
const LEAST_SHARE: f64 = 0.9;

fn dense_shapes() -> Vec<String> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/c-tests/shapes")).unwrap();
    let dense = files.map(|file| file.unwrap().path()).filter(|path| fs::read(path).unwrap().starts_with(b"/* Dense:"));
    dense.map(|path| path.file_stem().unwrap().to_string_lossy().into_owned()).collect()
}

#[test]
#[ignore = "scripts/kernel-test runs it; elsewhere the coverage tests ask more"]
fn coverage_follows_the_mode() {
    let mode = fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled").unwrap_or_default();
    let gives_huge_pages = mode.contains("[always]") || mode.contains("[madvise]");
    let shapes = dense_shapes();
    assert!(!shapes.is_empty());
    let case = |shape: &str| Case::new(common::compile(&format!("shapes/{shape}"))).arg(SIZE_IN_MIB);
    let hidden = Case::new(wrapper("preload/wrappers/without_folder")).arg("/sys");
    let without_sys = ("without /sys", case("small_mallocs").inside(&hidden));
    let cases = shapes.iter().map(|shape| (&shape[..], case(shape))).chain([without_sys]);
    let wrong = cases.filter_map(|(shape, case)| {
        let outcome = Outcome::of(&mut case.shimmed(ALWAYS));
        assert!(outcome.status.success(), "{shape}: {outcome:?}");
        let sum = |names: [&str; 2]| -> f64 {
            let figures = outcome.stdout.lines().filter_map(|line| line.split_once(' '));
            figures.filter(|(name, _)| names.contains(name)).map(|(_, bytes)| bytes.parse::<f64>().unwrap()).sum()
        };
        let share = sum(["huge", "shared_huge"]) / sum(["anon", "shared"]);
        let is_right = if gives_huge_pages { share >= LEAST_SHARE } else { share == 0.0 };
        (!is_right).then(|| format!("{shape}: {share:.2} huge"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0], "THP mode: {mode}");
}
