"""Estimate how long a dataset takes to build and to train on, from a few clips and updates on this machine."""

import math
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from benchmark.methods.registry import Method
from benchmark.methods.sizing import sized
from benchmark.methods.videos import Videos, loose_video
from benchmark.protocols.protocol import Protocol
from benchmark.runs.plan import DEFAULT_SEEDS, PAPER_REPETITIONS
from benchmark.runtime.environment import own_random_streams
from benchmark.runtime.timing import Stopwatch
from benchmark.training.batches import Sequences, Steps
from benchmark.training.model import Model
from benchmark.training.stopping import Schedule
from benchmark.training.trainer import Trainer
from datasets_builders.common.cache import Entry
from datasets_builders.common.errors import unknown
from datasets_builders.execution.hardware import count_workers
from datasets_builders.features.gather import gather
from datasets_builders.pipeline import make_examples
from datasets_builders.schema.build_options import Options
from datasets_builders.schema.join_layouts import JOIN_LAYOUTS, JoinRecipe
from datasets_builders.schema.listing import Clip, Listing
from datasets_builders.store.reader import BuiltDataset
from leaderboard.recipes import Recipe

_PILOT_CLIPS = 4
_USUAL_WIDTH = 64
_USUAL_PATIENCES = 4
"""A typical run trains at its full rate for this many times its patience."""
_ACTION_SHARE = 0.7
"""The share of the classes that stay actions when a join takes its default background."""


@dataclass
class Workload:
    """The sizes of a dataset, which need not have been built yet, and the features of a few of its clips."""

    name: str
    kind: str
    builder: str
    joins: JoinRecipe | None
    clips: int
    classes: int
    """The number of classes before any join."""
    examples: list[int]
    """The number of training examples in each fold."""
    sample: list[np.ndarray]
    steps_per_clip: int | None
    build_seconds: float = 0.0

    @classmethod
    def of_listing(cls, listing: Listing, options: Options, used: Sequence[Clip]) -> Workload:
        """Extract a few of the `used` clips. Their features go into the cache, so the build does not repeat them."""
        clips = [clip for clip in used if clip.source is not None]
        # Other clips are drawn each time, so the share of them that is cached says how much of the build is done.
        pilot, started = random.Random().sample(clips, min(len(clips), _PILOT_CLIPS)), time.time()
        features = gather(replace(listing, missing={}), pilot, replace(options, quiet=True, executor="local"))
        if isinstance(folds := listing.folds, int):
            examples = [len(clips) * (folds - 1) // folds] * folds
        else:
            examples = [len(sides["train"]) for sides in make_examples(listing, folds).values()]
        sample = [np.concatenate(list(rows.chunks())) for rows in features.rows.values()]
        seconds = sum(features.seconds.get(key, 0) for key in ("features", "saliency_hs"))
        fresh = sum(isinstance(rows, Entry) and rows.path.stat().st_mtime >= started for rows in features.rows.values())
        seconds *= fresh * len(clips) / len(pilot) ** 2
        steps = listing.sampling.count if listing.sampling.looped else None
        facts = listing.name, features.kind, listing.builder, listing.joins, len(clips), len(listing.classes)
        return cls(*facts, examples, sample, steps, seconds / count_workers(options.workers))

    @classmethod
    def of_dataset(cls, built: BuiltDataset) -> Workload:
        manifest, spans = built.manifest, _spread(list(built.spans.values()), _PILOT_CLIPS)
        examples = [built.table(fold, "train").num_rows for fold in manifest.folds]
        sample = [built.steps.read(span.start, span.stop) for span in spans]
        facts = manifest.name, manifest.kind, manifest.builder, manifest.joins, len(built.clips)
        return cls(*facts, len(manifest.source_classes), examples, sample, manifest.steps_per_clip)

    def joined(self, variant: str) -> Workload:
        """Return the workload of a join of this dataset, if it has the default classes and background."""
        if variant not in JOIN_LAYOUTS:
            raise unknown("variant", variant, JOIN_LAYOUTS)
        layout = JOIN_LAYOUTS[variant]
        actions = round(self.classes * (_ACTION_SHARE if layout.action_steps else 1))
        growth = math.perm(actions, layout.actions) / math.perm(self.classes, self.joins.actions if self.joins else 1)
        examples, kind = (
            [math.ceil(count * growth) for count in self.examples],
            self.kind.replace("images", "sequences"),
        )
        return replace(self, kind=kind, builder="join", joins=JoinRecipe(variant), examples=examples, build_seconds=0)

    @property
    def step_shape(self) -> tuple[int, ...]:
        return self.sample[0].shape[1:]

    @property
    def width(self) -> int:
        """The `in_dim` to check a method with. Images reach a pooler through a CNN, so their own shape is not it."""
        return self.step_shape[-1] if self.kind != "images" else _USUAL_WIDTH

    @property
    def _length(self) -> int:
        """The number of steps in an example."""
        of_clip = self.steps_per_clip or max(map(len, self.sample))
        return JOIN_LAYOUTS[self.joins.name].total_steps or self.joins.actions * of_clip if self.joins else of_clip

    def run_seconds(
        self, methods: Sequence[Method], protocol: Protocol, seeds: int | None, device: str, precision: str
    ) -> float:
        """Estimate the seconds of all runs on one worker. Up to six of the methods are timed, and stand for all."""
        threads, clock, probed = torch.get_num_threads(), Stopwatch(torch.device(device)), _spread(methods, 6)
        torch.set_num_threads(1)
        try:
            total = 0.0
            for method in probed:
                facts = self.kind, self.builder, bool(self.joins), max(self.examples)
                recipe = protocol.recipe(method.name, method.is_encoder, *facts)
                # A method that crashes here will crash in its run too, which reports that and goes on to the others.
                with own_random_streams(), suppress(Exception):
                    total += self._method_seconds(method, recipe, seeds, clock, precision)
        finally:
            torch.set_num_threads(threads)
        return total * len(methods) / len(probed)

    def _method_seconds(
        self, method: Method, recipe: Recipe, seeds: int | None, clock: Stopwatch, precision: str
    ) -> float:
        runs = (seeds or DEFAULT_SEEDS) + recipe.tune + bool(recipe.probe_updates)  # A search costs about one run.
        if not method.is_encoder:
            return self._train_seconds(method, recipe, clock, precision) * runs
        if recipe.classifier == "network":  # There is one codebook, and small networks that cost a little each.
            return self._encode_seconds(method) + 0.005 * len(self.examples) * (seeds or PAPER_REPETITIONS)
        return self._encode_seconds(method) * runs

    def _train_seconds(self, method: Method, recipe: Recipe, clock: Stopwatch, precision: str) -> float:
        length = self._length
        values = np.resize(np.concatenate(self.sample), (recipe.batch_size * length, *self.sample[0].shape[1:]))
        batch = Sequences.of(list(np.arange(len(values)).reshape(-1, length)), [0] * recipe.batch_size)
        method = sized(method, self.width, self.classes, recipe)
        model = Model.of(method, self.kind, values.shape[1:], 10, recipe)
        trainer = Trainer(model, Steps(values, clock.device), recipe, precision)
        if recipe.shortcuts:
            model.choose_shortcuts(trainer.steps, batch)
        pool, seconds = trainer.pooling(batch), []
        model.train()
        for _ in range(3):
            with clock.measure(None) as span:
                trainer.update(partial(pool, np.arange(len(batch))), batch.labels.to(clock.device))
            seconds.append(span.seconds)
        per_epoch = [math.ceil(count / recipe.batch_size) for count in self.examples]
        patiences = _USUAL_PATIENCES / (1 - recipe.decay_share)
        epochs = [recipe.epochs or patiences * Schedule(recipe, updates).patience() for updates in per_epoch]
        return min(seconds) * math.sumprod(per_epoch, epochs)

    @torch.no_grad()
    def _encode_seconds(self, method: Method) -> float:
        """Time two sizes after a warm-up, so that fixed costs are not scaled up with the rest."""
        least, seconds = math.ceil(2000 / sum(map(len, self.sample))), []
        for copies in (least, least, 4 * least):
            started, encoder = time.perf_counter(), method.create(0)
            grids = [torch.from_numpy(x).float() for x in self.sample] * copies
            videos = Videos((loose_video(str(index), grid) for index, grid in enumerate(grids)), 0)
            encoder.fit(videos)
            for video in videos:
                encoder.encode(video)
            seconds.append(time.perf_counter() - started)
        each_clip = max(seconds[2] - seconds[1], seconds[2] / 4) / (3 * least * len(self.sample))
        return len(self.examples) * (seconds[1] + each_clip * self.clips)


def _spread[T](items: Sequence[T], most: int) -> list[T]:
    return [items[index] for index in np.unique(np.linspace(0, len(items) - 1, most).round().astype(int)) if items]
