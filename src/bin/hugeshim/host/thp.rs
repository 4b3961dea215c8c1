//! The kernel's transparent huge page settings.
#![allow(unsafe_code)]

use std::{fmt, fs};

use hugeshim::thp;
use hugeshim::units::Sizes;
use serde::Serialize;

use crate::cause::Cause;
use crate::text;

const FOLDER: &str = "/sys/kernel/mm/transparent_hugepage";

/// A setting that cannot be read is `None`.
#[derive(Clone, Debug, Serialize)]
pub struct Thp {
    /// The mode in force for full-size huge pages: `always`, `madvise` or `never`.
    pub mode: Option<String>,
    pub defrag: Option<String>,
    pub shmem: Option<String>,
    pub huge_page_bytes: u64,
    /// The smaller sizes that are enabled, from the least.
    pub multi_size: Vec<Folio>,
    /// Whether this process inherited `PR_SET_THP_DISABLE`.
    pub disabled: bool,
    /// The file that decides `mode`.
    #[serde(skip)]
    mode_file: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Folio {
    pub bytes: u64,
    pub mode: String,
}

impl Thp {
    pub fn detect() -> Self {
        let size =
            fs::read_to_string(format!("{FOLDER}/hpage_pmd_size")).ok().and_then(|text| text.trim().parse().ok());
        // Before Linux 4.10 the file is missing.
        let usual = thp::usual_sizes(procfs::page_size() as usize);
        let huge_page_bytes = size.filter(|&size| size > 0).unwrap_or(usual.huge as u64);
        // Since Linux 6.8, each size may override the general setting.
        let for_size = mode_file_of(huge_page_bytes);
        let overridden = choice(&for_size).is_some_and(|mode| mode != "inherit");
        let mode_file = if overridden { for_size } else { "enabled".into() };
        // SAFETY: this prctl takes no pointers. It returns 3 for the flag that spares advised memory, which is harmless.
        let disabled = unsafe { libc::prctl(libc::PR_GET_THP_DISABLE, 0_usize, 0_usize, 0_usize, 0_usize) } == 1;
        let (mode, defrag, shmem) = (choice(&mode_file), choice("defrag"), choice("shmem_enabled"));
        let probe = || thp::probe(usual).map(|mode| mode.name().into());
        let mode = mode.or_else(|| (thp::is_hidden() && !disabled).then(probe)?);
        let smaller = (procfs::page_size().ilog2()..huge_page_bytes.ilog2()).map(|shift| 1 << shift);
        let multi_size = smaller.filter_map(Folio::if_enabled).collect();
        Self { mode, defrag, shmem, huge_page_bytes, multi_size, disabled, mode_file }
    }

    pub fn sizes(&self) -> Sizes {
        Sizes { page: procfs::page_size() as usize, huge: self.huge_page_bytes as usize }
    }

    /// Why no process on this host gets huge pages.
    pub fn unavailable_on_host(&self) -> Option<Cause> {
        match self.mode.as_deref() {
            None => Some(Cause::named("thp-unavailable")),
            Some("never") if self.mode_file == "enabled" => Some(Cause::named("thp-never")),
            Some("never") => Some(Cause {
                remedy: "As root, write `inherit` to that file.",
                ..Cause::named("thp-never").with(format!("{FOLDER}/{}", self.mode_file))
            }),
            Some(_) => None,
        }
    }

    /// Why this process's children get no huge pages.
    pub fn unavailable(&self) -> Option<Cause> {
        self.unavailable_on_host().or_else(|| self.disabled.then(|| Cause::named("thp-disabled")))
    }
}

impl Folio {
    fn if_enabled(bytes: u64) -> Option<Self> {
        let own = choice(&mode_file_of(bytes))?;
        let mode = if own == "inherit" { choice("enabled")? } else { own };
        (mode != "never").then_some(Self { bytes, mode })
    }
}

impl fmt::Display for Folio {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", text::size(self.bytes), self.mode)
    }
}

fn mode_file_of(bytes: u64) -> String {
    format!("hugepages-{}kB/enabled", bytes / 1024)
}

/// The bracketed word of a file such as `always [madvise] never`.
fn choice(file: &str) -> Option<String> {
    let line = fs::read(format!("{FOLDER}/{file}")).ok()?;
    hugeshim::parse::selected(&line).map(|word| String::from_utf8_lossy(word).into())
}
