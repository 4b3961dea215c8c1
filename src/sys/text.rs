//! Text built in a fixed buffer, since the library cannot allocate.

use core::ffi::CStr;
use core::fmt;

/// Holds up to `N - 1` bytes and a terminator. What does not fit is dropped, and remembered as an overflow.
pub struct Buffer<const N: usize> {
    bytes: [u8; N],
    len: usize,
    overflowed: bool,
}

impl<const N: usize> Buffer<N> {
    pub const fn new() -> Self {
        Self { bytes: [0; N], len: 0, overflowed: false }
    }

    pub fn push(&mut self, text: &[u8]) -> &mut Self {
        let end = self.len + text.len();
        match self.bytes.get_mut(self.len..=end).and_then(<[u8]>::split_last_mut) {
            Some((terminator, room)) => {
                room.iter_mut().zip(text).for_each(|(to, from)| *to = *from);
                (*terminator, self.len) = (0, end);
            }
            None => self.overflowed = true,
        }
        self
    }

    pub fn clear(&mut self) -> &mut Self {
        (self.len, self.overflowed) = (0, false);
        self.push(b"")
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.get(..self.len).unwrap_or_default()
    }

    /// The text, unless some of it was dropped.
    pub fn whole(&self) -> Option<&CStr> {
        CStr::from_bytes_until_nul(&self.bytes).ok().filter(|_| !self.overflowed)
    }
}

impl<const N: usize> fmt::Write for Buffer<N> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}
