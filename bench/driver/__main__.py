"""Measures what was asked for, and writes the manual's pages."""

import argparse
import subprocess
import sys

from . import latency, manual, options, pieces, plan
from .arms import ARMS
from .measure import Bench
from .workload import STATES, Workload

# Why each file that an arm can need may not be at hand.
LACKING = {
    "mimalloc": "`hugeshim lib --allocator mimalloc` failed",
    "previous": "there is no --previous LIB",
    "profile": "there is no --tuned",
}
# The arms whose share of the gain of `always` is of interest.
POLICIES = ("hugeshim", "no-risk", "no-collapse", "previous")


def note_missing_arms(chosen: argparse.Namespace, at_hand: set[str]) -> None:
    for arm in chosen.arms or ["mimalloc"]:
        for file in ARMS[arm].needs() - at_hand:
            print(f"note: the arm {arm} is left out, as {LACKING[file]}", flush=True)


def arm_line(piece: pieces.Piece, arm: str, comparison: pieces.Comparison) -> str:
    parts = [f"{arm:13} {comparison.speedup}"]
    if (added := comparison.added_mib()) is not None:
        parts.append(f"{added:+} MiB, {comparison.metrics['coverage']['arm']:.0%} huge")
    if arm in POLICIES and (share := piece.share_kept(arm)) is not None:
        parts.append(f"keeps {share:.0%} of the gain of always")
    if comparison.speedup.is_noisy():
        parts.append("too noisy to publish")
    return ", ".join(parts)


def figures(workload: Workload, piece: pieces.Piece) -> str:
    seconds, peak = piece.stock()
    lines = [f"stock {seconds:.2f} s, {peak:.0f} MiB" + (", filled at random" if workload.filled_at_random else "")]
    for arm in ARMS:
        if arm in piece.waits:
            lines.append(f"{arm:13} {latency.summarise(piece.waits[arm])}")
        elif comparison := piece.compare(arm):
            lines.append(arm_line(piece, arm, comparison))
    return "\n    ".join(lines)


def measure(chosen: argparse.Namespace) -> list[str]:
    """Returns the pieces that failed. One failure does not cost the others their turn."""
    bench, known, failed = Bench(chosen), pieces.load(chosen.results), []
    note_missing_arms(chosen, set(bench.files))
    for experiment in plan.experiments(chosen, set(bench.files)):
        piece = known.get((experiment.workload.name, experiment.state))
        if piece and not chosen.again and (piece.build, piece.recipe) == (bench.build, bench.recipe(experiment)):
            print(f"{experiment} (kept): {figures(experiment.workload, piece)}", flush=True)
            continue
        try:
            piece = bench.measure(experiment)
        except subprocess.CalledProcessError:
            print(f"{experiment}: failed", flush=True)
            failed.append(str(experiment))
            continue
        piece.save(chosen.results)
        print(f"{experiment} ({piece.seconds:.0f} s): {figures(experiment.workload, piece)}", flush=True)
    return failed


def note_noisy(found: pieces.Pieces) -> None:
    for state in STATES:
        noisy = sorted(piece.workload for piece in found.values() if piece.state == state and piece.is_noisy())
        if noisy:
            print(f"note: these have figures that are too noisy to publish: {' '.join(noisy)} --pages {state}")
            print("      Measure them again with more --rounds.")


def main() -> None:
    chosen = options.parse()
    chosen.results.mkdir(parents=True, exist_ok=True)
    failed = [] if chosen.render else measure(chosen)
    found = pieces.load(chosen.results)
    if not found:
        sys.exit(f"benchmark: {chosen.results} has no results to render")
    manual.write(found, chosen.docs)
    note_noisy(found)
    if failed:
        sys.exit(f"benchmark: these pieces failed, and show their earlier results if any: {'; '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("benchmark: interrupted; what was finished is kept", file=sys.stderr)
        sys.exit(130)
