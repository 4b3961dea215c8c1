//! Finds loaded objects in /proc/self/maps: runs of private mappings of one file, one of which is executable.
//! That tells them from data files, which are left alone.

use crate::sys::file;
use crate::sys::parse::{self, Mapping};

/// Linkers make up to five mappings, and gaps and copies add a few.
const MOST_SEGMENTS: usize = 12;

pub fn each(visit: &mut dyn FnMut(&[Mapping])) {
    let (mut run, mut count) = ([Mapping::default(); MOST_SEGMENTS], 0_usize);
    let mut flush = |segments: &[Mapping]| {
        if segments.iter().any(|segment| segment.access == *b"r-xp") {
            visit(segments);
        }
    };
    let _ = file::each_line(c"/proc/thread-self/maps", &mut |line| {
        let Some((mapping, _)) = parse::mapping(line) else { return };
        let so_far = run.get(..count).unwrap_or_default();
        if so_far.last().is_some_and(|last| last.inode != mapping.inode || last.span.end != mapping.span.start) {
            flush(so_far);
            count = 0;
        }
        if let Some(slot) = run.get_mut(count).filter(|_| mapping.inode != 0 && mapping.access.ends_with(b"p")) {
            (*slot, count) = (mapping, count + 1);
        }
    });
    flush(run.get(..count).unwrap_or_default());
}
