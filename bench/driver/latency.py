"""The waits that a client of a server saw, in microseconds."""

import statistics
from typing import Any, NamedTuple


class Waits(NamedTuple):
    median: float
    p999: float
    longest: float

    def __str__(self) -> str:
        return f"p99.9 {self.p999:.0f} µs, max {self.longest:.0f} µs"


def by_arm(log: str, results: dict[str, Any]) -> dict[str, list[list[float]]]:
    """The log has a line for each run: first the untimed ones, and then the samples in their order."""
    arms = [sample["arm"] for samples in results["samples"] for sample in samples]
    waits: dict[str, list[list[float]]] = {}
    for arm, line in zip(arms, log.splitlines()[-len(arms) :], strict=True):
        waits.setdefault(arm, []).append([float(word) for word in line.split()])
    return waits


def summarise(runs: list[list[float]]) -> Waits:
    """The medians of the runs' percentiles, and the longest wait in any of them."""
    medians, tails, longest = zip(*runs, strict=True)
    return Waits(statistics.median(medians), statistics.median(tails), max(longest))
