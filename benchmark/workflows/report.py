"""The first section of an experiment's report: quoted figures beside ours, its views, and examples of predictions."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
from matplotlib.figure import Figure

from benchmark.workflows.experiment import Experiment
from datasets_builders.common import specs
from datasets_builders.common.errors import UserError
from datasets_builders.inspection.contact_sheet import draw_examples
from datasets_builders.sources.relocate import locate
from datasets_builders.store.reader import BuiltDataset
from leaderboard.reports.plot_style import COLOURS, render, shorten
from leaderboard.reports.plots import lines_figure
from leaderboard.reports.sections import Section, distinct_slugs, slug
from leaderboard.reports.tables import accuracy_table
from leaderboard.reports.views import View, column_order, quoted_table
from leaderboard.stats.boards import Board
from leaderboard.stats.rows import Row


def read_views(definition: Experiment, path: Path) -> list[View]:
    """Check the `views` of the experiment in the file `path`, and return them."""
    try:
        return msgspec.convert(definition.views, list[View])
    except msgspec.ValidationError as error:
        raise UserError(f"{path} has an invalid view: {error}") from None


def opening_section(
    definition: Experiment, views: Sequence[View], boards: Sequence[Board], built: Mapping[str, Sequence[BuiltDataset]]
) -> Section:
    """Return the section. `built` holds the finished builds of each of the experiment's datasets, by its name.

    A view averages rows, so it takes only those of the newest version of the protocol among `boards`.
    """
    section = Section(definition.title, [])
    view_names = distinct_slugs([(view.title, repr(view)) for view in views])
    for name, data in definition.datasets.items():
        by_fingerprint = {each.manifest.fingerprint: each for each in built.get(name, ())}
        own = [board for board in boards if board.first.fingerprint in by_fingerprint]
        own = [board for board in own if board.key.version == max(each.key.version for each in own)]
        rows, figures = [row for board in own for row in board.scored], dict[str, Callable[[], Figure | None]]()
        section.tables += [replace(accuracy_table(board), name=f"{name} results") for board in own if not views]
        for view, view_name in zip(views, view_names, strict=True) if rows else ():
            titled = msgspec.structs.replace(view, title=f"{rows[0].first.collection}: {view.title}")
            if view.plot:
                figures[f"{slug(name)}-view-{view_name}"] = partial(_plot, titled, rows)
            elif (table := titled.table(rows)).rows:
                section.tables.append(replace(table, name=f"{name} {view_name}"))
        if data.quoted:
            quoted = {label: (_stands_for(label), figure) for label, figure in data.quoted.items()}
            section.tables.append(replace(quoted_table(data.title or name, quoted, rows), name=f"{name} quoted"))
        if definition.top_predictions and rows:
            first = by_fingerprint[own[0].first.fingerprint]
            figures[f"{slug(name)}-top-predictions"] = partial(
                _top_predictions, first, own[0].scored[:8], definition.top_predictions
            )
        section.figures |= {stem: rendered for stem, draw in figures.items() if (rendered := render(draw))}
    return section


def _stands_for(label: str) -> dict[str, str]:
    name, parameters = specs.parse(label)
    return {"name": name, "select": "salient", **parameters}  # The SST controls stand for no figure of a paper.


def _plot(view: View, rows: Sequence[Row]) -> Figure | None:
    series: dict[str, dict[float, tuple[float, float]]] = {}
    for (x, *_), line in view.cells(rows).items():
        for name in sorted(line, key=column_order) if not isinstance(x, str) else ():
            series.setdefault(name, {})[x] = view.average(line[name]), math.nan
    return lines_figure(view.title, {(view.rows[0].capitalize(), view.unit): series} if series else {})


def _top_predictions(built: BuiltDataset, rows: Sequence[Row], count: int) -> Figure:
    """Draw test examples with each row's three likeliest classes. A fixed seed chooses the examples."""
    fold, classes = rows[0].counted[0].fold, built.manifest.classes
    examples, predictions = built.examples(fold, "test"), [row.counted[0].top_predictions() for row in rows]
    chosen = np.sort(np.random.default_rng(0).permutation(len(examples))[:count])
    figure = Figure(figsize=(7, len(chosen) * (1 + 0.16 * len(rows))), layout="constrained")
    panels = figure.subplots(2 * len(chosen), height_ratios=[0.75, 0.16 * len(rows)] * len(chosen)).reshape(-1, 2)
    for index, (above, below) in zip(chosen, panels, strict=True):
        example = examples[index]
        picture, _ = draw_examples(built, [example], locate(built.hashes[clip] for clip in example.clips))
        if picture is not None:
            above.imshow(picture, aspect="equal" if picture.ndim == 3 else "auto")
        above.set_title(f"True class: {classes[example.label]}", loc="left", pad=2)
        below.set(ylim=(len(rows) - 0.5, -0.5))
        for line, (row, predicted) in enumerate(zip(rows, predictions, strict=True)):
            below.text(0, line, shorten(row.title, 26), va="center", size=6)
            for rank, (label, share) in enumerate(zip(predicted.labels[index], predicted.scores[index], strict=True)):
                is_right = label == example.label
                colour = COLOURS[0] if is_right else "0.3" if rank else COLOURS[1]
                text = f"{'✓' if is_right else '✗' * (not rank)} {shorten(classes[label], 30)} {share:.2f}"
                below.text(0.2 + 0.27 * rank, line, text, va="center", size=6, color=colour)
        above.set_axis_off()
        below.set_axis_off()
    return figure
