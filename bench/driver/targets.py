"""The project's targets, and which of them the medians meet."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .catalog import STATES, WORKLOADS
from .checks import (
    Check,
    at_least,
    finds_no_gain,
    memory_promise,
    over_best_peer,
    picks_mimalloc,
    share_of_gain,
    surely_faster,
)
from .pieces import Pieces
from .plan import default_arms
from .tables import table

# A workload and a state.
Key = tuple[str, str]
BOTH = ("idle", "warm")


class Target(NamedTuple):
    text: str
    keys: Sequence[Key]
    check: Check


class Verdict(NamedTuple):
    target: str
    result: str
    details: list[str]


def named(states: Iterable[str], *names: str) -> list[Key]:
    return [(name, state) for name in names for state in states]


def having(arm: str, states: Sequence[str] = BOTH, *, only_real: bool = False) -> list[Key]:
    """The pieces of the default set that have this arm and whose time is the point."""
    return [
        (workload.name, state)
        for workload in WORKLOADS
        for state in workload.states
        if state in states and arm in default_arms(workload, state)
        if not workload.latency and (workload.real or not only_real)
    ]


def over_stock(label: str, name: str, state: str, least: float, arm: str = "hugeshim") -> Target:
    return Target(f"{label}, {state}: at least {least:g}", [(name, state)], at_least(least, arm=arm))


TARGETS = (
    over_stock("A C build", "c-build", "idle", 1.035),
    over_stock("A C++ build", "c++-build", "idle", 1.09),
    over_stock("A C++ build with the bare library", "c++-build", "idle", 1.075, "bare"),
    Target("A parallel C++ build, idle: wall time's interval above 1", [("c++-build-j2", "idle")], surely_faster),
    over_stock("CPython", "cpython", "idle", 1.08),
    over_stock("PHP", "php", "idle", 1.12),
    over_stock("g++ with THP disabled", "g++-no-thp", "idle", 1.04),
    over_stock("g++", "g++", "cold", 1.02),
    over_stock("g++", "g++", "warm", 1.15),
    over_stock("CPython", "cpython", "warm", 1.2),
    over_stock("rustc", "rustc", "warm", 1.06),
    over_stock("Node", "node", "warm", 1.08),
    over_stock("Ruby", "ruby", "warm", 1.03),
    Target(
        "g++, CPython and rustc, warm: 90% of the gain of `always`",
        named(["warm"], "g++", "cpython", "rustc"),
        share_of_gain(0.9, "always"),
    ),
    Target("PHP, warm: 80% of that gain", [("php", "warm")], share_of_gain(0.8, "always")),
    Target("No worse than the previous library, within 1%", having("previous"), at_least(0.99, "previous")),
    Target("Every real program: 0.99 of glibc's tunable", having("glibc", only_real=True), at_least(0.99, "glibc")),
    Target("memcpy: 0.95 of glibc's tunable", named(BOTH, "memcpy"), at_least(0.95, "glibc")),
    Target("Every row: 0.97 of stock", having("hugeshim", STATES), at_least(0.97)),
    Target("Every row: at most 32 MiB or 8% more memory", having("hugeshim", STATES), memory_promise),
    Target("Tuned, every real program: level with the best peer", having("tuned"), over_best_peer(1, "tuned")),
    Target(
        "Tuned g++, CPython, PHP, Java, Node and PostgreSQL: 1.05 of the best peer",
        named(BOTH, "g++", "cpython", "php", "java", "node", "pgbench"),
        over_best_peer(1.05, "tuned"),
    ),
    Target("`tune` picks mimalloc for Perl", [("perl", "warm")], picks_mimalloc),
    Target("`tune` reports no gain for `sleep 0.2`", [("sleep", "warm")], finds_no_gain),
)


def judge(target: Target, pieces: Pieces) -> Verdict:
    findings, absent = [], []
    for key in target.keys:
        name = "{} ({})".format(*key)
        if finding := target.check(pieces[key]) if key in pieces else None:
            findings.append((finding.margin, finding.text if len(target.keys) == 1 else f"{name} {finding.text}"))
        else:
            absent.append(name)
    if not findings:
        return Verdict(target.text, "not measured", [])
    findings.sort()
    misses = [text for margin, text in findings if margin < 0]
    details = misses or [("Closest: " if len(findings) > 1 else "") + findings[0][1]]
    if absent:
        details.append(f"Not measured: {len(absent)} of {len(target.keys)}")
    return Verdict(target.text, "missed" if misses else "incomplete" if absent else "met", details)


def verdicts(pieces: Pieces) -> list[Verdict]:
    return [judge(target, pieces) for target in TARGETS]


def section(pieces: Pieces) -> str:
    rows = [
        [target, "**missed**" if result == "missed" else result, "<br>".join(details)]
        for target, result, details in verdicts(pieces)
    ]
    return table(["Target", "Result", "Detail"], rows)
