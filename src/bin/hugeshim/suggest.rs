//! Tips for a subcommand that is misspelt or out of place. `run` is implied, so it would pass for a program's name.

use std::ffi::{OsStr, OsString};

use clap::CommandFactory;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::Cli;

/// One slip is forgiven for each so many letters, so that `ar` is not taken for `ab`.
const LETTERS_PER_SLIP: usize = 3;

/// For a word that names no program.
pub fn subcommand(word: &OsStr) -> Option<String> {
    let (typed, cli) = (word.to_str()?.trim().to_lowercase(), Cli::command());
    let names = cli.get_subcommands().map(clap::Command::get_name).chain(["help"]);
    let (slips, name) = names.map(|name| (strsim::damerau_levenshtein(&typed, name), name)).min()?;
    let place = if word == name { " A subcommand comes first, before any option." } else { "" };
    (slips <= name.len() / LETTERS_PER_SLIP).then(|| format!("Did you mean `hugeshim {name}`?{place}"))
}

/// Mends the tip for an option that `run` does not have, as in `hugeshim --json doctor`.
pub fn for_unknown_option(mut error: clap::Error, arguments: &[OsString]) -> clap::Error {
    if error.kind() == ErrorKind::UnknownArgument && error.get(ContextKind::SuggestedArg).is_none() {
        // After an option, these two are far more likely its value, as in `--policy off`.
        let mut words =
            arguments.iter().take_while(|word| *word != "--").filter(|word| *word != "on" && *word != "off");
        if let Some(tip) = words.find_map(|word| subcommand(word)) {
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
    }
    error
}
