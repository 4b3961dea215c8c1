//! A profile as the launcher hands it to the library: `GLOBS/KEY=VALUE,KEY=VALUE/GLOBS/...`.
//!
//! No glob has a slash, so nothing needs quoting. The rule with no globs holds the defaults.

use super::value::parse_allocator;
use super::{ALLOCATOR, Settings, TABLE, glob, program_name};

impl<'a> Settings<'a> {
    /// Takes one key of a profile. It returns `None` for a bad key or value, and then changes nothing.
    pub fn apply_key(&mut self, key: &[u8], value: &'a [u8]) -> Option<()> {
        if key == ALLOCATOR.as_bytes() {
            self.mimalloc = parse_allocator(value)?;
            return Some(());
        }
        self.set(TABLE.iter().find(|spec| spec.is_per_program() && spec.flag.as_bytes() == key)?.key, value)
    }

    /// The settings of a program started as `argv0`. The more specific wins: first come the profile's defaults, then
    /// the variables, and then each rule that matches.
    #[cold]
    pub fn for_program(self, argv0: &[u8], variables: impl Iterator<Item = (&'a [u8], &'a [u8])>) -> Self {
        let mut settings = Self::DEFAULT;
        settings.apply_rules(self.rules, &glob::is_empty);
        for (name, value) in variables {
            let _ = settings.apply(name, value);
        }
        settings.apply_rules(self.rules, &|globs| glob::any_matches(globs, program_name(argv0)));
        settings
    }

    /// The launcher has checked them, so what is not understood is from a later release, and is passed over.
    fn apply_rules(&mut self, rules: &'a [u8], is_wanted: &dyn Fn(&[u8]) -> bool) {
        let mut parts = rules.split(|&byte| byte == b'/');
        while let Some((globs, keys)) = parts.next().zip(parts.next()) {
            for assignment in keys.split(|&byte| byte == b',').filter(|_| is_wanted(globs)) {
                let mut sides = assignment.splitn(2, |&byte| byte == b'=');
                if let Some((key, value)) = sides.next().zip(sides.next()) {
                    self.apply_key(key, value);
                }
            }
        }
    }
}
