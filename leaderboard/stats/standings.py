"""The standings of a suite: each method's overall score, which is its mean accuracy over the tasks."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

import pandas as pd

from leaderboard.stats.boards import Board, by_version
from leaderboard.stats.comparability import BoardKey
from leaderboard.stats.intervals import Accuracy, average, shared_bootstraps
from leaderboard.stats.ranking import Difference, differences, tie_groups
from leaderboard.stats.rows import CONTROL_MARK, Row
from leaderboard.suite_format import Suite, Task


@dataclass(eq=False)
class Entrant:
    """One method, with one version of its code, across the tasks."""

    method: str
    rows: dict[str, Row] = field(default_factory=dict)
    """Its row on each task that it has a result for, by the task's name."""

    @property
    def first_row(self) -> Row:
        return next(iter(self.rows.values()))

    @property
    def place(self) -> int:
        return self.first_row.place

    @property
    def is_highlighted(self) -> bool:
        return any(row.is_highlighted for row in self.rows.values())

    @property
    def is_control(self) -> bool:
        return any(row.first.is_control for row in self.rows.values())

    @property
    def is_published(self) -> bool:
        return all(row.status for row in self.rows.values())

    @property
    def title(self) -> str:
        return self.method + CONTROL_MARK * self.is_control

    @property
    def score(self) -> float:
        return fmean(row.accuracy for row in self.rows.values())


class Standings:
    """One overall table, over some of a suite's `tasks`. `boards` holds the tasks' boards, by the tasks' names.

    A task on which nothing has finished has no board. It still counts, so that no method is averaged over fewer.
    """

    def __init__(self, suite: Suite, tasks: Sequence[Task], boards: Mapping[str, Board]) -> None:
        self.suite, self.tasks = suite, tasks
        self.omitted = 0
        """The number of methods that a report's `--methods` leaves out."""
        self.boards = {task.name: boards[task.name] for task in tasks if task.name in boards}
        entrants = (each for each in _entrants(self.boards) if not self._is_extra(each))
        self.entrants = sorted(entrants, key=lambda each: (-len(each.rows), -each.score, each.method))
        self.ranked = [entrant for entrant in self.entrants if len(entrant.rows) == len(tasks)]

    def _is_extra(self, entrant: Entrant) -> bool:
        """Whether it lacks tasks only because the suite never meant it to run on them."""
        meant = {task.name: task.extra_baselines for task in self.tasks}
        is_meant = all(row.first.method in meant[task] for task, row in entrant.rows.items())
        return is_meant and len(entrant.rows) < len(self.tasks)

    def left_out(self, task: Task) -> list[str]:
        """Name the extra baselines that have a result on this task, but are not in the table."""
        shown = [entrant.rows.get(task.name) for entrant in self.entrants]
        return (
            [row.method for row in self.boards[task.name].scored if row not in shown]
            if task.name in self.boards
            else []
        )

    @property
    def column_names(self) -> list[str]:
        shown = {name: board.shown_as for name, board in self.boards.items()}
        return [shown.get(task.name) or task.name for task in self.tasks]

    @property
    def protocol_version(self) -> int:
        return next(iter(self.boards.values())).key.version

    @property
    def title(self) -> str:
        """For example, "core suite version 1 (4 of 6 tasks), standard protocol version 2"."""
        count, whole = len(self.tasks), len(self.suite.tasks)
        facts = [f"{count} of {whole} tasks"] * (count < whole)
        facts += ["built from other sources than the pinned ones"] * any(task.differences for task in self.tasks)
        name = f"{self.suite.name} suite version {self.suite.version}" + f" ({', '.join(facts)})" * bool(facts)
        return f"{name}, {next(iter(self.boards.values())).protocol}"

    def rank(self, entrant: Entrant) -> int:
        """Methods with equal scores share the better rank."""
        return 1 + sum(_compare(other.score, entrant.score) > 0 for other in self.ranked)

    def mean_rank(self, entrant: Entrant) -> float:
        """The mean over tasks of its rank among the methods that have every task. Equal rows share their mean rank."""
        return fmean(
            (len(self.ranked) + 1 + sum(_compare(other.rows[task].accuracy, row.accuracy) for other in self.ranked)) / 2
            for task, row in entrant.rows.items()
        )

    @cached_property
    def accuracies(self) -> dict[Entrant, Accuracy]:
        """The overall scores with their noise. Empty if any task has no predictions or only one test group."""
        rankings = [ranking for board in self.boards.values() if (ranking := board.ranking)]
        if sum(ranking.has_intervals for ranking in rankings) < len(self.tasks):
            return {}
        tasks = list(zip(self.tasks, rankings, strict=True))
        bootstraps = shared_bootstraps([(task.source, ranking.groups) for task, ranking in tasks])
        return {
            entrant: average(
                [
                    bootstrap.accuracy(ranking.hits(entrant.rows[task.name]), entrant.rows[task.name].seeds)
                    for (task, ranking), bootstrap in zip(tasks, bootstraps, strict=True)
                ]
            )
            for entrant in self.ranked
        }

    @cached_property
    def tie_groups(self) -> dict[Entrant, int]:
        return tie_groups(self.accuracies)

    def differences(self, entrant: Entrant, judged: int = 1) -> dict[Entrant, Difference]:
        """Subtract each other method's score from that of `entrant`, which is one of `judged` that get a verdict.

        The p-values are corrected for every pair that holds one of the judged methods. With 28 methods, that is 27
        pairs if one is judged, and 53 if two are.
        """
        others, count = [other for other in self.ranked if other is not entrant], len(self.ranked)
        family = math.comb(count, 2) - math.comb(count - judged, 2)
        gaps = differences(self.accuracies[entrant], [self.accuracies[other] for other in others], family)
        return dict(zip(others, gaps, strict=True))

    def frame(self) -> pd.DataFrame:
        """Return the lines of overall.csv. A method that lacks a task has no score, interval or rank."""
        lines = []
        for entrant in self.entrants:
            line = {"method": entrant.method, "tasks": len(entrant.rows)}
            line |= {"is_control": entrant.is_control, "is_published": entrant.is_published}
            line |= {f"{task}_accuracy": row.accuracy for task, row in entrant.rows.items()}
            causes = (f"{task} ({row.unconverged})" for task, row in entrant.rows.items() if row.unconverged)
            line["unconverged_seeds"] = sum(len(row.unconverged_seeds) for row in entrant.rows.values())
            line |= {"unconverged": ", ".join(causes), "protocol_version": self.protocol_version}
            if entrant in self.ranked:
                line |= {"score": entrant.score, "mean_rank": self.mean_rank(entrant), "rank": self.rank(entrant)}
            if entrant in self.accuracies:
                low, high = self.accuracies[entrant].interval
                line |= {"score_low": low, "score_high": high, "tie_group": self.tie_groups[entrant]}
            lines.append(line)
        columns = ["method", "score", "score_low", "score_high", "mean_rank", "tasks", "rank", "tie_group"]
        columns += ["is_control", "is_published", "unconverged_seeds", "unconverged", "protocol_version"]
        columns += [f"{task.name}_accuracy" for task in self.tasks]
        return pd.DataFrame(lines, columns=columns)


def task_names(overall: Sequence[Standings]) -> dict[BoardKey, str]:
    """Return the name of the task that each board stands for, in the tables' order."""
    return {board.key: name for standings in overall for name, board in standings.boards.items()}


def make_standings(suite: Suite, boards: Sequence[Board]) -> list[Standings]:
    """Return the overall tables of a suite, for each version of the protocol that has results, the newest first."""
    built = [task for task in suite.tasks if task.fingerprint]
    own = [board for board in boards if board.key.protocol == suite.protocol]
    started, tables = {board.key.fingerprint for board in own}, []
    for group in by_version(own):
        elsewhere = started - {board.key.fingerprint for board in group}
        tables += _of_one_version(suite, [task for task in built if task.fingerprint not in elsewhere], group)
    return tables


def _of_one_version(suite: Suite, built: list[Task], boards: Sequence[Board]) -> list[Standings]:
    """Return no table if no task has results, and at most two.

    The first covers the tasks that can be compared with other people's results. Those are the tasks that have
    published rows or, if none has, the tasks that match the suite's pins. If that leaves out a task that was
    run, a second table covers them all.
    """
    found = {task.name: board for task in built if (board := _board_of(task, boards))}
    pinned = [task for task in built if not task.differences]
    shared = [task for task in pinned if task.name in found and found[task.name].has_published_rows] or pinned
    tables = (Standings(suite, tasks, found) for tasks in ([shared] if shared == built else [shared, built]))
    return [table for table in tables if table.entrants]


def _board_of(task: Task, boards: Sequence[Board]) -> Board | None:
    """A dataset can have several boards. Take the one with the suite's own features."""

    def preference(board: Board) -> tuple[bool, int]:
        has_features = any(row.first.features_hash == task.features_hash for row in board.rows)
        return has_features, len(board.scored)

    found = (board for board in boards if board.key.fingerprint == task.fingerprint and board.scored)
    return max(found, key=preference, default=None)


def _entrants(boards: dict[str, Board]) -> list[Entrant]:
    """Rows of different code are never averaged, so a method that was edited between tasks is two entrants."""
    entrants: dict[tuple[str, str], Entrant] = {}
    for task, board in boards.items():
        for row in board.scored:
            name = row.shown_as or row.first.method
            entrants.setdefault((row.first.method, row.own_code), Entrant(name)).rows[task] = row
    counts = Counter(entrant.method for entrant in entrants.values())
    for (_, code), entrant in entrants.items():
        if counts[entrant.method] > 1:
            entrant.method += f" ({entrant.first_row.entry or f'code {code[:6]}'})"
    return list(entrants.values())


def _compare(first: float, second: float) -> int:
    """Return 1, 0 or -1. Means of the same numbers in another order count as equal."""
    return 0 if math.isclose(first, second, abs_tol=1e-9) else 1 if first > second else -1
