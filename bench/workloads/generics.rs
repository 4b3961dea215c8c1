//! Standard collections, instantiated for several types.

use std::collections::{BTreeMap, HashMap};

macro_rules! ledgers {
    ($($name:ident: $amount:ty),*) => {$(
        pub mod $name {
            use super::*;

            #[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
            pub struct Entry(pub String, pub $amount);

            pub fn summary(mut entries: Vec<Entry>) -> String {
                entries.sort();
                let mut counts = HashMap::new();
                entries.into_iter().for_each(|entry| *counts.entry(entry).or_insert(0_u32) += 1);
                format!("{:?}", counts.into_iter().collect::<BTreeMap<_, _>>())
            }
        }
    )*};
}

ledgers!(tiny: u8, small: u16, usual: u32, large: u64, signed: i64);
