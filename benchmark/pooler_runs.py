"""Train a pooler with its classifier on one fold, and test it."""

from collections.abc import Iterator

import numpy as np
import torch

from benchmark import environment
from benchmark.folds import as_sequences, split_validation
from benchmark.jobs import Job, finish
from benchmark.model import Model
from benchmark.sequences import Sequences, Steps
from benchmark.training import Trainer
from datasets_builders.reading import BuiltDataset
from leaderboard.records import Record

INIT_STEPS = 50_000


def run_pooler(job: Job, built: BuiltDataset) -> Iterator[float | Record]:
    [planned], device = job.planned, torch.device(job.device)
    clock = environment.Stopwatch(device)
    cls, examples = job.method.load(), built.examples(planned.fold, "train")
    examples, held_out = (examples, []) if job.recipe.epochs else split_validation(built, examples, planned.seed)
    train, validation = as_sequences(built, examples), as_sequences(built, held_out) if held_out else None
    test = as_sequences(built, built.examples(planned.fold, "test"))
    steps = Steps(built.mapped_steps, device, train.rows if job.recipe.standardise else None)
    environment.seed_everything(planned.seed)
    model = Model(None, cls(steps.shape[-1], **job.method.changed), len(built.manifest.classes))
    trainer = Trainer(model, steps, job.recipe, planned.precision)
    with clock.measure("train"):
        _initialise(model, steps, train, planned.seed)
        yield from trainer.fit(train, validation, planned.seed)
    with clock.measure("test"):
        logits = trainer.logits(test)
    facts = {
        "parameters": sum(parameter.numel() for parameter in model.pooler.parameters()),
        "output_size": int(model.pooler.out_dim),
        "chosen_epoch": trainer.chosen_epoch,
    }
    fields = {"seconds": clock.seconds, "model": facts, "curve": trainer.curve, **environment.describe(device)}
    yield finish(planned, built, logits, test.labels, **fields)


def _initialise(model: Model, steps: Steps, train: Sequences, seed: int) -> None:
    if hasattr(model.pooler, "init_from_features"):
        rows = np.random.default_rng(seed).permutation(np.unique(train.rows))[:INIT_STEPS]
        with torch.no_grad():
            model.pooler.init_from_features(steps.take(rows))
