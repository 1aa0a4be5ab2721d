"""From rows to boards. A board is one table: the rows that may be ranked against each other."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from leaderboard.labels import Label
from leaderboard.records import Examples, Record
from leaderboard.stats.comparability import BoardKey, Comparability
from leaderboard.stats.ranking import Ranking
from leaderboard.stats.rows import Row


@dataclass
class Board:
    """Rows that share a fingerprint, a protocol version, and features up to rounding. The best row comes first."""

    key: BoardKey
    rows: list[Row]
    examples: Examples | None = None
    ranking: Ranking | None = None
    qualifier: str = ""
    """Tells the dataset from others of the same name."""
    shows_version: bool = False
    shown_as: str = ""
    """The name that a report's `--datasets` gives the dataset."""
    omitted: int = 0
    """The number of rows that a report's `--methods` leaves out."""

    @property
    def first(self) -> Record:
        return self.rows[0].first

    @property
    def title(self) -> str:
        return f"{self.dataset}, {self.protocol}"

    @property
    def protocol(self) -> str:
        return f"{self.key.protocol} protocol" + f" version {self.key.version}" * self.shows_version

    @property
    def protocol_name(self) -> str:
        """The protocol without its settings."""
        return Label.parse(self.key.protocol).name

    @property
    def dataset(self) -> str:
        return (self.shown_as or self.first.dataset) + self.qualifier

    @property
    def scored(self) -> list[Row]:
        return [row for row in self.rows if row.seeds]

    @property
    def has_published_rows(self) -> bool:
        return any(row.status for row in self.rows)


def make_boards(rows: Sequence[Row], examples: Mapping[str, Examples], bootstrap: bool = True) -> list[Board]:
    """Sort rows into boards. `examples` holds each fingerprint's test examples, which the intervals need."""
    comparability, grouped = Comparability(row.first for row in rows), defaultdict(list)
    for row in rows:
        grouped[comparability.key(row.first)].append(row)
    boards = []
    for key, members in grouped.items():
        ranked = sorted(_distinct(members), key=lambda row: (-row.accuracy if row.seeds else 1, row.method))
        boards.append(board := Board(key, ranked, examples.get(key.fingerprint)))
        yardsticks = {row.setup: row.values["fit_seconds"] for row in members[::-1] if row.method == "mean"}
        for row in ranked:
            row.values["fit_ratio"] = row.values["fit_seconds"] / yardsticks.get(row.setup, math.nan)
            if board.examples:
                row.values["parameters"] = row.total_parameters(len(board.examples.classes))
        if bootstrap and board.examples and board.scored:
            board.ranking = Ranking(board.scored, board.examples)
    for board in boards:
        _qualify(board, boards)
    return sorted(boards, key=lambda board: (board.dataset, board.key.protocol, -board.key.version, board.key))


def _distinct(rows: Sequence[Row]) -> list[Row]:
    """Of two rows for one method, keep the earlier: a user's own row comes before a published one.

    Files with different code are different methods, even under one name. The later row then gets a qualifier.
    """
    kept: dict[tuple[str, str], Row] = {}
    for row in rows:
        kept.setdefault((row.first.method, row.first.code_hash if row.is_from_file else ""), row)
    names = set()
    for row in kept.values():
        row.qualifier = f" ({row.entry or row.first.code_hash[:6]})" if row.first.method in names else ""
        row.values["method"] = row.method
        names.add(row.first.method)
    return list(kept.values())


def _qualify(board: Board, boards: Sequence[Board]) -> None:
    """Add to a board's title whatever tells it from the others."""
    own, key = board.first, board.key
    namesakes = {other.key.fingerprint: other.first.extractor for other in boards if other.first.dataset == own.dataset}
    if len(namesakes) > 1:
        is_enough = len(set(namesakes.values())) == len(namesakes) and own.extractor
        board.qualifier = f" [{own.extractor if is_enough else own.fingerprint[:6]}]"
    if any(other.key.fingerprint == key.fingerprint and other.key.features != key.features for other in boards):
        board.qualifier += f" [features {key.features[:6]}]"
    # The standard protocol has several versions, even where a report holds only one of them.
    board.shows_version = board.protocol_name == "standard" or any(
        other.key.version != key.version for other in boards if other.key.protocol == key.protocol
    )


def by_version(boards: Iterable[Board]) -> list[list[Board]]:
    """Group boards by their protocol's name and version, with the newest version first."""
    groups = defaultdict(list)
    for board in boards:
        groups[-board.key.version, board.protocol_name].append(board)
    return [groups[key] for key in sorted(groups)]


def summary_frame(boards: Iterable[Board]) -> pd.DataFrame:
    """Return the lines of summary.csv, one for each row of each board."""
    lines = []
    for board, row in ((each, row) for each in boards for row in each.rows):
        lines.append(
            row.values
            | {"status": row.status, "protocol_version": board.key.version, "features": board.key.features[:12]}
        )
        if row.seeds and board.ranking and board.ranking.has_intervals:
            low, high = board.ranking.interval(row)
            lines[-1] |= {"accuracy_low": low, "accuracy_high": high, "tie_group": board.ranking.tie_groups[row]}
    return pd.DataFrame(lines)
