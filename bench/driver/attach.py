"""Measures `hugeshim attach` and `run --attach`, on processes that it starts."""

import argparse
import os
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .launcher import Launcher

REPOSITORY = Path(__file__).resolve().parents[2]
MIB = 1 << 20
BUILDS = {
    "static": ["cc", "-static"],
    "32-bit": ["cc", "-m32", "-idirafter", "/usr/include/x86_64-linux-gnu"],
    "musl": ["musl-gcc"],
}
# After this many seconds a goal counts as missed.
PATIENCE = 20


def size(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def cpu_seconds(pid: int) -> float:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e9


@contextmanager
def running(*command: str | Path, answers: int = 0) -> Iterator[int]:
    """Gives the ID of a process once it has printed so many lines."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdout and all(child.stdout.readline() for _ in range(answers))
            yield child.pid
        finally:
            child.kill()


def seconds_until(holds: Callable[[], bool], meanwhile: Callable[[], None] = lambda: time.sleep(0.03)) -> float:
    start = time.monotonic()
    while not holds() and time.monotonic() < start + PATIENCE:
        meanwhile()
    return time.monotonic() - start


class Bench:
    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self.launcher, self.folder = launcher, folder

    def target(self, build: str = "static") -> Path:
        program, source = self.folder / build, REPOSITORY / "c-tests/attach/target.c"
        if not program.exists():
            subprocess.run([*BUILDS[build], "-O1", "-D_GNU_SOURCE", "-pthread", source, "-o", program], check=True)
        return program

    def dense(self) -> None:
        for build in BUILDS:
            for state, step in (("idle", "ready"), ("busy", "spin")):
                self.time_dense(f"{build}, {state}", self.target(build), step)

    def time_dense(self, name: str, program: Path, step: str) -> None:
        with running(program, "dense 256", "sparse 1024", step, answers=3) as pid:
            before = size(pid, "Rss")
            with running(self.launcher.path, "attach", str(pid)):
                seconds = seconds_until(lambda: size(pid, "AnonHugePages") >= 0.9 * 256 * MIB)
                time.sleep(1)
            print(f"{name}: 90% of 256 MiB in {seconds:.2f} s, {(size(pid, 'Rss') - before) / MIB:.1f} MiB added")

    def khugepaged(self) -> None:
        with running(self.target(), "advised 256", answers=1) as pid:
            time.sleep(PATIENCE)
            print(f"khugepaged: {size(pid, 'AnonHugePages') / MIB:.0f} of 256 advised MiB in {PATIENCE} s")

    def sparse(self) -> None:
        with running(self.target(), "sparse 16384", answers=1) as pid:
            times = []
            for _ in range(9):
                start = time.monotonic()
                self.launcher.output("attach", "--once", str(pid), stderr=subprocess.DEVNULL)
                times.append(time.monotonic() - start)
            print(f"16 GiB with one page in each block: `attach --once` takes {statistics.median(times) * 1e3:.0f} ms")

    def idle(self) -> None:
        with ExitStack() as stack:
            pids = [stack.enter_context(running(self.target(), "dense 8", answers=1)) for _ in range(200)]
            follower = stack.enter_context(running(self.launcher.path, "attach", "--tree", *map(str, pids)))
            seconds_until(lambda: all(size(pid, "AnonHugePages") >= 8 * MIB for pid in pids))
            time.sleep(2)
            before = cpu_seconds(follower)
            time.sleep(10)
            print(f"following 200 idle processes: {(cpu_seconds(follower) - before) / 10:.2%} of a core")

    def redis(self) -> None:
        path, keys, waits = str(self.folder / "socket"), 500_000, list[float]()
        options = ["--port", "0", "--unixsocket", path, "--save", "", "--enable-debug-command", "yes"]
        with running("redis-server", *options) as pid, socket.socket(socket.AF_UNIX) as client:
            seconds_until(lambda: client.connect_ex(path) == 0)
            client.sendall(f"debug populate {keys} key 500\r\n".encode())
            client.recv(4096)

            def ask() -> None:
                for _ in range(2000):
                    start = time.perf_counter()
                    client.sendall(f"get key:{len(waits) * 7919 % keys}\r\n".encode())
                    client.recv(4096)
                    waits.append(time.perf_counter() - start)

            def tail() -> str:
                ordered = sorted(wait * 1e6 for wait in waits)
                waits.clear()
                return f"p99.9 {ordered[len(ordered) * 999 // 1000]:.0f} µs, max {ordered[-1]:.0f} µs"

            seconds_until(lambda: len(waits) >= 50_000, ask)
            memory = size(pid, "Anonymous")
            print(f"Redis with {memory / MIB:.0f} MiB, before: {tail()}")
            with running(self.launcher.path, "attach", str(pid)):
                seconds = seconds_until(lambda: size(pid, "AnonHugePages") >= 0.9 * memory, ask)
                print(f"Redis, in the {seconds:.2f} s until 90% is huge: {tail()}")

    def go(self) -> None:
        program = str(self.folder / "table")
        subprocess.run(["go", "version"], check=True)
        subprocess.run(["go", "build", "-o", program, REPOSITORY / "bench/workloads/table.go"], check=True)
        print(self.launcher.output("ab", "--attach", "--duet", "--pages", "warm", "--", program, "4000000", "10000000"))


def main() -> None:
    parts = ["dense", "khugepaged", "sparse", "idle", "redis", "go"]
    parser = argparse.ArgumentParser(prog="scripts/benchmark-attach", description=__doc__)
    parser.add_argument("--launcher", type=Path, required=True, help="measure this program, and build none")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts, help="measure only these")
    options = parser.parse_args()
    launcher = Launcher(options.launcher)
    os.environ.clear()
    os.environ.update(launcher.environment)
    with tempfile.TemporaryDirectory() as folder:
        for part in options.only:
            getattr(Bench(launcher, Path(folder)), part)()


if __name__ == "__main__":
    main()
