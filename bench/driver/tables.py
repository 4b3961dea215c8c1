"""The results as Markdown tables."""

from collections.abc import Iterable, Sequence

from . import latency
from .arms import ARMS
from .catalog import HEADLINES, STATES, WORKLOADS
from .pieces import Comparison, Piece, Pieces

MIB = 1 << 20
# The published results, each with the pairing that answers it: workload, arm and baseline.
PUBLISHED = (
    ("gcc on one large file: 1.08 to 1.10 with huge pages (Arcangeli, 2010)", "large-file", "hugeshim", "stock"),
    ("A prefaulted 1 GB memcpy: 0.60 to 0.67 with THP (Wu and Li, 2013)", "memcpy", "hugeshim", "stock"),
    ("72 readers contend on the huge zero page (Lu, 2016)", "untouched-wall", "hugeshim", "stock"),
    ("stress-ng's malloc: about 0.5 under THP `always` (King, 2017)", "stress-malloc", "hugeshim", "stock"),
    ("pgbench -S: 1.07 with huge text (Freund, 2022)", "pgbench-text", "text-copy", "text-off"),
)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (headings, ["---"] * len(headings), *rows))


def in_order(pieces: Pieces, state: str) -> list[Piece]:
    return [pieces[workload.name, state] for workload in WORKLOADS if (workload.name, state) in pieces]


def summary(pieces: Pieces) -> str:
    rows = []
    for label, workload, state in HEADLINES:
        piece = pieces.get((workload, state))
        if piece and (ours := piece.compare("hugeshim")):
            peer, peak = piece.best_peer(), ours.metrics.get("peak_bytes")
            best = f"{peer[1].speedup.value:.3f} {peer[0]}" if peer else ""
            extra = f"{round(peak['difference']['estimate'] / MIB):+} MiB" if peak else ""
            rows.append([f"{label} ({state})", str(ours.speedup), best, extra])
    return table(["Workload", "hugeshim", "Best peer", "Memory"], rows) if rows else "Not measured."


def speed(comparison: Comparison) -> str:
    ratio = comparison.speedup
    mark = {"faster": "▲ ", "slower": "▼ "}.get(comparison.verdict, "")
    weight = "**" if mark else ""
    return f"{weight}{mark}{ratio.value:.3f}{weight}<br>{ratio.low:.3f}–{ratio.high:.3f}"


def cell(comparison: Comparison) -> str:
    if "peak_bytes" not in comparison.metrics:
        return speed(comparison)
    change, huge = comparison.metrics["peak_bytes"]["difference"], comparison.metrics["coverage"]["arm"]
    return f"{speed(comparison)}<br>{round(change['estimate'] / MIB):+} MiB, {huge:.0%}"


def stock(piece: Piece, comparison: Comparison) -> str:
    metric, peak = piece.results["measures"], comparison.metrics.get("peak_bytes")
    time = f"{comparison.metrics[metric]['baseline']:.2f} s" + (" wall" if metric == "wall_seconds" else "")
    return f"{time}<br>{peak['baseline'] / MIB:.0f} MiB" if peak else time


def grid(pieces: list[Piece]) -> str:
    """One row for each workload, and one column for each usual arm. The rare arms share the last."""
    counts = {arm: sum(piece.compare(arm) is not None for piece in pieces) for arm in ARMS}
    usual = [arm for arm, count in counts.items() if 3 * count > len(pieces)]
    rows = []
    for piece in pieces:
        found = {arm: one for arm in ARMS if (one := piece.compare(arm))}
        others = "<br>".join(f"{arm}: {cell(one)}" for arm, one in found.items() if arm not in usual)
        cells = (cell(found[arm]) if arm in found else "" for arm in usual)
        rows.append([piece.workload, stock(piece, next(iter(found.values()))), *cells, others])
    return table(["Workload", "stock", *usual, "Other arms"], rows)


def results(pieces: Pieces) -> str:
    parts = []
    for state in STATES:
        if found := [piece for piece in in_order(pieces, state) if not piece.waits]:
            parts += [f"### {state.title()}", grid(found)]
    return "\n\n".join(parts) or "Not measured."


def latencies(pieces: Pieces) -> str:
    rows = [
        [state, arm, *(f"{wait:,.0f} µs" for wait in latency.summarise(piece.waits[arm]))]
        for state in STATES
        for piece in in_order(pieces, state)
        for arm in ARMS
        if arm in piece.waits
    ]
    return table(["Pages", "Arm", "Median", "p99.9", "Longest"], rows) if rows else "Not measured."


def published(pieces: Pieces) -> str:
    def answer(workload: str, state: str, arm: str, baseline: str) -> str:
        piece = pieces.get((workload, state))
        comparison = piece.compare(arm, baseline) if piece else None
        return speed(comparison) if comparison else ""

    rows = [
        [claim, f"{workload}: {arm} over {baseline}", *(answer(workload, state, arm, baseline) for state in STATES)]
        for claim, workload, arm, baseline in PUBLISHED
    ]
    return table(["Published speed-up", "Measured here", *map(str.title, STATES)], rows)


def workloads(pieces: Pieces) -> str:
    rows = []
    for workload in WORKLOADS:
        found = [pieces.get((workload.name, state)) for state in STATES]
        costs = [f"{piece.results['runs']} in {piece.seconds:.0f} s" if piece else "" for piece in found]
        rows.append([workload.name, workload.about, *costs])
    return table(["Workload", "What it does", *(f"Rounds, {state}" for state in STATES)], rows)


def arms() -> str:
    return table(["Arm", "Configuration"], ([f"`{name}`", arm.about] for name, arm in ARMS.items()))


def hardware(pieces: Pieces) -> str:
    hosts = {
        f"{host['cpu']}, {host['cpus']} cores, {host['memory_bytes'] / MIB / 1024:.0f} GiB, Linux {host['kernel']},"
        f" THP `{host['thp']['mode']}`"
        for host in (piece.results["host"] for piece in pieces.values())
    }
    builds = {piece.build for piece in pieces.values()}
    mixed = f" **The figures come from {len(builds)} different builds of the library.**" if len(builds) > 1 else ""
    return f"Measured on {'; and on '.join(sorted(hosts))}.{mixed}" if hosts else ""
