//! Bytes for each cause.

use arrayvec::ArrayVec;

/// There is room for every cause that the library names.
#[derive(Clone)]
pub struct Tally(ArrayVec<(&'static str, usize), 26>);

impl Tally {
    pub const fn new() -> Self {
        Self(ArrayVec::new_const())
    }

    pub fn add(&mut self, cause: &'static str, bytes: usize) {
        match self.0.iter_mut().find(|(known, _)| *known == cause) {
            Some((_, total)) => *total = total.saturating_add(bytes),
            None if bytes > 0 => _ = self.0.try_push((cause, bytes)),
            None => {}
        }
    }

    pub fn get(&self, cause: &str) -> usize {
        self.iter().find(|&(known, _)| known == cause).map_or(0, |(_, bytes)| bytes)
    }

    pub fn total(&self) -> usize {
        self.iter().map(|(_, bytes)| bytes).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, usize)> + Clone {
        self.0.iter().copied()
    }
}
