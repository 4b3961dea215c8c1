"""The chart: hugeshim's speed-up and the best peer's on the headline workloads, as SVG."""

from collections.abc import Iterator
from html import escape
from itertools import groupby

from .catalog import HEADLINES
from .pieces import Piece, Pieces, Ratio

WIDTH, LABELS, ROW, HEADING, LEGEND = 720, 200, 34, 30, 30
BAR = 12
# The room for the bars: it leaves some for the figure behind the longest.
LEFT, RIGHT = LABELS + 10, WIDTH - 120
# A bar that would pass these is cut short, so that it does not squeeze the others. Its figure stays true.
LOWEST, HIGHEST = 0.9, 1.5
OURS, PEER = "#0072b2", "#b0b7bf"
HEADINGS = {"idle": "After 6 s of idleness", "warm": "On warm huge pages"}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{max(width, 1):.0f}" height="{BAR}" fill="{colour}"/>'


def series(piece: Piece) -> Iterator[tuple[Ratio, str, str]]:
    """Each bar's speed-up, colour and note."""
    if ours := piece.compare("hugeshim"):
        yield ours.speedup, OURS, ""
    if peer := piece.best_peer():
        yield peer[1].speedup, PEER, f" {peer[0]}"


class Axis:
    def __init__(self, values: list[float]) -> None:
        self.low = max(min([1, *values]), LOWEST)
        self.high = min(max([1.1, *values]), HIGHEST)

    def place(self, value: float) -> float:
        return LEFT + (RIGHT - LEFT) * (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)


def row(label: str, piece: Piece, top: int, axis: Axis) -> Iterator[str]:
    yield text(LABELS, top + BAR + 5, label, ' text-anchor="end"')
    origin = axis.place(1)
    for index, (ratio, colour, note) in enumerate(series(piece)):
        y, end = top + index * (BAR + 1), axis.place(ratio.value)
        if ratio.is_noisy():
            yield text(origin + 5, y + BAR - 2, f"too noisy{note and ':'}{note}", ' font-size="12" fill="#57606a"')
            continue
        yield box(min(origin, end), y, abs(end - origin), colour)
        if not axis.low <= ratio.value <= axis.high:
            yield box((origin + end) / 2, y, 4, "white")
        weight = ' font-weight="bold"' if colour == OURS else ' fill="#57606a"'
        yield text(max(origin, end) + 5, y + BAR - 2, f"{ratio.value:.2f}{note}", f' font-size="12"{weight}')
    yield f'<path d="M{origin:.0f} {top - 4}v{ROW}" stroke="black"/>'


def draw(pieces: Pieces) -> str | None:
    found = [(label, pieces[name, state]) for label, name, state in HEADLINES if (name, state) in pieces]
    if not found:
        return None
    axis = Axis([ratio.value for _, piece in found for ratio, _, _ in series(piece) if not ratio.is_noisy()])
    parts = [text(12, 22, "Speed-up over stock", ' font-weight="bold" font-size="16"')]
    for x, colour, name in ((WIDTH - 220, OURS, "hugeshim"), (WIDTH - 110, PEER, "best peer")):
        parts += [box(x, 11, BAR, colour), text(x + BAR + 6, 22, name)]
    top = LEGEND
    for state, rows in groupby(found, lambda pair: pair[1].state):
        parts.append(text(12, top + 18, HEADINGS[state], ' font-style="italic"'))
        top += HEADING
        for label, piece in rows:
            parts += row(label, piece, top, axis)
            top += ROW
    size = f'width="{WIDTH}" height="{top + 6}" viewBox="0 0 {WIDTH} {top + 6}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="14">'
    return "\n".join([opening, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>", ""])
