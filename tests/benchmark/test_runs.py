"""Training, protocols, tuning and fairness, with jobs done in this process."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import benchmark
import leaderboard
from benchmark import training
from benchmark.environment import arithmetic
from benchmark.folds import as_sequences, split_validation
from benchmark.model import Model
from benchmark.protocols import Recipe, parse_protocol
from benchmark.registry import resolve
from benchmark.sequences import Steps, measure_moments
from benchmark.stress import CHANGES
from datasets_builders import UserError, build, join
from datasets_builders.reading import BuiltDataset
from tests import making

pytestmark = pytest.mark.usefixtures("in_process")
CPU = torch.device("cpu")


def outcome(record):
    return record.curve, record.top_predictions(), record.stress


def accuracies(records):
    return {record.method: record.metrics["accuracy"] for record in records}


def test_only_methods_that_see_order_get_past_half_on_joins(joins, tmp_path):
    records = benchmark.run(
        joins, ["mean", "bovw:words=4", "gru:units=32", "rebof:codewords=32"], seeds=1, out=tmp_path
    )
    mean, bovw, gru, rebof = accuracies(records).values()
    assert 45 <= mean <= 50 and 40 <= bovw <= 50 and min(gru, rebof) > 90
    rows = leaderboard.report(tmp_path).set_index("method")
    assert rows.order_accuracy_mean["mean"] == 50 and rows.reversed_accuracy_mean["mean"] == pytest.approx(mean)
    assert rows.reversed_accuracy_mean["gru:units=32"] < 10 and [cost.length for cost in records[2].cost] == [
        16,
        64,
        256,
        1024,
    ]


def test_a_run_depends_on_its_own_seed_alone_and_is_done_once(joins, tmp_path, capsys):
    together = benchmark.run(joins, ["tcn:width=8", "trn:width=8"], seeds=2, epochs=2, out=tmp_path / "a")
    [alone] = benchmark.run(joins, "trn:width=8", seeds=[1], epochs=2, out=tmp_path / "b")
    assert outcome(alone) == outcome(together[3]) != outcome(together[2])
    benchmark.run(joins, "trn:width=8,tuples=3", seeds=3, epochs=2, out=tmp_path / "a")
    assert "1 runs to do, 2 finished" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["neural-bof:codewords=8", "fv:words=2"])
def test_test_data_decides_nothing(tmp_path, method, monkeypatch):
    monkeypatch.setattr(training, "PATIENCE_UPDATES", 5)
    seen = []
    for scale in (1, 50):
        settings = making.feature_folder(tmp_path / f"raw{scale}", noise=3)
        for path in (tmp_path / f"raw{scale}").glob("*/1[01]-*.npy"):
            np.save(path, scale * np.load(path) ** scale.bit_length())
        build("folder", out=tmp_path / f"ds{scale}", **settings)
        [record] = benchmark.run(tmp_path / f"ds{scale}", method, seeds=1, tune=2, out=tmp_path / f"results{scale}")
        seen.append((record.curve, record.tuning, record.top_predictions().scores[:2]))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("variant", ["pairs", "buried"])
def test_validation_shares_no_group_with_training(clips, tmp_path, variant):
    join(clips, variant=variant, out=tmp_path / "ds")
    built = BuiltDataset(tmp_path / "ds")
    for seed in range(5):
        sides = split_validation(built, built.examples("default", "train"), seed)
        fit, validation = ({group for example in side for group in example.groups} for side in sides)
        assert not fit & validation and {example.label for example in sides[1]} == set(
            range(len(built.manifest.classes))
        )


def test_the_paper_protocol_is_the_papers():
    def recipe(method, kind="sequences", builder="ucf101", is_joined=False):
        found = parse_protocol("paper").recipe(method, False, kind, builder, is_joined)
        assert not found.standardise and not found.label_smoothing
        return found.lr, found.batch_size, found.epochs, found.until_fitted

    assert recipe("rebof") == recipe("mean", is_joined=True) == (1e-5, 32, 50, False)
    assert recipe("rebof", is_joined=True) == (1e-5, 32, 200, True)
    assert recipe("gru", builder="utkinect")[2] == 800 and recipe("rebof", "images") == (1e-3, 128, 100, False)


def test_the_paper_protocol_stops_once_training_is_fitted(tmp_path):
    build("folder", **making.feature_folder(tmp_path / "raw", "ab", noise=0.1), frames=4, out=tmp_path / "clips")
    join(tmp_path / "clips", out=tmp_path / "ds")
    [record] = benchmark.run(tmp_path / "ds", "segments", seeds=1, protocol="paper:lr=0.01", out=tmp_path / "results")
    assert [epoch.train_accuracy >= 99.9 for epoch in record.curve] == [False] * (len(record.curve) - 1) + [True]


@pytest.mark.parametrize("spec", ["rebof:codewords=8", "bigru:units=4", "attention", "transformer:width=8,dropout=0"])
def test_shortcuts_change_no_mathematics(joins, spec):
    """Distinct rows, gathered in another order, against the pooler on materialised examples."""
    built = BuiltDataset(joins)
    examples, steps = as_sequences(built, built.examples("default", "train")), Steps(built.mapped_steps, CPU)
    model, (rows, real) = Model(None, resolve(spec)[0].create(8), 2), examples.padded(np.arange(0, 190, 7))
    outputs = (
        model.pool(steps, rows, real),
        model.pooler(torch.from_numpy(built.mapped_steps[rows]), torch.from_numpy(real)),
    )
    found, expected = ([y, *torch.autograd.grad(y.sin().sum(), list(model.pooler.parameters()))] for y in outputs)
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-4)


def test_the_update_that_a_cuda_graph_records_equals_the_usual_one(joins):
    built, curves = BuiltDataset(joins), []
    examples = as_sequences(built, built.examples("default", "train"))
    for replays in (False, True):
        torch.manual_seed(0)
        model = Model(None, resolve("rebof:codewords=8")[0].create(8), 12)
        trainer = training.Trainer(model, Steps(built.mapped_steps, CPU), Recipe(1e-2, 50, 3), "float32", replays)
        list(trainer.fit(examples, None, 0))
        curves.append([epoch.train_loss for epoch in trainer.curve])
    assert trainer._replayed.calls == 9 and curves[0] == pytest.approx(curves[1], rel=1e-4)


def test_moments_come_from_the_given_rows():
    array, rows = (1e4 + making.values(0, 50, 3, 4)).astype("f"), np.arange(0, 50, 2)
    taken = Steps(array, CPU, measure_moments(array, rows)).take(rows).flatten(0, 1)
    assert taken.mean(0).abs().max() < 1e-2 and taken.var(0, correction=0).mean() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("room", [0, 2**20])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_steps_that_come_rounded_change_no_bit(monkeypatch, precision, room):
    monkeypatch.setattr("benchmark.sequences._RESIDENT_BYTES", room)
    array, rows = making.values(0, 30, 8).astype("f"), np.arange(40).reshape(4, 10) % 30
    steps, pooler = Steps(array, CPU, measure_moments(array, np.arange(30))), resolve("gru:units=4")[0].create(8)
    embed, given, found = pooler.embed_steps, [], []
    pooler.embed_steps = lambda x: given.append(x.dtype) or embed(x)
    for pooler.takes_operands in (True, False):
        with arithmetic(CPU, precision):
            pooled = Model(None, pooler, 2).pool(steps, rows, rows >= 0)
        found.append([pooled, *torch.autograd.grad(pooled.sum(), pooler.inputs)])
    assert given == [getattr(torch, precision), torch.float32]
    torch.testing.assert_close(*found, rtol=0, atol=0)


def test_a_random_pooler_without_parameters_is_not_pooled_once(clips, tmp_path):
    calls = []

    class Noisy(nn.Module):
        def __init__(self, in_dim):
            super().__init__()
            self.out_dim = in_dim

        def forward(self, x, mask):
            calls.append((self.training, len(x)))
            return nn.functional.dropout(x[:, 0], 0.5, self.training)

    benchmark.run(clips, Noisy, seeds=1, epochs=7, out=tmp_path)
    assert calls.count((True, 64)) == 7


def test_tuning_gives_equal_trials_leaves_set_values_and_uses_the_best(joins, tmp_path, capsys):
    methods = ["mean", "segments:parts=2", "attention"]
    mean, segments, attention = benchmark.run(joins, methods, seeds=1, epochs=1, tune=4, out=tmp_path)
    assert len(list(tmp_path.rglob("*.tuning.json"))) == 12 and segments.method == "segments:parts=2"
    assert mean.tuning["tried"] == segments.tuning["tried"] and mean.protocol == "standard:epochs=1,tune=4"
    assert [trial.get("learning_rate") for trial in attention.tuning["tried"]] == [None, 3.2e-4, 5.4e-3, 9.4e-4]
    scores, chosen = segments.tuning["validation_accuracy"], segments.tuning["chosen"]
    assert chosen == segments.tuning["tried"][int(np.argmax(scores))] != {}
    protocol = f"standard:lr={chosen['learning_rate']}"
    [direct] = benchmark.run(joins, "segments", seeds=1, epochs=1, protocol=protocol, out=tmp_path / "direct")
    assert outcome(direct) == outcome(segments) and "hidden" in attention.tuning["tried"][1]
    benchmark.run(joins, methods, seeds=1, epochs=1, tune=4, out=tmp_path)
    assert "0 trials to do, 12 finished" in capsys.readouterr().err


def test_stress_changes():
    found = {name: change(8, np.random.default_rng(0)).tolist() for name, change in CHANGES.items()}
    assert (
        found["speed=2"] == [0, 2, 4, 6] and found["speed=0.5"][:4] == [0, 0, 1, 1] and found["observed=0.25"] == [0, 1]
    )
    assert len(found["dropped=0.75"]) == 2 and found["dropped=0.25"] == sorted(set(found["dropped=0.25"]))
    assert sorted(found["shuffled"]) == found["intact"] == found["reversed"][::-1] != found["shuffled"]
    assert all(change(1, np.random.default_rng(0)).size for change in CHANGES.values())


def test_images_train_through_the_cnn_and_predict_from_a_picture(tmp_path):
    build("mnist", source=making.idx_folder(tmp_path / "raw", train=120), out=tmp_path / "ds")
    settings = {"seeds": 1, "epochs": 10, "protocol": "paper:batch_size=20", "precision": "float32", "save": True}
    [record] = benchmark.run(tmp_path / "ds", "segments:parts=16", out=tmp_path / "results", **settings)
    assert record.metrics["accuracy"] > 80 and record.model == record.model | {
        "parameters": 64_992,
        "output_size": 1024,
    }
    Image.fromarray(BuiltDataset(tmp_path / "ds").mapped_steps[127, ..., 0]).save(picture := tmp_path / "seven.png")
    assert benchmark.predict(tmp_path / "results", picture)[str(picture)][0][0] == "7"


def test_one_pooler_over_space_then_one_over_time(tmp_path, clips):
    build("folder", **making.feature_folder(tmp_path / "raw", shape=(2, 3, 8)), out=tmp_path / "ds")
    settings = {"seeds": 1, "epochs": 40, "protocol": "standard:lr=0.01", "out": tmp_path / "results"}
    spatial = "neural-bof:codewords=6"
    [stacked] = benchmark.run(tmp_path / "ds", "rebof:codewords=8", spatial=spatial, save=True, **settings)
    [plain] = benchmark.run(tmp_path / "ds", "max", **settings)
    assert stacked.method == f"rebof:codewords=8 over {spatial}" and stacked.model["parameters"] == 54 + 3 * 8 * 14
    assert min(accuracies([stacked, plain]).values()) > 90
    assert benchmark.predict(tmp_path / "results", clip := tmp_path / "raw/c/11-0.npy")[str(clip)][0][0] == "c"
    with pytest.raises(UserError, match="output=map"):
        benchmark.run(clips, "rebof", spatial="rebof", out=tmp_path / "results")


def test_predict_repeats_the_recorded_prediction_of_a_join(joins, clips, tmp_path):
    benchmark.run(joins, "gru:units=8", seeds=1, epochs=3, precision="float32", out=tmp_path)
    [record] = benchmark.run(joins, "gru:units=8", seeds=1, epochs=3, precision="float32", save=True, out=tmp_path)
    built, recorded = BuiltDataset(joins), record.top_predictions()
    parts = [clips.parent / f"toy/{clip}.npy" for clip in built.examples("default", "test")[40].clips]
    [found] = benchmark.predict(tmp_path, parts, join=True).values()
    assert [name for name, _ in found] == [built.manifest.classes[label] for label in recorded.labels[40]]
    assert [share for _, share in found] == pytest.approx(recorded.scores[40], abs=1e-3)


@pytest.mark.parametrize(
    ("methods", "settings", "message"),
    [
        ("rebuf", {}, "Did you mean rebof"),
        ("rebof:codeword=3", {}, "Did you mean codewords"),
        ("rebof:codewords=many", {}, "whole number"),
        ("sst-fv", {}, "--extractor hmg"),
        ("mean", {"protocol": "papers"}, "Did you mean paper"),
        ("mean", {"epochs": 0}, "above zero"),
        ("mean", {"seeds": 0}, "--seeds"),
        ("mean", {"executor": "slrum"}, "Did you mean slurm"),
        ("vlad:words=0", {}, "must be above zero"),
    ],
)
def test_mistakes_name_their_remedy(clips, tmp_path, methods, settings, message):
    with pytest.raises(UserError, match=message):
        benchmark.run(clips, methods, out=tmp_path, **settings)
