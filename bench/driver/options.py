"""The command line of scripts/benchmark."""

import argparse
import textwrap
from collections.abc import Callable, Collection
from pathlib import Path

from .arms import ARMS
from .catalog import SETS, WORKLOADS
from .workload import STATES

ROOT = Path(__file__).resolve().parents[2]
ABOUT = "Measures hugeshim beside its peers, and regenerates the benchmark's pages and chart in docs/."


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.lower().replace(",", " ").split()
        if not names or set(names) - {"all", *known}:
            raise argparse.ArgumentTypeError(f"{text!r} is not 'all' or a list of: {', '.join(known)}")
        return [name for name in known if name in names or "all" in names]

    return parse


def rows(text: str) -> list[str]:
    """The name of a set stands for its rows."""
    members = {row.name: (row,) for row in WORKLOADS} | SETS
    return [row.name for name in some_of(members)(text) for row in members[name]]


def names_and_meanings() -> str:
    sections = {
        "sets": {name: " ".join(row.name for row in members) for name, members in SETS.items()} | {"all": "Every row"},
        "rows": {row.name: row.about for row in WORKLOADS},
        "arms": {name: arm.about for name, arm in ARMS.items()},
    }
    lines = ["`scripts/benchmark --costs LIB` measures the fixed costs instead, and has a --help of its own."]
    for heading, entries in sections.items():
        lines += ["", f"{heading}:"]
        for name, meaning in entries.items():
            lines += textwrap.wrap(meaning, 110, initial_indent=f"  {name:18}", subsequent_indent=" " * 20)
    return "\n".join(lines)


def at_least(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of {least} or more")
        return int(text)

    return parse


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not a file")
    return Path(text).resolve()


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=ABOUT,
        epilog=names_and_meanings(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    option = parser.add_argument
    option("rows", nargs="*", type=rows, metavar="ROW", help="measure these rows or sets anew")
    option("--workloads", type=rows, metavar="LIST", help="these rows or sets, unless they are up to date")
    option("--arms", type=some_of(ARMS), metavar="LIST", help="stock, hugeshim and these, in place of a row's own")
    option("--pages", type=some_of(STATES), metavar="LIST", help=", ".join(STATES))
    option("--rounds", "--runs", type=at_least(2), metavar="N", help="in place of each row's own number")
    option("--sequential", action="store_true", help="run one arm at a time, and compare wall time")
    option("--previous", type=existing_file, metavar="LIB", help="add arms for this earlier libhugeshim.so")
    option("--tuned", action="store_true", help="add an arm with the profile that `hugeshim tune` finds")
    option("--tune-rows", type=rows, metavar="LIST", help="like --tuned, but only for these rows")
    option("--tune-seconds", type=at_least(1), default=30, metavar="N", help="its limit for each row (default: 30)")
    option("--launcher", type=existing_file, metavar="FILE", help="use this hugeshim, and build none")
    option("--again", action="store_true", help="also measure what is up to date")
    option("--render", action="store_true", help="measure nothing, and render the results that there are")
    option("--results", type=Path, metavar="FOLDER", help="keep raw results here, not in target/benchmark/results")
    option("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER", help="write the pages and the chart here")
    option("--target-dir", type=Path, default=ROOT / "target", help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    options.tuned = options.tuned or bool(options.tune_rows)
    options.again = options.again or bool(options.rows)
    options.rows = {name for names in (*options.rows, options.workloads or ()) for name in names}
    options.results = options.results or options.target_dir / "benchmark/results"
    options.launcher = options.launcher or options.target_dir / "release/hugeshim"
    return options
