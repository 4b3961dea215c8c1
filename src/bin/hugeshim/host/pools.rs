//! The kernel's hugetlb pools.

use std::fs;
use std::path::Path;

use serde::Serialize;

use crate::cause::Cause;
use crate::text;

const FOLDER: &str = "/sys/kernel/mm/hugepages";

#[derive(Serialize)]
pub struct Pool {
    pub page_bytes: u64,
    pages: u64,
    /// Neither in use nor reserved.
    free_pages: u64,
    /// How many more the kernel may add on demand.
    overcommit_pages: u64,
}

impl Pool {
    /// One for each page size that the kernel offers, smallest first.
    pub fn all() -> Vec<Self> {
        let folders = fs::read_dir(FOLDER).into_iter().flatten().flatten();
        let mut pools: Vec<_> = folders.filter_map(|folder| Self::read(&folder.path())).collect();
        pools.sort_by_key(|pool| pool.page_bytes);
        pools
    }

    fn read(folder: &Path) -> Option<Self> {
        let kib: u64 = folder.file_name()?.to_str()?.strip_prefix("hugepages-")?.strip_suffix("kB")?.parse().ok()?;
        let count =
            |name| fs::read_to_string(folder.join(format!("{name}_hugepages"))).ok()?.trim().parse::<u64>().ok();
        Some(Self {
            page_bytes: kib.checked_mul(1024)?,
            pages: count("nr")?,
            free_pages: count("free")?.saturating_sub(count("resv")?),
            overcommit_pages: count("nr_overcommit")?.saturating_sub(count("surplus")?),
        })
    }

    pub fn can_serve(&self) -> bool {
        self.free_pages > 0 || self.overcommit_pages > 0
    }

    pub fn describe(&self) -> String {
        let (size, Self { pages, free_pages, overcommit_pages, .. }) = (text::size(self.page_bytes), self);
        let more = (*overcommit_pages > 0).then(|| format!(", and {overcommit_pages} more on demand"));
        format!("{free_pages} of {pages} pages of {size} free{}", more.unwrap_or_default())
    }

    pub fn how_to_size(&self) -> String {
        let file = format!("{FOLDER}/hugepages-{}kB/nr_hugepages", self.page_bytes / 1024);
        format!("as root: echo N > {file}, with N = peak memory / {}", text::size(self.page_bytes))
    }
}

/// Why `HUGESHIM_POOL`, set to this size, would get nothing.
pub fn shortage(pools: &[Pool], page_bytes: u64) -> Option<Cause> {
    match pools.iter().find(|pool| pool.page_bytes == page_bytes) {
        Some(pool) => (!pool.can_serve()).then(|| Cause::named("pool-empty").with(pool.describe())),
        None => Some(Cause::named("pool-unavailable").with(format!("no pool of {} pages", text::size(page_bytes)))),
    }
}
