"""The search for a learning rate."""

import math

import numpy as np
import pytest

import benchmark
from benchmark.protocols.rates import RATES, halve, winner
from benchmark.training.trainer import Trainer
from datasets_builders import UserError, build
from leaderboard.records import Probe, save
from tests.making import outcome, write

pytestmark = pytest.mark.usefixtures("as_large")

QUICK = {"protocol": "standard:patience_updates=10"}
METHOD = "trn:width=4,segments=2"  # It draws random numbers in training, which a continued probe must keep in step.


def search(loss, accuracy=lambda epochs: 90):
    made = []

    def probe(rate, epochs):
        yield 0.0
        value = loss(rate, epochs)
        made.append(Probe(rate, epochs, None if value is None else accuracy(epochs), value))
        return made[-1]

    list(halve(probe, 3e-3, epochs=1, longest=6, chance=50))
    return made


@pytest.mark.parametrize("best", RATES)
def test_the_search_widens_until_the_best_rate_is_inside(best):
    probes = search(lambda rate, epochs: 1 + abs(math.log(rate / best)))
    first, place = [probe.learning_rate for probe in probes if probe.epochs == 1], RATES.index(best)
    assert winner(probes) == best and set(first) == {
        1e-3,
        3e-3,
        1e-2,
        *RATES[max(0, place - 1) : 6],
        *RATES[5 : place + 2],
    }
    assert sum(probe.epochs == 3 for probe in probes) == 2


def test_the_runner_up_of_the_short_probes_can_win():
    assert winner(search(lambda rate, epochs: 1 + abs(math.log(rate / (4e-3 if epochs == 1 else 1e-2))))) == 1e-2


@pytest.mark.parametrize(("starts_at", "longest"), [(2, 6), (99, 12)])
def test_probes_get_longer_while_all_are_at_chance(starts_at, longest):
    probes = search(lambda rate, epochs: 1 + abs(rate - 3e-3), lambda epochs: 90 if epochs >= starts_at else 40)
    assert probes[-1].epochs == longest


def test_a_rate_that_diverges_at_any_stage_never_wins():
    assert winner(search(lambda rate, epochs: None if rate > 1e-4 else 1 / rate)) == 1e-4
    assert winner(search(lambda rate, epochs: None if rate > 1e-2 and epochs > 1 else 1 / rate)) == 1e-2
    assert winner(search(lambda rate, epochs: None)) is None


@pytest.fixture(scope="module")
def searched(clips, tmp_path_factory, in_process, as_large):
    """The results folder, two seeds' records, and the rate and number of every epoch that was trained for them."""
    out, trained, epoch = tmp_path_factory.mktemp("searched"), [], Trainer._epoch
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "_epoch", lambda self, n, *a: trained.append((self.recipe.lr, n)) or epoch(self, n, *a))
        return out, benchmark.run(clips, METHOD, seeds=2, out=out, **QUICK), trained


def test_the_winning_probe_goes_on_as_the_first_seed(searched):
    out, records, trained = searched
    rate = records[0].search.learning_rate
    assert trained.count((rate, 1)) == len(records) == 2  # Once in the search, and once for the second seed.
    assert not list(out.rglob("*.checkpoint"))


def test_seeds_give_what_they_would_with_the_rate_given(searched, clips, tmp_path):
    protocol = f"{QUICK['protocol']},lr={searched[1][0].search.learning_rate}"
    direct = benchmark.run(clips, METHOD, seeds=2, protocol=protocol, out=tmp_path)
    assert list(map(outcome, direct)) == list(map(outcome, searched[1])) and direct[0].search is None


def test_a_finished_search_is_not_repeated(searched, clips, capsys):
    benchmark.run(clips, METHOD, seeds=2, out=searched[0], **QUICK)
    assert "0 rate searches to do, 1 finished" in capsys.readouterr().err


def test_a_rate_that_the_search_did_not_choose_cannot_be_submitted(searched, clips, tmp_path):
    records = benchmark.run(clips, METHOD, seeds=3, out=searched[0], **QUICK)
    benchmark.submit(searched[0], out=tmp_path / "sound")
    for record in records:
        record.search.learning_rate = 0.5
        save(record, searched[0])
    with pytest.raises(UserError, match="that its search chose"):
        benchmark.verify(benchmark.submit(searched[0], out=tmp_path / "edited"))


def test_a_slow_starter_is_not_stopped_at_chance(tmp_path, in_process):
    """Only the first of 40 steps holds the class, which a GRU takes hundreds of updates to find."""
    random = np.random.default_rng(0)
    for number in range(1200):
        steps = random.normal(size=(40, 2)).astype("f")
        steps[0, 0] = 6 * (number % 2) - 3
        write(tmp_path / f"raw/{'train' if number < 1000 else 'test'}/c{number % 2}/{number}.npy", steps)
    build("folder", source=tmp_path / "raw", out=tmp_path / "ds", quiet=True)
    [record] = benchmark.run(tmp_path / "ds", "gru:units=32", seeds=1, protocol="standard:lr=0.003", out=tmp_path)
    assert record.metrics["accuracy"] > 95 and not record.unconverged
    assert max(epoch.validation_accuracy or 0 for epoch in record.curve[:15]) < 65


def test_an_interrupted_search_resumes_with_the_same_result(in_process, clips, tmp_path, monkeypatch):
    started, epoch = [], Trainer._epoch

    def interrupted(self, number, *arguments):
        if started.append(number) or (number == 200 and started.count(200) == 1):  # In the finalists' stage.
            raise KeyboardInterrupt
        return epoch(self, number, *arguments)

    monkeypatch.setattr(Trainer, "_epoch", interrupted)
    settings = {"seeds": 1, "protocol": "standard:patience_updates=250"}
    with pytest.raises(KeyboardInterrupt):
        benchmark.run(clips, "mean", out=tmp_path / "resumed", **settings)
    before = len(started)
    [resumed] = benchmark.run(clips, "mean", out=tmp_path / "resumed", **settings)
    assert min(started[before : before + 50]) > 100
    [straight] = benchmark.run(clips, "mean", out=tmp_path / "straight", **settings)
    assert (resumed.search.probes, outcome(resumed)) == (straight.search.probes, outcome(straight))
