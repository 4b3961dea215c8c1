"""Measures hugeshim beside its peers, and regenerates docs/benchmarks.md and docs/benchmark.svg."""

import argparse
import re
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from . import chart, pieces, tables, targets
from .catalog import ARMS, ESSENTIAL, STATES, WORKLOADS
from .measure import Bench

ROOT = Path(__file__).resolve().parents[2]
SECTIONS = {
    "hardware": tables.hardware,
    "targets": targets.section,
    "results": tables.results,
    "published": tables.published,
    "workloads": tables.workloads,
}


def some_of(known: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.lower().replace(",", " ").split()
        if not names or set(names) - {"all", *known}:
            raise argparse.ArgumentTypeError(f"{text!r} is not 'all' or a list of: {', '.join(known)}")
        return [name for name in known if name in names or "all" in names]

    return parse


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    option, names = parser.add_argument, [workload.name for workload in WORKLOADS]
    option("--workloads", type=some_of(names), default="all", metavar="LIST", help=", ".join(names))
    option("--arms", type=some_of(ARMS), metavar="LIST", help=f"of a workload's arms, only these: {', '.join(ARMS)}")
    option("--pages", type=some_of(STATES), default="all", metavar="LIST", help=", ".join(STATES))
    option("--runs", type=int, metavar="N", help="rounds for each piece, in place of the workload's own number")
    option("--again", action="store_true", help="also measure the pieces that are up to date")
    option("--render", action="store_true", help="measure nothing, and render the results that there are")
    option("--results", type=Path, metavar="FOLDER", help="keep raw results here, not in target/benchmark/results")
    option("--docs", type=Path, default=ROOT / "docs", metavar="FOLDER", help="write the page and the chart here")
    option("--target-dir", type=Path, default=ROOT / "target", help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.results = options.results or options.target_dir / "benchmark/results"
    return options


def measure(options: argparse.Namespace) -> list[str]:
    """Returns the pieces that failed. One failure does not cost the others their turn."""
    inputs = options.target_dir.resolve() / "benchmark/inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    bench, known, failed = Bench(options.target_dir / "release/hugeshim", inputs), pieces.load(options.results), []
    chosen = [workload for workload in WORKLOADS if workload.name in options.workloads]
    for state, workload in ((state, one) for state in options.pages for one in chosen if state in one.states):
        wanted = options.arms or (workload.cold_arms if state == "cold" else ARMS)
        arms = [arm for arm in workload.arms if arm in wanted or arm in ESSENTIAL]
        arguments = bench.arguments(workload, state, arms, workload.runs if options.runs is None else options.runs)
        name, piece = f"{workload.name}, {state}", known.get((workload.name, state))
        kept = not options.again and piece and (piece.build, piece.recipe) == (bench.build, bench.recipe(arguments))
        if not (piece and kept):
            try:
                piece = bench.measure(workload, state, arguments)
            except subprocess.CalledProcessError:
                print(f"{name}: failed", flush=True)
                failed.append(name)
                continue
            piece.save(options.results)
        speedups = [f"{arm} {found.speedup.value:.3f}" for arm in arms if (found := piece.compare(arm))]
        print(f"{name} ({'kept' if kept else f'{piece.seconds:.0f} s'}): {', '.join(speedups)}", flush=True)
    return failed


def render(found: pieces.Pieces, docs: Path) -> None:
    page = (ROOT / "docs/benchmarks.md").read_text()
    for name, section in SECTIONS.items():
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        old = re.search(f"{begin}.*{end}", page, re.DOTALL)
        if not old:
            sys.exit(f"benchmark: docs/benchmarks.md has lost {begin} or {end}")
        page = page.replace(old[0], f"{begin}\n\n{section(found)}\n\n{end}")
    docs.mkdir(parents=True, exist_ok=True)
    (docs / "benchmarks.md").write_text(page)
    chart.draw(found, docs / "benchmark.svg")
    for target, result, detail in targets.rows(found):
        print(f"{result.strip('*'):10} {target}: {detail.replace('<br>', '; ')}")


def main() -> None:
    options = parse_options()
    options.results.mkdir(parents=True, exist_ok=True)
    failed = [] if options.render else measure(options)
    found = pieces.load(options.results)
    if not found:
        sys.exit(f"benchmark: {options.results} has no results to render")
    render(found, options.docs)
    if failed:
        sys.exit(f"benchmark: these pieces failed, and show their earlier results if any: {'; '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("benchmark: interrupted; the same command carries on from here", file=sys.stderr)
        sys.exit(130)
