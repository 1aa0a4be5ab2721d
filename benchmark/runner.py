"""`run`: work out which runs are wanted and which are finished, and do the rest."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec

from benchmark.jobs import Job, class_parts
from benchmark.protocols import parse_protocol
from benchmark.registry import Method, MethodSpec, resolve_all
from benchmark.scheduler import run_jobs
from benchmark.videos import NO_SALIENCY
from datasets_builders.errors import UserError, require
from datasets_builders.hardware import choose_device, choose_precision, count_workers
from datasets_builders.manifest import Manifest
from datasets_builders.progress import progress_bars
from datasets_builders.reading import BuiltDataset
from leaderboard.records import Examples, FoldExamples, Record, finished, save

DEFAULT_SEEDS = 3
PAPER_REPETITIONS = 100


def run(
    dataset: str | Path,
    methods: MethodSpec | Sequence[MethodSpec],
    *,
    out: str | Path,
    seeds: int | Sequence[int] | None = None,
    protocol: str = "standard",
    epochs: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    workers: int | None = None,
    threads: int = 1,
    quiet: bool = False,
) -> list[Record]:
    """Train and test each method on each fold and seed of `dataset`, and return the records.

    A method is a registered name or a file, with optional parameters (`"rebof:codewords=64,128"`), a class, or a
    pair of a class and a dict of parameters. `seeds` is a count or the seeds themselves. Runs that are already in
    `out` are skipped. If any run fails, the others still finish, and then a `UserError` gives the causes.
    """
    built, out = BuiltDataset(dataset), Path(out)
    manifest = built.manifest
    require(not out.is_file(), f"{out} is a file. Give --out a folder.")
    require(threads >= 1, f"--threads must be at least 1, not {threads}.")
    chosen_protocol = parse_protocol(protocol, epochs)
    is_one = isinstance(methods, str | Path | type) or (isinstance(methods, tuple) and isinstance(methods[-1], dict))
    resolved = resolve_all([methods] if is_one else list(methods))  # type: ignore[arg-type, list-item]
    device = choose_device(device)
    precision = choose_precision(precision, device)
    built.steps  # noqa: B018  Unpacked once here, for all workers.

    jobs, done = [], []
    for method in resolved:
        recipe = chosen_protocol.recipe(manifest, method.name, method.is_encoder)
        _check_applicable(method, manifest)
        # The paper's small networks are repeated a hundred times, all in one batch.
        is_batched = recipe.classifier == "network" and not manifest.joined
        wanted = _seeds(seeds, PAPER_REPETITIONS if is_batched and manifest.kind == "descriptors" else DEFAULT_SEEDS)
        size = PAPER_REPETITIONS if is_batched else 1
        identity: dict[str, Any] = {
            "dataset": manifest.name,
            "collection": manifest.collection,
            "extractor": manifest.recipe.get("extractor", {}).get("name", ""),
            "fingerprint": manifest.fingerprint,
            "features_hash": manifest.features_hash,
            "method": method.label,
            "parameters": msgspec.to_builtins(method.parameters, enc_hook=repr),
            "code_hash": method.code_hash,
            "citation": method.citation,
            "protocol": chosen_protocol.label,
            "protocol_settings": asdict(recipe),
            "fold_count": len(manifest.folds),
            "precision": precision if recipe.classifier == "shared" else "float32",
        }
        for fold in manifest.folds:
            pending = []
            for planned in (Record(**identity, fold=fold, seed=seed) for seed in wanted):
                if stored := finished(planned, out):
                    done.append(_make_current(stored, planned, out))
                else:
                    pending.append(planned)
            jobs += [
                Job(built.folder, method, recipe, pending[start : start + size], device, threads)
                for start in range(0, len(pending), size)
            ]
    if any(method.is_encoder for method in resolved):  # Neighbours then find one fold's descriptors in memory.
        jobs.sort(key=lambda job: job.planned[0].fold)

    to_do = sum(len(job.planned) for job in jobs)
    progress_bars(quiet).console.print(f"{to_do:,} runs to do, {len(done):,} finished ({device}, {precision}).")
    _save_examples(built, out)
    if jobs:
        default_workers = max(1, count_workers(None) // threads) if device == "cpu" else 1
        done += run_jobs(jobs, out, default_workers if workers is None else count_workers(workers), quiet)
    _raise_failures(done)
    place = {method.label: index for index, method in enumerate(resolved)}
    return sorted(done, key=lambda record: (place[record.method], record.seed, record.fold))


def _check_applicable(method: Method, manifest: Manifest) -> None:
    problem = ""
    if not method.is_encoder:
        if manifest.kind == "descriptors":
            problem = "it pools sequences, and these are local descriptors. Build with a timm --extractor, or use vlad"
    elif manifest.kind == "images":
        problem = "it encodes features, and these are raw images. Use a pooler"
    elif manifest.kind != "descriptors" and getattr(method.load()(**method.changed), "needs_saliency", False):
        problem = NO_SALIENCY
    require(not problem, f"{method.label} is not applicable to {manifest.name}: {problem}.")


def _seeds(seeds: int | Sequence[int] | None, default: int) -> list[int]:
    seeds = default if seeds is None else seeds
    chosen = list(range(seeds)) if isinstance(seeds, int) else list(dict.fromkeys(map(int, seeds)))
    require(bool(chosen) and min(chosen) >= 0, f"--seeds must be at least 1, and no seed negative, not {seeds}.")
    return chosen


def _make_current(stored: Record, planned: Record, out: Path) -> Record:
    """After an edit is undone, the runs of the restored code are the ones to report again."""
    variants = sum(path.is_dir() for path in planned.path(out).parents[1].iterdir())
    if variants > 1 or stored.dataset != planned.dataset:
        stored = msgspec.structs.replace(stored, requested_at=planned.requested_at, dataset=planned.dataset)
        save(stored, out)
    return stored


def _save_examples(built: BuiltDataset, out: Path) -> None:
    manifest = built.manifest
    examples = Examples(
        fingerprint=manifest.fingerprint,
        classes=manifest.classes,
        class_parts=class_parts(manifest),
        credit=manifest.credit,
        folds={fold: FoldExamples(**built.table(fold, "test").to_pydict()) for fold in manifest.folds},
    )
    save(examples, out)


def _raise_failures(records: Sequence[Record]) -> None:
    failed = [record for record in records if record.error]
    if failed:
        causes = dict.fromkeys(f"{record.method}: {record.error}" for record in failed)
        headline = f"{len(failed)} of {len(records)} runs failed. The others are saved, and a new `run` retries these."
        raise UserError("\n\n".join([headline, *causes]))
