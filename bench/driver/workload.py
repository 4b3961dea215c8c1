"""What describes one row of the benchmark."""

from dataclasses import dataclass

STATES = ("idle", "warm", "cold")
# Student's factor is 12.7 for two rounds and 4.3 for three, which is the fewest that usually give a figure to publish.
ROUNDS = 3


@dataclass(frozen=True)
class Workload:
    """In `command` and `prepare`, {src} is bench/workloads, {in} the inputs' folder and {tmp} the arm's own folder."""

    name: str
    about: str
    command: str
    # The default arms, beside stock and hugeshim.
    arms: tuple[str, ...] = ("always", "glibc")
    # The arm with its runtime's own switch, which is a default arm too.
    switch: str = ""
    states: tuple[str, ...] = ("idle", "warm")
    rounds: int = ROUNDS
    # Targets of inputs.mk.
    inputs: tuple[str, ...] = ()
    prepare: str = ""
    # What every run must leave the same.
    same: str = ""
    # One arm at a time, by wall time, for a workload whose point is parallelism or latency.
    sequential: bool = False
    # A real program, as opposed to a pattern, a stress test or a second view of another row.
    real: bool = True
    # Most of its memory is first touched at random, so no part of it is dense until late.
    filled_at_random: bool = False
    own_malloc: bool = False
    # `prepare` appends a line of latencies to {log} for each run.
    latency: bool = False
