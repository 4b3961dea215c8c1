//! What a set of environment variables does to the shim.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use hugeshim::settings::{self, Mode, Settings};

use crate::cause::Cause;
use crate::library;

/// glibc's settings for how its heap grows: the variable, if there is one, and the tunable.
const HEAP_SETTINGS: &[(&str, &str)] = &[
    ("MALLOC_TOP_PAD_", "glibc.malloc.top_pad"),
    ("MALLOC_TRIM_THRESHOLD_", "glibc.malloc.trim_threshold"),
    ("MALLOC_MMAP_THRESHOLD_", "glibc.malloc.mmap_threshold"),
    ("MALLOC_MMAP_MAX_", "glibc.malloc.mmap_max"),
    ("", "glibc.malloc.hugetlb"),
];

/// glibc reads it since 2.44.
const SYSTEM_TUNABLES: &str = "/etc/tunables.conf";

pub struct Variables(BTreeMap<OsString, OsString>);

impl Variables {
    pub fn new(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self(variables.into_iter().collect())
    }

    fn get(&self, name: &str) -> &OsStr {
        self.0.get(OsStr::new(name)).map_or(OsStr::new(""), OsString::as_os_str)
    }

    /// The settings as the library takes them, and the variables that it ignores.
    pub fn settings(&self) -> (Settings<'_>, Vec<Cause>) {
        let mut settings = Settings::DEFAULT;
        let problems =
            self.0.iter().filter_map(|(name, value)| settings.apply(name.as_bytes(), value.as_bytes()).err());
        let causes = problems.map(|problem| Cause::named("bad-setting").with(problem.to_string())).collect();
        (settings, causes)
    }

    /// `NAME=VALUE` for each of ours.
    pub fn ours(&self) -> Vec<String> {
        let ours = self.0.iter().filter(|(name, _)| settings::is_ours(name.as_bytes()));
        ours.map(|(name, value)| format!("{}={}", name.display(), value.display())).collect()
    }

    /// With a profile it depends on the program, so [`Self::skips`] answers.
    pub fn turned_off(&self) -> Option<Cause> {
        let settings = self.settings().0;
        (settings.mode == Mode::Off && settings.rules.is_empty()).then(|| Cause::named("off"))
    }

    /// The settings with the profile's rules for one program.
    pub fn settings_for(&self, argv0: &OsStr) -> Settings<'_> {
        let variables = self.0.iter().map(|(name, value)| (name.as_bytes(), value.as_bytes()));
        self.settings().0.for_program(argv0.as_bytes(), variables)
    }

    pub fn skips(&self, argv0: &OsStr) -> Option<Cause> {
        let settings = self.settings_for(argv0);
        if settings.mode == Mode::Off && !settings.rules.is_empty() {
            return Some(Cause::named("off").with("by the profile"));
        }
        (!settings.selects(argv0.as_bytes())).then(|| Cause::named("skipped"))
    }

    pub fn malloc_tuning(&self) -> Option<Cause> {
        let tunables = self.get("GLIBC_TUNABLES").to_string_lossy();
        let (system, mut set) = (std::fs::read_to_string(SYSTEM_TUNABLES).unwrap_or_default(), Vec::new());
        let uncommented = system.lines().filter_map(|line| line.split('#').next());
        let from_system = uncommented.filter_map(|line| Some(line[line.find("glibc.")?..].trim()));
        let tunables: Vec<_> = tunables.split(':').chain(from_system).collect();
        for &(variable, tunable) in HEAP_SETTINGS {
            set.extend((!self.get(variable).is_empty()).then_some(variable));
            set.extend(tunables.iter().filter(|item| item.split('=').next() == Some(tunable)));
        }
        set.retain(|&item| item != "glibc.malloc.hugetlb=0");
        (!set.is_empty()).then(|| Cause::named("malloc-tuned").with(set.join(", ")))
    }

    pub fn preloads(&self) -> impl Iterator<Item = &Path> {
        library::preload_entries(self.get("LD_PRELOAD"))
    }

    /// For a process in which the shim is not loaded: the entry of `LD_PRELOAD` that was probably meant to be it.
    /// `root` leads to that process's file system.
    pub fn failed_preload(&self, root: &Path) -> Option<Cause> {
        let is_absent = |entry: &Path| entry.strip_prefix("/").is_ok_and(|entry| !root.join(entry).exists());
        let is_missing = |entry: &Path| !entry.to_string_lossy().contains('$') && is_absent(entry);
        let entry = self.preloads().find(|entry| library::is_shim(entry) || is_missing(entry))?;
        Some(Cause::named("preload-failed").with(entry.to_string_lossy()))
    }
}
