//! Values as people type them: any letter case, the usual synonyms, and sizes with or without a unit.

use crate::units::{GIB, LEAST_HUGE};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Auto,
    Always,
    Off,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Always => "always",
            Self::Off => "off",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
    Shared,
    Copy,
    Off,
}

#[inline(never)]
fn is_one_of(text: &[u8], words: &str) -> bool {
    words.as_bytes().split(|&byte| byte == b' ').any(|word| word.eq_ignore_ascii_case(text))
}

#[inline(never)]
pub fn parse_switch(text: &[u8]) -> Option<bool> {
    let on = is_one_of(text, "on 1 true yes y enable enabled");
    (on || is_one_of(text, "off 0 false no n disable disabled never none")).then_some(on)
}

pub fn parse_mode(text: &[u8]) -> Option<Mode> {
    if is_one_of(text, "auto") {
        Some(Mode::Auto)
    } else if is_one_of(text, "always") {
        Some(Mode::Always)
    } else {
        parse_switch(text).map(|on| if on { Mode::Auto } else { Mode::Off })
    }
}

pub fn parse_text(text: &[u8]) -> Option<Text> {
    if is_one_of(text, "shared") {
        Some(Text::Shared)
    } else if is_one_of(text, "copy") {
        Some(Text::Copy)
    } else {
        parse_switch(text).map(|on| if on { Text::Shared } else { Text::Off })
    }
}

pub fn parse_override(text: &[u8]) -> Option<bool> {
    let overrides = is_one_of(text, "override ignore");
    (overrides || is_one_of(text, "respect obey")).then_some(overrides)
}

/// A page size that some platform has, or 0.
#[inline(never)]
pub fn parse_pool(text: &[u8]) -> Option<usize> {
    let is_page = |size: &usize| size.is_power_of_two() && (LEAST_HUGE..=16 * GIB).contains(size);
    parse_switch(text).map(|on| if on { LEAST_HUGE } else { 0 }).or_else(|| parse_size(text).filter(is_page))
}

/// A size, or `off` for none.
pub fn parse_risk(text: &[u8]) -> Option<usize> {
    parse_size(text).or((parse_switch(text) == Some(false)).then_some(0))
}

/// Whether it asks for mimalloc.
pub fn parse_allocator(text: &[u8]) -> Option<bool> {
    let mimalloc = is_one_of(text, "mimalloc");
    (mimalloc || is_one_of(text, "system default glibc own") || parse_switch(text) == Some(false)).then_some(mimalloc)
}

/// Reads `2097152`, `64M`, `64 MiB` or `1.5g`. Units are binary however they are spelt.
pub fn parse_size(text: &[u8]) -> Option<usize> {
    let text = text.trim_ascii();
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit() || **byte == b'.').count();
    let (number, unit) = text.split_at_checked(digits)?;
    let units = ["b byte bytes", "k kb ki kib", "m mb mi mib", "g gb gi gib", "t tb ti tib"];
    let shift = match unit.trim_ascii() {
        [] => 0,
        unit => 10 * units.iter().position(|spellings| is_one_of(unit, spellings))?,
    };
    let number = core::str::from_utf8(number).ok()?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, "0"));
    // A fraction of a byte, as in 2.048, is more likely a thousands separator.
    if shift == 0 && number.contains('.') {
        return None;
    }
    let scale = 10_usize.checked_pow(u32::try_from(fraction.len()).ok()?)?;
    let part = fraction.parse::<usize>().ok()?.checked_mul(1 << shift)?.checked_div(scale)?;
    whole.parse::<usize>().ok()?.checked_mul(1 << shift)?.checked_add(part)
}
