"""What the tables of a report hold."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev

from leaderboard.records import LEARNING_RATE, Record
from leaderboard.reports.convergence import convergence_notes, mark_name, mark_number
from leaderboard.reports.markup import Table, best_cells, difference_cells
from leaderboard.stats.boards import Board
from leaderboard.stats.rows import Row

Columns = dict[str, tuple[str, str]]


def main_tables(board: Board) -> list[Table]:
    return [accuracy_table(board), *([timing_table(board)] if board.scored else [])]


def further_tables(board: Board) -> list[Table]:
    tables = difference_table(board), stress_table(board), latency_table(board), tuning_table(board)
    return [table for table in tables if table.rows and len(table.header) > 1]


def mean_and_std(values: Sequence[float]) -> str:
    return "no result" if not values else f"{fmean(values):.2f}" + (f" ± {stdev(values):.2f}" if values[1:] else "")


def overview_table(boards: Sequence[Board]) -> Table:
    """Return methods by datasets. Methods are ordered by how many rows they outscore, summed over the datasets.

    A dataset whose accuracies are far apart then has no more weight than the others.
    """
    columns = [{row.title: row for row in board.rows} for board in boards]
    outscored = Counter[str]()
    for column in columns:
        outscored.update({method: below for below, method in enumerate(reversed(column))})
    is_one_protocol = len({board.protocol for board in boards}) == 1
    titles, body = [board.dataset if is_one_protocol else board.title for board in boards], []
    first = {method: row for column in columns for method, row in column.items()}
    methods = sorted(dict(outscored.most_common()), key=lambda method: first[method].place)
    for method in methods:
        rows = [column.get(method) for column in columns]
        cells = [mark_number(mean_and_std(row.percentages()), [row]) if row else "–" for row in rows]
        body.append([mark_name(method, filter(None, rows)), *cells])
    named = (
        (f"{row.method} on {title}", row) for title, board in zip(titles, boards, strict=True) for row in board.rows
    )
    caption = f"Test accuracy (%), mean ± std over seeds{f', {boards[0].protocol}' * is_one_protocol}."
    table = Table(caption, ["Method", *titles], body, convergence_notes(named), name="overview")
    table.highlighted = {line for line, method in enumerate(methods) if first[method].is_highlighted}
    for place, column in enumerate(columns, 1):
        scores = {methods.index(method): row.accuracy for method, row in column.items() if row.seeds}
        table.bold |= best_cells(scores, place, 2)
    return table


def accuracy_table(board: Board) -> Table:
    rows, ranking = board.rows, board.ranking
    cells = {"Accuracy (%)": [mean_and_std(row.percentages()) for row in rows]}
    caption = f"{board.title} (fingerprint {board.first.fingerprint[:12]}): test accuracy, mean ± std over seeds."
    if ranking and ranking.has_intervals:
        cells["95% interval"] = [
            "{:.1f} to {:.1f}".format(*ranking.interval(row)) if row.seeds else "–" for row in rows
        ]
        if len(board.scored) > 1:
            cells["Group"] = [str(ranking.tie_groups.get(row, "–")) for row in rows]
            caption += " No row is shown to be worse than the best of its group, allowing for all pairs of rows."
    cells |= _cells(rows, {"Pair (%)": ("pair_accuracy_mean", ".2f"), "Order (%)": ("order_accuracy_mean", ".2f")})
    cells["Seeds"] = list(map(_seed_count, rows))
    cells["Status"] = [row.status or "–" for row in rows]
    notes = [f"{row.method}: {note}." for row in rows for note in row.notes] + omitted_notes(board.omitted)
    notes += group_notes(list(ranking.tie_groups.values())) if ranking and "Group" in cells else []
    table = _table("accuracy", caption, rows, cells, notes)
    lines = enumerate(sorted(rows, key=lambda row: row.place))
    table.bold = best_cells({line: row.accuracy for line, row in lines if row.seeds}, 1, 2) if rows[1:] else set()
    return table


def group_notes(groups: Sequence[int]) -> list[str]:
    """`groups` are the tie groups of a table's rows, with the best row first."""
    note = "A row whose results vary a lot is harder to beat, so it can be in a better group than a row above it."
    return [note] * (list(groups) != sorted(groups))


def omitted_notes(count: int) -> list[str]:
    return [f"Ranks and ties are among the methods shown, which leaves out {count} other{'s' * (count > 1)}."] * (
        count > 0
    )


def timing_table(board: Board) -> Table:
    rows = board.scored
    stages = dict.fromkeys(stage for row in rows for stage in row.counted[0].seconds if stage not in ("train", "test"))
    is_mixed = any("train" in row.counted[0].seconds for row in rows)  # Only summary.csv then has every stage.
    columns = {
        **{
            f"{'PCA' if stage == 'pca' else stage.capitalize()} (s)": (f"{stage}_seconds", ".2f")
            for stage in (() if is_mixed else stages)
        },
        "Fit (s)": ("fit_seconds", ".2f"),
        "Fit (× mean)": ("fit_ratio", ".1f"),
        "Test (s)": ("test_seconds", ".2f"),
        "Epochs": ("epochs", ".0f"),
        "Parameters": ("parameters", ",.0f"),
        "Without classifier": ("method_parameters", ",.0f"),
        "Output size": ("output_size", ",.0f"),
    }
    cells, setups = _cells(rows, columns), list(dict.fromkeys(row.setup for row in rows))
    if len(setups) == 1:
        return _table("timing", f"{board.title}: mean cost of one run on {setups[0]}.", rows, cells)
    cells["Setup"] = [str(setups.index(row.setup) + 1) for row in rows]
    named = "; ".join(f"{number} is {setup}" for number, setup in enumerate(setups, 1))
    caption = f"{board.title}: mean cost of one run. Seconds compare only within one setup: {named}."
    return _table("timing", caption, rows, cells)


def difference_table(board: Board) -> Table:
    gaps = board.ranking.behind_best if board.ranking and board.ranking.has_intervals else {}
    cells = difference_cells(list(gaps.values()))
    cells = {"Behind (points)": cells.pop("Difference"), **cells}
    best = mark_name(board.rows[0].title, board.rows[:1])
    caption = f"paired differences from the best row, {best}. p is corrected for all pairs of rows."
    table = _table("differences", f"{board.title}: {caption}", list(gaps), cells)
    return replace(table, notes=convergence_notes((row.method, row) for row in board.scored))


def stress_table(board: Board) -> Table:
    rows = [row for row in board.scored if row.stress]
    shown = {"intact": "Intact", "reversed": "Reversed", "shuffled": "Shuffled"}
    shown |= {"dropped=0.5": "Half dropped", "speed=2": "Twice as fast", "observed=0.5": "First half"}
    cells = {title: [_number(row.stress.get(key, math.nan), ".1f") for row in rows] for key, title in shown.items()}
    return _table("stress", f"{board.title}: accuracy (%) on changed test sequences, up to 1,000 a fold.", rows, cells)


def latency_table(board: Board) -> Table:
    rows = [row for row in board.scored if row.costs]
    lengths = sorted({length for row in rows for length in row.costs})
    ratios = [
        {n: cost.seconds / cost.mean_seconds for n, cost in row.costs.items() if cost.mean_seconds} for row in rows
    ]
    sizes = [{n: cost.bytes / 2**20 for n, cost in row.costs.items()} for row in rows]
    cells = {
        f"{title} {length}": [_number(values.get(length, math.nan), ".1f") for values in measures]
        for title, measures in (("×", ratios), ("MiB", sizes))
        for length in lengths
    }
    caption = "the pooler alone on one sequence of each length. Latency as a multiple of mean's, then peak memory."
    return _table("latency", f"{board.title}: {caption}", rows, cells)


def tuning_table(board: Board) -> Table:
    rows = [row for row in board.scored if row.first.tuning or row.first.search]
    columns = {
        "Learning rate": _chosen_rate,
        "Rates tried": _rates_tried,
        "Search (s)": _search_seconds,
        "Tuned settings": _tuned_settings,
    }
    cells = {}
    for title, describe in columns.items():
        folds = [list(map(describe, next(iter(row.seeds.values())))) for row in rows]
        cells[title] = ["; ".join(texts) if any(texts) else "–" for texts in folds]
    caption = f"{board.title}: the settings that were chosen on validation groups, fold by fold."
    return _table("settings", caption, rows, cells)


def _chosen_rate(record: Record) -> str:
    rate = record.chosen.get(LEARNING_RATE, record.recipe.lr)
    return f"{rate:.3g}" if rate else ""


def _rates_tried(record: Record) -> str:
    rates = sorted({probe.learning_rate for probe in record.search.probes}) if record.search else []
    return f"{len(rates)} from {rates[0]:.3g} to {rates[-1]:.3g}" if rates else ""


def _search_seconds(record: Record) -> str:
    return f"{record.search.seconds:.1f}" if record.search else ""


def _tuned_settings(record: Record) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in record.chosen.items() if key != LEARNING_RATE)
    return settings or "defaults" * bool(record.tuning)


def _cells(rows: Sequence[Row], columns: Columns) -> dict[str, list[str]]:
    return {
        title: [_number(row.values.get(key, math.nan), style) for row in rows]
        for title, (key, style) in columns.items()
    }


def _number(value: float, style: str) -> str:
    return "–" if math.isnan(value) else format(value, style)


def _table(
    name: str, caption: str, rows: Sequence[Row], cells: dict[str, list[str]], notes: Sequence[str] = ()
) -> Table:
    """Make a table of the rows in the order of `--methods`, and leave out the columns in which no row has a value."""
    header = [title for title in cells if set(cells[title]) != {"–"}]
    listed = sorted(enumerate(rows), key=lambda pair: pair[1].place)
    body = [[mark_name(row.title, [row]), *(cells[title][index] for title in header)] for index, row in listed]
    notes = [*convergence_notes((row.method, row) for row in rows), *notes]
    highlighted = {line for line, (_, row) in enumerate(listed) if row.is_highlighted}
    return Table(caption, ["Method", *header], body, notes, highlighted=highlighted, name=name)


def _seed_count(row: Row) -> str:
    lost = len(row.failed) + len(row.unfinished)
    return f"{len(row.seeds)} of {len(row.seeds) + lost}" if lost else str(len(row.seeds))
