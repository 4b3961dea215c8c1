//! Seccomp filters that were in place before this program started.
//!
//! A process cannot read its own filter. So when a program under the shim installs one that would kill our calls,
//! it leaves a mark for the programs that it execs: an odd value in RLIMIT_LOCKS, which Linux does not enforce.

use libc::sock_filter;

use crate::sys::memory::Advice;
use crate::sys::{bpf, file, parse, task};

/// The filter kills a call that we make under any filter, or one that we make under a container's.
const LETHAL: usize = 0x6875_6765;
const STRICT: usize = LETHAL + 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Filter {
    None,
    /// The same as process 1 has. Container runtimes' filters return errors and allow threads.
    Container,
    Unknown,
    Lethal,
}

pub struct Status {
    pub filter: Filter,
    pub thp_disabled: bool,
}

/// It only opens and reads files, as the dynamic linker has already done.
pub fn status() -> Option<Status> {
    let labels = ["Seccomp:", "Seccomp_filters:", "THP_enabled:"];
    let mut values = [None; 3];
    file::each_line(c"/proc/thread-self/status", &mut |line| {
        values.iter_mut().zip(labels).for_each(|(value, label)| *value = value.or(parse::labelled(line, label)));
    })
    .ok()?;
    let [seccomp, filters, thp] = values;
    let filter = if seccomp.unwrap_or(0) == 0 {
        Filter::None
    } else if let Some(mark @ (LETHAL | STRICT)) =
        file::find(c"/proc/self/limits", |line| parse::labelled(line, "Max file locks"))
    {
        if mark == LETHAL { Filter::Lethal } else { Filter::Unknown }
    } else if filters.is_some() && filters == file::find(c"/proc/1/status", |l| parse::labelled(l, "Seccomp_filters:"))
    {
        Filter::Container
    } else {
        Filter::Unknown
    };
    Some(Status { filter, thp_disabled: thp == Some(0) })
}

/// Whether `filter` would kill one of the calls that we make under an unknown filter.
fn would_kill_us(filter: &[sock_filter]) -> bool {
    use libc::*;
    let advice = [
        Advice::WillNeed,
        Advice::Huge,
        Advice::NoHuge,
        Advice::Cold,
        Advice::PopulateRead,
        Advice::PopulateWrite,
        Advice::Collapse,
    ];
    let memory = [SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_brk, SYS_futex, SYS_pread64];
    let process = [SYS_clock_gettime, SYS_getpid, SYS_set_tid_address];
    let mut advice = advice.into_iter().map(|advice| advice as u32).chain([MADV_DONTNEED as u32]);
    advice.any(|advice| bpf::is_lethal(filter, SYS_madvise, [advice, 0]))
        || [[8, 0], [0, 8]].into_iter().any(|pointers| bpf::is_lethal(filter, SYS_prlimit64, pointers))
        || memory.iter().chain(&process).any(|&number| bpf::is_lethal(filter, number, [0; 2]))
}

/// What a program that inherits `filter` is to take it for.
pub fn judge(filter: &[sock_filter]) -> Filter {
    use libc::*;
    let looking = [SYS_mincore, SYS_process_vm_readv, SYS_gettid, SYS_msync, SYS_shmctl, SYS_munlock, SYS_pwrite64];
    let threads = [SYS_clone, SYS_rt_sigprocmask, SYS_prctl, SYS_getrusage, SYS_waitid, SYS_exit];
    let mut others = looking.into_iter().chain(threads).chain([SYS_tgkill, SYS_kill]);
    if would_kill_us(filter) {
        return Filter::Lethal;
    }
    if others.any(|number| bpf::is_lethal(filter, number, [0; 2])) { Filter::Unknown } else { Filter::Container }
}

/// Leaves the mark, and returns the limits that it replaced.
pub fn mark(filter: Filter) -> Option<[usize; 2]> {
    let old @ [_, hard] = task::limit(libc::RLIMIT_LOCKS).ok()?;
    task::set_limit(libc::RLIMIT_LOCKS, [if filter == Filter::Lethal { LETHAL } else { STRICT }, hard])
        .ok()
        .map(|()| old)
}

pub fn unmark(old: [usize; 2]) {
    let _ = task::set_limit(libc::RLIMIT_LOCKS, old);
}
