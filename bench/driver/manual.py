"""Writes the results into the manual."""

import re
import sys
from pathlib import Path

from . import chart, tables
from .options import ROOT
from .pieces import Pieces

RESULTS = """\
# Benchmark results

`scripts/benchmark` writes this page, and its `--help` describes each row and arm. [Benchmarks](benchmarks.md) has the
method. {hardware}

A figure is the speed-up over stock, in bold if it is a sure gain or loss. *Noisy* stands for one whose 95% interval is
not within 5% of it. *Kept* is hugeshim's share of the gain of `always`, *Switch* the runtime's own option, and *Added*
hugeshim's change to stock's peak in MiB. A dash was not run or does not apply, and † marks memory filled at random.

{results}
"""


def results_page(pieces: Pieces) -> str:
    return RESULTS.format(hardware=tables.hardware(pieces), results=tables.results(pieces)).replace(" \n", "\n")


def short_page(pieces: Pieces) -> str:
    page = (ROOT / "docs/benchmarks.md").read_text()
    begin, end = "<!-- begin summary -->", "<!-- end summary -->"
    old = re.search(f"{begin}.*{end}", page, re.DOTALL)
    if not old:
        sys.exit(f"benchmark: docs/benchmarks.md has lost {begin} or {end}")
    parts = [begin, tables.summary(pieces), tables.hardware(pieces), end]
    return page.replace(old[0], "\n\n".join(filter(None, parts)))


def write(pieces: Pieces, docs: Path) -> None:
    docs.mkdir(parents=True, exist_ok=True)
    (docs / "benchmarks.md").write_text(short_page(pieces))
    (docs / "benchmark-results.md").write_text(results_page(pieces))
    if picture := chart.draw(pieces):
        (docs / "benchmark.svg").write_text(picture)
