"""Work out which runs a command asks for, and which of them are finished."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import batched
from pathlib import Path
from typing import Any

import msgspec

from benchmark.methods.registry import Method
from benchmark.methods.sizing import sized
from benchmark.protocols.protocol import Protocol
from benchmark.protocols.tuning import SEARCH_SEED, TUNING_SEED
from benchmark.runs.job import MODEL_SUFFIX, Job
from benchmark.runs.provenance import input_width
from datasets_builders.store.reader import BuiltDataset
from leaderboard.recipes import Recipe
from leaderboard.records import LEARNING_RATE, SEARCH_TRIAL, Record, Search, Sketch, finished, save

DEFAULT_SEEDS = 3
PAPER_REPETITIONS = 100


@dataclass
class Plan:
    """Collects `jobs`, and the records that are `done` already."""

    built: BuiltDataset
    out: Path
    protocol: Protocol
    device: str
    precision: str
    threads: int
    cuda_graphs: bool
    sketch: Sketch
    jobs: list[Job] = field(default_factory=list)
    done: list[Record] = field(default_factory=list)

    def recipe(self, method: Method) -> Recipe:
        data = self.built.manifest
        facts = data.kind, data.builder, bool(data.joins), self.training_examples
        return self.protocol.recipe(method.name, method.is_encoder, *facts)

    @cached_property
    def training_examples(self) -> int:
        """The number of training examples in the largest fold."""
        return max(self.built.table(fold, "train").num_rows for fold in self.built.manifest.folds)

    def add_search(self, method: Method, fold: str) -> None:
        job = self._job(method, fold, None, {})
        if job.recipe.probe_updates:
            self._add(job, [msgspec.structs.replace(job.first, seed=SEARCH_SEED, trial=SEARCH_TRIAL)], size=1)

    def add_trials(self, method: Method, fold: str, search: Search | None, trials: Sequence[dict[str, Any]]) -> None:
        for number, settings in enumerate(trials):
            job = self._job(method, fold, search, settings)
            self._add(job, [msgspec.structs.replace(job.first, seed=TUNING_SEED, trial=number)], size=1)

    def add_runs(
        self,
        method: Method,
        fold: str,
        seeds: Sequence[int] | None,
        search: Search | None,
        tuning: dict[str, Any],
        saves_model: bool,
    ) -> None:
        job = replace(self._job(method, fold, search, tuning.get("chosen", {})), saves_model=saves_model)
        manifest = self.built.manifest
        # The paper's small networks are repeated a hundred times, all in one batch.
        is_batched = job.recipe.classifier == "network" and not manifest.joins
        seeds = seeds or range(PAPER_REPETITIONS if is_batched and manifest.kind == "descriptors" else DEFAULT_SEEDS)
        runs = [msgspec.structs.replace(job.first, seed=seed, tuning=_plain(tuning)) for seed in seeds]
        if fold == next(iter(manifest.folds)) and not method.is_encoder:
            self._add(replace(job, measures_cost=True), [runs.pop(0)], size=1)
        self._add(job, runs, PAPER_REPETITIONS if is_batched else 1)

    def _add(self, job: Job, runs: Sequence[Record], size: int) -> None:
        pending = []
        for planned in runs:
            stored = finished(planned, self.out)
            if stored and (not job.saves_model or planned.beside(self.out, MODEL_SUFFIX).exists()):
                self.done.append(self._make_current(stored, planned))
            else:
                pending.append(planned)
        self.jobs += [replace(job, planned=list(batch)) for batch in batched(pending, size, strict=False)]

    def _job(self, method: Method, fold: str, search: Search | None, settings: dict[str, Any]) -> Job:
        """The record is named after the method as the user gave it. The job runs it with the tuned `settings`."""
        manifest, recipe = self.built.manifest, self.recipe(method)
        tuned = method.using({key: value for key, value in settings.items() if key != LEARNING_RATE})
        tuned = sized(tuned, input_width(method, manifest), len(manifest.classes), recipe)
        template = Record(
            dataset=manifest.name,
            collection=manifest.collection,
            extractor=manifest.recipe.get("extractor", {}).get("name", ""),
            fingerprint=manifest.fingerprint,
            features_hash=str(manifest.features_hash),
            features_sketch=self.sketch,
            method=method.label,
            parameters=_plain(dict(tuned.defaults | tuned.changed)),
            code_hash=method.code_hash,
            code=method.code,
            is_control=method.is_control,
            citation=method.citation,
            description=method.description,
            family=method.family,
            arguments=method.arguments,
            protocol=self.protocol.label,
            protocol_settings=asdict(recipe),
            fold=fold,
            fold_count=len(manifest.folds),
            seed=0,
            search=search,
            precision=self.precision if recipe.classifier == "shared" else "float32",
        )
        recipe = replace(recipe, lr=(template.chosen | settings).get(LEARNING_RATE, recipe.lr))
        machine = self.device, self.threads, self.cuda_graphs
        return Job(self.built.folder, self.out.absolute(), tuned, recipe, [template], *machine)

    def _make_current(self, stored: Record, planned: Record) -> Record:
        """Mark a stored run as the newest, so that reports return to the earlier code after an edit is undone."""
        versions = sum(path.is_dir() for path in planned.path(self.out).parents[1].iterdir())
        if versions > 1 or (stored.dataset, stored.tuning) != (planned.dataset, planned.tuning):
            current = {name: getattr(planned, name) for name in ("requested_at", "dataset", "tuning")}
            stored = msgspec.structs.replace(stored, **current)
            save(stored, self.out)
        return stored


def _plain(value: Any) -> Any:
    return msgspec.to_builtins(value, enc_hook=repr)
