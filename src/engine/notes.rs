//! The policy's standing, in words of a fixed layout that `hugeshim status` reads from outside.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use crate::policy::{Params, Policy};

/// The address and the length of the table, whether the process is past the floor, whether it lacks headroom, and the
/// time spent.
pub type Notes = [AtomicUsize; 5];

pub static NOTES: Notes = [const { AtomicUsize::new(0) }; _];

/// Call it after a change, while the policy's lock is still held.
pub fn update(policy: &Policy, params: &Params) {
    let (table, (spent, _)) = (policy.regions.all(), policy.totals());
    let [is_past_floor, is_short] = [policy.is_past_floor(params), !policy.has_headroom(params)].map(usize::from);
    let words = [table.as_ptr() as usize, table.len(), is_past_floor, is_short, spent as usize];
    NOTES.iter().zip(words).for_each(|(note, word)| note.store(word, Relaxed));
}
