"""The results as Markdown tables."""

from collections.abc import Iterable, Sequence

from . import latency
from .arms import ARMS, SWITCHES
from .catalog import HEADLINES, WORKLOADS
from .pieces import MIB, Comparison, Piece, Pieces
from .workload import STATES, Workload

NOISY, ABSENT = "noisy", "–"
# A state's table would repeat half of the columns, so idle and warm share their cells.
USUAL_STATES = ("idle", "warm")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in (headings, ["---"] * len(headings), *rows))


def speed(comparison: Comparison) -> str:
    if comparison.speedup.is_noisy():
        return NOISY
    weight = "**" if comparison.verdict in ("faster", "slower") else ""
    return f"{weight}{comparison.speedup.value:.3f}{weight}"


def summary(pieces: Pieces) -> str:
    rows = []
    for label, workload, state in HEADLINES:
        piece = pieces.get((workload, state))
        if piece and (ours := piece.compare("hugeshim")):
            ratio, peer, added = ours.speedup, piece.best_peer(), ours.added_mib()
            figure = "too noisy" if ratio.is_noisy() else f"{ratio.value:.3f} ({ratio.low:.3f}–{ratio.high:.3f})"
            best = f"{speed(peer[1]).strip('*')} {peer[0]}" if peer else ""
            rows.append([f"{label}, {state}", figure, best, "" if added is None else f"{added:+}"])
    return table(["Workload", "hugeshim", "Best peer", "Added MiB"], rows) if rows else "Not measured."


def select(pieces: Pieces, workloads: Sequence[Workload], states: Sequence[str]) -> Pieces:
    keys = [(workload.name, state) for workload in workloads for state in states]
    return {key: pieces[key] for key in keys if key in pieces}


def cells(piece: Piece) -> dict[str, str]:
    """By column."""
    compared = {arm: comparison for arm in ARMS if (comparison := piece.compare(arm))}
    found = {"Switch" if arm in SWITCHES else arm: speed(comparison) for arm, comparison in compared.items()}
    if (share := piece.share_kept()) is not None:
        found["Kept"] = NOISY if NOISY in (found["hugeshim"], found["always"]) else f"{share:.0%}"
    if (added := compared["hugeshim"].added_mib()) is not None:
        found["Added"] = f"{added:+}"
    return found


def grid(pieces: Pieces, workloads: Sequence[Workload], states: Sequence[str]) -> str:
    """A cell has one figure for each of the states in which its row was measured, up to the last."""
    measured = {key: cells(piece) for key, piece in select(pieces, workloads, states).items()}
    columns = [name for name in (*ARMS, "Switch", "Kept", "Added") if any(name in one for one in measured.values())]
    rows = []
    for workload in workloads:
        keys = [(workload.name, state) for state in states]
        if known := [key for key in keys if key in measured]:
            seconds, peak = pieces[known[0]].stock()
            row = [workload.name + "†" * workload.filled_at_random, f"{seconds:.1f}", f"{peak:.0f}"]
            for column in columns:
                figures = "/".join(measured.get(key, {}).get(column, ABSENT) for key in keys)
                row.append(figures.rstrip(f"/{ABSENT}"))
            rows.append(row)
    return table(["Row", "Seconds", "MiB", *columns], rows) if rows else ""


def latencies(pieces: Pieces) -> str:
    timed = select(pieces, [row for row in WORKLOADS if row.latency], STATES).values()
    rows = [
        [f"{arm}, {piece.state}", *(f"{wait:,.0f}" for wait in latency.summarise(piece.waits[arm]))]
        for piece in timed
        for arm in ARMS
        if arm in piece.waits
    ]
    return table(["Arm", "Median", "p99.9", "Longest"], rows) if rows else ""


def results(pieces: Pieces) -> str:
    timed = [row for row in WORKLOADS if not row.latency]
    parallel = [row for row in timed if row.sequential]
    others = [row for row in timed if not row.sequential]
    sections = {
        "Idle/warm": grid(pieces, others, USUAL_STATES),
        "Wall time, idle/warm": grid(pieces, parallel, USUAL_STATES),
        "Cold": grid(pieces, timed, ["cold"]),
        "Redis's latency, in µs": latencies(pieces),
    }
    return "\n\n".join(f"## {heading}\n\n{body}" for heading, body in sections.items() if body) or "Not measured."


def hardware(pieces: Pieces) -> str:
    hosts = {
        f"{host['cpu']}, {host['cpus']} cores, {host['memory_bytes'] / MIB / 1024:.0f} GiB, Linux {host['kernel']},"
        f" THP `{host['thp']['mode']}`"
        for host in (piece.results["host"] for piece in pieces.values())
    }
    builds = {piece.build for piece in pieces.values()}
    mixed = f" **The figures come from {len(builds)} different builds of the library.**" if len(builds) > 1 else ""
    return f"Measured on {'; and on '.join(sorted(hosts))}.{mixed}" if hosts else ""
