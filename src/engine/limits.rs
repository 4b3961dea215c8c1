//! The limits on memory. Their files are read while that is allowed, and the process's own growth is added after that.

use arrayvec::ArrayVec;

use crate::policy::Room;
use crate::process::host;
use crate::sys::room::{self, Limit};
use crate::units::MIB;

/// Reading the files takes 0.1 ms, so far-off limits are read again only after this much growth.
const READ_STEP: usize = 128 * MIB;

pub struct Limits {
    /// The system's, and those of the innermost cgroups that have one.
    all: ArrayVec<Limit, 6>,
    /// When they were read: the process's size by the table and by the kernel, and the system's free memory.
    size: usize,
    resident: usize,
    unused_ram: usize,
    is_read: bool,
}

impl Limits {
    pub const fn new() -> Self {
        Self { all: ArrayVec::new_const(), size: 0, resident: 0, unused_ram: 0, is_read: false }
    }

    /// `unused_ram` is the system's free memory without its caches, if that can be asked for.
    pub fn read(&mut self, size: usize, unused_ram: Option<usize>) {
        self.all.clear();
        room::each_limit(&mut |limit| {
            if self.all.is_full() {
                self.all.pop_at(1);
            }
            let _ = self.all.try_push(limit);
        });
        self.resident = room::footprint(host::sizes()).map_or(size, |it| it.resident);
        (self.size, self.unused_ram, self.is_read) = (size, unused_ram.unwrap_or(0), true);
    }

    /// Other processes share a cgroup's limit, and may have grown.
    pub fn is_stale(&self, size: usize) -> bool {
        let is_near = self.room(size, None).risk < READ_STEP;
        !self.is_read || self.all.len() > 1 || is_near || size.abs_diff(self.size) >= READ_STEP
    }

    pub fn room(&self, size: usize, unused_ram: Option<usize>) -> Room {
        let grown = |bytes: usize| (bytes + size).saturating_sub(self.size);
        let under =
            |room: Room, &limit: &Limit| room.under(Limit { used: grown(limit.used), ..limit }, grown(self.resident));
        let room = self.all.iter().fold(Room::UNLIMITED, under);
        // What others have taken since may be only cache, so it limits the risk and nothing else.
        let available = self.all.first().map_or(usize::MAX, |system| system.size.saturating_sub(system.used));
        let taken = self.unused_ram.saturating_sub(unused_ram.unwrap_or(usize::MAX));
        Room { risk: room.risk.min(available.saturating_sub(taken) / 8), ..room }
    }
}
