"""AB and BA joins of any built dataset."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from datasets_builders.builders.common import choose_classes
from datasets_builders.cache import Entry
from datasets_builders.clips import Fold, Listing
from datasets_builders.errors import require
from datasets_builders.features import Features
from datasets_builders.manifest import Manifest
from datasets_builders.options import Options
from datasets_builders.pipeline import make_examples, write_dataset
from datasets_builders.publishing import check_destination
from datasets_builders.reading import BuiltDataset
from datasets_builders.sampling import Sampling


@dataclass(frozen=True)
class _Stored:
    """A clip's rows in the source dataset."""

    steps: Entry
    span: range
    shape: tuple[int, ...]
    dtype: np.dtype
    info: dict[str, Any] = field(default_factory=dict)

    def chunks(self) -> Iterator[np.ndarray]:
        return self.steps.chunks(self.span.start, self.span.stop)


def join(
    dataset: str | Path,
    *,
    out: str | Path,
    classes: str | Sequence[str] | None = None,
    materialize: bool = False,
    name: str | None = None,
    quiet: bool = False,
) -> Manifest:
    """Join the clips of `dataset` as Complex UCF does, within each side of each fold. Nothing is decoded again."""
    built = BuiltDataset(dataset)
    source = built.manifest
    require(Path(out).resolve() != built.folder.resolve(), "--out is the dataset to be joined. Give a new folder.")
    require(source.kind != "descriptors", f"{dataset} holds local descriptors. Joins need one step for each moment.")
    check_destination(Path(out))
    chosen = source.source_classes if classes is None else choose_classes(classes, source.source_classes)
    folds = [
        Fold(fold, *([c.id for c in built.clips_of(built.examples(fold, side)) if c.label in chosen] for side in sides))
        for fold, sides in source.folds.items()
    ]
    listing = Listing(
        name=f"Joins of {source.name}",
        builder="join",
        classes=chosen,
        clips=list(built.clips.values()),
        sampling=Sampling(**source.recipe["sampling"]),
        folds=folds,
        given_split=source.given_split,
        joined=True,
        identity={"dataset": source.fingerprint},
        notes=source.notes,
        credit=source.credit,
    )
    # Joined pictures are a sequence of two, each of which is a spatial map.
    features = Features(built.hashes, kind=source.kind.replace("images", "sequences"), precision=source.precision)
    if source.kind != "none":
        steps = built.steps
        features.rows = {
            clip: _Stored(steps, span, (len(span), *steps.shape[1:]), steps.dtype) for clip, span in built.spans.items()
        }
    features.recipe = {key: source.recipe[key] for key in ("extractor", "decoder") if key in source.recipe}
    options = Options(materialize=materialize, name=name or listing.name, quiet=quiet)
    return write_dataset(listing, make_examples(listing, folds), features, Path(out), options)
