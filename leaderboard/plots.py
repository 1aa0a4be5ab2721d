"""Figures, sized for one column of a paper."""

import io
import math
import textwrap
from collections.abc import Callable, Iterator
from itertools import cycle, product

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leaderboard.summary import Board, Row

COLUMN_INCHES = 3.4
# Okabe and Ito's palette, which colour-blind readers can tell apart, without its pale yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
STYLE = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    "legend.frameon": False,
    "lines.linewidth": 1,
    "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
    "text.parse_math": False,  # A dollar sign in a name is a dollar sign.
}
_MOST_ROWS, _MOST_CURVES = 40, 28


def render(draw: Callable[[], Figure | None]) -> dict[str, bytes]:
    """The figure as PNG and as PDF, or nothing if there is nothing to draw."""
    files = {}
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        if figure := draw():
            for suffix, metadata in (("png", {}), ("pdf", {"CreationDate": None})):
                figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=250, metadata=metadata)
                files[suffix] = buffer.getvalue()
    return files


def line_styles() -> Iterator[dict[str, str]]:
    return cycle({"linestyle": line, "color": colour} for line, colour in product(("-", "--", ":", "-."), COLOURS))


def new_figure(title: str, height: float) -> Figure:
    figure = Figure(figsize=(COLUMN_INCHES, height), layout="constrained")
    figure.suptitle(textwrap.fill(title, 58), fontsize=7)
    return figure


def accuracy_figure(board: Board) -> Figure | None:
    if not (rows := board.scored[:_MOST_ROWS]):
        return None
    title = board.title + (f" (best {len(rows)} of {len(board.scored)})" if len(rows) < len(board.scored) else "")
    figure = new_figure(title, 0.9 + 0.17 * len(rows))
    axes = figure.subplots()
    for place, row in enumerate(rows):
        seeds, spread = row.percentages(), row.values["accuracy_std"]
        axes.plot(seeds, [place] * len(seeds), "|", color="0.6", markersize=6, markeredgewidth=0.6)
        axes.errorbar(row.accuracy, place, xerr=None if math.isnan(spread) else spread, fmt="o", ms=3, c=COLOURS[0])
    axes.set_yticks(range(len(rows)), [_short(row) for row in rows])
    axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="Test accuracy (%): mean ± std, and each seed")
    means = axes.secondary_yaxis("right")
    means.set_yticks(range(len(rows)), [f"{row.accuracy:.1f}" for row in rows])
    means.tick_params(length=0)
    means.spines["right"].set_visible(False)
    axes.grid()
    return figure


def curves_figure(board: Board) -> Figure | None:
    if not (rows := [row for row in board.scored if row.counted[0].curve][:_MOST_CURVES]):
        return None
    panels = {"train_accuracy": "Training accuracy (%)"}
    if any(row.counted[0].curve[0].validation_accuracy is not None for row in rows):
        panels["validation_accuracy"] = "Validation accuracy (%)"
    figure = new_figure(board.title, 0.7 + 1.4 * len(panels) + 0.07 * len(rows))
    stack = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, (key, label) in zip(stack, panels.items(), strict=True):
        for row, style in zip(rows, line_styles(), strict=False):
            _draw_curve(axes, row, key, style)
        axes.set_ylabel(label)
        axes.grid()
    stack[-1].set_xlabel("Epoch (mean and range of the runs still going)")
    stack[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(stack[0].lines, [_short(row) for row in rows], loc="outside lower center", ncols=2)
    return figure


def _draw_curve(axes: Axes, row: Row, key: str, style: dict[str, str]) -> None:
    by_epoch: dict[int, list[float]] = {}
    for point in (point for record in row.counted for point in record.curve):
        if (value := getattr(point, key)) is not None:
            by_epoch.setdefault(point.epoch, []).append(value)
    epochs = sorted(by_epoch)
    mean, low, high = ([statistic(by_epoch[epoch]) for epoch in epochs] for statistic in (np.mean, min, max))  # type: ignore[operator]
    axes.plot(epochs, mean, marker="." if len(epochs) < 3 else "", **style)  # type: ignore[arg-type]
    axes.fill_between(epochs, low, high, color=style["color"], alpha=0.15, linewidth=0)


def _short(row: Row) -> str:
    name = row.first.method
    return name if len(name) <= 32 else f"{name[:14]}…{name[-17:]}"
