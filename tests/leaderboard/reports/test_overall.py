"""A suite's main table and verdict, and the mark of a control."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

import leaderboard
from leaderboard.collect import load_boards, load_standings
from leaderboard.reports.overall import verdict
from leaderboard.reports.score_plots import accuracy_figure
from tests.leaderboard.making import right, save_row, save_tasks
from tests.making import write

COUNTS = {"top": (20, 19), "my_idea": (10, 11), "twin": (11, 9), "shortcut": (0, 1), "partial": (None, 20)}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    save_tasks(folder / "results", task_1="a", task_2="b")
    for method, counts in COUNTS.items():
        for task, count in zip(("task_1", "task_2"), counts, strict=True):
            if count is not None:
                save_row(folder / "results", task, method, right(count), is_control=method == "shortcut")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("leaderboard.reports.assemble.FIGURES", {})
        leaderboard.report(folder / "results", out=folder / "report", quiet=True)
    return folder


def test_overall_csv_starts_with_its_documented_columns(folder):
    columns = list(pd.read_csv(folder / "report/overall.csv"))
    assert columns[:6] == ["method", "score", "score_low", "score_high", "mean_rank", "tasks"]


def test_the_best_of_each_column_is_bold(folder):
    text = (folder / "report/main-table.tex").read_text("utf-8")
    assert r"top & \textbf{100.0} & 95.0 & \textbf{97.5} &" in text and r"partial & -- & \textbf{100.0} & -- &" in text
    assert text.count(r"\textbf") == 3


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_main_table_compiles_alone_and_a_paper_can_refer_to_it(folder, tmp_path):
    shutil.copy(folder / "report/main-table.tex", tmp_path)
    body = r"\begin{document}\input{main-table}See Table~\ref{tab:poolbench}.\end{document}"
    write(tmp_path / "paper.tex", r"\documentclass{article}\usepackage{booktabs,graphicx}" + body)
    for name in ("main-table", "paper", "paper"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        printed = subprocess.check_output(command, cwd=tmp_path, errors="replace")
    assert "undefined" not in printed and "Overfull" not in printed


def test_the_verdict_says_whom_a_method_beats_ties_with_and_loses_to(folder):
    [standings] = load_standings(folder / "results", load_boards(folder / "results"))
    _, score, *outcomes = verdict(standings, [standings.ranked[1]]).splitlines()
    assert score.startswith("my_idea scores 52.5 (95% interval ") and "ranks 2 of 4 methods" in score
    assert outcomes == [
        "  Beats (1): shortcut (control) (+50.0)",
        "  Ties with (1): twin (+2.5)",
        "  Loses to (1): top (-45.0)",
    ]


@pytest.mark.parametrize("name", ["summary.md", "summary.tex", "main-table.tex", "index.html"])
def test_a_control_is_marked_in_every_table(folder, name):
    rows = re.findall(r"(?:^\| |^|>)(shortcut[^|&<]*)", (folder / "report" / name).read_text("utf-8"), re.M)
    assert {row.strip() for row in rows} == {"shortcut (control)"}


def test_a_control_is_marked_in_every_csv(folder):
    for path in (folder / "report").glob("*.csv"):
        table = pd.read_csv(path)
        assert set(table[table.is_control].method) == {"shortcut"}


def test_a_control_is_marked_in_figures(folder):
    axes = accuracy_figure(load_boards(folder / "results")[0]).axes[0]
    assert axes.get_yticklabels()[-1].get_text() == "shortcut (control)"


def test_no_caption_claims_a_smallest_detectable_gain(folder):
    for name in ("summary.md", "summary.tex", "index.html"):
        assert not re.search("smallest|detect", (folder / "report" / name).read_text("utf-8"))
