"""What all figures share. They are sized for one column of a paper."""

import io
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import cycle
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from leaderboard.stats.rows import Row
from leaderboard.stats.standings import Entrant

COLUMN_INCHES = 3.4
# Okabe and Ito's palette, which colour-blind readers can tell apart, without its pale yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
HIGHLIGHT = COLOURS[1]
_MOST_ROWS = 48
_STYLE: Any = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "lines.linewidth": 1,
    "lines.markersize": 3,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
}


def render(draw: Callable[[], Figure | None]) -> dict[str, bytes]:
    """The figure as PNG and as PDF, or nothing if there is nothing to draw."""
    files = {}
    with matplotlib.rc_context(_STYLE):
        if figure := draw():
            for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
                figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=250, metadata=metadata)
                files[suffix] = buffer.getvalue()
                figure.set_layout_engine(None)  # Worked out once.
    return files


def line_styles() -> Iterator[dict[str, Any]]:
    """No line is known by its colour alone."""
    markers, lines = cycle("osD^vPX"), (line for line in cycle(("-", "--", ":", "-.")) for _ in COLOURS)
    return ({"color": c, "marker": m, "linestyle": line} for c, m, line in zip(cycle(COLOURS), markers, lines))


def most_rows[T: (Row, Entrant)](ranked: Sequence[T]) -> list[T]:
    """Keep the highlighted methods, and as many of the best others as fit."""
    kept = sorted(ranked, key=lambda each: not each.is_highlighted)[:_MOST_ROWS]
    return [each for each in ranked if each in kept]


def figure_title(title: str, shown: Sized, every: Sized) -> str:
    return title + f" ({len(shown)} of {len(every)} methods)" * (len(shown) < len(every))


def emphasise(names: Iterable[Text], methods: Iterable[Row | Entrant]) -> None:
    for name, method in zip(names, methods, strict=True):
        if method.is_highlighted:
            name.set(color=HIGHLIGHT, fontweight="bold")


def new_figure(title: str, height: float, is_constrained: bool = True) -> Figure:
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained" if is_constrained else None)
    place = {} if is_constrained else {"y": 1 - 0.05 / height}
    figure.suptitle(textwrap.fill(title, 60, max_lines=2, placeholder="…"), fontsize=7, **place)
    return figure


def small_multiples(title: str, names: Sequence[str], labels: tuple[str, str]) -> tuple[Figure, list[Axes]]:
    """One panel for each method, which stays legible where 25 lines in one panel would not."""
    columns = min(len(names), 2 if len(names) <= 6 else 4)
    rows, panel = -(-len(names) // columns), 1.25 if columns <= 2 else 0.72
    height = 1.05 + rows * panel
    figure = new_figure(title, height, is_constrained=False)
    margins = {"left": 0.13, "right": 0.98, "top": 1 - 0.48 / height, "bottom": 0.72 / height}
    grid = figure.add_gridspec(rows, columns, wspace=0.14, hspace=0.45 if columns > 2 else 0.3, **margins)
    panels = []
    for index, name in enumerate(names):
        panels.append(axes := figure.add_subplot(grid[divmod(index, columns)]))
        axes.set_title(shorten(name, 64 // columns + 1), fontsize=5.5 if columns > 2 else 7, pad=2, y=1)
        axes.set(ylim=(0, 102), yticks=(0, 50, 100))
        axes.tick_params(labelsize=6, length=2, pad=1.5, labelleft=index % columns == 0)
        axes.tick_params(labelbottom=index + columns >= len(names))
        axes.grid()
    figure.supxlabel(labels[0], y=0.4 / height, fontsize=7)
    figure.supylabel(labels[1], x=0.005, fontsize=7)
    return figure, panels


def shorten(name: str, most: int = 32) -> str:
    return name if len(name) <= most else f"{name[: most // 2 - 1]}…{name[-most // 2 :]}"
