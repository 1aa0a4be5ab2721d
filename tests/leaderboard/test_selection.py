"""`--methods`, `--datasets` and `--highlight`, and the ablation tables."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.stats import ttest_1samp

import leaderboard
from leaderboard.collect import load_boards, load_standings
from leaderboard.records import Cost, Epoch
from leaderboard.reports.ablation import board_ablations, overall_ablations
from leaderboard.reports.overall import main_table
from leaderboard.reports.paper_table import paper_table
from leaderboard.reports.plots import FIGURES
from leaderboard.reports.score_plots import OVERALL_FIGURES
from leaderboard.reports.tables import accuracy_table
from leaderboard.selection import select
from tests.leaderboard.making import right, save_row, save_tasks
from tests.making import poolbench

COUNTS = {"gru:units=auto": 19, "idea": 15, "idea:gate=false": 5, "idea:gate=false,norm=layer": 16, "mean": 8}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    save_tasks(results, a="a", b="b")
    for method, count in COUNTS.items():
        fields = {
            "machine": "theirs" if "idea" not in method else "mine",
            "model": {"parameters": 0 if method == "mean" else 10, "output_size": 4},
            "cost": [Cost(64, count, 1, 0)],
            "curve": [Epoch(1, 1.0, 50.0)],
            "stress": {"examples": 20, "intact": count, "reversed": 1, "shuffled": 1},
        }
        for task, extra in (("a", 0), ("b", 1)):
            save_row(results, task, method, right(count + extra), **fields)
    return results


def chosen(results, **choices):
    boards = load_boards(results)
    boards, [standings] = select(boards, load_standings(results, boards), **choices)
    return boards, standings


def names(table):
    return [row[0] for row in table.rows]


def test_methods_are_chosen_ordered_and_renamed_in_every_table(results):
    boards, standings = chosen(results, methods="mean, idea.py:gate=false,norm=layer as Ours, GRU as A GRU")
    for table in (accuracy_table(boards[0]), main_table(standings), paper_table(standings, "")):
        assert names(table) == ["mean", "Ours", "A GRU"] and (2, 1) in table.bold
        assert "leaves out 2 others" in table.notes[-1]
    assert [row[-1] for row in paper_table(standings, "").rows] == ["3", "2", "1"]


def test_datasets_are_chosen_ordered_and_renamed(results):
    assert paper_table(chosen(results, datasets="B as Second,a")[1], "").header[1:3] == ["Second", "a"]
    [board], standings = chosen(results, datasets=["b"])
    assert board.dataset == "b" and standings.ranked[0].score == 100 and "(1 of 2 tasks)" in standings.title


def test_the_main_table_says_which_learned_poolers_have_no_matched_size(results):
    table = paper_table(chosen(results, methods="gru,idea,mean")[1], "")
    assert names(table) == ["gru", "idea", "mean"] and table.caption.endswith("128 units, except idea.")


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"methods": "meen"}, "called 'meen'. Choose from: mean"),
        ({"methods": "mean=Average"}, "write 'NAME as NEW NAME'"),
        ({"methods": "mean as X,idea as X"}, "the same name"),
        ({"datasets": "c"}, "Choose from: a, b"),
        ({"highlight": "other"}, "called 'other'"),
    ],
)
def test_a_wrong_choice_names_its_cause(results, choices, message):
    with pytest.raises(leaderboard.ResultsError, match=message):
        leaderboard.report(results, **choices)


def test_the_highlighted_method_is_marked_in_every_figure_even_if_it_ran_on_another_machine(results):
    boards, standings = chosen(results, highlight="idea", methods="gru,mean,idea as Ours")
    figures = {name: draw(boards[0]) for name, draw in FIGURES.items() if name != "sweep"}
    assert figures.pop("confusion").get_suptitle().startswith("Ours on")
    for figure in [*figures.values(), *(draw(standings) for draw in OVERALL_FIGURES.values())]:
        [marked] = {text.get_text() for text in figure.findobj(Text) if text.get_fontweight() == "bold"}
        assert marked.endswith("Ours")


def test_variants_of_any_parameter_make_an_ablation_table_of_paired_differences(results):
    boards, standings = chosen(results)
    [on_a], [overall] = board_ablations(boards[0]), overall_ablations(standings)
    assert names(on_a) == names(overall) == ["idea", "idea:gate=false", "idea:gate=false,norm=layer"]
    assert [row[2] for row in on_a.rows] == ["–", "-50.00", "+5.00"]
    assert overall.rows[1][1:5] == ["-50.0", "-50.0", "27.50", "-50.00"]
    # Every example is its own group and the seeds agree, so this is the paired t interval.
    gaps = 100.0 * (right(5) - right(15))[0]
    expected = ttest_1samp(gaps, 0).confidence_interval()
    np.testing.assert_allclose(list(map(float, on_a.rows[1][3].split(" to "))), expected, atol=0.01)


def test_the_first_variant_in_methods_is_the_base_of_the_ablation(results):
    [table] = board_ablations(chosen(results, methods="idea:gate=false as Plain,idea as Gated")[0][0])
    assert [(row[0], row[2]) for row in table.rows] == [("Plain", "–"), ("Gated", "+50.00")]


def test_the_command_line_takes_all_three(results, tmp_path):
    options = "--methods", "idea as Ours,mean", "--datasets", "b as B", "--highlight", "idea"
    assert poolbench("report", results, *options, "--out", tmp_path).returncode == 0
    assert list(pd.read_csv(tmp_path / "overall.csv").method) == ["Ours", "mean"]
    assert r"\textbf{Ours}" in (tmp_path / "main-table.tex").read_text("utf-8")
    assert (tmp_path / "b-accuracy.pdf").exists() and not list(tmp_path.glob("a-*"))
