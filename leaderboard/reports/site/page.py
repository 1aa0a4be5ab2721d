"""Fill the page's template."""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from itertools import permutations

from jinja2 import Environment, PackageLoader, StrictUndefined

from leaderboard.reports.markup import Table
from leaderboard.reports.paper_table import family
from leaderboard.reports.sections import Section, distinct_slugs
from leaderboard.reports.site.about import about
from leaderboard.reports.site.commands import rerun_commands
from leaderboard.reports.site.terms import terms_in
from leaderboard.reports.verdicts import board_verdicts, overall_verdicts
from leaderboard.stats.boards import Board
from leaderboard.stats.comparability import BoardKey
from leaderboard.stats.rows import Row
from leaderboard.stats.standings import task_names

MOST_COMPARED = 48
"""The page holds a verdict for each pair of this many of a table's best methods, since pairs grow with the square."""


def render_site(sections: list[Section], downloads: list[str]) -> str:
    loader, trimmed = PackageLoader("leaderboard"), {"trim_blocks": True, "lstrip_blocks": True}
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, **trimmed)  # type: ignore[arg-type]
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    helpers = about, family, rerun_commands, terms_in, lowest_first, weak_points
    environment.globals |= {helper.__name__: helper for helper in helpers}
    overall = [section.standings for section in sections if section.standings]
    tasks = {
        standings.boards[task.name].key: (standings.suite, task)
        for standings in overall
        for task in standings.tasks
        if task.name in standings.boards
    }
    short = task_names(overall[:1])
    names = [_name(section, short) for section in sections]
    methods: dict[str, list[tuple[int, Row]]] = {}
    for place, section in enumerate(sections):
        for row in section.board.rows if section.board else ():
            methods.setdefault(row.title, []).append((place, row))
    anchors = dict(zip(methods, distinct_slugs([[title] for title in methods]), strict=True))
    # A method that was edited between tasks has a longer title in the overall table.
    links = {each.title: anchors[each.first_row.title] for table in overall for each in table.entrants} | anchors
    verdicts = [(name, list(_verdicts(section))) for name, section in zip(names, sections, strict=True)]
    return environment.get_template("index.html").render(
        sections=sections,
        names=names,
        ids=distinct_slugs([(name, section.title) for name, section in zip(names, sections, strict=True)]),
        tasks=tasks,
        methods=methods,
        links=links,
        compared=list(dict.fromkeys(first for _, own in verdicts for first, _, _ in own)),
        most_compared=MOST_COMPARED,
        verdicts=gzip.compress(json.dumps(verdicts).encode(), 6, mtime=0),
        downloads=downloads,
    )


def _name(section: Section, tasks: Mapping[BoardKey, str]) -> str:
    """Return a heading, which is short for the first overall table and its `tasks`."""
    if section.board and section.board.key in tasks:
        return section.board.shown_as or tasks[section.board.key]
    return "Overall" if section.standings and not section.stem else section.title


def _verdicts(section: Section) -> Iterator[tuple[str, str, str]]:
    """Yield two methods and what `compare` says of them, for each ordered pair."""
    if standings := section.standings:
        for own, rival in permutations(list(standings.accuracies)[:MOST_COMPARED], 2):
            yield own.title, rival.title, overall_verdicts(standings, own, [rival])[0]
    elif (board := section.board) and board.ranking and board.ranking.has_intervals:
        for row, other in permutations(board.scored[:MOST_COMPARED], 2):
            yield row.title, other.title, board_verdicts(board, row, [other])[0]


def lowest_first(table: Table, title: str) -> bool:
    """Whether a column's best values are its lowest."""
    is_cost = table.name in ("timing", "latency", "differences", "settings")
    return is_cost or title in (table.header[0], "Rank", "Mean rank", "Group", "p (Holm)")


def weak_points(board: Board, row: Row) -> dict[str, Sequence[str]]:
    if not (board.ranking and row.seeds):
        return {}
    classes, worst = (
        board.ranking.examples.classes,
        sorted(board.ranking.class_accuracies(row).items(), key=lambda p: p[1]),
    )
    mistakes = [(pair, count) for pair, count in board.ranking.confusions(row).most_common() if pair[0] != pair[1]]
    return {
        "Hardest classes": [f"{name}: {accuracy:.0f}%" for name, accuracy in worst[:5]],
        "Commonest mistakes, over all seeds": [f"{classes[a]} as {classes[b]}: {n}" for (a, b), n in mistakes[:5]],
    }
