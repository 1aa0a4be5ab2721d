"""The validation split."""

import re

import pytest
import torch

import benchmark
from benchmark.runs import encoder
from benchmark.runs.validation import split_validation
from benchmark.training.sst_classifiers import small_networks
from benchmark.training.trainer import Trainer
from datasets_builders import build, join
from datasets_builders.store.reader import BuiltDataset
from leaderboard.recipes import Recipe
from tests import making

pytestmark = pytest.mark.usefixtures("in_process", "as_large")


CPU, RECIPE = torch.device("cpu"), Recipe(1e-3, 64)


@pytest.mark.parametrize("variant", ["pairs", "buried"])
def test_validation_shares_no_group_with_training(clips, tmp_path, variant):
    join(clips, variant=variant, out=tmp_path / "ds")
    built = BuiltDataset(tmp_path / "ds")
    for seed in range(5):
        sides = split_validation(built, "default", built.examples("default", "train"), seed, RECIPE)
        fit, validation = ({group for example in side for group in example.groups} for side in sides)
        assert not fit & validation and {example.label for example in sides[1]} == set(
            range(len(built.manifest.classes))
        )


@pytest.fixture(scope="module")
def official(tmp_path_factory):
    """Subjects 0 to 4 train, 5 to 7 validate, and the rest test."""
    folder = tmp_path_factory.mktemp("official")
    settings = making.feature_folder(folder / "raw")
    settings["labels"].write_text(re.sub(r"(s[567]),train", r"\1,validation", settings["labels"].read_text()))
    build("folder", **settings, out=folder / "ds", quiet=True)
    return folder / "ds"


@pytest.mark.parametrize("method", ["mean", "bovw:words=2"])
def test_an_official_validation_split_replaces_the_held_out_groups(official, tmp_path, monkeypatch, method):
    sizes, fit = [], Trainer.fit
    monkeypatch.setattr(
        Trainer, "fit", lambda self, a, b, *rest: sizes.append((len(a), len(b))) or fit(self, a, b, *rest)
    )
    benchmark.run(official, method, seeds=2, tune=1, protocol="standard:patience_updates=1", out=tmp_path)
    assert set(sizes) == {(40, 24)} and len(sizes) >= 5 + 3  # The search's probes, a trial and two seeds.


def test_the_papers_network_stops_on_an_official_validation_split(official, tmp_path, monkeypatch):
    held = []
    monkeypatch.setattr(encoder, "small_networks", lambda *a: held.append(a[2]) or small_networks(*a))
    benchmark.run(official, "vlad:words=2", seeds=2, protocol="paper", out=tmp_path)
    assert held[0].tolist() == [[False] * 40 + [True] * 24] * 2


def test_every_seed_gets_validation_groups_when_one_subject_has_a_class_of_its_own(tmp_path):
    settings = making.feature_folder(tmp_path / "raw", subjects=9)
    settings["labels"].write_text(settings["labels"].read_text().replace(",d,s0,", ",rare,s0,"))
    build("folder", **settings, out=tmp_path / "ds", quiet=True)
    built = BuiltDataset(tmp_path / "ds")
    assert all(
        split_validation(built, "default", built.examples("default", "train"), seed, RECIPE)[1] for seed in range(30)
    )
