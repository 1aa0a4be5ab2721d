"""`run`: choose the learning rates, tune if that is asked for, then do the runs that are not finished."""

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchmark.methods.registry import Method, MethodSpec, resolve_all
from benchmark.methods.videos import NO_SALIENCY
from benchmark.protocols import tuning
from benchmark.protocols.protocol import Protocol, parse_protocol
from benchmark.runs.dispatch import run_plans
from benchmark.runs.job import class_parts
from benchmark.runs.plan import Plan
from benchmark.runs.provenance import Use, identify, keep_code
from benchmark.runs.sketch import sketch_features
from benchmark.runs.tensorboard import require_tensorboard, write_curves
from benchmark.runtime.environment import own_random_streams
from datasets_builders.common.errors import UserError, require
from datasets_builders.execution.base import Executor
from datasets_builders.execution.executors import open_executor
from datasets_builders.schema.manifest import Manifest
from datasets_builders.store.reader import BuiltDataset
from leaderboard import records
from leaderboard.records import Examples, FoldExamples, Record

MOST_SEEDS = 10_000


def run(
    dataset: str | Path,
    methods: MethodSpec | Sequence[MethodSpec],
    *,
    out: str | Path,
    seeds: int | Sequence[int] | None = None,
    protocol: str = "standard",
    epochs: int | None = None,
    tune: int | None = None,
    spatial: MethodSpec | None = None,
    save: bool = False,
    device: str = "auto",
    precision: str = "auto",
    workers: int | None = None,
    threads: int = 1,
    executor: str = "local",
    cuda_graphs: bool = False,
    tensorboard: str | Path | None = None,
    quiet: bool = False,
) -> list[Record]:
    """Check each method, then train and test it on each fold and seed of `dataset`, and return the records.

    A method is a registered name or a file, with optional parameters (`"rebof:codewords=64,128"`), a class, or a
    pair of a class and a dict of parameters. `seeds` is a count or the seeds themselves. `tune` gives each method
    that many trials on validation groups, `spatial` pools each frame's map first, and `save` keeps the models.
    `tensorboard` is a folder for the learning curves. Runs that are already in `out` are skipped. If any fails, the
    others still finish, and a `UserError` gives the causes.

        records = benchmark.run("shapes", ["idea.py", "gru:units=64"], seeds=5, out="results")
    """
    require(threads >= 1, f"--threads must be at least 1, not {threads}.")
    if tensorboard is not None:
        require_tensorboard()
    chosen_protocol = parse_protocol(protocol, epochs, tune)
    chosen = open_executor(executor, device, precision, workers, threads)
    settings = spatial, save, threads, cuda_graphs
    request = prepare(BuiltDataset(dataset), methods, Path(out), chosen_protocol, seeds, chosen, *settings)
    [done] = carry_out([request], chosen, quiet)
    if tensorboard is not None:
        write_curves(done, Path(tensorboard))
    raise_failures(done)
    place = {method.label: index for index, method in enumerate(request.methods)}
    return sorted(done, key=lambda record: (place[record.method], record.seed, record.fold))


@dataclass
class Request:
    """The runs that a command wants on one dataset."""

    plan: Plan
    methods: list[Method]
    seeds: list[int] | None
    saves_models: bool


def prepare(
    built: BuiltDataset,
    methods: MethodSpec | Sequence[MethodSpec],
    out: Path,
    protocol: Protocol,
    seeds: int | Sequence[int] | None,
    executor: Executor,
    spatial: MethodSpec | None = None,
    save: bool = False,
    threads: int = 1,
    cuda_graphs: bool = False,
) -> Request:
    """Raise a `UserError` for whatever is wrong with these settings, before any work starts."""
    require(not out.is_file(), f"{out} is a file. Give --out a folder.")
    wanted_seeds, resolved = _seeds(seeds), resolve_all(methods, spatial, pin="tune" in protocol.changed)
    require(not cuda_graphs or executor.device != "cpu", "--cuda-graphs needs a GPU.")
    require(built.manifest.kind != "none", f"{built.folder} has no features. Build it without --extractor none.")
    machine = executor.device, executor.precision, threads, cuda_graphs
    plan = Plan(built, out, protocol, *machine, sketch_features(built))
    for method in resolved:
        check_applicable(method, built.manifest)
        can_save = plan.recipe(method).classifier == "shared"
        require(can_save or not save, f"--save keeps {method.label} only under the standard protocol.")
    return Request(plan, resolved, wanted_seeds, save)


def carry_out(requests: Sequence[Request], executor: Executor, quiet: bool) -> list[list[Record]]:
    """Return each request's records. All datasets go through each stage together, which keeps every worker busy."""
    uses = [
        Use(method, plan.built.manifest, tuning.draw_trials(method, plan.protocol, plan.recipe(method)))
        for plan, methods in ((request.plan, request.methods) for request in requests)
        for method in methods
    ]
    identified = iter(identify(uses))
    stages = [_stages(replace(each, methods=[next(identified) for _ in each.methods])) for each in requests]
    results: list[Any] = [None] * len(stages)
    for noun in ("rate searches", "trials", "runs"):
        plans = [stage.send(result) for stage, result in zip(stages, results, strict=True)]
        results = run_plans(plans, noun, executor, quiet)
    return results


def _stages(request: Request) -> Generator[Plan, list[Record]]:
    """Yield the plans of the rate searches, the tuning trials and the runs. Each needs the records of the last."""
    plan = request.plan
    keep_code(request.methods, plan.out)
    _save_examples(plan)
    pairs = [(method, fold) for method in request.methods for fold in plan.built.manifest.folds]
    searches, trial_plan = replace(plan, jobs=[], done=[]), replace(plan, jobs=[], done=[])
    for method, fold in pairs:
        searches.add_search(method, fold)
    searched = {(each.method, each.fold): each for each in (yield searches)}
    plan.done += [record for record in searched.values() if record.error]
    ready = []
    for method, fold in pairs:
        if not (record := searched.get((method.label, fold))) or not record.error:
            search, recipe = record.search if record else None, plan.recipe(method)
            recipe = replace(recipe, lr=search.learning_rate) if search else recipe
            drawn = tuning.draw_trials(method, plan.protocol, recipe)
            trial_plan.add_trials(method, fold, search, drawn)
            ready.append((method, fold, search, drawn))
    tried = defaultdict(list)
    for record in sorted((yield trial_plan), key=lambda record: record.trial or 0):
        tried[record.method, record.fold].append(record)
    for method, fold, search, drawn in ready:
        own = tried[method.label, fold]
        if (choice := tuning.choose(drawn, own) if own else {}) is None:
            plan.done.append(own[0])
        else:
            plan.add_runs(method, fold, request.seeds, search, choice, request.saves_models)
    yield plan


def check_applicable(method: Method, manifest: Manifest) -> None:
    problem = ""
    if method.spatial and (manifest.kind != "sequences" or len(manifest.step_shape) < 2):
        problem = "--spatial needs a map for each step. Build with one, as in --extractor resnet18:output=map"
    elif not method.is_encoder:
        if manifest.kind == "descriptors":
            problem = "it pools sequences, and these are local descriptors. Build with a timm --extractor, or use vlad"
    elif manifest.kind == "images":
        problem = "it encodes features, and these are raw images. Use a pooler"
    elif manifest.kind != "descriptors":
        with (
            own_random_streams(),
            suppress(Exception),
        ):  # The checks report a method that cannot start.
            problem = NO_SALIENCY if getattr(method.create(0), "needs_saliency", False) else ""
    require(not problem, f"{method.label} is not applicable to {manifest.name}: {problem}.")


def _seeds(seeds: int | Sequence[int] | None) -> list[int] | None:
    if seeds is None:
        return None
    listed = range(seeds) if isinstance(seeds, int) else seeds
    require(1 <= len(listed) <= MOST_SEEDS, f"--seeds must be between 1 and {MOST_SEEDS:,}, not {seeds}.")
    require(min(listed) >= 0, "No seed may be negative.")
    return list(dict.fromkeys(map(int, listed)))


def _save_examples(plan: Plan) -> None:
    built, manifest, columns = plan.built, plan.built.manifest, list(FoldExamples.__struct_fields__)
    examples = Examples(
        fingerprint=manifest.fingerprint,
        origin=manifest.origin,
        classes=manifest.classes,
        class_parts=class_parts(manifest),
        credit=manifest.credit,
        kind=manifest.kind,
        builder=manifest.builder,
        commands=manifest.commands,
        training_examples=plan.training_examples,
        step_shape=manifest.step_shape,
        folds={fold: FoldExamples(**built.table(fold, "test").select(columns).to_pydict()) for fold in manifest.folds},
    )
    records.save(examples, plan.out)


def raise_failures(done: Sequence[Record]) -> None:
    if failed := [record for record in done if record.error]:
        causes = dict.fromkeys(f"{record.method}: {record.error}" for record in failed)
        headline = f"{len(failed)} of {len(done)} runs failed. The others are saved, and a new `run` retries these."
        raise UserError("\n\n".join([headline, *causes]))
