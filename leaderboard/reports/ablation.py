"""Ablation tables: the variants of one method, each with its paired difference from the plainest."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from leaderboard.reports.convergence import mark_name
from leaderboard.reports.markup import Table, difference_cells
from leaderboard.reports.overall import unconverged_notes
from leaderboard.reports.tables import mean_and_std
from leaderboard.stats.boards import Board
from leaderboard.stats.ranking import Difference, differences
from leaderboard.stats.rows import Row
from leaderboard.stats.standings import Entrant, Standings


def board_ablations(board: Board) -> Iterator[Table]:
    if not (board.ranking and board.ranking.has_intervals):
        return
    for base, *others in _variants(board.scored, lambda row: row):
        entrants = [Entrant(row.method, {board.dataset: row}) for row in (base, *others)]
        columns = [("Accuracy (%)", [mean_and_std(row.percentages()) for row in (base, *others)])]
        yield _table(board.title, entrants, columns, board.ranking.differences(base, others))


def overall_ablations(standings: Standings) -> Iterator[Table]:
    for entrants in _variants(standings.accuracies, lambda entrant: entrant.first_row):
        base, *others = entrants
        columns = []
        for task, title in zip(standings.tasks, standings.column_names, strict=True):
            first, *rest = (each.rows[task.name].accuracy for each in entrants)
            columns.append((title, [f"{first:.1f}", *(f"{value - first:+.1f}" for value in rest)]))
        columns.append(("Overall", [f"{each.score:.2f}" for each in entrants]))
        gaps = differences(standings.accuracies[base], [standings.accuracies[each] for each in others])
        table = _table(f"the {standings.title}", entrants, columns, gaps)
        table.caption += " Each task's column gives the first row's accuracy (%), and then the differences from it."
        table.spans_columns = len(standings.tasks) > 1
        yield table


def _variants[T](items: Iterable[T], row_of: Callable[[T], Row]) -> list[list[T]]:
    """Group by the method's name. The first of a group is the first in `--methods`, or else has fewest changes."""

    def order(item: T) -> tuple[int, int, bool, list[str]]:
        row = row_of(item)
        label = row.label.without_auto()
        values = [value.zfill(20) for value in label.settings.values()]  # 8 comes before 16.
        return row.place, len(label.settings) + bool(label.spatial), row.label.is_auto, [*label.settings, *values]

    groups = defaultdict(list)
    for item in sorted(items, key=order):
        groups[row_of(item).name].append(item)
    return [group for group in groups.values() if len({row_of(item).first.method for item in group}) > 1]


def _table(
    place: str, entrants: Sequence[Entrant], columns: list[tuple[str, list[str]]], gaps: Sequence[Difference]
) -> Table:
    """`gaps` are the first entrant minus each other one. The table shows the opposite, which is each change's gain."""
    columns += [(title, ["–", *cells]) for title, cells in difference_cells([-gap for gap in gaps], "+").items()]
    name = entrants[0].first_row.name
    body = [
        [mark_name(each.title, each.rows.values()), *(cells[line] for _, cells in columns)]
        for line, each in enumerate(entrants)
    ]
    caption = f"Variants of {name} on {place}. Differences from the first row are in points, paired by example and "
    caption += "seed. p is corrected for the number of variants."
    notes = unconverged_notes(entrants)
    table = Table(caption, ["Method", *(title for title, _ in columns)], body, notes, name=f"ablation-{name}")
    table.highlighted = {line for line, each in enumerate(entrants) if each.is_highlighted}
    return table
