"""Turns the options into the experiments to run."""

import argparse
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from .arms import ALLOCATORS, ARMS, ESSENTIAL
from .catalog import ROUNDS, STATES, WORKLOADS, Workload


@dataclass(frozen=True)
class Experiment:
    workload: Workload
    state: str
    arms: tuple[str, ...]
    rounds: int
    sequential: bool

    def __str__(self) -> str:
        return f"{self.workload.name}, {self.state}"


def default_arms(workload: Workload, state: str) -> list[str]:
    """Some of these need a file, and are left out without it."""
    arms = {*ESSENTIAL, *workload.arms, *(workload.warm_arms if state == "warm" else ())}
    if workload.real and state != "cold":
        arms.add("tuned")
    return applicable(workload, arms)


def applicable(workload: Workload, arms: Collection[str]) -> list[str]:
    return [arm for arm in ARMS if arm in arms and not (workload.own_malloc and arm in ALLOCATORS)]


def states(workload: Workload, options: argparse.Namespace) -> list[str]:
    """A row that is named can be measured in any state. The others keep to their own."""
    if options.rows:
        return list(options.pages or workload.states) if workload.name in options.rows else []
    return [state for state in workload.states if state in (options.pages or STATES)]


def experiments(options: argparse.Namespace, at_hand: set[str]) -> Iterator[Experiment]:
    for workload in WORKLOADS:
        files = at_hand - {"profile"} if options.tune_rows and workload.name not in options.tune_rows else at_hand
        for state in states(workload, options):
            wanted = applicable(workload, [*ESSENTIAL, *options.arms]) if options.arms else None
            arms = tuple(arm for arm in wanted or default_arms(workload, state) if ARMS[arm].needs() <= files)
            rounds = options.rounds or workload.rounds or ROUNDS[state]
            yield Experiment(workload, state, arms, rounds, options.sequential or workload.sequential)
