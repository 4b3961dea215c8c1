"""The arms and the workloads."""

from dataclasses import dataclass

STATES = ("warm", "cold")
PADDED = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=104857600:glibc.malloc.mmap_threshold=33554432"
LARGE_PAGES = "MIMALLOC_LARGE_OS_PAGES=1 MIMALLOC_ALLOW_LARGE_OS_PAGES=1"

# Each arm's options for `hugeshim ab`, in the order of the tables' columns.
ARMS: dict[str, tuple[str, ...]] = {
    "stock": (),
    "hugeshim": ("--b", "hugeshim:"),
    "glibc": ("--peer", "glibc"),
    "glibc-pad": ("--plain", f"glibc-pad: GLIBC_TUNABLES={PADDED}"),
    "mimalloc": ("--peer", "mimalloc"),
    "jemalloc": ("--peer", "jemalloc"),
    "stacked": ("--b", f"stacked: LD_PRELOAD=libmimalloc.so.2 {LARGE_PAGES}"),
    "always": ("--b", "always: HUGESHIM=always"),
    "text-off": ("--b", "text-off: HUGESHIM_TEXT=off"),
    "text-copy": ("--b", "text-copy: HUGESHIM_TEXT=copy"),
}
ESSENTIAL = ("stock", "hugeshim")
PEERS = ("glibc", "glibc-pad", "mimalloc", "jemalloc")
USUAL = (*ESSENTIAL, *PEERS, "stacked")
COMPILER = (*USUAL, "always")


@dataclass(frozen=True)
class Workload:
    """In `command` and `prepare`, {src} is bench/workloads, {in} the inputs' folder and {tmp} the arm's own folder."""

    name: str
    about: str
    command: str
    arms: tuple[str, ...] = USUAL
    # Targets of inputs.mk.
    inputs: tuple[str, ...] = ()
    prepare: str = ""
    # What every run must leave the same.
    same: str = ""
    # Every arm is slow on cold pages, so by default only one peer of each kind runs there.
    cold_arms: tuple[str, ...] = (*ESSENTIAL, "glibc", "mimalloc")
    runs: int = 7
    # Wall time, for a workload whose point is its parallelism.
    parallel: bool = False
    states: tuple[str, ...] = STATES


PGBENCH = "sh {src}/postgres.sh server {tmp}"
PGBENCH_CLIENT = "sh {src}/postgres.sh client {tmp} {in}/database"

WORKLOADS = (
    Workload(
        "g++",
        "g++ -O0 on standard containers",
        "g++ -std=c++17 -O0 -c {src}/templates.cpp -o {tmp}/out",
        COMPILER,
        same="{tmp}/out",
    ),
    Workload(
        "clang",
        "clang++ -O0 on the same file",
        "clang++ -std=c++17 -O0 -c {src}/templates.cpp -o {tmp}/out",
        COMPILER,
        same="{tmp}/out",
    ),
    Workload(
        "rustc",
        "A debug build of generic code. rustc has its own malloc, which no preload replaces",
        "{rustc} --edition=2021 --crate-type=lib --emit=obj -Ccodegen-units=1 {src}/generics.rs -o {tmp}/out",
        (*ESSENTIAL, "glibc", "glibc-pad", "always"),
    ),
    Workload(
        "link",
        "GNU ld links a static program with all of libstdc++, SQLite and libcrypto",
        "g++ -static -fuse-ld=bfd {in}/templates.o -Wl,--whole-archive -lstdc++ -lsqlite3 -lcrypto"
        " -Wl,--no-whole-archive,--allow-multiple-definition -o {tmp}/out",
        inputs=("templates.o",),
        same="{tmp}/out",
    ),
    Workload(
        "large-file",
        "gcc -O0 on SQLite's amalgamation, one file of 9 MB",
        "gcc -O0 -c {in}/vendor/libsqlite3-sys/sqlite3/sqlite3.c -o {tmp}/out",
        COMPILER,
        inputs=("vendor",),
        same="{tmp}/out",
        cold_arms=ESSENTIAL,
        runs=3,
    ),
    Workload(
        "make",
        "make -j2 builds the core of zlib: many small compilers",
        "make -j2 -B -C {tmp} -f {src}/zlib.mk SOURCE={in}/vendor/libz-sys/src/zlib",
        inputs=("vendor",),
        same="{tmp}/libz.a",
    ),
    Workload("cpython", "CPython builds and queries an index", "/usr/bin/python3 {src}/index.py"),
    Workload("perl", "perl fills and reads a hash of records", "perl {src}/words.pl"),
    Workload("sqlite3", "An in-memory table, index and join", "sqlite3 -bail -init {src}/orders.sql :memory: .quit"),
    Workload("sort", "sort on 700,000 lines", "sort --parallel=1 -S 200M {in}/lines.txt", inputs=("lines.txt",)),
    Workload("xz", "xz -6 on 600 kB of text", "xz -6 -T1 -c {in}/short.txt", inputs=("short.txt",)),
    Workload("java", "Java builds and walks a graph", "java -Xmx1g -cp {in} Graph", inputs=("Graph.class",)),
    Workload("node", "Node groups objects parsed from JSON", "node {src}/events.js"),
    Workload(
        "redis",
        "The server's side of 300,000 pipelined SETs and GETs",
        "sh {src}/redis.sh server {tmp}",
        prepare="sh {src}/redis.sh client {tmp}",
    ),
    Workload(
        "pgbench",
        "The server's side of 10,000 pgbench -S transactions, with its start and stop",
        PGBENCH,
        inputs=("database",),
        prepare=PGBENCH_CLIENT,
    ),
    Workload(
        "pgbench-text",
        "The same, with huge text and without",
        PGBENCH,
        (*ESSENTIAL, "text-off", "text-copy"),
        inputs=("database",),
        prepare=PGBENCH_CLIENT,
        states=("warm",),
    ),
    Workload("memcpy", "30 copies between two prefaulted blocks of 64 MiB", "{in}/memcpy", inputs=("memcpy",)),
    Workload(
        "untouched",
        "72 processes each read 2 GiB of untouched memory in 2 MiB steps",
        "{in}/untouched",
        inputs=("untouched",),
    ),
    Workload(
        "untouched-wall",
        "The same on every core, by wall time, where the processes can contend",
        "{in}/untouched",
        (*ESSENTIAL, "glibc"),
        inputs=("untouched",),
        runs=21,
        parallel=True,
        states=("warm",),
    ),
    Workload(
        "stress-malloc",
        "stress-ng's malloc stressor",
        "sh {src}/stress.sh {tmp} --malloc 1 --malloc-ops 20000",
    ),
    Workload(
        "stress-stream",
        "stress-ng's stream stressor",
        "sh {src}/stress.sh {tmp} --stream 1 --stream-ops 15 --stream-l3-size 8M",
    ),
)
