"""The kinds of test that a target applies to one piece. Each gives nothing if an arm that it needs did not run."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from .pieces import Piece
from .tables import MIB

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


def at_least(least: float, baseline: str = "stock", arm: str = "hugeshim") -> Check:
    def check(piece: Piece) -> Finding | None:
        comparison = piece.compare(arm, baseline)
        return Finding(comparison.speedup.value - least, str(comparison.speedup)) if comparison else None

    return check


def over_best_peer(least: float, arm: str) -> Check:
    def check(piece: Piece) -> Finding | None:
        peer = piece.best_peer()
        finding = at_least(least, peer[0], arm)(piece) if peer else None
        return Finding(finding.margin, f"{finding.text} over {peer[0]}") if peer and finding else None

    return check


def surely_faster(piece: Piece) -> Finding | None:
    comparison = piece.compare("hugeshim")
    return Finding(comparison.speedup.low - 1, str(comparison.speedup)) if comparison else None


def share_of_gain(least: float, arm: str) -> Check:
    def check(piece: Piece) -> Finding | None:
        default, other = piece.compare("hugeshim"), piece.compare(arm)
        if not default or not other:
            return None
        kept, gain = default.speedup.value - 1, other.speedup.value - 1
        if gain < LEAST_GAIN:
            return Finding(kept - gain + LEAST_GAIN, f"{1 + kept:.3f} where {arm} gives only {1 + gain:.3f}")
        return Finding(kept / gain - least, f"{kept / gain:.0%} ({1 + kept:.3f} against {1 + gain:.3f})")

    return check


def memory_promise(piece: Piece) -> Finding | None:
    comparison = piece.compare("hugeshim")
    if not comparison or "peak_bytes" not in comparison.metrics:
        return None
    peak = comparison.metrics["peak_bytes"]
    extra, allowed = peak["difference"]["estimate"], max(SPARE_BYTES, SPARE_SHARE * peak["baseline"])
    return Finding(1 - extra / allowed, f"{round(extra / MIB):+} MiB of {allowed / MIB:.0f} allowed")


def picks_mimalloc(piece: Piece) -> Finding | None:
    if piece.profile is None:
        return None
    picked = re.search(r"^[^#\n]*allocator\s*=\s*.mimalloc", piece.profile, re.MULTILINE)
    return Finding(1, "picked") if picked else Finding(-1, "not picked")


def finds_no_gain(piece: Piece) -> Finding | None:
    if piece.profile is None:
        return None
    return Finding(-1, "it wrote a profile") if piece.profile else Finding(1, "it wrote no profile")
