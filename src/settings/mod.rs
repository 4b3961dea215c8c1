//! The `HUGESHIM*` variables: one table and one parser, shared by the library and the launcher.

mod glob;
mod rules;
mod table;
mod value;

use core::fmt;

pub use table::{ALLOCATOR, Key, RULES, Spec, TABLE};
pub use value::{Mode, Text, parse_size, parse_switch};

use crate::units::{GIB, MIB};

/// The longest path that the kernel takes, without its terminator.
pub const MAX_PATH: usize = 4095;
/// After the report's path, it names the pipe that takes the records where the report is mounted read-only.
pub const PIPE_SUFFIX: &str = ".pipe";
/// `mallopt` takes the pad as an `int`.
const MAX_TOP_PAD: usize = GIB;

/// Every setting's value. Text values borrow from the environment and are empty when unset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings<'a> {
    pub mode: Mode,
    pub heap: bool,
    pub mmap: bool,
    pub pack: bool,
    pub data: bool,
    pub shm: bool,
    pub watch: bool,
    pub prefault: bool,
    pub overrides_thp_disable: bool,
    pub overrides_cleared_env: bool,
    /// Only a profile sets it.
    pub mimalloc: bool,
    pub text: Text,
    pub top_pad: usize,
    pub floor: usize,
    pub risk: usize,
    /// The page size of a hugetlb pool, or 0.
    pub pool: usize,
    pub only: &'a [u8],
    pub skip: &'a [u8],
    pub report: &'a [u8],
    pub ledger: &'a [u8],
    pub lib_dir: &'a [u8],
    /// See [`Settings::for_program`].
    pub rules: &'a [u8],
}

/// Why a variable was not accepted. It displays as one line that names the variable and what is accepted.
#[derive(Clone, Copy, Debug)]
pub enum Problem<'a> {
    UnknownName(&'a [u8]),
    BadValue(&'static Spec, &'a [u8]),
}

impl<'a> Settings<'a> {
    pub const DEFAULT: Self = Self {
        mode: Mode::Auto,
        heap: true,
        mmap: true,
        pack: true,
        data: true,
        shm: true,
        watch: true,
        prefault: true,
        overrides_thp_disable: false,
        overrides_cleared_env: false,
        mimalloc: false,
        text: Text::Shared,
        top_pad: 2 * MIB,
        floor: 5 * MIB,
        risk: 4 * GIB,
        pool: 0,
        only: b"",
        skip: b"",
        report: b"",
        ledger: b"",
        lib_dir: b"",
        rules: b"",
    };

    /// Takes one environment variable. Other programs' variables and empty values change nothing, and neither does
    /// a variable with a problem.
    #[inline(always)]
    pub fn apply(&mut self, name: &'a [u8], value: &'a [u8]) -> Result<(), Problem<'a>> {
        if !is_ours(name) {
            return Ok(());
        }
        if name == RULES.as_bytes() {
            self.rules = value;
            return Ok(());
        }
        let spec = TABLE.iter().find(|spec| spec.variable.as_bytes() == name).ok_or(Problem::UnknownName(name))?;
        match value.trim_ascii() {
            [] => Ok(()),
            value => self.set(spec.key, value).ok_or(Problem::BadValue(spec, value)),
        }
    }

    /// Inlined, so that the library reads its variables within its start-up section.
    #[inline(always)]
    fn set(&mut self, key: Key, text: &'a [u8]) -> Option<()> {
        let path = || (text.len() <= MAX_PATH).then_some(text);
        match key {
            Key::Mode => self.mode = value::parse_mode(text)?,
            Key::Heap => self.heap = value::parse_switch(text)?,
            Key::Mmap => self.mmap = value::parse_switch(text)?,
            Key::Pack => self.pack = value::parse_switch(text)?,
            Key::Data => self.data = value::parse_switch(text)?,
            Key::Shm => self.shm = value::parse_switch(text)?,
            Key::Watch => self.watch = value::parse_switch(text)?,
            Key::Prefault => self.prefault = value::parse_switch(text)?,
            Key::ThpDisable => self.overrides_thp_disable = value::parse_override(text)?,
            Key::ClearedEnv => self.overrides_cleared_env = value::parse_override(text)?,
            Key::Text => self.text = value::parse_text(text)?,
            Key::TopPad => self.top_pad = parse_size(text).filter(|&size| size <= MAX_TOP_PAD)?,
            Key::Floor => self.floor = parse_size(text)?,
            Key::Risk => self.risk = value::parse_risk(text)?,
            Key::Pool => self.pool = value::parse_pool(text)?,
            Key::Only => self.only = glob::checked(text)?,
            Key::Skip => self.skip = glob::checked(text)?,
            Key::Report => self.report = path()?,
            Key::Ledger => self.ledger = if value::parse_switch(text).is_some() { b"" } else { path()? },
            Key::Profile => _ = path()?,
            Key::LibDir => self.lib_dir = path()?,
        }
        Some(())
    }

    /// Whether `HUGESHIM_ONLY` and `HUGESHIM_SKIP` let the shim work in a program started as `argv0`.
    pub fn selects(&self, argv0: &[u8]) -> bool {
        let name = program_name(argv0);
        (glob::is_empty(self.only) || glob::any_matches(self.only, name)) && !glob::any_matches(self.skip, name)
    }
}

/// Whether a variable is in our name space, in any letter case, so that `hugeshim_heap` is called a misspelling.
pub fn is_ours(name: &[u8]) -> bool {
    name.split_at_checked("HUGESHIM".len())
        .is_some_and(|(head, rest)| head.eq_ignore_ascii_case(b"HUGESHIM") && matches!(rest, [] | [b'_', ..]))
}

/// The last part of `argv[0]`.
#[inline(always)]
pub fn program_name(argv0: &[u8]) -> &[u8] {
    argv0.rsplit(|&byte| byte == b'/').next().unwrap_or(argv0)
}

impl fmt::Display for Problem<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Enough of the user's text to recognise it by.
        fn shown(text: &[u8]) -> impl fmt::Display {
            text.get(..80).unwrap_or(text).escape_ascii()
        }
        match *self {
            Self::UnknownName(name) => {
                write!(f, "{} is not a setting; the settings are", shown(name))?;
                let mut separators = core::iter::once("").chain(core::iter::repeat(","));
                TABLE.iter().try_for_each(|spec| write!(f, "{} {}", separators.next().unwrap_or(""), spec.variable))
            }
            Self::BadValue(spec, value) => {
                write!(f, "{} cannot be '{}'; it accepts {}", spec.variable, shown(value), spec.accepts)
            }
        }
    }
}

#[cfg(test)]
mod tests;
