"""Checks the medians against the project's targets."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .catalog import PEERS, STATES, WORKLOADS, Workload
from .pieces import Piece, Pieces
from .tables import MIB, table

# The memory promise: at most this many bytes or this share over stock, whichever is more.
SPARE_BYTES = 32 * MIB
SPARE_SHARE = 0.08
# A share of a gain smaller than this would be a share of noise.
LEAST_GAIN = 0.01


@dataclass(frozen=True)
class Finding:
    # How far the result is on the right side of its target.
    margin: float
    text: str


Check = Callable[[Piece], Finding | None]


def at_least(least: float, baselines: Iterable[str], arm: str = "hugeshim") -> Check:
    """Against several baselines, the worst comparison counts."""

    def check(piece: Piece) -> Finding | None:
        findings = []
        for baseline in baselines:
            comparison = piece.compare(arm, baseline)
            if not comparison:
                return None
            ratio = comparison.speedup
            doubt = ", within noise of the target" if ratio.low < least < ratio.high else ""
            findings.append(Finding(ratio.value - least, f"{ratio} over {baseline}{doubt}"))
        return min(findings, key=lambda finding: finding.margin)

    return check


def memory_promise(piece: Piece) -> Finding | None:
    comparison = piece.compare("hugeshim")
    if not comparison or "peak_bytes" not in comparison.metrics:
        return None
    peak = comparison.metrics["peak_bytes"]
    extra, allowed = peak["difference"]["estimate"], max(SPARE_BYTES, SPARE_SHARE * peak["baseline"])
    return Finding(1 - extra / allowed, f"{extra / MIB:+.0f} MiB of {allowed / MIB:.0f} allowed")


def share_of_always(piece: Piece) -> Finding | None:
    default, always = piece.compare("hugeshim"), piece.compare("always")
    if not default or not always:
        return None
    kept, gain = default.speedup.value - 1, always.speedup.value - 1
    if gain < LEAST_GAIN:
        return Finding(kept - gain + LEAST_GAIN, f"{1 + kept:.3f} where `always` gives only {1 + gain:.3f}")
    return Finding(kept / gain - 0.85, f"{kept / gain:.0%} ({1 + kept:.3f} against {1 + gain:.3f})")


def row(pieces: Pieces, target: str, state: str, chosen: Callable[[Workload], bool], check: Check) -> list[str]:
    findings, absent = [], []
    for workload in WORKLOADS:
        if chosen(workload) and state in workload.states:
            piece = pieces.get((workload.name, state))
            finding = check(piece) if piece else None
            if finding:
                findings.append(Finding(finding.margin, f"{workload.name} {finding.text}"))
            else:
                absent.append(workload.name)
    findings.sort(key=lambda finding: finding.margin)
    misses = [finding.text for finding in findings if finding.margin < 0]
    details = misses or [f"Closest: {finding.text}" for finding in findings[:1]]
    if absent:
        details.append(f"Not measured: {', '.join(absent)}")
    return [target, "**missed**" if misses else "incomplete" if absent else "met", "<br>".join(details)]


def rows(pieces: Pieces) -> list[list[str]]:
    def named(*names: str) -> Callable[[Workload], bool]:
        return lambda workload: workload.name in names

    def having(arm: str) -> Callable[[Workload], bool]:
        return lambda workload: arm in workload.arms

    every, stacked = having("hugeshim"), at_least(0.98, ["mimalloc"], "stacked")
    targets = [
        ("Warm: g++ at least 1.05 over the best peer", "warm", named("g++"), at_least(1.05, PEERS)),
        ("Warm: CPython at least 1.05 over the best peer", "warm", named("cpython"), at_least(1.05, PEERS)),
        ("Warm: g++ at least 1.10 over stock (an aim)", "warm", named("g++"), at_least(1.10, ["stock"])),
        ("Warm: CPython at least 1.15 over stock (an aim)", "warm", named("cpython"), at_least(1.15, ["stock"])),
        ("Warm: none below 0.99 of glibc's tunable", "warm", having("glibc"), at_least(0.99, ["glibc"])),
        ("Warm: stacked, none below 0.98 of mimalloc", "warm", having("stacked"), stacked),
        ("Cold: none below 0.97 of stock", "cold", every, at_least(0.97, ["stock"])),
        *((f"{state.title()}: at most 32 MiB or 8% more memory", state, every, memory_promise) for state in STATES),
        ("Warm: compilers keep 85% of the gain of `always`", "warm", having("always"), share_of_always),
    ]
    return [row(pieces, *target) for target in targets]


def section(pieces: Pieces) -> str:
    return table(["Target", "Result", "Detail"], rows(pieces))
