"""Encoders inside the harness, the paper's classifier, and experiments."""

import numpy as np
import pytest
import torch

import benchmark
from baselines import codebooks
from benchmark import videos
from benchmark.experiment_files import built_in, read_experiment
from benchmark.experiment_report import read_views
from benchmark.registry import resolve_all
from benchmark.shallow import scaled_conjugate_gradient, small_networks
from datasets_builders import UserError, build
from datasets_builders.catalogue import BUILDERS
from tests import making

pytestmark = pytest.mark.usefixtures("in_process")


def test_paper_protocol_repeats_a_hundred_times_and_shares_codebooks(descriptors, tmp_path, fresh_cache, monkeypatch):
    fitted, lloyd = [], codebooks.lloyd
    monkeypatch.setattr("benchmark.worker.require_promises", lambda *arguments: None)
    monkeypatch.setattr(codebooks, "lloyd", lambda chunks, *a, **k: fitted.append(1) or lloyd(chunks, *a, **k))
    records = benchmark.run(
        descriptors, ["bovw:words=4", "fv:words=4", "sst-fv:words=4"], protocol="paper", out=tmp_path
    )
    assert len(records) == 600 and np.mean([record.metrics["accuracy"] for record in records[:200]]) > 90
    assert len(fitted) == 4  # Two folds, each with all videos and with the salient ones.
    assert set(records[-1].seconds) == {"descriptors", "saliency", "pca", "codebook", "encoding", "classifier"}
    assert "saliency" not in records[0].seconds and min(record.seconds["pca"] for record in records) > 0


def test_results_do_not_depend_on_what_fits_in_memory(descriptors, tmp_path, monkeypatch):
    found = []
    for budget in (videos.MEMORY_BUDGET, 0):
        monkeypatch.setenv("POOLBENCH_CACHE", str(tmp_path / f"cache{budget}"))
        monkeypatch.setattr(videos, "MEMORY_BUDGET", budget)
        monkeypatch.setattr(videos, "_memory", videos._Memory())
        settings = {"protocol": "paper:classifier=svm", "seeds": 1, "out": tmp_path / str(budget)}
        records = benchmark.run(descriptors, "sst-fv:words=4,select=descriptors", **settings)
        found.append([record.top_predictions() for record in records])
    assert found[0] == found[1] and videos._memory.size == 0 and records[0].metrics["accuracy"] == 100


def test_under_standard_the_codebook_sees_no_validation_group(clips, tmp_path):
    seen = []

    class Counting:
        def fit(self, videos):
            seen.append(len(videos))

        def encode(self, video):
            return next(video.descriptors()).new_ones(2)

    for epochs in (None, 1):
        benchmark.run(clips, Counting, seeds=1, epochs=epochs, out=tmp_path)
    assert [count for count in seen if count > 10] == [48, 64]  # Two of the eight training subjects are held out.


def test_a_saved_encoder_predicts_from_a_video(descriptors, tmp_path):
    settings = {"seeds": 1, "epochs": 10, "save": True, "out": tmp_path}
    record = benchmark.run(descriptors, "st-vlad:words=4,regions=2", **settings)[0]
    paths = [descriptors.parent / f"videos/{name}/3.avi" for name in ("across", "down")]
    found = benchmark.predict(record.beside(tmp_path, ".safetensors"), paths, top=1)
    assert [best for [(best, _)] in found.values()] == ["across", "down"] and record.stress["intact"] == record.metrics[
        "correct"
    ]
    with pytest.raises(UserError, match="holds 2 models"):
        benchmark.predict(tmp_path, paths)
    with pytest.raises(UserError, match="pools sequences"):
        benchmark.run(descriptors, "gru", out=tmp_path)


def test_conjugate_gradients_solve_a_quadratic():
    torch.manual_seed(0)
    root, targets = torch.randn(6, 6, dtype=torch.float64), torch.randn(3, 6, dtype=torch.float64)
    matrix = root @ root.T + torch.eye(6)

    def objective(weights):
        return ((0.5 * weights @ matrix - targets) * weights).sum(1), weights @ matrix - targets

    steps = scaled_conjugate_gradient(objective, torch.zeros_like(targets))
    seventh = [next(steps)[0] for _ in range(7)][-1]
    torch.testing.assert_close(seventh, torch.linalg.solve(matrix, targets.T).T, atol=1e-5, rtol=0)


@pytest.mark.parametrize("width", [10, 200])
def test_networks_in_one_batch_are_as_if_trained_alone(width):
    torch.manual_seed(0)
    labels = torch.arange(90) % 3
    vectors, held = torch.randn(90, width) + 3 * torch.randn(3, width)[labels], torch.rand(4, 60) < 0.2
    together = small_networks(vectors[:60], labels[:60], held, vectors[60:], 3, [5, 6, 7, 8])
    alone = small_networks(vectors[:60], labels[:60], held[2:3], vectors[60:], 3, [7])
    torch.testing.assert_close(alone[0], together[2], atol=1e-2, rtol=1e-2)
    assert (together.argmax(2) == labels[60:]).float().mean() > 0.9 and not torch.allclose(together[0], together[1])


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
    assert (tmp_path / "out/report/top-predictions-1.pdf").exists()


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
    assert len(list((tmp_path / "out/report").glob("view-*.png"))) == 3
    with pytest.raises(UserError, match=r"mine\.toml.*methds"):
        benchmark.reproduce(making.write(experiment, text.replace("methods", "methds")))


def test_the_built_in_dataset_has_its_pinned_fingerprint(tmp_path):
    assert build("shapes", out=tmp_path / "ds").fingerprint[:12] == "5d1aa71c7c64"
