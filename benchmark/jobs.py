"""What a worker is asked to do, and the record that it sends back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from torch import Tensor

from benchmark.protocols import Recipe
from benchmark.registry import Method
from datasets_builders.errors import require
from datasets_builders.examples import joined_classes
from datasets_builders.manifest import Manifest
from datasets_builders.reading import BuiltDataset
from leaderboard.records import Predictions, Record
from leaderboard.scoring import score

TOP_PREDICTIONS = 3


@dataclass(frozen=True)
class Job:
    dataset: Path
    method: Method
    recipe: Recipe
    planned: list[Record]
    """One fold's runs, with only their identity filled in. There are several if they are trained as one batch."""
    device: str
    threads: int


def class_parts(manifest: Manifest) -> list[list[str]] | None:
    return [list(parts) for parts in joined_classes(manifest.source_classes)] if manifest.joined else None


def finish(planned: Record, built: BuiltDataset, logits: Tensor, labels: Tensor, **fields: Any) -> Record:
    require(bool(logits.isfinite().all()), "The model's outputs on the test examples are not finite.")
    ranked = logits.argsort(dim=1, descending=True, stable=True)[:, :TOP_PREDICTIONS]
    scores = logits.softmax(1).gather(1, ranked).cpu().double().round(decimals=3)
    return msgspec.structs.replace(
        planned,
        metrics=score(ranked[:, 0].tolist(), labels.tolist(), class_parts(built.manifest)),
        predictions=msgspec.Raw(msgspec.json.encode(Predictions(ranked.tolist(), scores.tolist()))),
        **fields,
    )
