"""The settings that each protocol chooses."""

import msgspec
import pytest

import benchmark
from benchmark.protocols.protocol import definitions, parse_protocol
from benchmark.runs.saved_models import load_model
from datasets_builders import build, join
from leaderboard.collect import load_boards
from leaderboard.reports.paper_text import protocol_paragraph
from tests import making

pytestmark = pytest.mark.usefixtures("in_process")


def test_the_paper_protocol_is_the_papers():
    def recipe(method, kind="sequences", builder="ucf101", is_joined=False):
        found = parse_protocol("paper").recipe(method, False, kind, builder, is_joined)
        assert not found.standardise and not found.label_smoothing
        return found.lr, found.batch_size, found.epochs, found.until_fitted

    assert recipe("rebof") == recipe("mean", is_joined=True) == (1e-5, 32, 50, False)
    assert recipe("rebof", is_joined=True) == (1e-5, 32, 200, True)
    assert recipe("gru", builder="utkinect")[2] == 800 and recipe("rebof", "images") == (1e-3, 128, 100, False)


@pytest.mark.parametrize(
    ("spec", "examples", "expected"),
    [
        ("standard", 999, (16, 600, 300)),
        ("standard", 1000, (64, 200, 100)),
        ("standard:batch_size=32", 999, (32, 600, 300)),
        ("standard:patience_updates=50", 999, (16, 50, 100)),
        ("standard:patience_updates=900", 999, (16, 900, 300)),
        ("standard:epochs=5", 999, (64, 200, 0)),
        ("standard:version=1", 999, (64, 200, 0)),
    ],
)
def test_a_small_training_set_gets_small_batches_and_more_of_them(spec, examples, expected):
    recipe = parse_protocol(spec).recipe("gru", False, "sequences", "folder", False, examples)
    assert (recipe.batch_size, recipe.patience_updates, recipe.probe_updates) == expected


def test_a_submission_on_a_small_dataset_is_trained_and_verified_with_its_settings(clips, tmp_path):
    records = benchmark.run(clips, "mean", protocol="standard:lr=0.01,patience_updates=10", out=tmp_path / "results")
    [submission] = benchmark.verify(benchmark.submit(tmp_path / "results", out=tmp_path))
    assert records[0].recipe.batch_size == 16 and submission.claims.scores[0].seeds == 3
    assert "batch size 16" in protocol_paragraph(load_boards(tmp_path / "results")[0])


def test_the_paper_protocol_stops_once_training_is_fitted(tmp_path):
    build("folder", **making.feature_folder(tmp_path / "raw", "ab", noise=0.1), frames=4, out=tmp_path / "clips")
    join(tmp_path / "clips", out=tmp_path / "ds")
    [record] = benchmark.run(tmp_path / "ds", "segments", seeds=1, protocol="paper:lr=0.01", out=tmp_path / "results")
    assert [epoch.train_accuracy >= 99.9 for epoch in record.curve] == [False] * (len(record.curve) - 1) + [True]


def test_a_new_setting_with_a_default_leaves_stored_records_valid(clips, tmp_path, capsys):
    for record in benchmark.run(clips, "mean", epochs=1, out=tmp_path / "results"):
        path = record.path(tmp_path / "results")
        # As if the record were older than this setting.
        record.protocol_settings = {
            name: value for name, value in record.protocol_settings.items() if name != "dropout"
        }
        path.write_bytes(msgspec.json.encode(record))
    benchmark.run(clips, "mean", epochs=1, seeds=4, out=tmp_path / "results")
    assert "1 runs to do, 3 finished" in capsys.readouterr().err
    assert benchmark.verify(benchmark.submit(tmp_path / "results", out=tmp_path))[0].claims.scores[0].seeds == 4


def test_a_protocols_settings_reach_the_model_and_the_report(clips, tmp_path, monkeypatch):
    monkeypatch.setitem(definitions()["standard"].cases[-1].settings, "hidden_units", 7)
    [record] = benchmark.run(clips, "attention:hidden=3", seeds=1, epochs=1, save=True, out=tmp_path)
    [board], (_, parts) = load_boards(tmp_path), load_model(record.beside(tmp_path, ".safetensors"))
    weights = sum(value.numel() for name, value in parts["model"].items() if not name.startswith("scaling."))
    assert board.rows[0].values["parameters"] == weights == 27 + 63 + 32
    assert "7 ReLU units" in protocol_paragraph(board)
