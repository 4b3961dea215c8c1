//! The hugetlb pools, and whether the chosen one can serve.

use serde::Serialize;

use crate::cause::Cause;
use crate::host::pools::{self, Pool};
use crate::host::variables::Variables;

#[derive(Serialize)]
#[serde(transparent)]
pub struct Pools {
    all: Vec<Pool>,
    /// The page size in `HUGESHIM_POOL`.
    #[serde(skip)]
    chosen: Option<u64>,
}

impl Pools {
    pub fn examine(variables: &Variables) -> Self {
        Self { all: Pool::all(), chosen: Some(variables.settings().0.pool as u64).filter(|&size| size > 0) }
    }

    /// Whether the shim has huge pages whatever the THP mode. Smaller pages stand in for the chosen ones.
    pub fn serve(&self) -> bool {
        self.all.iter().any(|pool| Some(pool.page_bytes) <= self.chosen && pool.can_serve())
    }

    pub fn shortage(&self) -> Option<Cause> {
        pools::shortage(&self.all, self.chosen?)
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let described: Vec<_> = self.all.iter().map(Pool::describe).collect();
        let advice = match self.chosen {
            Some(size) => self.all.iter().find(|pool| pool.page_bytes == size).map(Pool::how_to_size),
            None => self
                .all
                .iter()
                .find(|pool| pool.can_serve())
                .map(|pool| format!("unused by the shim without --pool {}M", pool.page_bytes >> 20)),
        };
        let summary = if described.is_empty() { "none".into() } else { described.join("; ") };
        [("pools", summary)].into_iter().chain(advice.map(|advice| ("", advice))).collect()
    }
}
