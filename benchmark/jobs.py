"""What a worker is asked to do, and what it sends back."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch

from benchmark import environment
from benchmark.folds import as_sequences, split_validation
from benchmark.model import Model
from benchmark.protocols import Recipe
from benchmark.registry import Method
from benchmark.sequences import Sequences, Steps
from benchmark.training import Trainer
from datasets_builders.errors import UserError, require
from datasets_builders.examples import joined_classes
from datasets_builders.manifest import Manifest
from datasets_builders.plugins import authors_traceback
from datasets_builders.reading import BuiltDataset
from leaderboard.records import Predictions, Record
from leaderboard.scoring import score

INIT_STEPS = 50_000
TOP_PREDICTIONS = 3


@dataclass(frozen=True)
class Job:
    dataset: Path
    method: Method
    recipe: Recipe
    planned: list[Record]
    """One fold's runs, with only their identity filled in."""
    device: str
    threads: int


def class_parts(manifest: Manifest) -> list[list[str]] | None:
    return [list(parts) for parts in joined_classes(manifest.source_classes)] if manifest.joined else None


def execute(job: Job) -> Iterator[float | Record]:
    """Yields the share that is done, and each record as it is finished."""
    try:
        environment.prepare(torch.device(job.device), job.threads)
        built = _open(job.dataset, job.planned[0].fingerprint, job.planned[0].features_hash)
        for planned in job.planned:
            yield from _run_pooler(job, built, planned)
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise UserError(authors_traceback(error)) from None


@lru_cache(maxsize=1)
def _open(folder: Path, fingerprint: str, features_hash: str) -> BuiltDataset:
    built = BuiltDataset(folder)
    same = (built.manifest.fingerprint, built.manifest.features_hash) == (fingerprint, features_hash)
    require(same, f"{folder} was rebuilt while the command ran. Run it again.")
    return built


def _run_pooler(job: Job, built: BuiltDataset, planned: Record) -> Iterator[float | Record]:
    device, seconds = torch.device(job.device), dict[str, float]()
    cls, examples = job.method.load(), built.examples(planned.fold, "train")
    examples, held_out = (examples, []) if job.recipe.epochs else split_validation(built, examples, planned.seed)
    train, validation = as_sequences(built, examples), as_sequences(built, held_out) if held_out else None
    test = as_sequences(built, built.examples(planned.fold, "test"))
    steps = Steps(built.steps.mapped(), device, train.rows if job.recipe.standardise else None)
    environment.seed_everything(planned.seed)
    model = Model(None, cls(steps.shape[-1], **job.method.changed), len(built.manifest.classes))
    trainer = Trainer(model, steps, job.recipe, planned.precision)
    with environment.timed(seconds, "train", device):
        _initialise(model, steps, train, planned.seed)
        yield from trainer.fit(train, validation, planned.seed)
    with environment.timed(seconds, "test", device):
        logits = trainer.logits(test)
    facts = {
        "parameters": sum(parameter.numel() for parameter in model.pooler.parameters()),
        "output_size": int(model.pooler.out_dim),
        "chosen_epoch": trainer.chosen_epoch,
    }
    yield finish(planned, built, logits, test.labels.numpy(), seconds=seconds, model=facts, curve=trainer.curve)


def _initialise(model: Model, steps: Steps, train: Sequences, seed: int) -> None:
    if hasattr(model.pooler, "init_from_features"):
        rows = np.random.default_rng(seed).permutation(np.unique(train.rows))[:INIT_STEPS]
        with torch.no_grad():
            model.pooler.init_from_features(steps.take(rows))


def finish(planned: Record, built: BuiltDataset, logits: torch.Tensor, labels: np.ndarray, **fields: Any) -> Record:
    require(bool(logits.isfinite().all()), "The model's outputs on the test examples are not finite.")
    ranked = logits.argsort(dim=1, descending=True, stable=True)[:, :TOP_PREDICTIONS]
    scores = logits.softmax(1).gather(1, ranked).cpu().double().round(decimals=3)
    return msgspec.structs.replace(
        planned,
        metrics=score(ranked[:, 0].tolist(), labels, class_parts(built.manifest)),
        predictions=msgspec.Raw(msgspec.json.encode(Predictions(ranked.tolist(), scores.tolist()))),
        **environment.describe(logits.device),
        **fields,
    )
