//! What `hugeshim env` has changed in a shell. The shell itself keeps the record, in a variable.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use anyhow::{Context, Result};
use hugeshim::settings;

use super::Changes;

/// Shell words: the version, and then for each variable its name, `=` and its old value or else `-`, and its new value.
pub const VARIABLE: &str = "_HUGESHIM_UNDO";
const VERSION: &[u8] = b"1";

#[derive(Default)]
pub struct Undo(BTreeMap<OsString, Change>);

struct Change {
    old: Option<OsString>,
    new: OsString,
}

impl Undo {
    pub fn inherited() -> Result<Self> {
        let Some(value) = env::var_os(VARIABLE).filter(|value| !value.is_empty()) else { return Ok(Self::default()) };
        Self::parse(&value).with_context(|| format!("{VARIABLE} is damaged, or is from a later release; unset it"))
    }

    fn parse(value: &OsStr) -> Option<Self> {
        let words = shlex::bytes::split(value.as_bytes())?;
        let (_, rest) = words.split_first().filter(|(version, _)| *version == VERSION)?;
        let text = |bytes: &[u8]| OsString::from_vec(bytes.into());
        let change = |words: &[Vec<u8>]| match words {
            [name, old, new] => Some((text(name), Change { old: old.strip_prefix(b"=").map(text), new: text(new) })),
            _ => None,
        };
        rest.chunks(3).map(change).collect::<Option<_>>().map(Self)
    }

    pub fn value(&self) -> Result<OsString> {
        let mut words = vec![VERSION.to_vec()];
        for (name, Change { old, new }) in &self.0 {
            let old = old.as_ref().map_or(b"-".into(), |old| [b"=", old.as_bytes()].concat());
            words.extend([name.as_bytes().into(), old, new.as_bytes().into()]);
        }
        Ok(OsString::from_vec(shlex::bytes::try_join(words.iter().map(Vec::as_slice))?))
    }

    /// Takes a change that is about to be made. One undo covers it and all before it.
    pub fn note(&mut self, name: &OsStr, new: &OsStr) {
        self.0.insert(name.into(), Change { old: self.undone(name), new: new.into() });
    }

    pub fn changes(&self) -> Changes {
        self.0.keys().map(|name| (name.clone(), self.undone(name))).collect()
    }

    /// The variable's value without our change. What the user has done to it since then stays.
    fn undone(&self, name: &OsStr) -> Option<OsString> {
        let now = env::var_os(name)?;
        match self.0.get(name) {
            Some(change) if change.new == now => change.old.clone(),
            // The variables of others that we change are all lists.
            Some(change) if !settings::is_ours(name.as_bytes()) => change.without_additions(name, &now),
            _ => Some(now),
        }
    }
}

impl Change {
    fn without_additions(&self, name: &OsStr, list: &OsStr) -> Option<OsString> {
        let separators: &[u8] = if name == "LD_PRELOAD" { b": " } else { b":" };
        let entries = |list: &OsStr| -> Vec<Vec<u8>> {
            list.as_bytes().split(|byte| separators.contains(byte)).map(Into::into).collect()
        };
        let (old, new) = (entries(self.old.as_deref().unwrap_or_default()), entries(&self.new));
        let mut kept = entries(list);
        kept.retain(|entry| old.contains(entry) || !new.contains(entry));
        Some(OsString::from_vec(kept.join(&b':'))).filter(|kept| !kept.is_empty() || list.is_empty())
    }
}
