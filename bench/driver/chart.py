"""The chart: each workload's speed-ups, with warm and cold pages side by side."""

import importlib
from pathlib import Path

from .catalog import STATES, WORKLOADS
from .pieces import Pieces

# Each arm's label, colour and marker. The colours stay apart for colour-blind readers.
SERIES = {
    "hugeshim": ("hugeshim", "#0072b2", "o"),
    "stacked": ("hugeshim on mimalloc", "#56b4e9", "o"),
    "glibc": ("glibc hugetlb=1", "#e69f00", "s"),
    "glibc-pad": ("glibc, padded", "#d55e00", "s"),
    "mimalloc": ("mimalloc", "#009e73", "^"),
    "jemalloc": ("jemalloc", "#cc79a7", "v"),
}
# A result beyond these is drawn as an arrow at the edge, with its figure, so that it does not squeeze the others.
LEFT, RIGHT = 0.6, 1.8
TICKS = (0.7, 0.8, 0.9, 1, 1.1, 1.25, 1.5)


def draw(pieces: Pieces, path: Path) -> None:
    # Loaded by name, so that checking this package's types does not need matplotlib.
    pyplot = importlib.import_module("matplotlib.pyplot")
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "hugeshim", "font.size": 10})
    measured = {name for name, _ in pieces}
    names = [workload.name for workload in WORKLOADS if workload.name in measured and "glibc" in workload.arms]
    size = (10, 1.6 + 0.46 * len(names))
    figure, panels = pyplot.subplots(1, len(STATES), sharey=True, figsize=size, layout="constrained")

    legend = {}
    for panel, state in zip(panels, STATES, strict=True):
        for row, name in enumerate(names):
            panel.axhspan(row - 0.5, row + 0.5, color="#f3f3f3" if row % 2 else "white", linewidth=0, zorder=0)
            piece = pieces.get((name, state))
            for place, (arm, (label, colour, marker)) in enumerate(SERIES.items()):
                comparison = piece.compare(arm) if piece else None
                if not comparison:
                    continue
                ratio, y = comparison.speedup, row - 0.33 + 0.135 * place
                if LEFT <= ratio.value <= RIGHT:
                    weight = 7 if arm == "hugeshim" else 4
                    panel.plot([max(ratio.low, LEFT), ratio.high], [y, y], color=colour, linewidth=1.2)
                    (legend[label],) = panel.plot(ratio.value, y, marker, color=colour, markersize=weight)
                elif ratio.value < LEFT:
                    panel.text(LEFT, y, f"◀ {ratio.value:.2f}", color=colour, size=6, ha="left", va="center")
                else:
                    panel.text(RIGHT, y, f"{ratio.value:.2f} ▶", color=colour, size=6, ha="right", va="center")
        panel.axvline(1, color="black", linewidth=0.8, zorder=1)
        panel.set(title=f"{state.title()} huge pages", xscale="log", xlim=(LEFT, RIGHT), ylim=(len(names) - 0.5, -0.5))
        panel.set_xlabel("Speed-up over stock (median, 95% interval)")
        panel.set_xticks(TICKS, [f"{tick:g}" for tick in TICKS])
        panel.set_yticks(range(len(names)), names)
        panel.minorticks_off()
        panel.grid(axis="x", color="#dddddd", linewidth=0.6)
        panel.tick_params(length=0)
        panel.spines[:].set_visible(False)

    labels = [label for label, _, _ in SERIES.values() if label in legend]
    # The layout makes room for a title, but not for a legend.
    figure.suptitle(" ", size=24)
    figure.legend([legend[label] for label in labels], labels, loc="upper center", ncol=len(SERIES), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
