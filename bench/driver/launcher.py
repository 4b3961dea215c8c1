"""Runs the `hugeshim` program, in an environment that is the same for every user."""

import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

# Hash seeds, the locale and idle threads would otherwise change the work from run to run, or from user to user.
STEADY = {"LC_ALL": "C", "PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0", "OPENBLAS_NUM_THREADS": "1"}
SETTINGS = (
    *("HUGESHIM", "MALLOC_", "MIMALLOC_", "GLIBC_TUNABLES", "NO_COLLAPSE", "JAVA_TOOL_OPTIONS", "NODE_OPTIONS"),
    *("NUMPY_", "MAKEFLAGS", "RUSTFLAGS", "RUSTC_", "CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_INCREMENTAL"),
)


def is_setting(name: str) -> bool:
    return name.startswith(SETTINGS) and name != "HUGESHIM_LIB_DIR"


def steady_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_setting(name)} | STEADY


class Launcher:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.environment = steady_environment()

    def output(self, *arguments: str, stderr: int | None = None, wrapper: Sequence[str] = ()) -> str:
        command = [*wrapper, str(self.path), *arguments]
        # On Ctrl-C `subprocess.run` would kill the launcher before it had ended its children.
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, env=self.environment, text=True) as child:
            try:
                output: str = child.communicate()[0]
            except KeyboardInterrupt:
                child.terminate()
                child.communicate()
                raise
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, command)
        return output

    def library(self) -> Path:
        return Path(self.output("lib").strip())

    def mimalloc(self) -> Path | None:
        try:
            return Path(self.output("lib", "--allocator", "mimalloc", stderr=subprocess.DEVNULL).strip())
        except subprocess.CalledProcessError:
            return None
