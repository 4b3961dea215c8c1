//! Every reason for memory not being huge, in plain words and with its remedy. All the commands share the names.

use serde::Serialize;

use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Cause {
    pub cause: String,
    pub meaning: &'static str,
    pub remedy: &'static str,
    /// What following the remedy may cost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<&'static str>,
    /// The particulars of this case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Cause {
    pub fn named(name: &str) -> Self {
        let (_, meaning, remedy) = CAUSES.iter().find(|(known, ..)| *known == name).unwrap_or(&UNKNOWN);
        let risk = RISKS.iter().find(|(mark, _)| remedy.contains(mark)).map(|&(_, risk)| risk);
        Self { cause: name.into(), meaning, remedy, risk, detail: None }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        CAUSES.iter().map(|(name, ..)| Self::named(name))
    }

    pub fn with(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }

    pub fn is_in_users_hands(&self) -> bool {
        !self.remedy.starts_with("Only the program")
    }

    /// The remedy and its risk, each if there is one, with these labels.
    pub fn advice(&self, remedy: &'static str, risk: &'static str) -> impl Iterator<Item = (&str, &str)> {
        [(remedy, self.remedy), (risk, self.risk.unwrap_or_default())].into_iter().filter(|(_, it)| !it.is_empty())
    }

    /// An item of a list: the name and the particulars, then the meaning, then the remedy.
    pub fn paragraph(&self) -> String {
        let detail = self.detail.as_ref().map(|detail| format!(": {}", text::printable(detail))).unwrap_or_default();
        let advice: String = self.advice("->", "Risk:").map(|(label, it)| format!("      {label} {it}\n")).collect();
        format!("  {}{detail}\n      {}\n{advice}", text::name(&self.cause), self.meaning)
    }
}

/// That of any remedy which brings more huge pages.
pub const USUAL_RISK: &str = "Huge pages can add memory, and slow a brief job. `hugeshim ab` shows whether they pay.";

/// Words in a remedy, and the risk that comes with them. The first match counts.
const RISKS: &[(&str, &str)] = &[
    (
        "HUGESHIM=always",
        "Under `always` nothing bounds unused memory, so a sparse program may take many times as much.",
    ),
    ("HUGESHIM_TEXT=copy", "Each process gets its own copy of the code, in which perf and uprobes find no symbols."),
    ("THP_DISABLE", "A program that forks, as Redis does to save, may pause for longer and copy more memory."),
    ("dirty_decay_ms", "The allocator then keeps freed memory for good."),
    ("hugeshim attach", "The process pauses while each huge page is copied, and no page fault is saved."),
    ("compact_memory", "Compaction can stall every program on the host for a moment."),
    ("As root", "This changes the whole host, until it restarts."),
    ("Enlarge the pool", "No other program can use the memory that a pool holds."),
    ("sandbox, if", "The program loses that protection."),
];

type Entry = (&'static str, &'static str, &'static str);

const UNKNOWN: Entry =
    ("", "A later release of the library gave this reason.", "Upgrade hugeshim to have it explained.");

#[rustfmt::skip]
const CAUSES: &[Entry] = &[
    // The report's states.
    ("off", "HUGESHIM=off, --policy off, the profile or `hugeshim off` has turned hugeshim off here.",
        "Set HUGESHIM=auto, or leave the setting out. After `hugeshim off`, use `hugeshim on PID`."),
    ("skipped", "HUGESHIM_ONLY or HUGESHIM_SKIP leaves the program out.",
        "Change the globs. They match each process's own name: cc1plus, not g++."),
    ("thp-never", "The host's transparent huge page (THP) mode is never.",
        "As root: echo madvise > /sys/kernel/mm/transparent_hugepage/enabled"),
    ("thp-disabled", "The process has, or inherited, PR_SET_THP_DISABLE.",
        "Change what sets it: a parent, or the program (Redis: disable-thp no). Or HUGESHIM_THP_DISABLE=override."),
    ("thp-unavailable", "The kernel has no transparent huge pages, or /proc cannot be read.",
        "Mount /proc, and use a kernel built with CONFIG_TRANSPARENT_HUGEPAGE."),
    ("sanitizer", "A sanitizer manages the program's memory, so the shim stands aside.",
        "Use a build without -fsanitize."),
    ("userfaultfd", "The program handles its own page faults, so the shim stands aside.",
        "Turn off the program's use of userfaultfd, if it has a switch."),
    ("not-glibc", "The C library is not glibc, and the shim works only with glibc.", "Use --attach, or a glibc build."),
    // The policy's tests.
    ("floor", "A process or thread arena gets huge pages only after it has used a few MiB.",
        "Small processes gain nothing from them. To try anyway, set HUGESHIM_FLOOR=0."),
    ("density", "The memory was not seen in dense use. Code is examined only before the program's first thread.",
        "HUGESHIM=always skips this test."),
    ("cost", "The memory began on small pages. The shim copies it to huge ones slowly, since that rarely pays at once.",
        "A process that runs on and allocates gets there by itself. HUGESHIM=always does not wait."),
    ("headroom", "Memory is close to a cgroup or system limit, where the shim makes no huge pages.",
        "Raise the limit, or run fewer jobs at once."),
    // The report's refusals.
    ("program", "The program gave its own advice for this memory, such as MADV_NOHUGEPAGE.",
        "Look for a huge-page setting in the program or its allocator."),
    ("released", "The program gave parts of these blocks back to the kernel.",
        "Make its allocator purge less eagerly (jemalloc: MALLOC_CONF=dirty_decay_ms:-1)."),
    ("layout", "Small mappings and libraries, and the ends of large ones, hold no whole aligned huge page.",
        "Only the program can change this, by mapping larger pieces."),
    ("misaligned", "The code's address and file offset disagree, so its file cannot be mapped with huge pages.",
        "Link with -Wl,-z,max-page-size=0x200000 (the huge-page size), or set HUGESHIM_TEXT=copy."),
    ("unsupported", "The kernel or the file system cannot make a huge page of this memory.",
        "Before Linux 6.1, HUGESHIM=always serves fresh memory. For code on a later kernel, set HUGESHIM_TEXT=copy."),
    ("busy", "The kernel had no free huge page, or the pages were in use or not yet written back.",
        "Run `sync` after building a program. As root: echo 1 > /proc/sys/vm/compact_memory"),
    ("denied", "A security policy forbids the executable memory that HUGESHIM_TEXT=copy needs.",
        "Use HUGESHIM_TEXT=shared, or allow it (SELinux execmem, systemd MemoryDenyWriteExecute)."),
    ("threads", "Code goes on huge pages only before the program's first thread. In older records, this was .data.",
        "Load the code before any thread starts. HUGESHIM=always then serves it at once."),
    // The other causes of missed memory.
    ("unseen", "The shim never saw this memory: it came by a raw system call, or is executable or locked.",
        "Start it without the shim, and use `hugeshim attach PID`."),
    ("part-off", "The part of the shim that serves this memory is turned off.",
        "Unset HUGESHIM_HEAP, HUGESHIM_MMAP, HUGESHIM_PACK, HUGESHIM_DATA, HUGESHIM_SHM or HUGESHIM_TEXT."),
    ("static-data", "Variables with initial values (.data) are mapped from the program's file, and stay small.",
        "Only the program can change this, by letting large arrays start as zeroes."),
    ("forked", "Since a fork, two processes share these pages, or writes have broken the huge ones up.",
        "Wait: the shim mends a parent's pages once its children have ended. Or fill the memory after the fork."),
    ("shared", "Only the process that mapped this shared memory serves it, and that one has the real cause.",
        "Follow the remedy for that process. Its watcher thread does the work, so that needs HUGESHIM_WATCH=on."),
    ("stack", "The shim leaves stacks alone.", "Only the program can change this, by keeping large data on the heap."),
    ("file", "The pages of a mapped file, memfd or /dev/shm belong to its file system.",
        "Have the program read the file in, and not map it. Or keep it on a tmpfs mounted with huge=always."),
    // hugetlb pools.
    ("pool-empty", "The hugetlb pool had too few free pages, or a cgroup's limit refused them.",
        "Enlarge the pool. `hugeshim doctor` shows it, and how."),
    ("pool-unavailable", "The kernel has no pool of that page size, or the process cannot use one.",
        "`hugeshim doctor` lists the sizes. Pools need Linux 6.1, no `ulimit -v` or `-d`, and no unknown seccomp filter."),
    ("pool-denied", "A SysV segment in a pool needs CAP_IPC_LOCK, or the group that the host names.",
        "As root: sysctl vm.hugetlb_shm_group=GID"),
    ("pool-threads", "Memory leaves the pool before the first thread, since it could not be moved safely afterwards.",
        "Run the program with one thread if it has a switch for that. Otherwise use THP, which threads do not affect."),
    ("pool-fork", "Private memory leaves the pool before a fork, since copy-on-write there can end in SIGBUS.",
        "Only the program can change this, by forking before it allocates, or by using posix_spawn."),
    ("pool-calls", "The program made a call that needs small pages, or glibc's heap has thresholds of its own.",
        "Remove MALLOC_* settings, and turn off the program's use of mlock, malloc_trim or io_uring if it has a switch."),
    // Programs.
    ("own-allocator", "malloc is not glibc's, so the shim sees only what the allocator maps through libc.",
        "Look for its own huge-page switch. If much stays small, start it without the shim, and use `hugeshim attach PID`."),
    ("no-candidates", "An earlier release of the library made no huge pages, and recorded no reason.",
        "Run the command again under this release."),
    ("static", "A statically linked program cannot load the shim.",
        "Use --attach, or link it dynamically. With glibc 2.35, GLIBC_TUNABLES=glibc.malloc.hugetlb=1 helps its heap."),
    ("32-bit", "A 32-bit program cannot load the 64-bit shim.",
        "Use --attach, or a 64-bit build. With glibc 2.35, GLIBC_TUNABLES=glibc.malloc.hugetlb=1 may help its heap."),
    ("foreign-cpu", "The program is built for another kind of CPU.", "Use a build for this CPU."),
    ("musl", "The program uses musl, and the shim works only with glibc.", "Use --attach, or a glibc build."),
    ("set-id", "The loader ignores LD_PRELOAD when a program gains privileges (set-id or file capabilities).",
        "Gain the privileges first, as in `sudo hugeshim run ...`, or run a plain copy."),
    ("go-runtime", "Go maps its heap by raw system calls, which the shim cannot see.",
        "Use --attach, which makes huge pages from outside."),
    ("script", "This is a shell script, so the programs that it starts do the work, and they were not checked.",
        "Give `hugeshim doctor` one of those programs. `hugeshim run --summary SCRIPT` lists them."),
    ("killed", "A process that a signal kills writes no record.", "Use `hugeshim status PID` while it runs."),
    ("seccomp", "Once a program installs a seccomp filter, the shim stops working and writes no record.",
        "Turn off the program's sandbox, if that is safe. `hugeshim status PID` shows what it has so far."),
    ("cleared-env", "A program started others without LD_PRELOAD, as env -i, sudo, SCons and Bazel do.",
        "Run with `--cleared-env override`, which puts the shim's variables back."),
    ("still-running", "A process writes its record when it ends, and these outlive the command.",
        "Stop the build's server within the command, or use `--report FILE` without `--summary`."),
    // Live processes.
    ("not-loaded", "The process was started without the shim, or something cleared LD_PRELOAD on the way.",
        "Use `hugeshim attach`, or `hugeshim run` after any `sudo`, with `--cleared-env override` if need be."),
    ("sparse", "From outside, only dense blocks go huge. These are partly untouched, only read, or shared since a fork.",
        "Huge pages here would add memory. Under the shim, HUGESHIM=always accepts that."),
    ("has-shim", "The process has the shim, which serves it from inside, so `attach` leaves it alone.",
        "`hugeshim status PID` shows what the shim has done, and `hugeshim off PID` switches it off."),
    ("attach-denied", "Making huge pages in another process takes CAP_SYS_NICE.",
        "Use sudo. In Docker add --cap-add SYS_NICE, and in a systemd unit AmbientCapabilities=CAP_SYS_NICE."),
    ("attach-unsupported", "The kernel, or a seccomp filter, does not let one process make huge pages in another.",
        "Use Linux 6.1 or later, and allow pidfd_open and process_madvise."),
    ("preload-failed", "LD_PRELOAD names a file that the loader cannot load.",
        "Use `hugeshim run`, or the path that `hugeshim lib` prints."),
    ("other-release", "The process runs another release of the library, whose reasons this one cannot read.",
        "Restart it under this release, or ask the hugeshim that started it."),
    ("no-access", "Reading a process takes its own user's rights and, under Yama, the right to trace it.",
        "Run hugeshim as root, as in `sudo hugeshim status`."),
    ("not-collapsed", "This memory asked for huge pages, but it was touched too early, split, or none was free.",
        "khugepaged collapses it slowly. Or start it without the shim, and use `hugeshim attach PID`."),
    // The host and the environment.
    ("bad-setting", "The library ignores a variable that it does not understand.", "Correct it or unset it."),
    ("no-library", "The launcher has nowhere to put the library.", "Set HUGESHIM_LIB_DIR to a folder of your own."),
    ("malloc-tuned", "The shim respects your own malloc settings, so it may not steer glibc's heap.",
        "Unset them to let the shim grow the heap in whole huge pages."),
    ("inherited-seccomp", "A seccomp filter is in force, and may refuse calls that the shim needs.",
        "A container's default filter is fine. Under another the shim does less, so run outside it if you can."),
    ("address-limit", "Address space is limited, and aligning memory to huge pages needs some to spare.",
        "Raise `ulimit -v` and `ulimit -d`."),
    ("no-collapse", "MADV_COLLAPSE does not work, so memory that is already in use waits for khugepaged.",
        "Use Linux 6.1 or later. Fresh memory still gets huge pages."),
    ("no-file-collapse", "Code in files cannot be put on shared huge pages here.",
        "Set HUGESHIM_TEXT=copy (Linux 6.1), or keep the program on a file system with large folios, such as XFS."),
    ("no-shmem-collapse", "Shared memory cannot be put on huge pages here.",
        "As root: echo advise > /sys/kernel/mm/transparent_hugepage/shmem_enabled"),
    ("no-huge-pages", "The kernel gave small pages when asked for huge ones: memory is fragmented or full.",
        "Free some memory, or as root: echo 1 > /proc/sys/vm/compact_memory"),
    ("slow-huge-pages", "A huge page now costs more than its small pages, so small, brief processes will get few.",
        "On a VM this often passes in seconds. Otherwise, as root: echo 1 > /proc/sys/vm/compact_memory"),
];
