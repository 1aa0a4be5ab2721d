"""Tuning trials, and the choice among them."""

import shutil

import numpy as np
import pytest
import torch

import benchmark
import leaderboard
from tests.making import outcome

pytestmark = pytest.mark.usefixtures("in_process", "as_large")


METHODS = ["mean", "segments:parts=2", "attention"]
SETTINGS = {"seeds": 1, "epochs": 1, "tune": 4}


@pytest.fixture(scope="module")
def tuned(joins, tmp_path_factory, in_process):
    """The results folder, and the record of each method."""
    out = tmp_path_factory.mktemp("tuned")
    return out, *benchmark.run(joins, METHODS, out=out, **SETTINGS)


def test_every_method_gets_the_same_trials_and_learning_rates(tuned):
    out, *records = tuned
    assert len(list(out.rglob("*.tuning.json"))) == 12 and records[0].protocol == "standard:epochs=1,tune=4"
    for record in records:
        assert [trial.get("learning_rate") for trial in record.tuning["tried"]] == [None, 9.5e-4, 1.6e-2, 2.8e-3]


def test_the_search_space_is_drawn_from_except_for_values_that_were_set(tuned):
    _, mean, segments, attention = tuned
    assert segments.method == "segments:parts=2" and segments.tuning["tried"] == mean.tuning["tried"]
    assert "hidden" in attention.tuning["tried"][1]


def test_the_seeds_use_the_best_trial(tuned, joins, tmp_path):
    segments = tuned[2]
    assert segments.chosen == segments.tuning["tried"][int(np.argmax(segments.tuning["validation_accuracy"]))] != {}
    protocol = f"standard:lr={segments.chosen['learning_rate']}"
    [direct] = benchmark.run(joins, "segments", seeds=1, epochs=1, protocol=protocol, out=tmp_path)
    assert outcome(direct) == outcome(segments)


def test_finished_trials_are_not_repeated(tuned, joins, capsys):
    benchmark.run(joins, METHODS, out=tuned[0], **SETTINGS)
    assert "0 trials to do, 12 finished" in capsys.readouterr().err


def test_a_trial_that_died_and_wins_later_never_mixes_two_settings_in_a_row(clips, tmp_path):
    class Flaky(torch.nn.Module):
        search_space = {"gain": [1]}

        def __init__(self, in_dim, gain=0):
            super().__init__()
            self.out_dim, self.gain = in_dim, gain

        def forward(self, x, mask):
            assert not (self.gain and (tmp_path / "out of memory").exists())
            return self.gain * x[:, 0]

    found = []
    for dies, seeds in ((True, 3), (False, 1), (False, 4)):
        (tmp_path / "out of memory").mkdir() if dies else shutil.rmtree(tmp_path / "out of memory", ignore_errors=True)
        benchmark.run(clips, Flaky, seeds=seeds, tune=2, protocol="standard:lr=0.01,epochs=10", out=tmp_path)
        [row] = leaderboard.report(tmp_path).itertuples()
        found.append((row.runs, round(row.accuracy_mean)))
    assert found == [(3, 25), (1, 100), (4, 100)]
