//! One reading of smaps, sorted into kinds of memory, with the reasons for small pages at that moment.

use super::area::{Area, KIND_NAMES, Kind, Sorter};
use super::reasons::Reasons;
use super::subject::{Own, Subject};
use crate::sys::file;

#[derive(Clone)]
pub struct Snapshot {
    pub resident: usize,
    pub anonymous: usize,
    pub anonymous_huge: usize,
    /// Resident bytes and huge bytes.
    kinds: [[usize; 2]; KIND_NAMES.len()],
    pub reasons: Reasons,
}

impl Snapshot {
    pub const EMPTY: Self =
        Self { resident: 0, anonymous: 0, anonymous_huge: 0, kinds: [[0; 2]; _], reasons: Reasons::NONE };

    /// Of this process.
    pub fn take(resident: usize) -> Self {
        let read = |visit: &mut dyn FnMut(&[u8])| _ = file::each_line(c"/proc/thread-self/smaps", visit);
        Self { resident, ..Self::of(&Own::new(), read) }
    }

    /// `each_line` gives the lines of the subject's smaps to its argument.
    pub fn of(subject: &dyn Subject, each_line: impl FnOnce(&mut dyn FnMut(&[u8]))) -> Self {
        let (mut snapshot, mut sorter, mut area) = (Self::EMPTY, Sorter::default(), Area::default());
        each_line(&mut |line| match Area::starting_with(line) {
            Some(next) => snapshot.add(core::mem::replace(&mut area, next), &next, &mut sorter, subject),
            None => area.read(line),
        });
        snapshot.add(area, &Area::default(), &mut sorter, subject);
        let shared = snapshot.kinds.get(Kind::Shm as usize).map_or(0, |&[bytes, _]| bytes);
        snapshot.reasons.finish(subject.outlook(), snapshot.anonymous + shared);
        snapshot
    }

    fn add(&mut self, mut area: Area, next: &Area, sorter: &mut Sorter, subject: &dyn Subject) {
        let kind = sorter.sort(&mut area, next.mapping, subject);
        if let Some([bytes, huge]) = self.kinds.get_mut(kind as usize) {
            (*bytes, *huge) = (*bytes + area.resident, *huge + area.huge);
        }
        self.resident += area.resident;
        self.anonymous += area.anonymous;
        self.anonymous_huge += area.anonymous_huge;
        self.reasons.explain(&area, kind, subject);
    }

    /// The resident bytes and the huge bytes of each kind.
    pub fn kinds(&self) -> impl Iterator<Item = (&'static str, [usize; 2])> + Clone {
        KIND_NAMES.into_iter().zip(self.kinds)
    }
}
