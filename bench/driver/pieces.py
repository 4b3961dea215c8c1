"""Raw results on disk. A piece is one workload in one state of the pages."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .arms import ARMS, PEERS

VERSION = 2
MIB = 1 << 20
# A figure is published only if both ends of its interval are within this share of it.
WIDEST = 0.05
# A share of a gain smaller than this would be a share of noise.
LEAST_GAIN = 0.02


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float
    high: float

    def is_noisy(self) -> bool:
        return max(self.high - self.value, self.value - self.low) > WIDEST * self.value

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Comparison:
    speedup: Ratio
    verdict: str
    # The rows of `hugeshim ab --json`, by metric.
    metrics: dict[str, Any]

    def added_mib(self) -> int | None:
        peak = self.metrics.get("peak_bytes")
        return round(peak["difference"]["estimate"] / MIB) if peak else None


@dataclass(frozen=True)
class Piece:
    workload: str
    state: str
    # Digests of the library, and of the experiment's options and sources.
    build: str
    recipe: str
    seconds: float
    # What `hugeshim ab --json` wrote.
    results: dict[str, Any]
    # For a latency workload: each arm's runs, as `latency.by_arm` gives them.
    waits: dict[str, list[list[float]]] = field(default_factory=dict)
    # The text of the tuned arm's profile, which is empty if nothing won.
    profile: str | None = None

    def compare(self, arm: str, baseline: str = "stock") -> Comparison | None:
        for found in self.results["comparisons"]:
            if (found["arm"], found["baseline"]) == (arm, baseline):
                metrics = {row["metric"]: row for row in found["metrics"]}
                return Comparison(Ratio(found["speedup"], *found["interval"]), found["verdict"], metrics)
        return None

    def is_noisy(self) -> bool:
        """Whether any speed-up over stock is. A latency row publishes none."""
        return not self.waits and any(one.speedup.is_noisy() for arm in ARMS if (one := self.compare(arm)))

    def stock(self) -> tuple[float, float]:
        """Its seconds and its peak in MiB."""
        comparison = self.compare("hugeshim")
        assert comparison, "every piece has that arm"
        peak = comparison.metrics.get("peak_bytes", {"baseline": 0})
        return comparison.metrics[self.results["measures"]]["baseline"], peak["baseline"] / MIB

    def share_kept(self, arm: str = "hugeshim") -> float | None:
        """The arm's share of the gain of `always` over stock, if there is such a gain."""
        ours, always = self.compare(arm), self.compare("always")
        if not ours or not always or always.speedup.value < 1 + LEAST_GAIN:
            return None
        return (ours.speedup.value - 1) / (always.speedup.value - 1)

    def best_peer(self) -> tuple[str, Comparison] | None:
        found = [(peer, comparison) for peer in PEERS if (comparison := self.compare(peer))]
        found.sort(key=lambda pair: pair[1].speedup.value)
        return found[-1] if found else None

    def save(self, folder: Path) -> None:
        """An interrupted save leaves the earlier piece in place."""
        path = folder / f"{self.workload}-{self.state}.json"
        draft = path.with_suffix(".draft")
        draft.write_text(json.dumps({"version": VERSION, **vars(self)}))
        draft.replace(path)


# By workload and state.
Pieces = dict[tuple[str, str], Piece]


def load(folder: Path) -> Pieces:
    pieces = {}
    for path in folder.glob("*.json"):
        try:
            fields = json.loads(path.read_text())
            if fields.pop("version") != VERSION:
                raise ValueError("it has another format version")
            piece = Piece(**fields)
        except (ValueError, KeyError, TypeError) as error:
            raise SystemExit(f"benchmark: cannot read {path} ({error}); remove it") from error
        pieces[piece.workload, piece.state] = piece
    return pieces
