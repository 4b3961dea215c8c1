//! Reads a profile as people write it, and says where and how to mend one that is wrong.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use hugeshim::settings::{self, ALLOCATOR, Key, Settings, TABLE};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::{Keys, Profile, Rule, VERSION};
use crate::text;

/// Far more than any profile, and a bound on reading the wrong file.
const MAX_FILE: u64 = 1 << 20;
/// Half of what the kernel lets one variable hold.
const MAX_COMPACT: usize = 64 << 10;
const MAX_SHOWN: usize = 80;
/// The similarity, from 0 to 1, above which a word is taken for a misspelling. clap uses the same.
const SIMILAR: f64 = 0.7;
const ALLOCATORS: &str = "mimalloc, system";
const NAME: &str = "name";

type Value<'a> = Spanned<DeValue<'a>>;

/// What is wrong, and the byte at which it starts.
struct Fault(usize, String);

fn fault<T>(span: Range<usize>, message: impl Into<String>) -> Result<T, Fault> {
    Err(Fault(span.start, message.into()))
}

impl Profile {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read the profile {path:?}"))?;
        ensure!(bytes.len() as u64 <= MAX_FILE, "{path:?} is too large to be a profile");
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
            anyhow!("{}, line {line}: this is not UTF-8; save the profile as UTF-8", text::path(path))
        })?;
        Self::parse(&text).map_err(|error| anyhow!("{}, {error}", text::path(path)))
    }

    pub(super) fn parse(text: &str) -> Result<Self> {
        document(text).map_err(|Fault(at, message)| {
            let number = line_at(text.as_bytes(), at);
            let line = text.lines().nth(number - 1).unwrap_or_default().trim_start_matches('\u{feff}').trim();
            let quoted = if line.is_empty() { String::new() } else { format!("\n  {}", shown(line)) };
            anyhow!("line {number}: {}{quoted}", text::printable(&message))
        })
    }
}

fn line_at(text: &[u8], at: usize) -> usize {
    1 + text.iter().take(at).filter(|&&byte| byte == b'\n').count()
}

fn shown(text: &str) -> String {
    text::shortened(text, MAX_SHOWN)
}

fn document(text: &str) -> Result<Profile, Fault> {
    let root = DeTable::parse(text).map_err(|error| {
        Fault(error.span().map_or(0, |span| span.start), format!("this is not TOML: {}", error.message()))
    })?;
    // A later format's keys would only be called misspellings.
    let version = root.get_ref().iter().find(|(key, _)| normal(key.get_ref()) == "version");
    if let Some((_, value)) = version
        && word(value)?.parse::<f64>() != Ok(VERSION.into())
    {
        return fault(value.span(), format!("this release reads only version {VERSION} of the format"));
    }
    let mut profile = Profile::default();
    let misplaced = |key: &str| {
        let is_setting = key == NAME || keys().any(|known| known == key);
        is_setting.then(|| "put it under [defaults] or [[program]]".into())
    };
    for (key, value) in entries(root.get_ref(), &["version", "defaults", "program"], misplaced)? {
        match (key, value.get_ref()) {
            ("version", _) => {}
            ("defaults", DeValue::Table(table)) => profile.defaults = defaults(table)?,
            ("defaults", _) => return fault(value.span(), "the defaults go under one heading, [defaults]"),
            (_, DeValue::Array(rules)) => profile.rules = rules.iter().map(rule).collect::<Result<_, _>>()?,
            _ => profile.rules = vec![rule(value)?],
        }
    }
    if version.is_none() {
        return fault(0..0, format!("a profile starts with the line `version = {VERSION}`"));
    }
    if profile.compact().len() > MAX_COMPACT {
        return fault(0..0, "there are too many rules to pass in the environment; use globs to merge some");
    }
    Ok(profile)
}

fn keys() -> impl Iterator<Item = &'static str> {
    TABLE.iter().filter(|spec| spec.is_per_program()).map(|spec| spec.flag).chain([ALLOCATOR])
}

fn normal(key: &str) -> String {
    key.trim().to_ascii_lowercase().replace('_', "-")
}

/// A table's entries in the file's order, under their `known` names. `hint` may explain a key that is not among them.
fn entries<'a, 'i>(
    table: &'a DeTable<'i>,
    known: &[&'static str],
    hint: impl Fn(&str) -> Option<String>,
) -> Result<Vec<(&'static str, &'a Value<'i>)>, Fault> {
    let mut all: Vec<_> = table.iter().collect();
    all.sort_by_key(|(key, _)| key.span().start);
    let mut found = Vec::new();
    for (key, value) in all {
        let name = normal(key.get_ref());
        let Some(&name) = known.iter().find(|&&known| known == name) else {
            let advice = hint(&name).unwrap_or_else(|| {
                format!("the keys here are {}.{}", known.join(", "), suggestion(&name, known.iter().copied()))
            });
            return fault(key.span(), format!("'{}' is not a key here; {advice}", shown(key.get_ref())));
        };
        if found.iter().any(|&(earlier, _)| earlier == name) {
            return fault(key.span(), format!("{name} is given twice, in two spellings; keep one"));
        }
        found.push((name, value));
    }
    Ok(found)
}

fn suggestion<'a>(wrong: &str, known: impl Iterator<Item = &'a str>) -> String {
    let scored = known.map(|word| (strsim::jaro(wrong, word), word)).filter(|&(score, _)| score > SIMILAR);
    let best = scored.max_by(|one, other| one.0.total_cmp(&other.0));
    best.map_or(String::new(), |(_, word)| format!(" Did you mean '{word}'?"))
}

/// Explains a variable's name used as a key, and a setting that is for the whole tree.
fn variable_hint(key: &str) -> Option<String> {
    let spec = TABLE.iter().find(|spec| spec.flag == key || normal(spec.variable) == key)?;
    Some(match spec.is_per_program() {
        true => format!("write '{}'", spec.flag),
        false => format!("it is for the whole tree, so use --{} or {}", spec.flag, spec.variable),
    })
}

fn defaults(table: &DeTable) -> Result<Keys, Fault> {
    let hint = |key: &str| if key == NAME { Some("put it under [[program]]".into()) } else { variable_hint(key) };
    settings(entries(table, &keys().collect::<Vec<_>>(), hint)?)
}

fn rule(value: &Value) -> Result<Rule, Fault> {
    const FORM: &str = "each program takes the heading [[program]], and then a line such as name = \"ld*\"";
    let is_flat = |table: &&DeTable| !table.values().any(|value| value.get_ref().is_table());
    let Some(table) = value.get_ref().as_table().filter(is_flat) else { return fault(value.span(), FORM) };
    let all = entries(table, &[NAME].into_iter().chain(keys()).collect::<Vec<_>>(), variable_hint)?;
    let (names, rest): (Vec<_>, _) = all.into_iter().partition(|&(key, _)| key == NAME);
    let Some(&(_, name)) = names.first() else { return fault(value.span(), FORM) };
    Ok(Rule { globs: globs(name)?, keys: settings(rest)? })
}

fn globs(name: &Value) -> Result<String, Fault> {
    let lists = match name.get_ref() {
        DeValue::Array(items) => items.iter().map(word).collect::<Result<Vec<_>, _>>()?.join(","),
        _ => word(name)?,
    };
    let globs: Vec<_> = lists.split([',', '\n']).map(str::trim_ascii).filter(|glob| !glob.is_empty()).collect();
    if let Some((_, last)) = globs.iter().find_map(|glob| glob.rsplit_once('/')) {
        return fault(name.span(), format!("a name is matched without its folder; write '{}'", shown(last)));
    }
    if globs.is_empty() || lists.contains('\0') {
        return fault(name.span(), "this names no program; write globs such as \"cc1*,ld\"");
    }
    Ok(globs.join(","))
}

fn settings(entries: Vec<(&'static str, &Value)>) -> Result<Keys, Fault> {
    let mut keys = Keys::new();
    for (key, value) in entries {
        let (text, spec) = (word(value)?, TABLE.iter().find(|spec| spec.flag == key));
        let mut trial = Settings::DEFAULT;
        if trial.apply_key(key.as_bytes(), text.as_bytes()).is_some() {
            keys.push((key, spelling(spec.map(|spec| spec.key), &trial, &text)));
        } else if !text.is_empty() {
            let accepts = spec.map_or(ALLOCATORS, |spec| spec.accepts);
            let mut advice = suggestion(&text.to_ascii_lowercase(), accepts.split(", ").filter(|it| !it.contains(' ')));
            if key == ALLOCATOR && (advice.is_empty() || text.eq_ignore_ascii_case("jemalloc")) {
                advice = " Any other can be given to the whole tree, with --allocator.".into();
            }
            return fault(value.span(), format!("{key} cannot be '{}'; it accepts {accepts}.{advice}", shown(&text)));
        }
    }
    keys.sort();
    Ok(keys)
}

/// The one spelling of a value that `parsed` has taken. The allocator is the key without a variable.
fn spelling(key: Option<Key>, parsed: &Settings, text: &str) -> String {
    let either = |is_first, first: &str, second: &str| if is_first { first.into() } else { second.into() };
    match key {
        None => either(parsed.mimalloc, "mimalloc", "system"),
        Some(Key::Mode) => parsed.mode.name().into(),
        Some(Key::Text) => format!("{:?}", parsed.text).to_ascii_lowercase(),
        Some(Key::ClearedEnv) => either(parsed.overrides_cleared_env, "override", "respect"),
        Some(Key::ThpDisable) => either(parsed.overrides_thp_disable, "override", "respect"),
        Some(_) => match (settings::parse_switch(text.as_bytes()), settings::parse_size(text.as_bytes())) {
            (_, Some(size)) if matches!(key, Some(Key::TopPad | Key::Floor)) => size.to_string(),
            (Some(on), _) => either(on, "on", "off"),
            _ => text.to_ascii_lowercase(),
        },
    }
}

/// A single value of any type, as a variable would hold it.
fn word(value: &Value) -> Result<String, Fault> {
    match value.get_ref() {
        DeValue::String(text) => Ok(text.trim_ascii().into()),
        DeValue::Boolean(on) => Ok(on.to_string()),
        DeValue::Float(number) => Ok(number.as_str().into()),
        DeValue::Integer(number) => {
            Ok(i128::from_str_radix(number.as_str(), number.radix()).map_or(number.to_string(), |it| it.to_string()))
        }
        other => fault(value.span(), format!("this takes one word or number, and no {}", other.type_str())),
    }
}
