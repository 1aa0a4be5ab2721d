"""The commands that report, compare, submit and verify results."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import benchmark
import leaderboard
from benchmark.cli.options import Published, Results, given

app = Typer()


@app.command()
def report(
    results: Annotated[Path | None, Argument(help="A folder of results or of submissions.")] = None,
    out: Annotated[Path | None, Option(help="Also write tables, figures and index.html here.")] = None,
    published: Published = False,
    methods: Annotated[str | None, Option(help="Only these, in this order: 'idea as Ours,gru,mean'.")] = None,
    datasets: Annotated[str | None, Option(help="Only these tasks or datasets, likewise.")] = None,
    highlight: Annotated[str | None, Option(help="Mark these methods in every table and figure.")] = None,
    bootstrap: Annotated[bool, Option(help="Read the predictions, for intervals, ties and confusions.")] = True,
) -> None:
    """Print accuracy and timing tables, and the overall table of a suite."""
    leaderboard.report(**given(locals()))


@app.command()
def compare(
    results: Results,
    method: Annotated[str, Argument(help="Yours.")],
    others: Annotated[list[str] | None, Argument(help="What to compare it with. Default: every other.")] = None,
    published: Published = False,
) -> None:
    """Say whether one method is better than another."""
    print("\n".join(leaderboard.compare(**given(locals()))))


@app.command()
def submit(
    results: Results,
    methods: Annotated[list[str] | None, Option("--method", "-m", help="Default: those that came from files.")] = None,
    name: Annotated[str | None, Option(help="The submission's folder. Default: the method's name.")] = None,
    out: Annotated[Path, Option(help="Where that folder goes.")] = Path("leaderboard/submissions"),
) -> None:
    """Pack a method's file, records and predictions for a pull request."""
    print(f"Wrote {benchmark.submit(**given(locals()))}. Commit that folder and open a pull request.")


@app.command()
def verify(
    submissions: Annotated[Path | None, Argument(help="A submission, or a folder of them. Default: ours.")] = None,
    rerun: Annotated[bool, Option("--rerun", help="Also repeat a seed. This runs the submitted code.")] = False,
    datasets: Annotated[list[Path] | None, Option("--dataset", help="A build to repeat it on.")] = None,
    mark: Annotated[bool, Option("--mark", help="List the repeated rows as verified, beside the submission.")] = False,
) -> None:
    """Recompute a submission's scores, and check its hashes, protocol, tuning budget and seeds."""
    benchmark.verify(**given(locals()))
