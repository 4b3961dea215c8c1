//! What holds for every process that one command follows.

use std::path::PathBuf;

use hugeshim::units::Sizes;

use crate::environment::{Environment, REPORT};
use crate::host::Thp;
use crate::host::variables::Variables;

pub struct Terms {
    pub variables: Variables,
    pub report: Option<PathBuf>,
    pub thp: Thp,
    pub sizes: Sizes,
    /// The user has named these processes, so they have their loan while they run, and not only while they are idle.
    pub is_explicit: bool,
    pub is_once: bool,
    pub is_dry: bool,
}

impl Terms {
    pub fn new(environment: &Environment) -> Self {
        let thp = Thp::detect();
        Self {
            variables: Variables::new(std::env::vars_os().chain(environment.changes().clone())),
            report: environment.path(REPORT).map(Into::into),
            sizes: thp.sizes(),
            thp,
            is_explicit: false,
            is_once: false,
            is_dry: false,
        }
    }
}
