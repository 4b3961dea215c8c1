"""Measures what a library costs programs that it cannot help: its speed as a ratio to stock's, by CPU time.

A line has the median of the rounds, their range, and stock's CPU time.
"""

import argparse
import re
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import duet
from .launcher import steady_environment
from .measure import SOURCES, make
from .options import ROOT, at_least, existing_file, some_of


@dataclass(frozen=True)
class Case:
    # A program of inputs.mk, or else a command in which {src} is bench/workloads.
    command: str
    # It runs for a fixed time and counts its operations. The others do a fixed amount of work.
    is_stressor: bool = False

    def program(self) -> str | None:
        name = self.command.split()[0]
        return name if (SOURCES / f"{name}.c").exists() else None

    def words(self, inputs: Path) -> list[str]:
        words = [word.format(src=SOURCES) for word in self.command.split()]
        return [str(inputs / words[0]), *words[1:]] if self.program() else words

    def speed(self, run: duet.Run) -> float:
        if not self.is_stressor:
            return 1 / run.cpu_seconds
        count = re.search(r"(?:metrc|info): +\[\d+\] [a-z]+ +([1-9]\d*) +\d+\.\d+", run.output)
        if not count:
            raise ValueError("stress-ng counted no operations")
        return int(count[1]) / run.cpu_seconds


def stressor(name: str, options: str = "") -> Case:
    return Case(f"sh {{src}}/stress.sh . --{name} 1 --timeout 2 --metrics-brief {options}", is_stressor=True)


CASES = {
    "churn": Case("churn"),
    "shrunk-reads": Case("/usr/bin/python3 {src}/shrunk_reads.py"),
    "mprotect": Case("one_call mprotect 150000"),
    "dontneed": Case("one_call dontneed 100000"),
    "realloc": Case("one_call realloc 15000000"),
    "mmap": Case("one_call mmap 80000"),
    "malloc": Case("one_call malloc 30000000"),
    "mappings-20000": Case("mappings 20000 3"),
    "mappings-200000": Case("mappings 200000 1"),
    "start": Case("starts 500"),
    # Its methods differ in what they count, so an arm that got one method further would seem far quicker.
    "stress-vm": stressor("vm", "--vm-bytes 64M --vm-method write64"),
    "stress-mmap": stressor("mmap", "--mmap-bytes 4M"),
    "stress-mremap": stressor("mremap", "--mremap-bytes 4M"),
    "stress-brk": stressor("brk"),
    "stress-malloc": stressor("malloc"),
    "stress-fork": stressor("fork"),
    "stress-madvise": stressor("madvise"),
    "stress-mmapmany": stressor("mmapmany"),
    "stress-pagemove": stressor("pagemove"),
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark --costs", description=__doc__, allow_abbrev=False)
    option = parser.add_argument
    option("library", type=existing_file, metavar="LIB", help="the libhugeshim.so to preload")
    option("cases", nargs="*", type=some_of(CASES), metavar="CASE", help=f"only these: {', '.join(CASES)}")
    option("--rounds", "--runs", type=at_least(1), default=3, metavar="N", help="for each case (default: 3)")
    option("--target-dir", type=Path, default=ROOT / "target", help=argparse.SUPPRESS)
    return parser.parse_intermixed_args()


def figures(case: Case, inputs: Path, library: Path, rounds: int) -> str:
    if program := case.program():
        make(inputs, [program], steady_environment())
    pairs = [duet.run(case.words(inputs), library, stock_first=number % 2 == 0) for number in range(rounds)]
    ratios = [case.speed(shim) / case.speed(stock) for stock, shim in pairs]
    seconds = statistics.median(stock.cpu_seconds for stock, _ in pairs)
    return f"{statistics.median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f}), stock {seconds:.2f} s"


def main() -> None:
    options = parse()
    if not duet.loads(options.library):
        sys.exit(f"benchmark: {options.library} cannot be preloaded")
    inputs = options.target_dir.resolve() / "benchmark/inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    failed = []
    for name in [name for names in options.cases for name in names] or CASES:
        try:
            print(f"{name:16} {figures(CASES[name], inputs, options.library, options.rounds)}", flush=True)
        except (subprocess.CalledProcessError, ValueError) as error:
            print(f"{name:16} failed: {error}", flush=True)
            failed.append(name)
    if failed:
        sys.exit(f"benchmark: these cases failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
