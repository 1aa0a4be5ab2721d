"""The built-in experiments and a user's own."""

import pytest

import benchmark
from benchmark.methods.registry import resolve_all
from benchmark.workflows.experiment import built_in, read_experiment
from benchmark.workflows.report import read_views
from datasets_builders import UserError
from datasets_builders.catalogue import BUILDERS
from tests import making

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize("name", built_in())
def test_an_experiment_is_valid_and_says_what_it_needs(name):
    plan = read_experiment(built_in()[name])
    read_views(plan, built_in()[name])
    for data in plan.datasets.values():
        assert data.builder in BUILDERS and resolve_all(data.methods or plan.methods)
    with pytest.raises(UserError, match=r"(?s) needs .*Give --source"):
        benchmark.reproduce(name)


def test_every_table_and_figure_has_an_experiment():
    wanted = [f"rebof-table{n}" for n in range(1, 6)] + [f"rebof-figure{n}" for n in range(3, 8)]
    assert built_in().keys() >= {*wanted, *(f"sst-table{n}" for n in range(1, 5))}


def test_reproduce_estimates_first_and_marks_what_is_quoted(tmp_path, capsys):
    settings = {
        "source": making.idx_folder(tmp_path / "raw"),
        "epochs": 1,
        "precision": "float32",
        "out": tmp_path / "out",
    }
    assert benchmark.reproduce("rebof-figure7", estimate=True, **settings) is None
    assert "takes roughly" in capsys.readouterr().err and not (tmp_path / "out").exists()
    assert len(benchmark.reproduce("rebof-figure7", **settings)) == 3
    printed = capsys.readouterr().out
    assert "on MNIST subset, paper:epochs=1 protocol" in printed and "Quoted" in printed and "99.46" in printed
    assert (tmp_path / "out/report/mnist-top-predictions.pdf").exists()


def test_an_experiment_can_join_one_of_its_datasets(lab, clips):
    summary = benchmark.reproduce(
        making.write(lab / "lab.toml", 'methods = ["mean"]\n' + (lab / "lab.toml").read_text()),
        dataset={"clips": clips},
        seeds=1,
        epochs=1,
    )
    assert summary.order_accuracy_mean.notna().sum() == 1 and len(summary) == 2


def test_a_users_experiment_takes_its_views_from_the_grid(descriptors, tmp_path, capsys):
    text = 'title = "Mine"\nbased_on = "sst-table2"\nextractors = ["hog", "hmg"]\nseeds = 2\n'
    text += 'methods = ["vlad:words=2,4", "sst-vlad:words=2,4"]\n'
    settings = {"builder": "folder", "folds": 2, "extractor_options": "rate=1,cell_frames=2", "workers": 1}
    experiment = making.write(tmp_path / "mine.toml", text)
    summary = benchmark.reproduce(experiment, source=descriptors.parent / "videos", out=tmp_path / "out", **settings)
    lines = capsys.readouterr().out.splitlines()
    [quoted] = [line.split() for line in lines if line.startswith("sst-vlad:motion=td")]
    assert quoted[1:] == [f"{summary[summary.method.str.startswith('sst')].accuracy_mean.mean():.2f}", "90.00"]
    cell = summary[(summary.method == "vlad:words=2") & summary.dataset.str.contains("hog")].accuracy_mean.item()
    assert next(line.split() for line in lines if line.startswith("hog 2"))[2] == f"{cell:.2f}"
    assert len(list((tmp_path / "out/report").glob("*-view-*.png"))) == 3
    with pytest.raises(UserError, match=r"mine\.toml.*methds"):
        benchmark.reproduce(making.write(experiment, text.replace("methods", "methds")))
