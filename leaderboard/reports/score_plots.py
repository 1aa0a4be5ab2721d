"""Figures of scores with their intervals, and of scores against cost, for one board or for a whole suite."""

import math
from collections.abc import Callable, Sequence
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from leaderboard.reports.plot_style import COLOURS, HIGHLIGHT, emphasise, figure_title, most_rows, new_figure, shorten
from leaderboard.stats.boards import Board
from leaderboard.stats.rows import Row
from leaderboard.stats.standings import Entrant, Standings

_LATENCY_STEPS = 64


class Mark(NamedTuple):
    entrant: Entrant
    span: tuple[float, float]
    seeds: Sequence[float] = ()


def accuracy_figure(board: Board) -> Figure | None:
    ranking = board.ranking if board.ranking and board.ranking.has_intervals else None
    marks = []
    for row in most_rows(board.scored):
        spread = row.values["accuracy_std"]
        span = ranking.interval(row) if ranking else (row.accuracy - spread, row.accuracy + spread)
        marks.append(Mark(Entrant(row.method, {"": row}), span, row.percentages()))
    label = f"Test accuracy (%): mean, {'95% interval' if ranking else '± std'} and each seed"
    return _intervals(figure_title(board.title, marks, board.scored), marks, label)


def overall_figure(standings: Standings) -> Figure | None:
    spans = {each: accuracy.interval for each, accuracy in standings.accuracies.items()}
    marks = [Mark(each, spans.get(each, (math.nan, math.nan))) for each in most_rows(standings.ranked)]
    label = "Overall score (%)" + " and its 95% interval" * bool(spans)
    return _intervals(figure_title(standings.title, marks, standings.ranked), marks, label)


def _intervals(title: str, marks: Sequence[Mark], label: str) -> Figure | None:
    if not marks:
        return None
    figure, marks = new_figure(title, 0.95 + 0.14 * len(marks)), sorted(marks, key=lambda mark: mark.entrant.place)
    axes, places = figure.subplots(), range(len(marks))
    for place, (entrant, span, seeds) in enumerate(marks):
        colour, marker = (HIGHLIGHT, "D") if entrant.is_highlighted else (COLOURS[0], "o")
        axes.plot(seeds, [place] * len(seeds), "|", color="0.55", markersize=6, markeredgewidth=0.6)
        axes.plot(span, (place, place), color=colour)
        axes.plot(entrant.score, place, marker, color=colour)
    axes.set_yticks(places, [shorten(mark.entrant.title) for mark in marks])
    emphasise(axes.get_yticklabels(), [mark.entrant for mark in marks])
    axes.set_ylim(len(marks) - 0.5, -0.5)
    figure.supxlabel(label, size=7)
    values = axes.secondary_yaxis("right")
    values.set_yticks(places, [f"{mark.entrant.score:.1f}" for mark in marks])
    values.tick_params(length=0)
    values.spines["right"].set_visible(False)
    axes.grid()
    return figure


def cost_figure(board: Board) -> Figure | None:
    return _against_cost(board.title, [Entrant(row.method, {"": row}) for row in board.scored], "Test accuracy (%)")


def overall_cost_figure(standings: Standings) -> Figure | None:
    return _against_cost(standings.title, standings.ranked, "Overall score (%)")


def _costs(entrants: Sequence[Entrant]) -> tuple[str, dict[Entrant, float]]:
    """Take the measure that the most methods have, highlighted ones first. Over tasks, it is the geometric mean.

    Seconds from different machines never share an axis. Latency is measured beside `mean`'s, so it can.
    """
    setup = entrants[0].first_row.setup

    def latency(row: Row) -> float:
        cost = row.costs.get(_LATENCY_STEPS)
        return cost.seconds / cost.mean_seconds if cost and cost.mean_seconds else math.nan

    measures: dict[str, Callable[[Row], float]] = {
        "Time to fit, as a multiple of mean's": lambda row: row.values["fit_ratio"],
        "Time to fit (s)": lambda row: row.values["fit_seconds"] if row.setup == setup else math.nan,
        f"Latency on {_LATENCY_STEPS} steps, as a multiple of mean's": latency,
    }
    found = []
    for label, measure in measures.items():
        values = {each: list(map(measure, each.rows.values())) for each in entrants}
        found.append((label, {each: geometric_mean(own) for each, own in values.items() if all(v > 0 for v in own)}))
    return max(
        found, key=lambda pair: (sum(each.is_highlighted for each in pair[1]) * (len(pair[1]) > 1), len(pair[1]))
    )


def _against_cost(title: str, entrants: Sequence[Entrant], score: str) -> Figure | None:
    label, costs = _costs(entrants) if entrants else ("", {})
    if len(shown := most_rows(list(costs))) < 2:
        return None
    names = [f"{number}  {shorten(each.title, 26)}" for number, each in enumerate(shown, 1)]
    columns = 3 if max(map(len, names)) < 23 else 2
    figure = new_figure(figure_title(title, shown, entrants), 3.1 + 0.115 * -(-len(shown) // columns))
    axes, points = figure.subplots(), np.array([(costs[each], each.score) for each in shown])
    unbeaten = points[:, 0] <= np.minimum.accumulate(points[:, 0])
    axes.plot(*points[unbeaten].T, "s-", color=COLOURS[6], drawstyle="steps-pre", linewidth=0.6)
    [dots] = axes.plot(*points[~unbeaten].T, "o", color=COLOURS[0])
    axes.plot(*points[[each.is_highlighted for each in shown]].T, "o", color=HIGHLIGHT, fillstyle="none", markersize=7)
    axes.set(xscale="log", xlabel=f"{label}\nSquares: nothing is both faster and more accurate", ylabel=score)
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.margins(0.1)
    axes.grid()
    _number_points(axes, points)
    bare = {"handlelength": 0, "handletextpad": 0, "markerscale": 0, "columnspacing": 1, "labelspacing": 0.3}
    legend = figure.legend([dots] * len(shown), names, loc="outside lower center", ncols=columns, fontsize=6, **bare)
    emphasise(legend.get_texts(), shown)
    return figure


def _number_points(axes: Axes, points: np.ndarray) -> None:
    """Each number goes to the nearest clear place, with a line back to its point."""
    spots = np.stack([np.log(points[:, 0]), points[:, 1]], 1)
    spots = (spots - spots.min(0)) / np.ptp(spots, axis=0).clip(1e-9) * (160, 125)  # Roughly in printer's points.
    angles = np.radians([45, 135, -45, -135, 90, -90, 0, 180, 68, 112, -68, -112])
    offsets = np.concatenate([radius * np.stack([np.cos(angles), np.sin(angles)], 1) for radius in (6.5, 12, 18, 25)])
    taken = spots
    for number, (point, spot) in enumerate(zip(points, spots, strict=True), 1):
        room = np.linalg.norm((spot + offsets)[:, None] - taken, axis=2).min(1)
        offset = offsets[room.clip(max=6.4).argmax()]
        taken = np.vstack([taken, spot + offset + (1.5, 0), spot + offset - (1.5, 0)])
        line = {"arrowstyle": "-", "linewidth": 0.3, "color": "0.5", "shrinkA": 0, "shrinkB": 1.5}
        style: Any = {"ha": "center", "va": "center", "size": 5.5, "bbox": {"pad": 0, "alpha": 0}}
        axes.annotate(str(number), tuple(point), tuple(offset), textcoords="offset points", arrowprops=line, **style)


OVERALL_FIGURES = {"overall": overall_figure, "overall-cost": overall_cost_figure}
