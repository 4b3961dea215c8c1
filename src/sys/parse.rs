//! Parsers for lines of /proc and /sys. They are pure, and take any bytes.

use crate::units::{KIB, Span};

fn words(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty())
}

fn digits(text: &[u8], radix: u32) -> Option<usize> {
    let digit = |byte: u8| char::from(byte).to_digit(radix).map(|digit| digit as usize);
    text.first()?;
    text.iter().try_fold(0_usize, |value, &byte| value.checked_mul(radix as usize)?.checked_add(digit(byte)?))
}

fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let mut parts = text.splitn(2, |&byte| byte == separator);
    Some((parts.next()?, parts.next()?))
}

/// The word at `index`, as a decimal number.
pub fn number(line: &[u8], index: usize) -> Option<usize> {
    digits(words(line).nth(index)?, 10)
}

/// The value on a line such as `Threads: 2` or `Rss: 8 kB`, if the line starts with `label`. Sizes come in bytes.
pub fn labelled(line: &[u8], label: &str) -> Option<usize> {
    let rest = line.strip_prefix(label.as_bytes()).filter(|rest| rest.first().is_some_and(u8::is_ascii_whitespace))?;
    number(rest, 0)?.checked_mul(if rest.ends_with(b" kB") { KIB } else { 1 })
}

/// The word in brackets, as in `always [madvise] never`.
pub fn selected(line: &[u8]) -> Option<&[u8]> {
    words(line).find_map(|word| word.strip_prefix(b"[")?.strip_suffix(b"]"))
}

/// A field of /proc/PID/stat, numbered as in proc(5). The name, field 2, may hold anything.
pub fn stat_field(line: &[u8], field: usize) -> Option<&[u8]> {
    let name_end = line.iter().rposition(|&byte| byte == b')')?;
    words(line.get(name_end + 1..)?).nth(field.checked_sub(3)?)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cgroups {
    V1,
    V2,
}

/// The path on a line of /proc/PID/cgroup, if that hierarchy can hold the memory controller.
pub fn memory_cgroup(line: &[u8]) -> Option<(Cgroups, &[u8])> {
    let (controllers, path) = split_once(split_once(line, b':')?.1, b':')?;
    let has_memory = controllers.split(|&byte| byte == b',').any(|name| name == b"memory");
    (has_memory || controllers.is_empty()).then_some((if has_memory { Cgroups::V1 } else { Cgroups::V2 }, path))
}

/// A line of /proc/PID/maps, without its name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mapping {
    pub span: Span,
    /// As in `r-xp`.
    pub access: [u8; 4],
    pub offset: usize,
    /// Zero for private anonymous memory.
    pub inode: usize,
}

impl Mapping {
    /// Whether it is ordinary private memory.
    pub fn is_anonymous(&self) -> bool {
        self.inode == 0 && self.access == *b"rw-p"
    }

    pub fn protection(&self) -> libc::c_int {
        let bits = [libc::PROT_READ, libc::PROT_WRITE, libc::PROT_EXEC].into_iter().zip(self.access);
        bits.filter(|&(_, letter)| letter != b'-').map(|(bit, _)| bit).sum()
    }
}

pub fn mapping(line: &[u8]) -> Option<(Mapping, &[u8])> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let (start, end) = split_once(fields.next()?, b'-')?;
    let span = Span { start: digits(start, 16)?, end: digits(end, 16)? };
    let (access, offset) = (fields.next()?.try_into().ok()?, digits(fields.next()?, 16)?);
    let inode = digits(fields.nth(1)?, 10)?;
    Some((Mapping { span, access, offset, inode }, fields.next().unwrap_or_default().trim_ascii_start()))
}
