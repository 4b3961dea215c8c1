//! The one table of settings. The parser, the launcher's flags and the error messages all come from it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Mode,
    Heap,
    Mmap,
    Pack,
    Data,
    Shm,
    Watch,
    Prefault,
    ThpDisable,
    ClearedEnv,
    Text,
    TopPad,
    Floor,
    Risk,
    Pool,
    Only,
    Skip,
    Report,
    Ledger,
    Profile,
    LibDir,
}

#[derive(Debug)]
pub struct Spec {
    pub key: Key,
    pub variable: &'static str,
    /// The launcher's long flag.
    pub flag: &'static str,
    pub accepts: &'static str,
    /// Empty when the setting is unset by default.
    pub default: &'static str,
    pub help: &'static str,
}

impl Spec {
    /// Whether this turns one part of the shim off when set to `off`.
    pub fn is_toggle(&self) -> bool {
        self.accepts == SWITCH || self.key == Key::Text
    }

    /// Whether a profile can set it, under the name of its flag.
    pub fn is_per_program(&self) -> bool {
        !self.default.is_empty()
    }
}

/// A profile, as the launcher hands it to the library.
pub const RULES: &str = "HUGESHIM_RULES";
/// The one key of a profile that has no variable.
pub const ALLOCATOR: &str = "allocator";

const SWITCH: &str = "on, off";
const GLOBS: &str = "comma-separated globs on a program's name, without a slash, such as cc1*,ld";
const PATH: &str = "a path of at most 4095 bytes";

macro_rules! table {
    ($($key:ident $variable:literal $flag:literal $default:literal $accepts:expr, $help:literal;)*) => {
        pub static TABLE: &[Spec] = &[$(Spec {
            key: Key::$key, variable: $variable, flag: $flag, accepts: $accepts, default: $default, help: $help,
        }),*];
    };
}

table! {
    Mode   "HUGESHIM"         "policy"  "auto"   "auto, always, off", "The policy: auto, always or off";
    Heap   "HUGESHIM_HEAP"    "heap"    "on"     SWITCH, "glibc's heap, thread arenas and large malloc blocks";
    Mmap   "HUGESHIM_MMAP"    "mmap"    "on"     SWITCH, "The program's mappings of 2 MiB and up, and what it commits of a reservation";
    Pack   "HUGESHIM_PACK"    "pack"    "on"     SWITCH, "The program's smaller mappings, which share huge pages";
    Data   "HUGESHIM_DATA"    "data"    "on"     SWITCH, "Static arrays, in a .bss of 4 MiB and up";
    Shm    "HUGESHIM_SHM"     "shm"     "on"     SWITCH, "Shared anonymous memory and SysV segments";
    Watch  "HUGESHIM_WATCH"   "watch"   "on"     SWITCH, "The thread that checks on large regions; without it no memory is put at risk";
    Prefault "HUGESHIM_PREFAULT" "prefault" "on" SWITCH, "Faulting in many small pages by one call, where a huge page is dearer or not allowed";
    ThpDisable "HUGESHIM_THP_DISABLE" "thp-disable" "respect" "respect, override",
        "Whether to respect or override PR_SET_THP_DISABLE, which Ruby sets and children inherit";
    ClearedEnv "HUGESHIM_CLEARED_ENV" "cleared-env" "respect" "respect, override",
        "Whether to respect or override a program that starts another without the shim";
    Text   "HUGESHIM_TEXT"    "text"    "shared" "shared, copy, off", "Code and read-only data: shared, copy or off";
    TopPad "HUGESHIM_TOP_PAD" "top-pad" "2M"     "a size up to 1G, such as 64M, 64MiB or 2097152",
        "The step by which the heap grows, rounded up to whole huge pages";
    Floor  "HUGESHIM_FLOOR"   "floor"   "5M"     "a size, such as 64M, 64MiB, 1g or 2097152",
        "How much a process or thread arena uses before it gets huge pages";
    Risk   "HUGESHIM_RISK"    "risk"    "4G"     "a size, such as 0, 256M or 4G",
        "The most memory that may go huge before it is seen in use; 0 keeps the bound on unused memory at all times";
    Pool   "HUGESHIM_POOL"    "pool"    "off"    "off, or a pool's page size, such as 2M or 1G",
        "The page size, 2M or 1G, of a hugetlb pool to use first";
    Only   "HUGESHIM_ONLY"    "only"    ""       GLOBS, "Globs of the only programs to work in";
    Skip   "HUGESHIM_SKIP"    "skip"    ""       GLOBS, "Globs of programs to leave alone, even if HUGESHIM_ONLY names them";
    Report "HUGESHIM_REPORT"  "report"  ""       PATH, "A file to which each process appends one JSON line";
    Ledger "HUGESHIM_LEDGER"  "ledger"  ""       PATH, "The file through which a process tree shares what it learns, or off";
    Profile "HUGESHIM_PROFILE" "profile" ""      PATH, "A TOML file of settings for each program, which the launcher reads";
    LibDir "HUGESHIM_LIB_DIR" "lib-dir" ""       PATH, "The folder into which the launcher extracts the library";
}
