"""Runs a command with a library and without it, at once on one core, so that whatever slows one slows both."""

import os
import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from .launcher import steady_environment


class Run(NamedTuple):
    cpu_seconds: float
    output: str


def loads(library: Path) -> bool:
    """The loader only warns of a preload that it cannot load, and both arms would then be stock."""
    environment = steady_environment() | {"LD_PRELOAD": str(library)}
    return str(library) in subprocess.check_output(["cat", "/proc/self/maps"], env=environment, text=True)


def finish(child: "subprocess.Popen[bytes]", output: Path) -> Run:
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Run(usage.ru_utime + usage.ru_stime, output.read_text())


def run(command: Sequence[str], library: Path, stock_first: bool) -> tuple[Run, Run]:
    """Gives stock's run and the library's. Each has an empty working folder."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    preloads = ["", str(library)]
    started = {}
    with ExitStack() as stack:
        for preload in preloads if stock_first else reversed(preloads):
            folder = Path(stack.enter_context(TemporaryDirectory()))
            environment = steady_environment() | {"LD_PRELOAD": preload}
            with (folder / "output").open("w") as output:
                child = stack.enter_context(subprocess.Popen(command, stdout=output, cwd=folder, env=environment))
            started[preload] = child, folder / "output"
        return finish(*started[""]), finish(*started[str(library)])
