"""The record format, and statistics, tables, plots and the site as pure functions of records."""

from collections.abc import Sequence
from pathlib import Path

lazy import pandas as pd

from leaderboard.errors import ResultsError
lazy from leaderboard.collect import load_boards, load_standings
lazy from leaderboard.comparing import verdicts
lazy from leaderboard.reports.assemble import make_report
lazy from leaderboard.selection import select

__all__ = ["ResultsError", "compare", "report"]


def report(
    results: str | Path | None = None,
    *,
    out: str | Path | None = None,
    published: bool = False,
    methods: str | Sequence[str] = (),
    datasets: str | Sequence[str] = (),
    highlight: str | Sequence[str] = (),
    bootstrap: bool = True,
    quiet: bool = False,
) -> pd.DataFrame:
    """Print the tables of the records under `results` and return the summary.

    With `out`, also write the tables, the figures and `index.html` into that folder. `published` adds the
    leaderboard's rows for the same datasets, or without `results` gives the whole leaderboard. Without `bootstrap`
    no prediction is read, so there are no intervals, ties or confusions. Results of `bench` also get an overall table.

    `methods` and `datasets` choose and order the rows and columns, and " as " renames one. `highlight` marks methods
    in every table and figure.

        report("results", out="report", methods=["idea as Ours", "gru"], highlight="idea")
    """
    boards = load_boards(results, published, bootstrap)
    boards, overall = select(boards, load_standings(results, boards), methods, datasets, highlight)
    return make_report(boards, None if out is None else Path(out), quiet, overall=overall)


def compare(results: str | Path, method: str, others: Sequence[str] = (), *, published: bool = False) -> list[str]:
    """Say whether `method` is better than each of the `others` (by default, all), in one sentence for each dataset.

    For the results of a suite, the first sentences compare the overall scores.

        compare("results", "rebof", ["gru", "mean"])
    """
    boards = load_boards(results, published)
    return verdicts(boards, load_standings(results, boards), method, [others] if isinstance(others, str) else others)
