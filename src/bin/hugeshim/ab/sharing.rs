//! Refuses arms that would write the same files at once, as two builds in one folder do.
//!
//! Each arm's first run is alone. A file that the very first wrote, and that another writes afresh, is shared.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use walkdir::{DirEntry, WalkDir};

/// Deep enough for `target/debug/deps/FILE`, and few enough to search in a second or so.
const DEPTH: usize = 4;
const MOST_FILES: usize = 100_000;
/// A file's times come from a clock that lags by up to one tick.
pub const TICK: Duration = Duration::from_millis(10);
/// A file that changes in this time, with no run going on, is another program's.
const CONTROL: Duration = Duration::from_secs(1);

/// The files that a run wrote, each with its time of change and its length.
pub struct Written(BTreeMap<PathBuf, (SystemTime, u64)>);

fn state(file: &Path) -> Option<(SystemTime, u64)> {
    let found = file.symlink_metadata().ok().filter(|found| found.is_file())?;
    Some((SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32), found.len()))
}

impl Written {
    /// Looks in the `folders` that the run worked in, and wherever its command points. It passes over caches
    /// and hidden folders, which are made to be shared.
    pub fn since(start: SystemTime, command: &[OsString], mut folders: BTreeSet<PathBuf>) -> Self {
        let words = command.iter().flat_map(|word| word.as_bytes().split(|byte| b" \t\n=;>'\"".contains(byte)));
        let named = words.map(|word| OsStr::from_bytes(word).into()).chain(command.iter().cloned());
        let usual = std::env::var_os("CARGO_TARGET_DIR").into_iter().chain([".".into()]);
        folders.extend(named.chain(usual).flat_map(std::fs::canonicalize).filter(|path| path.parent().is_some()));
        let ccache = std::env::var_os("CCACHE_DIR").and_then(|folder| std::fs::canonicalize(folder).ok());
        let is_cache = |name: &str| name.starts_with('.') || name.ends_with("cache") || name == "__pycache__";
        let is_shown = |it: &DirEntry| {
            Some(it.path()) != ccache.as_deref() && (it.depth() == 0 || !is_cache(&it.file_name().to_string_lossy()))
        };
        let walk = |folder| WalkDir::new(folder).max_depth(DEPTH).same_file_system(true).into_iter();
        let entries = folders.iter().flat_map(|folder| walk(folder).filter_entry(is_shown).flatten().take(MOST_FILES));
        let states = entries.filter_map(|entry| Some((entry.path().to_owned(), state(entry.path())?)));
        Self(states.filter(|(_, (changed, _))| *changed > start).collect())
    }

    /// It takes the start of another arm's run. A file that has grown is a log, which both can add to.
    pub fn check_untouched(&self, start: SystemTime) -> Result<()> {
        let rewritten = |(file, &(_, length)): (&'_ PathBuf, _)| {
            state(file).filter(|&(changed, now)| changed > start && now <= length).map(|state| (file.clone(), state))
        };
        let suspects: Vec<_> = self.0.iter().filter_map(rewritten).collect();
        if !suspects.is_empty() {
            sleep(CONTROL);
        }
        if let Some((file, _)) = suspects.iter().find(|(file, then)| state(file) == Some(*then)) {
            bail!(
                "arms that run at once would both write {file:?}. Give each its own build folder or output under \
                 {{tmp}}, or let them take turns: leave out --duet and --together"
            );
        }
        Ok(())
    }
}
