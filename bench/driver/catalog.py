"""The workloads, and the sets that they form."""

from dataclasses import replace

from .workload import Workload

REDIS = "sh {src}/redis.sh server {tmp}"
LUA = "make -B -C {tmp} -f {src}/lua.mk SOURCE={in}/vendor/lua-src/lua-5.1.5 -j{jobs}"
WHOLE = "-shared -o {tmp}/out -Wl,--whole-archive"
LINK = f"g++ {WHOLE} @{{in}}/llvm-archives.txt -Wl,--no-whole-archive,--allow-multiple-definition"
# rustup's proxies would add their start-up to every compiler, and arms that shared a home would wait for its lock.
CARGO = (
    "env -C {in}/rust-project CARGO_HOME={tmp}/home RUSTC={rust}/rustc"
    " {rust}/cargo build --quiet --frozen --target-dir {tmp}/target -j{jobs}"
)
# Runs in sequence differ far more than arms on one core do. From 9 rounds on, the interval survives one wild round.
WALL_ROUNDS = 9


def serial(build: Workload) -> Workload:
    return replace(build, command=build.command.replace("{jobs}", "1"))


def parallel(build: Workload) -> Workload:
    return replace(
        build,
        name=f"{build.name}-j2",
        about=f"{build.name} with two jobs, by wall time",
        command=build.command.replace("{jobs}", "2"),
        arms=(),
        states=("idle",),
        rounds=WALL_ROUNDS,
        sequential=True,
        real=False,
    )


def clang_with(name: str, linker: str) -> Workload:
    about = f"clang -O2 builds Lua as a shared library, which {name} links"
    command = f"{LUA} CC=clang LINKER={linker} liblua.so"
    return Workload(f"clang-{name}", about, command, states=("idle",), inputs=("vendor",), same="{tmp}/liblua.so")


def cargo(name: str, profile: str) -> Workload:
    return Workload(
        name,
        f"cargo builds ten small crates with the profile {profile}",
        f"{CARGO} --profile {profile}",
        switch="jemalloc-thp",
        states=("idle",),
        inputs=("rust-project",),
        prepare="rm -rf {tmp}/target",
        own_malloc=True,
    )


def link(name: str, options: str) -> Workload:
    about = f"{name} links LLVM's archives into one library"
    return Workload(name, about, f"{LINK} {options}", inputs=("llvm-archives.txt",), same="{tmp}/out")


def pattern(name: str, about: str, program: str, arguments: str = "") -> Workload:
    return Workload(name, about, f"{{in}}/{program} {arguments}", ("always",), inputs=(program,), real=False)


def hash_table(name: str, millions: int) -> Workload:
    about = f"A hash table from calloc counts {millions} million random keys"
    return replace(pattern(name, about, "hash_table", str(millions)), filled_at_random=True)


JOBS = (
    Workload("fortran", "A heat solver sweeps static arrays with strides", "{in}/solver", inputs=("solver",)),
    Workload(
        "sat",
        "CaDiCaL loads two million clauses, and searches for 100 conflicts",
        "cadical -q -n --lucky=false -c 100 {in}/formula.cnf",
        inputs=("formula.cnf",),
    ),
    Workload("sort", "sort on 200 MB of lines", "sort --parallel=1 -S 1G {in}/lines.txt", inputs=("lines.txt",)),
    Workload(
        "zstd",
        "zstd --long on 350 MB of LLVM's libraries",
        "zstd -q -c -3 --long=29 --single-thread {in}/archives.bin",
        inputs=("archives.bin",),
    ),
    Workload("numpy", "numpy, which asks for huge pages itself, on large arrays", "/usr/bin/python3 {src}/arrays.py"),
    Workload("cpython", "CPython fills and queries a dictionary", "/usr/bin/python3 {src}/index.py"),
    Workload(
        "java",
        "Java builds and walks a graph",
        "java -Xmx2g -cp {in} Graph",
        switch="jvm-thp",
        inputs=("Graph.class",),
    ),
    Workload("node", "Node groups objects parsed from JSON", "node {src}/events.js"),
    Workload(
        "redis",
        "The server's side of pipelined SETs and GETs",
        REDIS,
        switch="jemalloc-thp",
        prepare="sh {src}/redis.sh client {tmp}",
    ),
    Workload(
        "pgbench",
        "PostgreSQL's side of pgbench -S, with its start and stop",
        "sh {src}/postgres.sh server {tmp}",
        inputs=("database",),
        prepare="sh {src}/postgres.sh client {tmp} {in}/database",
    ),
    link("ld", "-fuse-ld=bfd"),
)

PATTERNS = (
    pattern("vectors", "A graph in growing C++ vectors is searched at random", "vectors"),
    pattern("fronts", "Six arrays are filled in lockstep from four fronts", "fronts"),
    hash_table("hash", 80),
)

C_BUILD = Workload(
    "c-build",
    "gcc -O2 on Lua's 29 files",
    LUA,
    states=("idle",),
    inputs=("vendor",),
    same="{tmp}/liblua.a",
)
CXX_BUILD = Workload(
    "c++-build",
    "g++ -O2 on 12 files of LevelDB",
    "make -B -C {tmp} -f {src}/leveldb.mk SOURCE={in}/vendor/leveldb-sys/deps/leveldb-1.22 -j{jobs}",
    states=("idle",),
    inputs=("vendor",),
    same="{tmp}/libleveldb.a",
)
CARGO_DEBUG = cargo("cargo", "dev")
BUILDS = (serial(C_BUILD), serial(CXX_BUILD), parallel(CXX_BUILD), serial(CARGO_DEBUG))

TOOLCHAINS = (
    CARGO_DEBUG,
    cargo("cargo-release", "release"),
    clang_with("ld", "bfd"),
    clang_with("lld", "lld"),
    clang_with("mold", "mold"),
    link("lld", "-fuse-ld=lld -Wl,--threads={jobs}"),
    # mold's worker would otherwise outlive it, and its time would not be counted.
    link("mold", "-fuse-ld=mold -Wl,--no-fork,--thread-count={jobs}"),
    Workload(
        "lto",
        "gcc -O2 optimises Lua as it links it",
        f"gcc -O2 -flto={{jobs}} {WHOLE} {{in}}/lua-lto/liblua.a -Wl,--no-whole-archive",
        states=("idle",),
        inputs=("lua-lto",),
    ),
)

BRIEF = (
    Workload(
        "g++",
        "g++ -O0 on standard containers",
        "g++ -std=c++17 -O0 -c {src}/templates.cpp -o {tmp}/out",
        ("glibc",),
        rounds=5,
        same="{tmp}/out",
    ),
    Workload("perl", "perl fills and reads a hash of records", "perl {src}/words.pl", ("glibc", "mimalloc"), rounds=5),
    Workload("xz", "xz -6 on 600 kB of text", "xz -6 -T1 -c {in}/short.txt", ("glibc",), inputs=("short.txt",)),
    Workload(
        "untouched",
        "72 processes each read 2 GiB of untouched memory in 2 MiB steps",
        "{in}/untouched",
        arms=(),
        states=("warm",),
        rounds=15,
        inputs=("untouched",),
        real=False,
    ),
    Workload(
        "stress-malloc",
        "stress-ng's malloc stressor",
        "sh {src}/stress.sh {tmp} --malloc 1 --malloc-ops 20000",
        arms=(),
        states=("warm",),
        rounds=15,
        real=False,
    ),
)

ON_REQUEST = (
    hash_table("hash-long", 550),
    parallel(C_BUILD),
    Workload(
        "redis-latency",
        "One client fills Redis with 25,000 values of 4 kB, and times each SET",
        REDIS,
        ("glibc",),
        states=("warm", "cold"),
        inputs=("timed_fill",),
        prepare="sh {src}/redis.sh timed-client {tmp} {in}/timed_fill {log}",
        sequential=True,
        real=False,
        latency=True,
    ),
)

SETS: dict[str, tuple[Workload, ...]] = {
    "default": (*JOBS, *PATTERNS, *BUILDS, *BRIEF),
    "jobs": JOBS,
    "patterns": PATTERNS,
    "builds": BUILDS,
    "brief": BRIEF,
    "toolchains": tuple(map(serial, TOOLCHAINS)),
    "toolchains-j2": tuple(map(parallel, TOOLCHAINS)),
}
# A row can be in several sets.
WORKLOADS = tuple({row.name: row for rows in (*SETS.values(), ON_REQUEST) for row in rows}.values())

# What the short table and the chart show: a label, a workload and a state.
HEADLINES = (
    ("Fortran solver", "fortran", "warm"),
    ("CPython", "cpython", "warm"),
    ("SAT solver", "sat", "warm"),
    ("GNU ld", "ld", "warm"),
    ("SAT solver", "sat", "idle"),
    ("C build", "c-build", "idle"),
    ("C++ build", "c++-build", "idle"),
    ("cargo build", "cargo", "idle"),
    ("GNU ld", "ld", "idle"),
)
