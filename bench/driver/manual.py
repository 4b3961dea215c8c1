"""Writes the results into the manual."""

import re
import sys
from pathlib import Path

from . import chart, tables
from .options import ROOT
from .pieces import Pieces

RESULTS = """\
# Benchmark results

[`scripts/benchmark`](benchmarks.md) writes this page, and its `--help` describes each row. {hardware}

Figures are speed-ups over stock: bold if surely different, and *noisy* if the 95% interval reaches beyond 5%. *Kept* is
hugeshim's share of the gain of `always`, *Switch* the runtime's own option, and *Added* hugeshim's extra MiB. † marks
memory filled at random.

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
