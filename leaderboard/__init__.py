"""The record format, and tables, plots and the site as pure functions of records."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


class ResultsError(Exception):
    """Names a cause and its remedy. The command line prints it without a traceback."""


def report(results: str | Path, *, out: str | Path | None = None, quiet: bool = False) -> "pd.DataFrame":
    """Print the tables of the records under `results` and return the summary.

    With `out`, also write the tables, the figures and `index.html` into that folder.
    """
    from leaderboard.reporting import make_report

    return make_report(Path(results), None if out is None else Path(out), quiet)
