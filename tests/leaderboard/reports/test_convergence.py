"""A run that did not converge is marked wherever its row is shown."""

import re

import pandas as pd
import pytest

import leaderboard
from leaderboard.collect import load_boards, load_standings
from leaderboard.records import NEAR_CHANCE, STILL_IMPROVING, Epoch, Probe, Search
from leaderboard.reports.overall import main_table, verdict
from leaderboard.reports.plots import curves_figure
from leaderboard.reports.tables import further_tables, main_tables, overview_table, tuning_table
from leaderboard.reports.views import View, quoted_table
from tests.leaderboard.making import right, save_row, save_tasks
from tests.leaderboard.stats.test_standings import publish

CAUSE = "seed 0 near chance; seed 1 still improving"
SEARCH = Search(0.01, [Probe(rate, epochs, 50.0, 1.0) for rate, epochs in ((0.001, 2), (0.01, 2), (0.01, 4))], 1.0)
CURVE = [Epoch(epoch, 1.0, epoch, *[1.0, epoch / 2] * (epoch % 3 == 0)) for epoch in range(1, 59)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = tmp_path_factory.mktemp("suite") / "results"
    save_tasks(results, a="a", b="b")
    fields = {"search": SEARCH, "curve": CURVE, "stress": {"examples": 20, "intact": 10}}
    for task in "ab":
        save_row(results, task, "sound", right(18), **fields)
        save_row(results, task, "slow", right(4), **fields)
    save_row(results, "a", "slow", right(4, seeds=2), unconverged=STILL_IMPROVING, **fields)
    save_row(results, "a", "slow", right(4, seeds=1), unconverged=NEAR_CHANCE, **fields)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("leaderboard.reports.assemble.FIGURES", {})
        leaderboard.report(results, out=results.parent / "report", quiet=True)
    return results


def test_every_table_marks_the_row_and_says_which_seeds_and_why(results):
    first, _ = boards = load_boards(results)
    rows = [row for board in boards for row in board.rows]
    across = [
        overview_table(boards),
        main_table(load_standings(results, boards)[0]),
        View("By name", ["name"], ["dataset"]).table(rows),
        quoted_table("A paper", {name: ({"name": name}, "50") for name in ("slow", "sound")}, rows),
    ]
    for table in [*main_tables(first), *further_tables(first), *across]:
        assert [row[0] for row in table.rows if "†" in "".join(row)] == ["slow †"]
        assert CAUSE in table.notes[0] and "sound" not in table.notes[0]
    for table in across[:2]:  # Only the task with such a run is marked.
        assert [table.rows[1][table.header.index(task)][0] for task in "ab"] == ["†", "2"]


def test_a_task_on_which_every_run_converged_has_no_mark(results):
    board = load_boards(results)[1]
    assert not any("†" in table.as_text() for table in main_tables(board) + further_tables(board))


@pytest.mark.parametrize("name", ["summary.md", "summary.tex", "main-table.tex", "index.html"])
def test_every_format_has_the_mark_and_the_note(results, name):
    text = (results.parent / "report" / name).read_text("utf-8")
    assert re.search(r"slow (†|\$\^\\dagger\$)", text) and CAUSE in text


def test_every_csv_counts_the_seeds(results):
    for path in (results.parent / "report").glob("*.csv"):
        if len(table := pd.read_csv(path)):
            marked = table[table.unconverged_seeds > 0]
            assert set(zip(marked.method, marked.unconverged_seeds, strict=True)) == {("slow", 2)}
    assert pd.read_csv(results.parent / "report/overall.csv").unconverged.dropna().item() == f"a ({CAUSE})"


def test_a_win_over_an_unconverged_row_says_so(results):
    overall, on_a, on_b = leaderboard.compare(results, "sound")
    assert f"slow did not converge on a ({CAUSE})" in overall and f"slow did not converge ({CAUSE})" in on_a
    assert "converge" not in on_b
    [standings] = load_standings(results, load_boards(results))
    text = verdict(standings, standings.ranked[:1])
    assert "Beats (1): slow † (+70.0)" in text and text.endswith(f"slow on a ({CAUSE}).")


def test_the_table_of_settings_shows_the_searched_rate(results):
    assert tuning_table(load_boards(results)[1]).rows[0] == ["sound", "0.01", "2 from 0.001 to 0.01", "1.0"]


def test_curves_show_the_epochs_that_were_validated(results):
    _, validation, *_ = curves_figure(load_boards(results)[0]).axes[0].lines
    assert list(validation.get_xdata()) == list(range(3, 59, 3))


def test_a_published_row_keeps_its_mark_and_its_validation_curve(results, monkeypatch):
    publish(results, monkeypatch)
    row = load_boards(None, published=True)[0].rows[1]
    assert row.unconverged == CAUSE and row.first.curve[-1].epoch == 58
    assert sum(point.validation_accuracy is not None for point in row.first.curve) == 19
