//! Something for rustc to compile, which allocates when it runs.

use std::collections::BTreeMap;

fn main() {
    let tree: BTreeMap<String, Vec<usize>> = (0..100_000).map(|key| (key.to_string(), vec![key; key % 32])).collect();
    println!("{}", tree.values().flatten().sum::<usize>());
}
