"""Turns the options into the experiments to run."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from .arms import ALLOCATORS, ARMS, ESSENTIAL, SWITCHES
from .catalog import SETS, WORKLOADS
from .workload import STATES, Workload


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
    arms = [*workload.arms, workload.switch]
    if state == "warm":
        arms.append("previous")
    if workload.real and state != "cold":
        arms.append("tuned")
    return arms


def applies(arm: str, workload: Workload) -> bool:
    if arm in SWITCHES:
        return arm == workload.switch
    return not (workload.own_malloc and arm in ALLOCATORS)


def is_wanted(workload: Workload, state: str, options: argparse.Namespace) -> bool:
    """A row that is named, alone or by its set, can be measured in any state. The default set keeps to its own."""
    if options.rows:
        return workload.name in options.rows and state in (options.pages or workload.states)
    return workload in SETS["default"] and state in workload.states and state in (options.pages or STATES)


def experiments(options: argparse.Namespace, at_hand: set[str]) -> Iterator[Experiment]:
    """One state after another, so that a run that is cut short leaves whole columns."""
    for state, workload in product(STATES, WORKLOADS):
        if not is_wanted(workload, state, options):
            continue
        files = at_hand - {"profile"} if options.tune_rows and workload.name not in options.tune_rows else at_hand
        wanted = {*ESSENTIAL, *(options.arms or default_arms(workload, state))}
        arms = tuple(arm for arm in ARMS if arm in wanted and applies(arm, workload) and ARMS[arm].needs() <= files)
        rounds = options.rounds or workload.rounds
        yield Experiment(workload, state, arms, rounds, options.sequential or workload.sequential)
