//! One reading of smaps, sorted into kinds of memory, with the reasons for small pages at that moment.

use super::area::{Area, KIND_NAMES, Kind, Name, Sorter};
use super::reasons::Reasons;
use super::subject::Subject;
use crate::engine;
use crate::policy::{Advice, Kind as Source, Region, State};
use crate::process::host::Fact;
use crate::sys::parse::Mapping;
use crate::sys::{file, pages};

#[derive(Clone)]
pub struct Snapshot {
    /// The size of the process that led to this reading.
    pub size: usize,
    pub resident: usize,
    pub anonymous: usize,
    pub anonymous_huge: usize,
    /// The bytes that are huge because of the shim.
    pub added: usize,
    /// Resident bytes and huge bytes.
    kinds: [[usize; 2]; KIND_NAMES.len()],
    pub reasons: Reasons,
}

impl Snapshot {
    pub const EMPTY: Self = Self {
        size: 0,
        resident: 0,
        anonymous: 0,
        anonymous_huge: 0,
        added: 0,
        kinds: [[0; 2]; _],
        reasons: Reasons::NONE,
    };

    /// Of this process.
    pub fn take(subject: &Subject) -> Self {
        Self::of(subject, |visit| _ = file::each_line(c"/proc/thread-self/smaps", visit))
    }

    /// Of what the table holds of this process, with no file.
    pub fn estimate(subject: &Subject) -> Self {
        let (mut snapshot, sizes) = (Self::EMPTY, subject.outlook.sizes);
        let subject = Subject { census: &|_| None, ..*subject };
        for region in subject.regions.all().iter().filter(|it| it.kind != Source::Text && it.state != State::Reserved) {
            let may_look = engine::is_direct() && region.state != State::Fresh;
            let resident = if may_look { pages::resident(sizes, region.span).unwrap_or(0) * sizes.page } else { 0 };
            let huge = if matches!(region.state, State::Blank | State::Used) { resident } else { 0 };
            let (name, own) = if region.kind == Source::Shm { (Name::Shared, 0) } else { (Name::Ordinary, usize::MAX) };
            let mapping = Mapping { span: region.span, access: *b"rw-p", ..Mapping::default() };
            let (anonymous, anonymous_huge) = (resident.min(own), huge.min(own));
            let area = Area { mapping, name, resident, huge, anonymous, anonymous_huge, ..Area::default() };
            snapshot.add(area, &Area::default(), &mut Sorter::default(), &subject);
        }
        snapshot
    }

    /// `each_line` gives the lines of the subject's smaps to its argument.
    pub fn of(subject: &Subject, each_line: impl FnOnce(&mut dyn FnMut(&[u8]))) -> Self {
        let (mut snapshot, mut sorter, mut area) = (Self::EMPTY, Sorter::default(), Area::default());
        each_line(&mut |line| match Area::starting_with(line) {
            Some(next) => snapshot.add(core::mem::replace(&mut area, next), &next, &mut sorter, subject),
            None => area.read(line),
        });
        snapshot.add(area, &Area::default(), &mut sorter, subject);
        let shared = snapshot.kinds.get(Kind::Shm as usize).map_or(0, |&[bytes, _]| bytes);
        snapshot.reasons.finish(&subject.outlook, snapshot.anonymous + shared);
        snapshot
    }

    fn add(&mut self, mut area: Area, next: &Area, sorter: &mut Sorter, subject: &Subject) {
        let kind = sorter.sort(&mut area, next.mapping, subject);
        if let Some([bytes, huge]) = self.kinds.get_mut(kind as usize) {
            (*bytes, *huge) = (*bytes + area.resident, *huge + area.huge);
        }
        let is_ours = |it: &Region| it.is_huge() || it.advice == Advice::Given && it.state == State::Fresh;
        // Where the THP mode is `always`, private memory would be huge anyway.
        if !subject.outlook.knows(Fact::HugeUnasked) || area.anonymous_huge == 0 {
            self.added += area.huge.min(subject.regions.bytes(area.mapping.span, is_ours));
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
