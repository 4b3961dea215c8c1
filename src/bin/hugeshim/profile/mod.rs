//! Profiles: settings and an allocator for each program name, kept in a TOML file.

mod read;
#[cfg(test)]
mod tests;

use hugeshim::settings::ALLOCATOR;

/// The format version that this release reads and writes.
const VERSION: u32 = 1;

/// Checked keys and their values, each in its one proper spelling.
pub type Keys = Vec<(&'static str, String)>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    pub defaults: Keys,
    /// Where several match a program, the later wins, key by key.
    pub rules: Vec<Rule>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Comma-separated, not empty, and without a slash.
    pub globs: String,
    pub keys: Keys,
}

impl Rule {
    /// A rule for the program that a report calls `name`.
    pub fn for_program(name: &str, keys: Keys) -> Self {
        let literal = |c: char| match c {
            '*' | '?' | '[' => format!("[{c}]"),
            char::REPLACEMENT_CHARACTER => "*".into(),
            // A list of globs is split and trimmed at these, and has no way to quote them.
            _ if c == ',' || c == '/' || c.is_ascii_whitespace() || c.is_ascii_control() => "?".into(),
            _ => c.into(),
        };
        Self { globs: name.chars().map(literal).collect(), keys }
    }
}

/// Adds to a value of `HUGESHIM_RULES` a last default, which only a program's own rule overrides.
pub fn with_mimalloc_by_default(rules: &str) -> String {
    let rules = if rules.is_empty() { "/" } else { rules };
    let last = format!("//{ALLOCATOR}=mimalloc");
    format!("{}{last}", rules.strip_suffix(&last).unwrap_or(rules))
}

impl Profile {
    /// The value of `HUGESHIM_RULES`.
    pub fn compact(&self) -> String {
        let rule = |globs: &str, keys: &Keys| {
            let keys: Vec<_> = keys.iter().map(|(key, value)| format!("{key}={value}")).collect();
            format!("{globs}/{}", keys.join(","))
        };
        let rules = self.rules.iter().map(|it| rule(&it.globs, &it.keys));
        [rule("", &self.defaults)].into_iter().chain(rules).collect::<Vec<_>>().join("/")
    }

    pub fn with(&self, later_rules: &[Rule]) -> Self {
        Self { defaults: self.defaults.clone(), rules: [&self.rules, later_rules].concat() }
    }

    pub fn uses_mimalloc(&self) -> bool {
        let mut all = self.defaults.iter().chain(self.rules.iter().flat_map(|rule| &rule.keys));
        all.any(|(key, value)| *key == ALLOCATOR && value == "mimalloc")
    }

    pub fn to_toml(&self) -> String {
        let line = |key: &str, value: &str| format!("{key} = {}\n", toml::Value::from(value));
        let lines = |keys: &Keys| keys.iter().map(|(key, value)| line(key, value)).collect::<String>();
        let mut text = format!("version = {VERSION}\n");
        if !self.defaults.is_empty() {
            text += &format!("\n[defaults]\n{}", lines(&self.defaults));
        }
        for rule in &self.rules {
            text += &format!("\n[[program]]\n{}{}", line("name", &rule.globs), lines(&rule.keys));
        }
        text
    }
}
