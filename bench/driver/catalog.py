"""The workloads, and what is measured of each by default."""

from dataclasses import dataclass

STATES = ("idle", "warm", "cold")
# Few enough for the whole benchmark to fit a break. An idle round costs 6 s more than the others.
ROUNDS = {"idle": 2, "warm": 3, "cold": 3}
USUAL = ("glibc", "mimalloc")
# The share of the gain of `always` that the default policy keeps is a target on these.
WITH_ALWAYS = ("previous", "always")


@dataclass(frozen=True)
class Workload:
    """In `command` and `prepare`, {src} is bench/workloads, {in} the inputs' folder and {tmp} the arm's own folder."""

    name: str
    about: str
    command: str
    # The default arms, beside stock and hugeshim: in every state, and on warm pages only.
    arms: tuple[str, ...] = USUAL
    warm_arms: tuple[str, ...] = ("previous",)
    states: tuple[str, ...] = ("idle", "warm")
    # In place of ROUNDS.
    rounds: int | None = None
    # Targets of inputs.mk.
    inputs: tuple[str, ...] = ()
    prepare: str = ""
    # What every run must leave the same.
    same: str = ""
    # One arm at a time, by wall time, for a workload whose point is parallelism or latency.
    sequential: bool = False
    # A real program, as opposed to a stress test or a second view of another row.
    real: bool = True
    own_malloc: bool = False
    # `prepare` appends a line of latencies to {log} for each run.
    latency: bool = False


COMPILE = "-std=c++17 -O0 -c {src}/templates.cpp -o {tmp}/out"
LINK = (
    "g++ -static {in}/templates.o -Wl,--whole-archive -lstdc++ -lsqlite3 -lcrypto"
    " -Wl,--no-whole-archive,--allow-multiple-definition -o {tmp}/out"
)
LEVELDB = "make -B -C {tmp} -f {src}/leveldb.mk SOURCE={in}/vendor/leveldb-sys/deps/leveldb-1.22"
REDIS = "sh {src}/redis.sh server {tmp}"
PGBENCH = "sh {src}/postgres.sh server {tmp}"
PGBENCH_CLIENT = "sh {src}/postgres.sh client {tmp} {in}/database"

WORKLOADS = (
    Workload(
        "c-build",
        "gcc -O2 on Lua 5.1's 29 files, one after another",
        "make -B -C {tmp} -f {src}/lua.mk SOURCE={in}/vendor/lua-src/lua-5.1.5",
        warm_arms=(),
        states=("idle",),
        rounds=3,
        inputs=("vendor",),
        same="{tmp}/liblua.a",
    ),
    Workload(
        "c++-build",
        "g++ -O2 on 12 files of LevelDB, one after another",
        LEVELDB,
        ("bare", *USUAL),
        warm_arms=(),
        states=("idle",),
        rounds=3,
        inputs=("vendor",),
        same="{tmp}/libleveldb.a",
    ),
    Workload(
        "c++-build-j2",
        "The same with make -j2, by wall time",
        f"{LEVELDB} -j2",
        arms=(),
        warm_arms=(),
        states=("idle",),
        rounds=9,
        inputs=("vendor",),
        same="{tmp}/libleveldb.a",
        sequential=True,
        real=False,
    ),
    Workload(
        "g++",
        "g++ -O0 on standard containers",
        f"g++ {COMPILE}",
        warm_arms=WITH_ALWAYS,
        states=STATES,
        same="{tmp}/out",
    ),
    Workload(
        "g++-no-thp",
        "The same, with THP disabled for the process in every arm",
        f"{{in}}/without_thp g++ {COMPILE}",
        arms=(),
        warm_arms=(),
        states=("idle",),
        rounds=3,
        inputs=("without_thp",),
        same="{tmp}/out",
        real=False,
    ),
    Workload("clang", "clang++ -O0 on the same file", f"clang++ {COMPILE}", same="{tmp}/out"),
    Workload(
        "rustc",
        "A debug build of generic code. rustc has its own malloc, which no preload replaces",
        "{rustc} --edition=2021 --crate-type=lib --emit=obj -Ccodegen-units=1 {src}/generics.rs -o {tmp}/out",
        warm_arms=WITH_ALWAYS,
        own_malloc=True,
    ),
    Workload(
        "link",
        "GNU ld links a static program with all of libstdc++, SQLite and libcrypto",
        f"{LINK} -fuse-ld=bfd",
        inputs=("templates.o",),
        same="{tmp}/out",
    ),
    Workload(
        "lld",
        "lld makes the same link with four threads, folding identical code",
        f"{LINK} -fuse-ld=lld -Wl,--threads=4,--icf=all,-O2",
        warm_arms=(),
        inputs=("templates.o",),
        same="{tmp}/out",
    ),
    Workload(
        "large-file",
        "gcc -O0 on SQLite's amalgamation, one file of 9 MB",
        "gcc -O0 -c {in}/vendor/libsqlite3-sys/sqlite3/sqlite3.c -o {tmp}/out",
        ("glibc",),
        states=("warm",),
        rounds=2,
        inputs=("vendor",),
        same="{tmp}/out",
    ),
    Workload(
        "make",
        "make -j2 builds the core of zlib at -O0: many brief compilers",
        "make -j2 -B -C {tmp} -f {src}/zlib.mk SOURCE={in}/vendor/libz-sys/src/zlib",
        inputs=("vendor",),
        same="{tmp}/libz.a",
    ),
    Workload(
        "cpython",
        "CPython builds and queries an index of small objects",
        "/usr/bin/python3 {src}/index.py",
        warm_arms=WITH_ALWAYS,
        rounds=5,
    ),
    Workload(
        "php",
        "PHP fills an array with a million small arrays",
        "php -n -d memory_limit=-1 {src}/rows.php",
        warm_arms=WITH_ALWAYS,
        rounds=5,
    ),
    Workload(
        "ruby",
        "Ruby, which disables THP for itself, builds and groups objects",
        "ruby --disable-gems {src}/tickets.rb",
        ("override", *USUAL),
        warm_arms=(),
    ),
    Workload("perl", "perl fills and reads a hash of records", "perl {src}/words.pl"),
    Workload("sqlite3", "An in-memory table, index and join", "sqlite3 -bail -init {src}/orders.sql :memory: .quit"),
    Workload("sort", "sort on 700,000 lines", "sort --parallel=1 -S 200M {in}/lines.txt", inputs=("lines.txt",)),
    Workload("xz", "xz -6 on 600 kB of text", "xz -6 -T1 -c {in}/short.txt", inputs=("short.txt",)),
    Workload("java", "Java builds and walks a graph", "java -Xmx1g -cp {in} Graph", inputs=("Graph.class",)),
    Workload("node", "Node groups objects parsed from JSON", "node {src}/events.js"),
    Workload(
        "redis",
        "The server's side of 300,000 pipelined SETs and GETs",
        REDIS,
        prepare="sh {src}/redis.sh client {tmp}",
    ),
    Workload(
        "redis-latency",
        "One client fills Redis with 25,000 values of 4 kB, and times each SET",
        REDIS,
        ("glibc",),
        warm_arms=(),
        states=("warm", "cold"),
        inputs=("timed_fill",),
        prepare="sh {src}/redis.sh timed-client {tmp} {in}/timed_fill {log}",
        sequential=True,
        real=False,
        latency=True,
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
        ("text-off", "text-copy"),
        warm_arms=(),
        states=("warm",),
        inputs=("database",),
        prepare=PGBENCH_CLIENT,
        real=False,
    ),
    Workload(
        "memcpy",
        "30 copies between two prefaulted blocks of 64 MiB",
        "{in}/memcpy",
        ("glibc",),
        inputs=("memcpy",),
        real=False,
    ),
    Workload(
        "untouched",
        "72 processes each read 2 GiB of untouched memory in 2 MiB steps",
        "{in}/untouched",
        ("glibc",),
        inputs=("untouched",),
        real=False,
    ),
    Workload(
        "untouched-wall",
        "The same on every core, by wall time, where the processes can contend",
        "{in}/untouched",
        ("glibc",),
        states=("warm",),
        rounds=15,
        inputs=("untouched",),
        sequential=True,
        real=False,
    ),
    Workload(
        "stress-malloc",
        "stress-ng's malloc stressor",
        "sh {src}/stress.sh {tmp} --malloc 1 --malloc-ops 20000",
        ("glibc",),
        real=False,
    ),
    Workload(
        "stress-stream",
        "stress-ng's stream stressor",
        "sh {src}/stress.sh {tmp} --stream 1 --stream-ops 15 --stream-l3-size 8M",
        ("glibc",),
        real=False,
    ),
    Workload(
        "sleep",
        "sleep 0.2: a control, in which nothing can gain",
        "sleep 0.2",
        ("tuned",),
        warm_arms=(),
        states=("warm",),
        rounds=2,
        sequential=True,
        real=False,
    ),
)

# What the short table and the chart show: a label, a workload and a state.
HEADLINES = (
    ("C build", "c-build", "idle"),
    ("C++ build", "c++-build", "idle"),
    ("C++ build, -j2, wall time", "c++-build-j2", "idle"),
    ("CPython", "cpython", "idle"),
    ("PHP", "php", "idle"),
    ("g++, one file", "g++", "warm"),
    ("GNU ld", "link", "warm"),
    ("CPython", "cpython", "warm"),
    ("Perl", "perl", "warm"),
    ("Java", "java", "warm"),
    ("Redis", "redis", "warm"),
    ("PostgreSQL", "pgbench", "warm"),
)
