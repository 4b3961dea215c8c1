"""Measures what was asked for, writes the manual's pages, and prints the targets."""

import argparse
import subprocess
import sys

from . import latency, manual, options, pieces, plan, targets
from .arms import ARMS
from .measure import Bench
from .tables import MIB

# Why each file that an arm can need may not be at hand.
LACKING = {
    "mimalloc": "`hugeshim lib --allocator mimalloc` failed",
    "previous": "there is no --previous LIB",
    "profile": "there is no --tuned",
}


def note_missing_arms(chosen: argparse.Namespace, at_hand: set[str]) -> None:
    for arm in chosen.arms or ["mimalloc"]:
        for file in ARMS[arm].needs() - at_hand:
            print(f"note: the arm {arm} is left out, as {LACKING[file]}", flush=True)


def figures(piece: pieces.Piece) -> str:
    if piece.waits:
        found = [(arm, piece.waits[arm]) for arm in ARMS if arm in piece.waits]
        return "; ".join(f"{arm} {latency.summarise(runs)}" for arm, runs in found)
    speeds = ", ".join(f"{arm} {one.speedup.value:.3f}" for arm in ARMS if (one := piece.compare(arm)))
    ours = piece.compare("hugeshim")
    if not ours or "peak_bytes" not in ours.metrics:
        return speeds
    extra, huge = ours.metrics["peak_bytes"]["difference"]["estimate"], ours.metrics["coverage"]["arm"]
    return f"{speeds}; hugeshim {round(extra / MIB):+} MiB, {huge:.0%} huge"


def measure(chosen: argparse.Namespace) -> list[str]:
    """Returns the pieces that failed. One failure does not cost the others their turn."""
    bench, known, failed = Bench(chosen), pieces.load(chosen.results), []
    note_missing_arms(chosen, set(bench.files))
    for experiment in plan.experiments(chosen, set(bench.files)):
        piece = known.get((experiment.workload.name, experiment.state))
        if piece and not chosen.again and (piece.build, piece.recipe) == (bench.build, bench.recipe(experiment)):
            print(f"{experiment} (kept): {figures(piece)}", flush=True)
            continue
        try:
            piece = bench.measure(experiment)
        except subprocess.CalledProcessError:
            print(f"{experiment}: failed", flush=True)
            failed.append(str(experiment))
            continue
        piece.save(chosen.results)
        print(f"{experiment} ({piece.seconds:.0f} s): {figures(piece)}", flush=True)
    return failed


def print_targets(found: pieces.Pieces) -> None:
    verdicts = targets.verdicts(found)
    print()
    for target, result, details in verdicts:
        if details:
            print(f"{result:10} {target}", *details, sep="\n             " if len(details) > 1 else " -> ")
    if unmeasured := sum(not verdict.details for verdict in verdicts):
        print(f"Not measured: {unmeasured} of {len(verdicts)} targets")


def main() -> None:
    chosen = options.parse()
    chosen.results.mkdir(parents=True, exist_ok=True)
    failed = [] if chosen.render else measure(chosen)
    found = pieces.load(chosen.results)
    if not found:
        sys.exit(f"benchmark: {chosen.results} has no results to render")
    manual.write(found, chosen.docs)
    print_targets({key: piece for key, piece in found.items() if not chosen.rows or piece.workload in chosen.rows})
    if failed:
        sys.exit(f"benchmark: these pieces failed, and show their earlier results if any: {'; '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        print("benchmark: interrupted; what was finished is kept", file=sys.stderr)
        sys.exit(130)
