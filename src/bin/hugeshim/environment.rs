//! The variables that put a process tree under the shim.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow};
use hugeshim::settings::{RULES, Settings, parse_switch};
use nix::unistd::{AccessFlags, access};

use crate::library::{self, Carried, Library};
use crate::profile::{self, Profile};
use crate::{allocator, ledger};

pub const REPORT: &str = "HUGESHIM_REPORT";
pub const LIB_DIR: &str = "HUGESHIM_LIB_DIR";
pub const LEDGER: &str = "HUGESHIM_LEDGER";
pub const PROFILE: &str = "HUGESHIM_PROFILE";
pub const POOL: &str = "HUGESHIM_POOL";
const PRELOAD: &str = "LD_PRELOAD";

/// This process's variables, and the changes that a child gets on top of them.
pub struct Environment {
    inherited: BTreeMap<OsString, OsString>,
    changes: BTreeMap<OsString, OsString>,
}

impl Environment {
    /// What `command` would start with, but for a ledger that this process inherited.
    pub fn of(command: &Command) -> Self {
        let mut environment = Self::inherit();
        if environment.ledger_switch().is_none() {
            environment.inherited.remove(OsStr::new(LEDGER));
        }
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => environment.inherited.insert(name.into(), value.into()),
                None => environment.inherited.remove(name),
            };
        }
        environment
    }

    pub fn inherit() -> Self {
        Self { inherited: env::vars_os().collect(), changes: BTreeMap::new() }
    }

    pub fn changes(&self) -> &BTreeMap<OsString, OsString> {
        &self.changes
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.changes.insert(name.into(), value.into());
    }

    fn get(&self, name: &str) -> &OsStr {
        let name = OsStr::new(name);
        self.changes.get(name).or_else(|| self.inherited.get(name)).map_or(OsStr::new(""), OsString::as_os_str)
    }

    /// A setting that is a path, trimmed as the library trims it.
    pub fn path(&self, name: &str) -> Option<&Path> {
        Some(self.get(name).as_bytes().trim_ascii())
            .filter(|text| !text.is_empty())
            .map(|text| OsStr::from_bytes(text).as_ref())
    }

    /// Refuses a bad value or a misspelt name.
    pub fn check_settings(&self) -> Result<()> {
        let kept = self.inherited.iter().filter(|(name, _)| !self.changes.contains_key(*name));
        let mut settings = Settings::DEFAULT;
        kept.chain(&self.changes).try_for_each(|(name, value)| {
            settings.apply(name.as_bytes(), value.as_bytes()).map_err(|problem| anyhow!("{problem}"))
        })
    }

    pub fn library(&self) -> Result<Library> {
        self.carried(Carried::Shim)
    }

    pub fn carried(&self, which: Carried) -> Result<Library> {
        Library::locate(which, self.path(LIB_DIR))
    }

    /// Checks the settings and the report, and puts a profile into the rules. Returns the profile.
    pub fn resolve(&mut self) -> Result<Option<Profile>> {
        // Programs in the tree change folder.
        for name in [REPORT, LIB_DIR] {
            if let Some(relative) = self.path(name).filter(|path| path.is_relative()) {
                self.set(name, path::absolute(relative).with_context(|| format!("cannot resolve {name}"))?);
            }
        }
        self.check_settings()?;
        let profile = self.path(PROFILE).map(Profile::read).transpose()?;
        // An outer launcher's report is gone once its summary is printed, and a build daemon may still be at work.
        let nested = library::preload_entries(self.get(PRELOAD)).any(library::is_shim);
        if let Some(report) = self.path(REPORT).filter(|_| !nested || self.changes.contains_key(OsStr::new(REPORT))) {
            check_writable(report).with_context(|| format!("cannot write the report {report:?}"))?;
        }
        if let Some(profile) = &profile {
            self.set(RULES, profile.compact());
            // A nested launcher keeps the rules, and the file may have been a pipe or be gone by then.
            self.set(PROFILE, "");
        }
        Ok(profile)
    }

    /// Preloads the shim, with `allocator` next in line. Doing it twice changes nothing more.
    pub fn add_shim(&mut self, allocator: Option<&OsStr>) -> Result<()> {
        let profile = self.resolve()?;
        let mut first = vec![self.library()?.preload_path()];
        if self.asks_for_pool() {
            first.insert(0, self.carried(Carried::Pool)?.preload_path());
        }
        let all_on_mimalloc = allocator.is_some_and(allocator::is_carried);
        first.extend(allocator.filter(|_| !all_on_mimalloc).map(|wanted| self.entry_for(wanted)).transpose()?);
        // An ordinary replacement for malloc crashes programs that also reach glibc's, as PHP's extensions do.
        if all_on_mimalloc || profile.as_ref().is_some_and(Profile::uses_mimalloc) {
            first.push(self.carried(Carried::Standby)?.preload_path());
        }
        if all_on_mimalloc {
            self.set(RULES, profile::with_mimalloc_by_default(&self.get(RULES).to_string_lossy()));
        }
        self.set(PRELOAD, merge_preload(&first, self.get(PRELOAD)));
        // ASan refuses to start behind another preload. A program's own default options would hide the library's.
        self.add_option("ASAN_OPTIONS", "verify_asan_link_order", "0");
        Ok(())
    }

    /// Whether the variable names a pool.
    pub fn names_pool(&self) -> bool {
        let mut settings = Settings::DEFAULT;
        settings.apply(POOL.as_bytes(), self.get(POOL).as_bytes()).is_ok() && settings.pool != 0
    }

    /// Whether the variable or any rule does. The rules may be an outer launcher's.
    fn asks_for_pool(&self) -> bool {
        let keys = self.get(RULES).as_bytes().split(|&byte| byte == b'/').skip(1).step_by(2);
        let mut values =
            keys.flat_map(|keys| keys.split(|&byte| byte == b',')).filter_map(|it| it.strip_prefix(b"pool="));
        let is_pool = |value| {
            let mut settings = Settings::DEFAULT;
            settings.apply_key(b"pool", value).is_some() && settings.pool != 0
        };
        self.names_pool() || values.any(is_pool)
    }

    fn ledger_switch(&self) -> Option<bool> {
        self.path(LEDGER).map_or(Some(true), |value| parse_switch(value.as_os_str().as_bytes()))
    }

    /// Names the `usual` ledger, unless the user has chosen another or none.
    pub fn add_ledger(&mut self, usual: impl FnOnce() -> Option<PathBuf>) {
        let path = match self.ledger_switch() {
            Some(true) => usual(),
            Some(false) => None,
            None => self.path(LEDGER).and_then(|own| path::absolute(own).ok()).inspect(|own| _ = ledger::create(own)),
        };
        if let Some(path) = path {
            self.set(LEDGER, path);
        }
    }

    /// Adds to a colon-separated list of options, unless the user has already given that one a value.
    pub fn add_option(&mut self, list: &str, option: &str, value: &str) {
        let (old, assignment) = (self.get(list), format!("{option}="));
        if !old.to_string_lossy().contains(&assignment) {
            let added = OsString::from(assignment + value);
            self.set(list, if old.is_empty() { added } else { [&added, old].join(OsStr::new(":")) });
        }
    }

    /// The allocator's own path still serves native programs when there is nowhere to put a link.
    fn entry_for(&self, wanted: &OsStr) -> Result<PathBuf> {
        let allocator = allocator::find(wanted)?;
        let linked = || library::preload_path_for(&allocator.path, self.path(LIB_DIR)).ok();
        Ok((!allocator.needs_origin).then(linked).flatten().unwrap_or(allocator.path))
    }
}

/// The library drops its lines in silence if it cannot write them. Opening a pipe to find out would disturb it.
fn check_writable(report: &Path) -> Result<()> {
    if report.exists() && !report.is_dir() {
        access(report, AccessFlags::W_OK)?;
    } else {
        File::options().append(true).create(true).open(report)?;
    }
    Ok(())
}

/// The shim goes first, so that it sees each call before any other allocator. Two copies would both act on it.
fn merge_preload(first: &[PathBuf], existing: &OsStr) -> OsString {
    let first = || first.iter().map(PathBuf::as_path);
    let is_replaced = |old| library::is_shim(old) || library::is_pool(old) || first().any(|new| new == old);
    let kept = library::preload_entries(existing).filter(|&old| !is_replaced(old));
    first().chain(kept).map(Path::as_os_str).collect::<Vec<_>>().join(OsStr::new(":"))
}
