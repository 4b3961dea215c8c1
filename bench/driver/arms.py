"""The ways to run a workload."""

import re
import shlex
from dataclasses import dataclass, field

PADDED = "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=104857600:glibc.malloc.mmap_threshold=33554432"
MIMALLOC = {"LD_PRELOAD": "{mimalloc}", "MIMALLOC_ALLOW_LARGE_OS_PAGES": "1"}
JVM_THP = {"JAVA_TOOL_OPTIONS": "-XX:+UseTransparentHugePages"}


@dataclass(frozen=True)
class Arm:
    about: str
    # The option of `hugeshim ab` that adds it. Stock needs none.
    option: str = "--b"
    # {mimalloc}, {previous} and {profile} are files that may not be at hand.
    settings: dict[str, str] = field(default_factory=dict)

    def needs(self) -> set[str]:
        return set(re.findall(r"{(\w+)}", " ".join(self.settings.values())))

    def arguments(self, name: str, files: dict[str, str]) -> list[str]:
        if self.option == "--peer":
            return [self.option, name]
        words = [f"{variable}={value.format_map(files)}" for variable, value in self.settings.items()]
        return [self.option, f"{name}: {shlex.join(words)}"] if self.option else []


# In the order of the tables' columns.
ARMS = {
    "stock": Arm("No preload and no settings", ""),
    "hugeshim": Arm("The default policy, as the launcher starts it"),
    "bare": Arm("The bare library: `HUGESHIM_LEDGER=off`", settings={"HUGESHIM_LEDGER": "off"}),
    "tuned": Arm("The profile that `hugeshim tune` found", settings={"HUGESHIM_PROFILE": "{profile}"}),
    "always": Arm("`HUGESHIM=always`", settings={"HUGESHIM": "always"}),
    "no-risk": Arm("No memory at risk: `HUGESHIM_RISK=0`", settings={"HUGESHIM_RISK": "0"}),
    # bench/workloads/container.c reads the variable.
    "no-collapse": Arm("The default policy, with `MADV_COLLAPSE` failing", settings={"NO_COLLAPSE": "1"}),
    "override": Arm("`HUGESHIM_THP_DISABLE=override`", settings={"HUGESHIM_THP_DISABLE": "override"}),
    "stacked": Arm("hugeshim in front of mimalloc", settings=MIMALLOC),
    "text-off": Arm("`HUGESHIM_TEXT=off`", settings={"HUGESHIM_TEXT": "off"}),
    "text-copy": Arm("`HUGESHIM_TEXT=copy`", settings={"HUGESHIM_TEXT": "copy"}),
    "previous": Arm("The library given to `--previous`", "--plain", {"LD_PRELOAD": "{previous}"}),
    "glibc": Arm("`GLIBC_TUNABLES=glibc.malloc.hugetlb=1`", "--peer"),
    "glibc-pad": Arm(
        "That tunable, with a 100 MiB top pad and a 32 MiB mmap threshold", "--plain", {"GLIBC_TUNABLES": PADDED}
    ),
    "jvm-thp": Arm("The JVM's `-XX:+UseTransparentHugePages`", "--plain", JVM_THP),
    "jemalloc-thp": Arm("`thp:always` for the jemalloc of Redis or rustc", "--plain", {"MALLOC_CONF": "thp:always"}),
    "mimalloc": Arm("The launcher's mimalloc 3 alone, with `MIMALLOC_ALLOW_LARGE_OS_PAGES=1`", "--plain", MIMALLOC),
    "jemalloc": Arm("Debian's jemalloc, with `MALLOC_CONF=thp:always`", "--peer"),
}
ESSENTIAL = ("stock", "hugeshim")
# The runtimes' own switches, which mean nothing to other programs.
SWITCHES = ("jvm-thp", "jemalloc-thp")
PEERS = ("glibc", "glibc-pad", *SWITCHES, "mimalloc", "jemalloc")
# These replace malloc, which does nothing for a program that has its own.
ALLOCATORS = ("mimalloc", "jemalloc", "stacked")
