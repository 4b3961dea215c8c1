"""Measures one piece with `hugeshim ab`."""

import hashlib
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

from .catalog import ARMS, Workload
from .pieces import Piece

SOURCES = Path(__file__).resolve().parent.parent / "workloads"
# Hash seeds and the locale would otherwise change the work from run to run, or from user to user.
STEADY = {"LC_ALL": "C", "PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0"}


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Bench:
    def __init__(self, launcher: Path, inputs: Path) -> None:
        self.launcher, self.inputs = launcher, inputs
        self.environment = {name: value for name, value in os.environ.items() if not self.is_setting(name)} | STEADY
        self.build = digest(Path(output_of(launcher, "lib").strip()).read_bytes())
        # rustup's proxy would add its own start-up to every run.
        rustc = Path(output_of("rustc", "--print=sysroot").strip(), "bin", "rustc")
        self.places = {"{src}": str(SOURCES), "{in}": str(inputs), "{rustc}": str(rustc)}

    @staticmethod
    def is_setting(name: str) -> bool:
        prefixes = ("HUGESHIM", "MALLOC_", "MIMALLOC_", "GLIBC_TUNABLES", "MAKEFLAGS")
        return name.startswith(prefixes) and name != "HUGESHIM_LIB_DIR"

    def words(self, template: str) -> list[str]:
        words = template.split()
        for name, place in self.places.items():
            words = [word.replace(name, place) for word in words]
        return words

    def arguments(self, workload: Workload, state: str, arms: list[str], runs: int) -> list[str]:
        arguments = ["--pages", state, "--runs", str(runs), *([] if workload.parallel else ["--together"])]
        for arm in arms:
            # Every round has every arm, so each further pairing is free.
            arguments += [*ARMS[arm], "--baseline", arm]
        if workload.prepare:
            arguments += ["--prepare", shlex.join(self.words(workload.prepare))]
        if workload.same:
            arguments += ["--same", workload.same]
        return [*arguments, "--", *self.words(workload.command)]

    @staticmethod
    def recipe(arguments: list[str]) -> str:
        """Changes when the options do, or a source file that they name."""
        text = " ".join(arguments)
        named = [path for path in sorted(SOURCES.iterdir()) if path.is_file() and path.stem in text]
        return digest(text.encode(), *(path.read_bytes() for path in named))

    def measure(self, workload: Workload, state: str, arguments: list[str]) -> Piece:
        if workload.inputs:
            make = ["make", "--silent", "-f", str(SOURCES / "inputs.mk"), *workload.inputs]
            subprocess.run(make, check=True, cwd=self.inputs, env=self.environment)
        start = time.monotonic()
        command = [str(self.launcher), "ab", "--json", "-", *arguments]
        # On Ctrl-C `subprocess.run` would kill the launcher before it had ended its children.
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=self.environment) as launcher:
            try:
                output = launcher.communicate()[0]
            except KeyboardInterrupt:
                launcher.terminate()
                launcher.communicate()
                raise
        if launcher.returncode:
            raise subprocess.CalledProcessError(launcher.returncode, "hugeshim ab")
        seconds = time.monotonic() - start
        return Piece(workload.name, state, self.build, self.recipe(arguments), seconds, json.loads(output))
