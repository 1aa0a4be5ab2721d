"""The figures of one board."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from leaderboard.reports.plot_style import (
    COLOURS,
    emphasise,
    figure_title,
    line_styles,
    most_rows,
    new_figure,
    shorten,
    small_multiples,
)
from leaderboard.reports.score_plots import accuracy_figure, cost_figure
from leaderboard.stats.boards import Board
from leaderboard.stats.rows import CONTROL_MARK, Row

Series = Mapping[str, Mapping[float, tuple[float, float]]]
"""For each line and each x: a mean, and a standard deviation or NaN."""


def _panels(board: Board, rows: Sequence[Row], labels: tuple[str, str]) -> tuple[Figure, list[Axes]]:
    figure, panels = small_multiples(figure_title(board.title, rows, board.scored), [row.title for row in rows], labels)
    emphasise([axes.title for axes in panels], rows)
    return figure, panels


def _in_order(rows: Iterable[Row]) -> list[Row]:
    return sorted(most_rows(list(rows)), key=lambda row: row.place)


def curves_figure(board: Board) -> Figure | None:
    if not (rows := _in_order(row for row in board.scored if row.counted[0].curve)):
        return None
    labels = "Epoch (one line for each of up to five runs)", "Accuracy (%)"
    figure, panels = _panels(board, rows, labels)
    last, legend = max(record.curve[-1].epoch for row in rows for record in row.counted[:5] if record.curve), {}
    for axes, row in zip(panels, rows, strict=True):
        for record in row.counted[:5]:
            for name, colour, line in (("train", COLOURS[1], ":"), ("validation", COLOURS[0], "-")):
                every = {point.epoch: getattr(point, f"{name}_accuracy") for point in record.curve}
                # On small data, only every few epochs are validated.
                if values := {epoch: value for epoch, value in every.items() if value is not None}:
                    style: Any = {"color": colour, "linestyle": line, "marker": "." * (len(values) < 3), "lw": 0.7}
                    [legend[name]] = axes.plot(list(values), list(values.values()), **style)
        axes.set_xlim(0, 1.05 * last + 0.2)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, prune="upper"))
    figure.legend(legend.values(), legend, loc="lower center", ncols=2)
    return figure


def stress_figure(board: Board) -> Figure | None:
    if not (rows := _in_order(row for row in board.scored if row.stress)):
        return None
    labels = "Length after the change, as a share of the intact length", "Test accuracy (%)"
    figure, panels = _panels(board, rows, labels)
    lengths = {"dropped": lambda share: 1 - share, "speed": lambda factor: 1 / factor, "observed": lambda share: share}
    for axes, row in zip(panels, rows, strict=True):
        for (kind, length), style in zip(lengths.items(), line_styles(), strict=False):
            points = [(length(float(key.split("=")[1])), y) for key, y in row.stress.items() if key.startswith(kind)]
            axes.plot(*zip(*sorted([*points, (1, row.stress["intact"])]), strict=True), ms=1.8, lw=0.7, **style)
        for key, marker, colour in (("reversed", "x", COLOURS[6]), ("shuffled", "+", COLOURS[3])):
            axes.plot(1, row.stress[key], marker, color=colour, markersize=3.5, markeredgewidth=0.7, clip_on=False)
        axes.set(xscale="log", xlim=(0.21, 2.4))
        axes.set_xticks((0.25, 0.5, 1, 2), ("¼", "½", "1", "2"))
        axes.minorticks_off()
    names = "frames dropped", "speed changed", "start only", "reversed", "shuffled"
    figure.legend(panels[0].lines, names, loc="lower center", ncols=3, fontsize=6, borderaxespad=0.2)
    return figure


def sweep_figure(board: Board) -> Figure | None:
    """Draw a panel for each numeric parameter that takes several values in rows that are otherwise alike."""
    swept = {(row.name, key) for row in board.scored for key in row.label.settings}
    panels: dict[str, dict[str, dict[float, tuple[float, float]]]] = defaultdict(lambda: defaultdict(dict))
    highlighted = set()
    for row in board.scored:
        for key, value in row.first.parameters.items():
            if (row.name, key) in swept and type(value) in (int, float):
                rest = [f"{name}={text}" for name, text in row.label.settings.items() if name != key]
                line = ", ".join([row.name, *rest, *map(str, filter(None, [row.label.spatial]))])
                line += CONTROL_MARK * row.first.is_control
                highlighted |= {line} if row.is_highlighted else set()
                panel = "codewords or units" if key in ("codewords", "units") else key
                panels[panel][line][value] = row.accuracy, row.values["accuracy_std"]
    lines = {key: {name: line for name, line in series.items() if len(line) > 1} for key, series in panels.items()}
    drawn = {(key, "Test accuracy (%)"): series for key, series in lines.items() if series}
    return lines_figure(board.title, drawn, highlighted)


def lines_figure(
    title: str, panels: Mapping[tuple[str, str], Series], highlighted: Collection[str] = ()
) -> Figure | None:
    """Draw one panel of lines for each key of `panels`, which is a pair of an x label and a y label."""
    if not panels:
        return None
    every = dict.fromkeys(name for series in panels.values() for name in series)
    names = sorted(every, key=lambda name: name not in highlighted)[:28]
    figure, legend = new_figure(title, 0.5 + 1.9 * len(panels) + 0.065 * len(names)), {}
    styles = dict(zip(names, line_styles(), strict=False))
    for axes, (labels, series) in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels.items(), strict=True):
        for name in (name for name in names if name in series):
            x = sorted(series[name])
            means, spreads = np.array([series[name][value] for value in x]).T
            [legend[name]] = axes.plot(x, means, linewidth=2 if name in highlighted else 1, **styles[name])
            axes.fill_between(x, means - spreads, means + spreads, color=styles[name]["color"], alpha=0.12, linewidth=0)
        ticks = sorted({value for line in series.values() for value in line})
        axes.set(xscale="log" if 0 < 4 * ticks[0] <= ticks[-1] else "linear", xlabel=labels[0], ylabel=labels[1])
        axes.set_xticks(ticks[:: math.ceil(len(ticks) / 8)], [f"{x:g}" for x in ticks[:: math.ceil(len(ticks) / 8)]])
        axes.minorticks_off()
        axes.grid()
    figure.legend(
        legend.values(), [shorten(name, 28) for name in legend], loc="outside lower center", ncols=2, fontsize=6
    )
    return figure


def confusion_figure(board: Board) -> Figure | None:
    """Draw the confusion matrix of the best highlighted row, or else of the best. confusion.csv has them all."""
    if not board.ranking or len(classes := board.ranking.examples.classes) > 1000:
        return None
    counts, row = np.zeros((len(classes), len(classes))), max(board.scored, key=lambda row: row.is_highlighted)
    for pair, count in board.ranking.confusions(row).items():
        counts[pair] = count
    figure = new_figure(f"{row.title} on {board.title}", 3.2)
    axes = figure.subplots()
    image = axes.imshow(100 * counts / counts.sum(1, keepdims=True).clip(1), cmap="Blues", vmin=0, vmax=100)
    figure.colorbar(image, shrink=0.6, label="Share of the true class (%)")
    if is_named := len(classes) <= 20 and fmean(map(len, classes)) < 20:
        names = [shorten(name, 18) for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=90, size=5.5)
        axes.set_yticks(range(len(names)), names, size=5.5)
    axes.set(xlabel=f"Predicted class{' number' * (not is_named)}", ylabel=f"True class{' number' * (not is_named)}")
    return figure


FIGURES = {
    "accuracy": accuracy_figure,
    "cost": cost_figure,
    "sweep": sweep_figure,
    "learning-curves": curves_figure,
    "stress": stress_figure,
    "confusion": confusion_figure,
}
