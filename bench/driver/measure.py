"""Measures one piece with `hugeshim ab`."""

import argparse
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import latency
from .arms import ARMS
from .launcher import Launcher
from .pieces import Piece
from .plan import Experiment
from .workload import Workload

SOURCES = Path(__file__).resolve().parent.parent / "workloads"
# What the tuned arm runs with where nothing won.
NO_RULES = "version = 1\n"


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def install_previous(library: Path, folder: Path) -> Path:
    """`hugeshim ab` knows a shim by its file name, and a piece's recipe knows this one by its folder."""
    copy = folder / digest(library.read_bytes()) / "libhugeshim.so"
    copy.parent.mkdir(parents=True, exist_ok=True)
    if not copy.exists():
        shutil.copyfile(library, copy)
    return copy


def make(inputs: Path, targets: Sequence[str], environment: dict[str, str]) -> None:
    if targets:
        command = ["make", "--silent", "-f", str(SOURCES / "inputs.mk"), *targets]
        subprocess.run(command, check=True, cwd=inputs, env=environment)


class Bench:
    def __init__(self, options: argparse.Namespace) -> None:
        self.launcher = Launcher(options.launcher)
        self.folder: Path = options.target_dir.resolve() / "benchmark"
        self.inputs, self.log = self.folder / "inputs", self.folder / "latency.log"
        self.inputs.mkdir(parents=True, exist_ok=True)
        self.build = digest(self.launcher.library().read_bytes())
        self.tune_seconds: int = options.tune_seconds
        # The profile of each tuned workload, which is empty where nothing won, and None where `tune` failed.
        self.profiles: dict[str, str | None] = {}

        rust = Path(subprocess.check_output(["rustc", "--print=sysroot"], text=True).strip(), "bin")
        self.places = {"{src}": SOURCES, "{in}": self.inputs, "{rust}": rust, "{log}": self.log}

        self.files: dict[str, str] = {}
        if mimalloc := self.launcher.mimalloc():
            self.files["mimalloc"] = str(mimalloc)
        if options.previous:
            self.files["previous"] = str(install_previous(options.previous, self.folder / "previous"))
        if options.tuned:
            self.files["profile"] = str(self.folder / "profile.toml")

    def words(self, template: str) -> list[str]:
        words = template.split()
        for name, place in self.places.items():
            words = [word.replace(name, str(place)) for word in words]
        return words

    def work(self, workload: Workload) -> list[str]:
        """The arguments that `ab` and `tune` share."""
        prepare = ["--prepare", shlex.join(self.words(workload.prepare))] if workload.prepare else []
        same = ["--same", workload.same] if workload.same else []
        return [*prepare, *same, "--", *self.words(workload.command)]

    def arguments(self, experiment: Experiment) -> list[str]:
        arguments = ["--pages", experiment.state, "--runs", str(experiment.rounds)]
        if not experiment.sequential:
            arguments.append("--together")
        for name in experiment.arms:
            # Every round has every arm, so each further pairing is free.
            arguments += [*ARMS[name].arguments(name, self.files), "--baseline", name]
        workload = experiment.workload
        if "no-collapse" in experiment.arms:
            workload = replace(workload, command=f"{{in}}/container run {workload.command}")
        return [*arguments, *self.work(workload)]

    def wrapper(self, experiment: Experiment) -> list[str]:
        """What `ab` runs under. container.c says why one arm needs a PID namespace."""
        if "no-collapse" not in experiment.arms:
            return []
        make(self.inputs, ["container"], self.launcher.environment)
        user = ["--map-current-user"] if os.geteuid() else []
        return ["unshare", *user, "--pid", "--mount-proc", "--kill-child", *self.words("{in}/container init")]

    def recipe(self, experiment: Experiment) -> str:
        """Changes when the options do, or a source file that they name."""
        text = " ".join(self.arguments(experiment))
        named = [path for path in sorted(SOURCES.iterdir()) if path.is_file() and path.stem in text]
        return digest(text.encode(), *(path.read_bytes() for path in named))

    def tune(self, workload: Workload) -> str | None:
        """Leaves the workload's profile where the tuned arm reads it, and returns its text."""
        file = Path(self.files["profile"])
        if workload.name not in self.profiles:
            file.unlink(missing_ok=True)
            tune = ["tune", "--together", "--pages", "warm", "--time-limit", str(self.tune_seconds)]
            try:
                print(self.launcher.output(*tune, "--output", str(file), *self.work(workload)), end="", flush=True)
                self.profiles[workload.name] = file.read_text() if file.exists() else ""
            except subprocess.CalledProcessError:
                print(f"note: {workload.name} has no tuned arm, as `tune` failed; see --tune-seconds", flush=True)
                self.profiles[workload.name] = None
        file.write_text(self.profiles[workload.name] or NO_RULES)
        return self.profiles[workload.name]

    def measure(self, experiment: Experiment) -> Piece:
        workload = experiment.workload
        make(self.inputs, workload.inputs, self.launcher.environment)
        profile = self.tune(workload) if "tuned" in experiment.arms else None
        if profile is None:
            experiment = replace(experiment, arms=tuple(arm for arm in experiment.arms if arm != "tuned"))
        if workload.latency:
            self.log.unlink(missing_ok=True)
        wrapper, start = self.wrapper(experiment), time.monotonic()
        results = json.loads(self.launcher.output("ab", "--json", "-", *self.arguments(experiment), wrapper=wrapper))
        seconds = time.monotonic() - start
        waits = latency.by_arm(self.log.read_text(), results) if workload.latency else {}
        recipe = self.recipe(experiment)
        return Piece(workload.name, experiment.state, self.build, recipe, seconds, results, waits, profile)
