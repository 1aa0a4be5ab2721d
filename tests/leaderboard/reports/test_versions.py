"""Rows of two versions of the standard protocol never meet."""

import shutil

import pytest

import leaderboard
from leaderboard.collect import load_boards, load_standings
from leaderboard.reports.site.commands import rerun_commands
from tests.leaderboard.making import right, save_row, save_tasks

SECOND = {"protocol_settings": {"lr": 0.001, "batch_size": 8, "version": 2}}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    save_tasks(results, a="a", b="b")
    for task in "ab":
        save_row(results, task, "old", right(5))
        save_row(results, task, "both", right(6))
    save_row(results, "a", "both", right(16), **SECOND)
    save_row(results, "a", "new", right(15), **SECOND)
    return results


def test_each_version_has_its_own_standings(results):
    tables = load_standings(results, load_boards(results))
    assert [(table.title, {each.method: each.score for each in table.entrants}) for table in tables] == [
        ("toy suite version 1 (1 of 2 tasks), standard protocol version 2", {"both": 80, "new": 75}),
        ("toy suite version 1, standard protocol version 1", {"both": 30, "old": 25}),
    ]


def test_each_version_has_its_own_overview(results, tmp_path, monkeypatch):
    monkeypatch.setattr("leaderboard.reports.assemble.FIGURES", {})
    without_suite = shutil.copytree(results, tmp_path / "results", ignore=shutil.ignore_patterns("*.suite.json"))
    leaderboard.report(without_suite, out=tmp_path, quiet=True)
    text = (tmp_path / "summary.md").read_text("utf-8")
    _, second, first = text.split("mean ± std over seeds, standard protocol version ")
    assert second[0] == "2" and "| new" in second and "| old" not in second and first[0] == "1"


def test_compare_names_the_cause_and_the_remedy(results):
    remedy = "Run old again, or run new with --protocol standard:version=1"
    for pair in (("new", "old"), ("old", "new")):
        with pytest.raises(leaderboard.ResultsError, match=f"Versions train differently.*{remedy}"):
            leaderboard.compare(results, *pair)
    compared, refused = leaderboard.compare(results, "new")
    assert "75.00% against 80.00%" in compared and remedy in refused


@pytest.mark.parametrize(
    ("fields", "option"),
    [
        ({}, "standard:version=1"),
        ({"protocol": "standard:epochs=3"}, "standard:epochs=3,version=1"),
        ({"protocol": "paper"}, "paper"),
        (SECOND, "standard"),
    ],
)
def test_the_command_that_repeats_a_row_asks_for_its_version(tmp_path, fields, option):
    save_row(tmp_path, "a", "mean", right(5), **fields)
    [board] = load_boards(tmp_path)
    assert f" --protocol {option} " in rerun_commands(board, board.rows[0])[-2]


def test_the_command_for_a_published_row_asks_for_the_form_that_its_baseline_had():
    boards = load_boards(None, published=True, bootstrap=False)
    board = next(each for each in boards if each.key.version == 1 and each.dataset.startswith("Shapes"))
    commands = {row.method: rerun_commands(board, row)[-2] for row in board.rows}
    assert "--method transformer:positions=sinusoidal " in commands["transformer"]
    assert "--method gru " in commands["gru"]
