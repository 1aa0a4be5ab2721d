"""The whole pipeline on the built-in videos."""

from pathlib import Path
from typing import TYPE_CHECKING

from benchmark.runner import run
from datasets_builders.catalogue import build
from leaderboard import report

if TYPE_CHECKING:
    import pandas as pd

METHODS = ("mean", "linear-bof:codewords=64", "gru:units=64", "rebof:codewords=64")


def demo(out: str | Path = "poolbench-demo") -> "pd.DataFrame":
    """Render, build, run and report into `out`'s `dataset`, `results` and `report`. Returns the summary."""
    out = Path(out)
    build("shapes", out=out / "dataset")
    run(out / "dataset", METHODS, out=out / "results")
    return report(out / "results", out=out / "report")
