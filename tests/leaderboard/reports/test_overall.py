"""A suite's main table and verdict, and the mark of a control."""

import re
import shutil
import subprocess

import pandas as pd
import pytest

import leaderboard
from benchmark.methods.registry import GROUP, resolve
from datasets_builders.common.plugins import registered
from leaderboard.collect import load_boards, load_standings
from leaderboard.reports.markup import latex_document
from leaderboard.reports.overall import verdict
from leaderboard.reports.paper_table import FAMILIES, paper_table
from leaderboard.reports.score_plots import accuracy_figure
from leaderboard.reports.tables import group_notes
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


def test_the_best_of_each_column_is_bold_and_its_ties_are_underlined(folder):
    text = (folder / "report/main-table.tex").read_text("utf-8").replace(r"$\pm$0.0", "")
    assert r"top & \textbf{100.0} & \underline{95.0} & \textbf{97.5} & 1 \\" in text
    assert r"partial & -- & \textbf{100.0} & -- & -- \\" in text
    assert (text.count(r"\textbf"), text.count(r"\underline")) == (3, 1)


def test_every_baseline_has_a_family():
    listed = [name for members in FAMILIES.values() for name in members]
    methods = [resolve(name)[0] for name in registered(GROUP)]
    assert sorted(listed) == sorted(method.name for method in methods if not method.is_control)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_whole_field_fits_one_page_of_a_two_column_paper(tmp_path):
    tasks = "pairs", "buried", "apart", "utd-skeleton", "auslan", "pendigits"
    save_tasks(tmp_path, **dict.fromkeys(tasks, "source"))
    for place, name in enumerate(registered(GROUP)):
        for task in tasks:
            save_row(tmp_path, task, name, right(1 + place % 19), family=resolve(name)[0].family)
    [standings] = load_standings(tmp_path, load_boards(tmp_path))
    write(tmp_path / "main-table.tex", text := latex_document([("", [paper_table(standings, "tab:poolbench")])]))
    assert re.findall(r"\\emph\{(.*?)\}", text) == list(FAMILIES)
    opening = r"\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx}"
    write(
        tmp_path / "paper.tex", opening + r"\begin{document}\input{main-table}Table~\ref{tab:poolbench}\end{document}"
    )
    for name in ("main-table", "paper", "paper"):
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        printed = subprocess.check_output(command, cwd=tmp_path, errors="replace")
    assert not re.search("undefined|Overfull|too large", printed)


def test_compare_starts_with_the_overall_scores(folder):
    overall, first, second = leaderboard.compare(folder / "results", "top", ["my_idea"])
    assert overall.startswith("On the toy suite") and "top is better than my_idea: 97.50% against 52.50%" in overall
    assert "+50.00 points" in first and "+40.00 points" in second


def test_each_table_has_a_file_and_a_label_that_name_its_task(folder):
    labels = {
        path.name: re.findall(r"\\label\{(.*?)\}", path.read_text("utf-8"))
        for path in (folder / "report").glob("*-table.tex")
    }
    assert labels["task-1-accuracy-table.tex"] == ["tab:task-1-accuracy"] and "task-2-timing-table.tex" in labels
    assert labels["main-table.tex"] == ["tab:poolbench"] and len(set(map(tuple, labels.values()))) == len(labels)
    assert {path.stem for path in (folder / "report").glob("*.pdf")} == {"overall", "overall-cost"}


def test_groups_that_are_out_of_order_are_explained():
    assert group_notes([1, 2, 3, 2]) and not group_notes([1, 1, 2, 3])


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
