"""Tables, comparisons and the site."""

import csv
import shlex
import shutil
import subprocess
from html.parser import HTMLParser

import msgspec
import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.metrics import confusion_matrix

import leaderboard
from leaderboard.collect import load_boards
from leaderboard.records import RECORD_PATTERN, Record, read, save
from leaderboard.reports.markup import Table, latex_document
from leaderboard.reports.site.commands import rerun_commands
from leaderboard.reports.tables import overview_table
from tests.leaderboard.making import right, save_row
from tests.making import poolbench, write

NAMES = [
    "=SUM(A1)",
    "<img src=x onerror=alert(1)></script>",
    r"50% a_b & #1 {x} \input{y} ~^$z$",
    "[x](y) *b* | `c`",
    "naïve 池 ą",
]


def records_of(results, method):
    return [record for path in sorted(results.rglob(RECORD_PATTERN)) if (record := read(path, Record)).method == method]


def copy(records, folder, **changes):
    for record in records:
        save(msgspec.structs.replace(record, **changes), folder)


@pytest.fixture(scope="module")
def report(results, tmp_path_factory):
    """With methods whose names are markup."""
    folder = shutil.copytree(results, tmp_path_factory.mktemp("odd") / "results")
    for name in NAMES:
        copy(records_of(results, "max"), folder, method=name)
    leaderboard.report(folder, out=folder.parent / "report", quiet=True)
    return folder.parent / "report"


def test_folds_are_pooled_within_a_seed(results, tmp_path):
    counts = {0: [(1, 1), (1, 9)], 1: [(0, 1), (6, 9)], 2: [(1, 1)]}
    for seed, folds in counts.items():
        for fold, (correct, examples) in enumerate(folds):
            changes = {"fold": f"f{fold}", "fold_count": 2, "metrics": {"correct": correct, "examples": examples}}
            copy(records_of(results, "mean")[:1], tmp_path, seed=seed, **changes)
    [row] = leaderboard.report(tmp_path).itertuples()
    assert (row.runs, row.unfinished_seeds, row.accuracy_mean) == (4, 1, 40) and row.accuracy_std == pytest.approx(
        800**0.5
    )


def test_protocols_are_never_ranked_together_and_one_seed_has_no_std(results, tmp_path):
    copy(records_of(results, "mean"), tmp_path)
    copy(records_of(results, "mean")[:1], tmp_path, protocol="paper")
    leaderboard.report(tmp_path, out=tmp_path / "report", bootstrap=False)
    rows = list(csv.DictReader((tmp_path / "report/summary.csv").read_text("utf-8").splitlines()))
    assert [(row["runs"], row["accuracy_std"] == "") for row in rows] == [("1", True), ("3", False)]


@pytest.fixture
def summary(report):
    return pd.read_csv(report / "summary.csv").set_index("method")


def test_methods_that_see_order_tie_ahead_of_those_that_do_not(summary):
    groups = summary.tie_group
    assert 1 == groups["ends"] == groups["segments"] < groups["mean"] == groups["max"]


def test_the_mean_gets_the_order_right_half_the_time(summary):
    assert summary.order_accuracy_mean["mean"] == 50


def test_the_time_to_fit_is_a_multiple_of_the_means(summary):
    assert list(summary.fit_ratio) == pytest.approx(list(summary.fit_seconds / summary.fit_seconds["mean"]))


def test_an_interval_holds_its_mean(summary):
    assert (summary.accuracy_low <= summary.accuracy_mean).all() and (
        summary.accuracy_mean <= summary.accuracy_high
    ).all()


def test_confusions_and_class_accuracies_are_scikit_learns(results, report):
    [board], predicted = load_boards(results), np.ravel([r.top_classes() for r in records_of(results, "mean")])
    expected, classes = confusion_matrix(board.examples.folds["default"].label * 3, predicted), board.examples.classes
    found = (
        pd.read_csv(report / "confusion.csv")
        .query("method == 'mean'")
        .pivot(index="true", columns="predicted", values="count")
    )
    np.testing.assert_array_equal(found.reindex(index=classes, columns=classes).fillna(0), expected)
    by_class = pd.read_csv(report / "per-class.csv").query("method == 'mean'").accuracy
    np.testing.assert_allclose(by_class, 100 * expected.diagonal() / expected.sum(1))


def test_each_figure_is_written_as_pdf_and_png(report):
    figures = {"accuracy", "confusion", "cost", "learning-curves", "stress", "sweep"}
    assert {path.stem for path in report.glob("*.pdf")} == {path.stem for path in report.glob("*.png")} == figures


def test_compare_answers_in_a_sentence(results):
    [better], [tie] = (leaderboard.compare(results, "some/folder/ends.py", name) for name in ("Mean", "segments"))
    assert "ends is better than mean" in better and "ends cannot be told apart from segments:" in tie
    assert "mean is worse than ends" in " ".join(leaderboard.compare(results, "mean")) and "could detect" in tie


def test_compare_names_the_nearest_method_to_a_misspelt_one(results):
    with pytest.raises(leaderboard.ResultsError, match="Choose from: mean"):
        leaderboard.compare(results, "ends", ["meen"])


class Text(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.pieces = []
        self.feed(html)

    def handle_data(self, data):
        self.pieces.append(data)


def test_names_stay_text_in_html_markdown_and_spreadsheets(report):
    markdown = MarkdownIt().enable("table").render((report / "summary.md").read_text("utf-8"))
    for html in (markdown, (report / "index.html").read_text("utf-8")):
        assert set(NAMES) <= set(Text(html).pieces) and "<img src=x" not in html
    for path in report.glob("*.csv"):
        assert set(pd.read_csv(path).method) >= {"'=SUM(A1)", *NAMES[1:]}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles_alone_and_inside_a_paper_with_its_bibliography(report, tmp_path):
    for name in ("summary.tex", "references.bib"):
        shutil.copy(report / name, tmp_path)
    body = r"\input{summary}After.\nocite{*}\bibliographystyle{plain}\bibliography{references}"
    write(
        tmp_path / "paper.tex",
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}" + body + r"\end{document}",
    )
    latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode"]
    for command in ([*latex, "summary"], [*latex, "paper"], ["bibtex", "paper"], [*latex, "paper"]):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace", check=False)
        assert done.returncode == 0 and "Overfull \\hbox" not in done.stdout * (command[-1] == "summary"), done.stdout
    assert (
        "Laptev" in (cited := (tmp_path / "paper.bbl").read_text()) and r"100\%" in cited and "Krestenitis" not in cited
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_wide_latex_table_stays_on_the_page(tmp_path):
    write(tmp_path / "wide.tex", latex_document([("", [Table("Wide", ["Descriptors (s)"] * 20, [["1.00"] * 20])])]))
    printed = subprocess.check_output(["pdflatex", "-interaction=nonstopmode", "wide"], cwd=tmp_path, errors="replace")
    assert "Overfull" not in printed


def test_running_on_one_more_dataset_does_not_lift_a_weak_method(tmp_path):
    for dataset, counts in {"a": (9, 8, 7), "b": (9, 8, 7), "c": (None, None, 20)}.items():
        for method, count in zip(("strong", "fair", "weak"), counts, strict=True):
            if count:
                save_row(tmp_path, dataset, method, right(count))
    assert [row[0] for row in overview_table(load_boards(tmp_path)).rows] == ["strong", "fair", "weak"]


def test_the_rerun_commands_give_the_same_row(results, clips, tmp_path):
    shutil.copytree(clips.parent / "toy", tmp_path / "toy")
    for file in (tmp_path / "toy/labels.csv", *results.parent.glob("*.py")):
        shutil.copy(file, tmp_path)
    [board] = load_boards(results)
    [row] = [row for row in board.rows if row.method == "ends"]
    for command in rerun_commands(board, row):
        assert poolbench(*shlex.split(command)[1:], cwd=tmp_path).returncode == 0
    [again] = load_boards(tmp_path / "results")[0].rows
    assert [record.top_predictions() for record in again.counted] == [
        record.top_predictions() for record in row.counted
    ]


def test_a_report_replaces_only_its_own_files(results, tmp_path):
    write(tmp_path / "summary.csv", "mine")
    with pytest.raises(leaderboard.ResultsError, match=r"summary\.csv"):
        leaderboard.report(results, out=tmp_path, bootstrap=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
