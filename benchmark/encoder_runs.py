"""Fit an encoder on one fold, encode its examples and classify them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmark import environment
from benchmark.environment import Stopwatch
from benchmark.folds import split_validation
from benchmark.jobs import Job, finish
from benchmark.model import Model, OnlyStep
from benchmark.sequences import Sequences, Steps
from benchmark.shallow import linear_svm, small_networks
from benchmark.training import Trainer
from benchmark.videos import Context, Video, Videos
from datasets_builders.errors import require
from datasets_builders.examples import Example
from datasets_builders.hashing import digest
from datasets_builders.reading import BuiltDataset
from leaderboard.records import Record


class Encoding:
    """A fitted encoder, which encodes each example once."""

    def __init__(self, job: Job, built: BuiltDataset, train: Sequence[Example], seed: int) -> None:
        self.built, self.device = built, torch.device(job.device)
        self.clock, manifest = Stopwatch(self.device), built.manifest
        costs = {kind: manifest.seconds.get(f"saliency_{kind}", 0) / len(built.clips) for kind in ("td", "lk", "hs")}
        self.context = Context(digest([manifest.features_hash, manifest.fingerprint]), self.device, self.clock, costs)
        if manifest.kind == "descriptors":
            self.clock.add("descriptors", manifest.seconds["features"])
        self._vectors: dict[tuple[str, ...], Tensor] = {}
        environment.seed_everything(seed)
        self.encoder = job.method.load()(**job.method.changed)
        # Joins and looping only repeat the source clips, so those are what a codebook is fitted on.
        videos = Videos((self._video([clip.id], whole=True) for clip in built.clips_of(train)), seed)
        with self.clock.measure("codebook"), torch.no_grad():
            self.encoder.fit(videos)

    def _video(self, clips: Sequence[str], whole: bool = False) -> Video:
        built, steps = self.built, self.built.steps
        span, facts = built.spans[clips[0]], built.descriptor_facts.get(clips[0])
        is_span = len(clips) == 1 and (whole or built.manifest.steps_per_clip in (None, len(span)))
        rows = span if is_span else built.step_rows(clips)

        def read() -> Iterator[Tensor]:
            chunks = steps.chunks(span.start, span.stop) if is_span else [built.mapped_steps[rows]]
            return (torch.from_numpy(chunk).flatten(0, -2).to(self.device, torch.float32) for chunk in chunks)

        places = math.prod(steps.shape[1:-1]), steps.shape[-2] if len(steps.shape) > 2 else 1
        grid = tuple(facts["grid"]) if facts else (len(rows), places[0] // places[1], places[1])
        key = f"{[built.spans[clip].start for clip in clips]}{len(rows)}"
        frames, saliency = (facts["frames"], facts["saliency"]) if facts else (len(rows), None)
        return Video(key, grid, steps.shape[-1], frames, read, self.context, saliency)  # type: ignore[arg-type]

    def __call__(self, examples: Sequence[Example]) -> Tensor:
        with self.clock.measure("encoding"), torch.no_grad():
            for example in examples:
                if (clips := tuple(example.clips)) not in self._vectors:
                    vector = torch.as_tensor(self.encoder.encode(self._video(clips)))
                    self._vectors[clips] = vector.to("cpu", torch.float32)
                    require(bool(vector.isfinite().all()), f"The encoding of {example.id} is not finite.")
        return torch.stack([self._vectors[tuple(example.clips)] for example in examples])


def run_encoder(job: Job, built: BuiltDataset) -> Iterator[float | Record]:
    """The paper's network repeats only the classifier, on one codebook. Otherwise each seed has its own."""
    fold, repeats_classifier = job.planned[0].fold, job.recipe.classifier == "network"
    train, test = built.examples(fold, "train"), built.examples(fold, "test")
    encoding = Encoding(job, built, train, 0 if repeats_classifier else job.planned[0].seed)
    yield 0.5
    test_vectors, classes = encoding(test), len(built.manifest.classes)
    fields: dict[str, Any] = {"model": {"output_size": test_vectors.shape[1]}}
    if repeats_classifier:
        logits = _repeat_network(job, encoding, train, test_vectors)
    elif job.recipe.classifier == "svm":
        vectors = encoding(train)
        with encoding.clock.measure("classifier"):
            logits = linear_svm(vectors, _labels(train), test_vectors, classes, job.planned[0].seed)[None]
    else:
        trainer, examples = _train_classifier(job, encoding, train, test)
        with encoding.clock.measure("test"):
            logits = trainer.logits(examples)[None]
        fields["curve"], fields["model"]["chosen_epoch"] = trainer.curve, trainer.chosen_epoch
    seconds = encoding.clock.seconds | {"classifier": encoding.clock.seconds["classifier"] / len(job.planned)}
    fields |= environment.describe(encoding.device)
    for planned, scores in zip(job.planned, logits, strict=True):
        yield finish(planned, built, scores, _labels(test), seconds=seconds, **fields)


def _labels(examples: Sequence[Example]) -> Tensor:
    return torch.tensor([example.label for example in examples])


def _repeat_network(job: Job, encoding: Encoding, train: list[Example], test_vectors: Tensor) -> Tensor:
    seeds = [planned.seed for planned in job.planned]
    sides = [split_validation(encoding.built, train, seed) for seed in seeds]
    # Joins are paired anew for each seed, and so come one seed to a job.
    examples = [*sides[0][0], *sides[0][1]] if encoding.built.manifest.joined else train
    held_out = [{example.id for example in validation} for _, validation in sides]
    is_validation = torch.tensor([[example.id in held for example in examples] for held in held_out])
    tensors = encoding(examples), _labels(examples), is_validation, test_vectors
    with encoding.clock.measure("classifier"):
        return small_networks(*(t.to(encoding.device) for t in tensors), len(encoding.built.manifest.classes), seeds)


def _train_classifier(
    job: Job, encoding: Encoding, train: list[Example], test: list[Example]
) -> tuple[Trainer, Sequences]:
    """The poolers' classifier and training, on sequences of one step."""
    seed = job.planned[0].seed
    sides = [*((train, []) if job.recipe.epochs else split_validation(encoding.built, train, seed)), test]
    vectors = encoding([example for side in sides for example in side]).numpy()
    rows = np.split(np.arange(len(vectors))[:, None], np.cumsum([len(side) for side in sides[:2]]))
    fit, validation, examples = (
        Sequences.of(list(numbers), _labels(side).tolist()) if side else None
        for numbers, side in zip(rows, sides, strict=True)
    )
    assert fit and examples
    with encoding.clock.measure("classifier"):
        steps = Steps(vectors, encoding.device, fit.rows)
        environment.seed_everything(seed)
        model = Model(None, OnlyStep(vectors.shape[1]), len(encoding.built.manifest.classes))
        trainer = Trainer(model, steps, job.recipe, job.planned[0].precision)
        for _ in trainer.fit(fit, validation, seed):
            pass
    return trainer, examples
