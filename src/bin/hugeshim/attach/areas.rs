//! The mappings of another process in which huge pages may be made.

use std::collections::{BTreeMap, HashSet};
use std::io::{BufRead, BufReader};
use std::path::Path;

use hugeshim::policy::Kind;
use hugeshim::settings::Settings;
use hugeshim::units::{Sizes, Span, is_aligned};
use procfs::process::{MMPermissions, MMapPath, MemoryMap, Process, VmFlags};

use crate::host::proc;
use crate::report::Usage;

/// Pages under `MADV_FREE` look used, and a collapse would keep them for good. A mapping may have this share of them.
const MOST_LAZY: u64 = 64;

/// Bytes on small pages, by cause.
pub type Amounts = BTreeMap<&'static str, u64>;

/// The whole process's resident memory, as a record gives it.
#[derive(Default)]
pub struct Memory {
    pub anonymous: Usage,
    pub kinds: BTreeMap<&'static str, Usage>,
}

impl Memory {
    pub fn of(mappings: &[MemoryMap]) -> Self {
        let mut memory = Self::default();
        for mapping in mappings {
            let anonymous = proc::field(mapping, "Anonymous");
            memory.anonymous.bytes += anonymous;
            memory.anonymous.huge_bytes += proc::field(mapping, "AnonHugePages");
            let (name, bytes) = match kind(mapping, &Settings::DEFAULT) {
                Some(Kind::Heap) => ("heap", anonymous),
                Some(Kind::Shm) => ("shm", proc::field(mapping, "Rss")),
                Some(_) => ("mmap", anonymous),
                None => ("other", anonymous),
            };
            let usage = memory.kinds.entry(name).or_default();
            usage.bytes += bytes;
            usage.huge_bytes += proc::huge_bytes(mapping).min(bytes);
        }
        memory
    }
}

pub struct Area {
    pub span: Span,
    pub kind: Kind,
    /// Its resident bytes on each size of page.
    pub small: usize,
    pub huge: usize,
}

/// The areas, and the small pages of the other mappings, by refusal.
pub fn find(process: &Process, mappings: &[MemoryMap], settings: &Settings, sizes: Sizes) -> (Vec<Area>, Amounts) {
    let (interleaved, mut areas, mut refused) = (interleaved(process), Vec::new(), Amounts::new());
    for mapping in mappings {
        let Some(kind) = kind(mapping, settings) else { continue };
        let span = Span { start: mapping.address.0 as usize, end: mapping.address.1 as usize };
        let (resident, huge) = (proc::field(mapping, "Rss"), proc::huge_bytes(mapping));
        let (small, offset) = (resident.saturating_sub(huge), mapping.offset as usize);
        let is_misaligned = kind == Kind::Shm && !is_aligned(span.start.wrapping_sub(offset), sizes.huge);
        let refusal = match () {
            _ if mapping.extension.vm_flags.intersects(VmFlags::NH | VmFlags::LO) => "program",
            _ if interleaved.contains(&span.start) => "program",
            _ if proc::field(mapping, "LazyFree") > resident / MOST_LAZY => "released",
            _ if is_misaligned || sizes.blocks_inside(span).len() == 0 => "layout",
            _ => {
                areas.push(Area { span, kind, small: small as usize, huge: huge as usize });
                continue;
            }
        };
        *refused.entry(refusal).or_default() += small;
    }
    (areas, refused)
}

/// Thread stacks that the kernel has not marked cannot be told from other memory, and go huge only if they are dense.
fn kind(mapping: &MemoryMap, settings: &Settings) -> Option<Kind> {
    let is_shared = mapping.perms.contains(MMPermissions::SHARED);
    let (kind, is_on) = match &mapping.pathname {
        MMapPath::Heap => (Kind::Heap, settings.heap),
        MMapPath::Anonymous => (Kind::Mmap, settings.mmap),
        MMapPath::Other(name) if name.starts_with("anon:") => (Kind::Mmap, settings.mmap),
        MMapPath::Other(name) if name.starts_with("anon_shmem:") => (Kind::Shm, settings.shm),
        MMapPath::Path(path) if is_shared && path == "/dev/zero (deleted)" => (Kind::Shm, settings.shm),
        MMapPath::Vsys(_) => (Kind::Shm, settings.shm),
        _ => return None,
    };
    let is_special = mapping.extension.vm_flags.intersects(VmFlags::GD | VmFlags::HT | VmFlags::IO | VmFlags::PF);
    (is_on && mapping.perms.contains(MMPermissions::WRITE) && !is_special).then_some(kind)
}

/// The starts of the mappings that are spread over NUMA nodes. A huge page would put a whole block on one.
fn interleaved(process: &Process) -> HashSet<usize> {
    // The file takes as long to read as smaps.
    let has_nodes = Path::new("/sys/devices/system/node/node1").exists();
    let file = has_nodes.then(|| proc::file(process, "numa_maps").ok()).flatten();
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    lines.filter_map(|line| interleaved_start(&String::from_utf8_lossy(&line))).collect()
}

fn interleaved_start(line: &str) -> Option<usize> {
    let (start, policy) = line.split_once(' ')?;
    policy.trim_start_matches("weighted ").starts_with("interleave").then(|| usize::from_str_radix(start, 16).ok())?
}

#[test]
fn interleaved_mappings_are_told_from_others() {
    assert_eq!(interleaved_start("7f0000000000 interleave:0-1 anon=512 N0=256 N1=256"), Some(0x7f00_0000_0000));
    assert_eq!(interleaved_start("00400000 weighted interleave:0-1 anon=1"), Some(0x40_0000));
    assert_eq!(interleaved_start("00400000 default file=/opt/interleave mapped=1"), None);
}
