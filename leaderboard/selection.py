"""Choose, order, rename and highlight the methods and datasets of a report."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from leaderboard.errors import ResultsError
from leaderboard.labels import Label, as_label
from leaderboard.stats.boards import Board
from leaderboard.stats.comparability import BoardKey
from leaderboard.stats.ranking import Ranking
from leaderboard.stats.rows import Row
from leaderboard.stats.standings import Standings, task_names

type Names = str | Sequence[str]


class Choice(NamedTuple):
    name: str
    shown_as: str


def parse_choices(names: Names) -> list[Choice]:
    """Text is split at its commas, except those between a method's parameters. A list is taken as it is.

    >>> [tuple(each) for each in parse_choices("idea:a=1,b=2 as Ours, gru")]
    [('idea:a=1,b=2', 'Ours'), ('gru', '')]
    """
    if isinstance(names, str):
        names = re.findall(r"[^,:]*:[^, ]*(?:, *\w+=[^, ]*)*[^,]*|[^,]+", names)
    parts = (name.strip().partition(" as ") for name in names if name.strip())
    return [Choice(name.strip(), shown_as.strip()) for name, _, shown_as in parts]


def select(
    boards: list[Board], overall: list[Standings], methods: Names = (), datasets: Names = (), highlight: Names = ()
) -> tuple[list[Board], list[Standings]]:
    """Return the boards and standings of the chosen methods and datasets. Ranks and ties are then among those alone."""
    if not (methods or datasets or highlight):
        return boards, overall
    tasks = task_names(overall)
    if chosen := parse_choices(datasets):
        boards = _choose_boards(boards, [tasks.get(board.key, "") for board in boards], chosen)
    for choice in parse_choices(highlight):
        for row in _rows_of(choice.name, boards):
            row.is_highlighted = True
    if chosen := parse_choices(methods):
        boards = _choose_rows(boards, chosen)
    narrowed = (_narrowed(standings, boards, bool(datasets)) for standings in overall)
    distinct = {(each.suite.key, *(board.key for board in each.boards.values())): each for each in narrowed}
    return boards, [standings for standings in distinct.values() if standings.entrants]


def _choose_boards(boards: Sequence[Board], tasks: Sequence[str], choices: Sequence[Choice]) -> list[Board]:
    names = [{task, board.dataset, board.first.dataset} - {""} for task, board in zip(tasks, boards, strict=True)]
    kept: dict[BoardKey, Board] = {}
    for name, shown_as in choices:
        found = [board for board, own in zip(boards, names, strict=True) if name.casefold() in map(str.casefold, own)]
        if not found:
            raise _unknown("dataset", name, (task or board.dataset for task, board in zip(tasks, boards, strict=True)))
        kept |= {board.key: replace(board, shown_as=shown_as) for board in found if board.key not in kept}
    return list(kept.values())


def _rows_of(name: str, boards: Sequence[Board]) -> list[Row]:
    """On each board, a name means the row with that very label or, if there is none, all variants of the method."""
    wanted, rows = as_label(name).replace(", ", ",").casefold(), []
    for board in boards:
        exact = [row for row in board.rows if row.method.casefold() == wanted]
        rows += exact or [row for row in board.rows if row.name.casefold() == wanted]
    if not rows:
        raise _unknown("method", name, (row.method for board in boards for row in board.rows))
    return rows


def _choose_rows(boards: Sequence[Board], choices: Sequence[Choice]) -> list[Board]:
    chosen: dict[Row, tuple[int, str]] = {}
    for place, (name, shown_as) in enumerate(choices):
        for row in _rows_of(name, boards):
            is_variant = ":" not in name and row.label.without_auto() != Label(row.name, {})
            details = str(row.label.without_auto()).removeprefix(row.name).lstrip(": ")
            if row not in chosen or not is_variant:
                chosen[row] = place, shown_as and shown_as + f" ({details})" * is_variant
    for row, choice in chosen.items():
        row.place, row.shown_as = choice
        row.values["method"] = row.method
    kept = []
    for board in boards:
        rows = [row for row in board.rows if row in chosen]
        if len({row.method for row in rows}) < len(rows):
            raise ResultsError(f"--methods gives two rows of {board.dataset} the same name. Give each its own.")
        if rows:
            kept.append(narrow := replace(board, rows=rows, omitted=len(board.rows) - len(rows), ranking=None))
            narrow.ranking = Ranking(narrow.scored, board.ranking.examples) if board.ranking and narrow.scored else None
    return kept


def _narrowed(standings: Standings, boards: Sequence[Board], drops_tasks: bool) -> Standings:
    names = task_names([standings])
    found = {names[board.key]: board for board in boards if board.key in names}
    tasks = {task.name: task for task in standings.tasks}
    narrow = Standings(standings.suite, [tasks[name] for name in (found if drops_tasks else tasks)], found)
    narrow.omitted = len(standings.entrants) - len(narrow.entrants) if any(each.omitted for each in boards) else 0
    return narrow


def _unknown(kind: str, name: str, known: Iterable[str]) -> ResultsError:
    known = list(dict.fromkeys(known))
    near = ", ".join((get_close_matches(name, known) or known)[:30])
    remedy = " To rename it, write 'NAME as NEW NAME'." * ("=" in name and ":" not in name)
    return ResultsError(f"No {kind} of this report is called '{name}'. Choose from: {near}.{remedy}")
