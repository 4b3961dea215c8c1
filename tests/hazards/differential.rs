//! Seeded sequences of mapping and allocation calls give the same results, errno and contents as stock.

use crate::case::Case;
use crate::common;

const STEPS: &str = "600";

/// `DIFFERENTIAL_SEEDS=FIRST-LAST` runs other seeds.
#[test]
fn random_calls() {
    let seeds = std::env::var("DIFFERENTIAL_SEEDS").unwrap_or("1-4".into());
    let range = seeds.split_once('-').and_then(|(first, last)| Some(first.parse::<u64>().ok()?..=last.parse().ok()?));
    let case = Case::new(common::compile("differential/random_calls"));
    for seed in range.expect("DIFFERENTIAL_SEEDS is FIRST-LAST, such as 1-100") {
        case.clone().arg(seed.to_string()).arg(STEPS).matches_stock();
    }
}
