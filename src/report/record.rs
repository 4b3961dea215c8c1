//! The line itself.

use core::fmt::{Display, Write};
use core::sync::atomic::Ordering::Relaxed;

use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::json::{Object, Seconds, Text};
use super::reasons::{HELD_BACK, REFUSED, Reasons};
use super::snapshot::Snapshot;
use crate::engine::{self, board::Figures};
use crate::mechanisms::heap::allocator;
use crate::process::config::{self, Origin};
use crate::process::{self, host};
use crate::settings;
use crate::sys::link;
use crate::sys::text::Buffer;
use crate::sys::{file, parse, pool_tally, task};
use crate::units::{KIB, is_aligned};

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Exit,
    Exec,
}

const VERSION: u32 = 1;
/// Copies are listed while the line is shorter than this. The rest of the buffer holds the longest one.
const MOST_LISTED: usize = 12 * KIB;

type Line = Buffer<{ 16 * KIB }>;
static LINE: SpinMutex<Line> = SpinMutex::new(Buffer::new());

pub fn format(
    origin: &Origin,
    end: End,
    snapshot: &Snapshot,
    figures: Figures,
) -> Option<SpinMutexGuard<'static, Line>> {
    /// Fields of /proc/self/stat. `getrusage` is a call that an inherited seccomp filter may forbid.
    const FAULTS_AND_START: [usize; 3] = [10, 12, 22];
    let (state, mode) = (host::state_name(process::state(), host::FACTS.load(Relaxed)), config::get().settings.mode);
    let state = if engine::board::IS_SWITCHED_OFF.load(Relaxed) == 0 { state } else { "off" };
    let numbers = |line: &[u8]| FAULTS_AND_START.map(|field| parse::number(parse::stat_field(line, field)?, 0));
    let [minor_faults, major_faults, started] =
        file::find(c"/proc/self/stat", |line| Some(numbers(line))).unwrap_or_default();
    // Any other state is the reason for everything.
    let Reasons { missed, blocks } = if state == "active" { &snapshot.reasons } else { &const { Reasons::NONE } };
    let counted = |cause| (cause, blocks.get(cause));
    let kinds = snapshot.kinds().map(|(kind, sizes)| (kind, Object(["bytes", "huge_bytes"].into_iter().zip(sizes))));
    let word = |word: &'static str| Text(word.as_bytes());

    let fields: [(_, &dyn Display); _] = [
        ("program", &Text(origin.program.bytes())),
        ("pid", &origin.pid),
        ("started", &started.unwrap_or(0)),
        ("image", &origin.loaded_at),
        ("end", &word(if end == End::Exit { "exit" } else { "exec" })),
        ("policy", &word(mode.name())),
        ("state", &word(state)),
        ("allocator", &word(if is_glibc_malloc() { "glibc" } else { "other" })),
        ("cleared_env", &process::heirs::has_cleared()),
        ("cpu_seconds", &Seconds(task::process_time())),
        ("minor_faults", &minor_faults.unwrap_or(0)),
        ("major_faults", &major_faults.unwrap_or(0)),
        ("shim_seconds", &Seconds(figures.spent)),
        ("wasted_seconds", &Seconds(figures.wasted)),
        ("added_huge_bytes", &snapshot.added),
        ("saved_faults", &figures.saved_faults(host::sizes())),
        ("prefault_bytes", &figures.batched),
        ("mthp_bytes", &engine::FOLIO_BYTES.load(Relaxed)),
        ("anon_bytes", &snapshot.anonymous),
        ("huge_bytes", &snapshot.anonymous_huge),
        ("kinds", &Object(kinds)),
        ("missed", &Object(missed.iter())),
        ("held_back", &Object(HELD_BACK.into_iter().map(counted))),
        ("refused", &Object(REFUSED.into_iter().map(counted))),
    ];
    let mut line = LINE.try_lock()?;
    write!(line.clear(), "{{\"version\":{VERSION}").ok()?;
    fields.iter().try_for_each(|(name, value)| write!(line, ",\"{name}\":{value}")).ok()?;
    if let Some(tally) = pool_tally::find() {
        let missed = pool_tally::CAUSES.into_iter().zip(tally.missed.each_ref().map(|bytes| bytes.load(Relaxed)));
        write!(line, ",\"pool_missed\":{}", Object(missed)).ok()?;
    }
    line.push(b",\"text_copies\":[");
    if config::get().settings.text == settings::Text::Copy {
        list_copies(&mut line);
    }
    line.push(b"]}\n").whole()?;
    Some(line)
}

/// An executable's own malloc comes before ours, and the next one is then unused.
fn is_glibc_malloc() -> bool {
    allocator::is_glibc() && !link::is_defined_by_executable(c"malloc")
}

/// A copy is anonymous text of whole blocks that carries straight on from a file's mapping.
#[inline(never)]
fn list_copies(line: &mut Line) {
    let (mut path, mut base, mut reached, mut separator) = (Buffer::<512>::new(), 0, 0, "");
    let _ = file::each_line(c"/proc/thread-self/maps", &mut |text| {
        let Some((mapping, name)) = parse::mapping(text) else { return };
        let (start, end) = (mapping.span.start, mapping.span.end);
        if mapping.inode != 0 && name != path.bytes() {
            path.clear().push(name);
            base = start.wrapping_sub(mapping.offset);
        }
        let is_copy = mapping.inode == 0 && start == reached && is_aligned(start | end, host::sizes().huge);
        if is_copy && mapping.access == *b"r-xp" && line.bytes().len() < MOST_LISTED {
            let path = Text(path.bytes());
            let _ = write!(line, "{separator}{{\"start\":{start},\"end\":{end},\"base\":{base},\"path\":{path}}}");
            separator = ",";
        }
        reached = if is_copy || mapping.inode != 0 { end } else { 0 };
    });
}
