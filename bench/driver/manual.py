"""Writes the results into the manual."""

import re
import sys
from pathlib import Path

from . import chart, tables, targets
from .options import ROOT
from .pieces import Pieces

RESULTS = """\
# Benchmark results

`scripts/benchmark` writes this page. [Benchmarks](benchmarks.md) has the method. {hardware}

## Targets

Each is judged on medians. A figure is the default policy's speed-up over stock, unless the target says otherwise.

{targets}

## Speed and memory

A cell has the speed-up, which is stock's time over the arm's as the median of the rounds; its 95% interval; the change in
peak memory; and the share of that on huge pages. ▲ marks a win and ▼ a loss, where the interval excludes 1 and the median
is beyond 1%. An empty cell was not run.

{results}

## Redis's latency while it fills

The wait for one SET in `redis-latency`. A percentile is the median of the rounds; the longest wait is that of any round.

{latencies}

## Published results

Each published figure comes from other hardware and a much older kernel, and the workloads here are smaller. The memcpy
time includes the prefaulting, and a few cores cannot show contention among 72.

{published}

## Arms

{arms}

## Workloads

{workloads}
"""


def results_page(pieces: Pieces) -> str:
    return RESULTS.format(
        hardware=tables.hardware(pieces),
        targets=targets.section(pieces),
        results=tables.results(pieces),
        latencies=tables.latencies(pieces),
        published=tables.published(pieces),
        arms=tables.arms(),
        workloads=tables.workloads(pieces),
    )


def short_page(pieces: Pieces) -> str:
    page = (ROOT / "docs/benchmarks.md").read_text()
    begin, end = "<!-- begin summary -->", "<!-- end summary -->"
    old = re.search(f"{begin}.*{end}", page, re.DOTALL)
    if not old:
        sys.exit(f"benchmark: docs/benchmarks.md has lost {begin} or {end}")
    return page.replace(old[0], "\n\n".join(filter(None, [begin, tables.summary(pieces), tables.hardware(pieces), end])))


def write(pieces: Pieces, docs: Path) -> None:
    docs.mkdir(parents=True, exist_ok=True)
    (docs / "benchmarks.md").write_text(short_page(pieces))
    (docs / "benchmark-results.md").write_text(results_page(pieces))
    if picture := chart.draw(pieces):
        (docs / "benchmark.svg").write_text(picture)
