"""Whole runs, with the jobs done in this process."""

import numpy as np
import pytest

import benchmark
import leaderboard
from benchmark.protocols.protocol import definitions
from datasets_builders import UserError, build
from tests import making
from tests.making import outcome

pytestmark = pytest.mark.usefixtures("in_process", "as_large")


@pytest.fixture(scope="module")
def trained(joins, tmp_path_factory, in_process):
    """The records of two methods that are blind to order and two that see it, and their summary."""
    out, methods = tmp_path_factory.mktemp("trained"), ["mean", "bovw:words=4", "gru:units=32", "rebof:codewords=32"]
    return benchmark.run(joins, methods, seeds=1, protocol="standard:patience_updates=50", out=out), leaderboard.report(
        out
    ).set_index("method")


def test_only_methods_that_see_order_get_past_half_on_joins(trained):
    mean, bovw, gru, rebof = (record.metrics["accuracy"] for record in trained[0])
    assert 45 <= mean <= 50 and 30 <= bovw <= 50 and min(gru, rebof) > 90


def test_the_diagnostics_show_which_methods_see_order(trained):
    mean, gru = (trained[1].loc[name] for name in ("mean", "gru:units=32"))
    assert mean.order_accuracy_mean == 50 and mean.reversed_accuracy_mean == pytest.approx(mean.accuracy_mean)
    assert gru.reversed_accuracy_mean < 10


def test_latency_is_measured_at_each_length(trained):
    assert [cost.length for cost in trained[0][2].cost] == [16, 64, 256, 1024]


def test_a_run_depends_on_its_own_seed_alone(joins, tmp_path):
    together = benchmark.run(joins, ["tcn:width=8", "trn:width=8"], seeds=2, epochs=2, out=tmp_path / "a")
    [alone] = benchmark.run(joins, "trn:width=8", seeds=[1], epochs=2, out=tmp_path / "b")
    assert outcome(alone) == outcome(together[3]) != outcome(together[2])


def test_a_finished_run_is_not_repeated_however_its_defaults_are_spelled(clips, tmp_path, capsys):
    for method, seeds in (("segments", 2), ("segments:parts=2", 3)):
        benchmark.run(clips, method, seeds=seeds, epochs=1, out=tmp_path)
    assert "1 runs to do, 2 finished" in capsys.readouterr().err


@pytest.mark.parametrize("method", ["neural-bof:codewords=8", "fv:words=2"])
def test_test_data_decides_nothing(tmp_path, monkeypatch, method):
    for name, value in (("max_updates", 40), ("probe_updates", 8), ("validation_updates", 4)):
        monkeypatch.setitem(definitions()["standard"].cases[-1].settings, name, value)
    seen = []
    for scale in (1, 50):
        settings = making.feature_folder(tmp_path / f"raw{scale}", noise=3)
        for path in (tmp_path / f"raw{scale}").glob("*/1[01]-*.npy"):
            np.save(path, scale * np.load(path) ** scale.bit_length())
        build("folder", out=tmp_path / f"ds{scale}", **settings)
        [record] = benchmark.run(
            tmp_path / f"ds{scale}",
            method,
            seeds=1,
            tune=2,
            protocol="standard:patience_updates=5",
            out=tmp_path / f"results{scale}",
        )
        seen.append((record.curve, record.search.probes, record.tuning, record.top_predictions().scores[:2]))
    assert seen[0] == seen[1]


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
