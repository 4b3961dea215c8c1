//! Finds the records on one line of a report.

use serde::Deserialize;

use super::record::{Record, VERSION};
use crate::text;

/// How the library starts a line. A quote inside a JSON string is escaped, so a name cannot imitate it.
const OPENING: &str = "{\"version\"";
/// Thirty thousand years: a sum of such times is still a finite number.
const MAX_SECONDS: f64 = 1e12;

/// Hands on each record. If there is anything else, the error completes the sentence "line N of the report ...".
pub fn records(line: &str, mut add: impl FnMut(Record)) -> Result<(), String> {
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    if line.is_empty() {
        return Ok(());
    }
    let Err(message) = parse(line).map(&mut add) else { return Ok(()) };
    // A torn line has lost its newline too, so the next writer's record follows on the same line.
    let starts = line.match_indices(OPENING).map(|(at, _)| at).filter(|&at| at > 0);
    let cuts: Vec<_> = [0].into_iter().chain(starts).chain([line.len()]).collect();
    match cuts.windows(2).filter_map(|piece| parse(&line[piece[0]..piece[1]]).map(&mut add).ok()).count() {
        0 => Err(message),
        kept if kept == cuts.len() - 1 => Ok(()),
        _ => Err("has torn or foreign text; the whole records on it were kept".into()),
    }
}

fn parse(line: &str) -> Result<Record, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    if !line.starts_with('{') {
        return Err("is not a record (a report is UTF-8 text with one JSON object on each line)".into());
    }
    let parsed = serde_json::from_str::<Record>(line);
    let version = match &parsed {
        Ok(record) => record.version,
        Err(_) => serde_json::from_str::<Versioned>(line).map_or(VERSION, |other| other.version),
    };
    let possible = |seconds| (0.0..MAX_SECONDS).contains(&seconds);
    match parsed {
        _ if version > VERSION => {
            Err(format!("has format version {version}, and this hugeshim reads version {VERSION}: upgrade hugeshim"))
        }
        _ if version < VERSION => Err(format!("is not a record (there is no format version {version})")),
        Ok(it) if [it.cpu_seconds, it.shim_seconds].into_iter().chain(it.wasted_seconds).all(possible) => Ok(it),
        Ok(_) => Err("is not a record (it has an impossible time)".into()),
        Err(error) if error.is_data() => {
            let detail = error.to_string().replace(" at line 1 column", " at column");
            Err(format!("is not a record ({})", text::shortened(&detail, 100)))
        }
        Err(error) => Err(format!("is torn, or is not one JSON object (at column {})", error.column())),
    }
}
