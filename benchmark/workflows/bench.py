"""`bench`: take a method through a suite of tasks, from the downloads to a verdict."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pandas as pd

from benchmark.methods.registry import GROUP, MethodSpec
from benchmark.protocols.protocol import parse_protocol
from benchmark.workflows import notices
from benchmark.workflows.builds import Build, Machine
from benchmark.workflows.experiment import Experiment, beside, find_experiment, read_experiment
from benchmark.workflows.pins import Pin, pins_path, read_pins, write_pins
from benchmark.workflows.planner import Planner, Step
from benchmark.workflows.report import opening_section, read_views
from benchmark.workflows.tasks import Tasks
from datasets_builders.builders.common import as_list
from datasets_builders.common import specs
from datasets_builders.common.errors import require, unknown
from datasets_builders.common.plugins import registered
from leaderboard.collect import load_boards
from leaderboard.records import RECORD_PATTERN
from leaderboard.reports.assemble import make_report
from leaderboard.reports.overall import main_table, verdict
from leaderboard.stats.standings import Standings, make_standings
from leaderboard.suite_format import Suite, save_suite


def bench(
    methods: MethodSpec | Sequence[MethodSpec] = (),
    *,
    data: str | Path | Sequence[str | Path] = (),
    out: str | Path | None = None,
    suite: str | Path = "core",
    tasks: str | Sequence[str] | None = None,
    baselines: bool = False,
    download: bool = False,
    seeds: int | None = None,
    epochs: int | None = None,
    estimate: bool = False,
    pin: bool = False,
    device: str = "auto",
    precision: str = "auto",
    workers: int | None = None,
    executor: str = "local",
    quiet: bool = False,
) -> pd.DataFrame | None:
    """Run methods on each task of a suite, print their overall scores and ranks, and return the overall table.

    Each task's source is looked for anywhere under `data`, and `download` fetches those that are not there. A task
    without data is named, and the others run. `out` gets the folders `results` and `report`, and the same call
    resumes an interrupted one. `baselines` adds every registered method, at the sizes that the suite lists.
    `estimate` says how long it would take, and `pin` builds the tasks and pins their sources beside the suite's file.
    Those two run nothing and return None.

        bench("idea.py", data="~/data", out="idea")[["method", "score", "mean_rank"]]
    """
    path = find_experiment(suite, "suite")
    definition, out, own, roots = read_experiment(path), Path(out or path.stem), _as_specs(methods), _roots(data)
    views, names = read_views(definition, path), _chosen_tasks(tasks, definition)
    others = {name: definition.methods_of(name, path) for name in names}
    for name in names if baselines else ():
        others[name] += definition.baselines_of(name, path, registered(GROUP))
    require(len(definition.extractors) <= 1, f"{path} lists several extractors. Make each a task of its own.")
    require(not (pin and (own or baselines)), "--pin only builds the tasks. Leave out --method and --baselines.")
    require(pin or bool(own) or any(others.values()), "Give --method, which is your file or a name, or --baselines.")
    machine = Machine(device, precision, workers, executor, quiet)
    protocol = parse_protocol(definition.protocol, epochs, definition.tune)
    planner = Planner(out / "results", protocol, definition.seeds if seeds is None else seeds, machine)
    judged = planner.resolve(own)
    planner.resolve(beside(path, definition.baselines) if baselines else [])  # A misspelt one is refused here.
    extras = {name: planner.resolve(beside(path, data.baselines)) for name, data in definition.datasets.items()}
    # `precision` is that of training. Features are always float32, so that everyone's builds can share a table.
    located = Tasks(definition, {} if pin else read_pins(path), roots, download, replace(machine, precision="auto"))
    steps = [Step(name, [build], []) for name in names if (build := located.attempt(name, attrgetter("workload")))]
    objections = [] if pin else _assign_methods(planner, steps, own, others)
    planner.steps += [step for step in steps if step.methods or pin]
    _tell(planner, [*notices.unbuilt(located, names), *notices.unpinned(located, names), *objections])
    for step in planner.steps:
        planner.say(notices.found(step.name, definition.datasets[step.name], step.builds[0]))
    planner.check(own)
    planner.announce_time()
    if estimate:
        return None
    broken = [step.name for step in planner.steps if not located.attempt(step.name, Build.make)]
    planner.steps = [step for step in planner.steps if step.name not in broken]
    _tell(planner, notices.unbuilt(located, broken))
    if pin:
        _pin(path, definition, planner.steps)
        return None

    ran = [step.name for step in planner.steps]
    stored = Suite(name=path.stem, version=definition.version, protocol=protocol.label, tasks=located.describe(ran))
    stored.file = path.name if str(suite).endswith(".toml") else ""
    for task in stored.tasks:
        task.extra_baselines = [method.label for method in extras[task.name]]
        if task.differences and not located[task.name].differences:  # Only the fingerprint has shown it.
            print(notices.different([task.name], task.differences), flush=True)
    save_suite(stored, planner.results)
    failures = planner.run()

    has_records = any(planner.results.rglob(RECORD_PATTERN))
    boards = planner.own(load_boards(planner.results, published=True)) if has_records else []
    for row in (row for board in boards for row in board.rows):
        row.is_highlighted = not row.status and row.first.method in {method.label for method in judged}
    overall = make_standings(stored, boards)
    require(bool(overall), "\n\n".join(failures))
    has_opening = views or definition.top_predictions or any(each.quoted for each in definition.datasets.values())
    first = opening_section(definition, views, boards, planner.datasets()) if has_opening else None
    make_report(boards, out / "report", True, first, overall)
    ending = [_conclusion(standings) for standings in overall]
    ending += [notices.not_run([name for name in names if name not in ran])]
    if not baselines:
        options = {"suite": suite, "out": out, "seeds": seeds, "epochs": epochs}
        options |= {"executor": None if executor == "local" else executor}
        command = ["poolbench", "bench", "--baselines", *(part for root in roots for part in ("--data", str(root)))]
        ending.append(notices.unpublished(overall[-1], shlex.join([*command, *specs.as_arguments(options)])))
    print("\n\n".join(filter(None, [*ending, f"Plots and tables: {out / 'report' / 'index.html'}"])))
    require(not failures, "\n\n".join(failures))
    return overall[0].frame()


def _as_specs(methods: MethodSpec | Sequence[MethodSpec]) -> list[MethodSpec]:
    is_pair = isinstance(methods, tuple) and len(methods) == 2 and isinstance(methods[1], dict)
    return [methods] if is_pair or isinstance(methods, str | Path | type) else list(methods)  # type: ignore[list-item, arg-type]


def _chosen_tasks(tasks: str | Sequence[str] | None, definition: Experiment) -> list[str]:
    chosen = list(definition.datasets) if tasks is None else as_list(tasks)
    for name in chosen or [""]:
        if name not in definition.datasets:
            raise unknown("task", name, definition.datasets)
    return [name for name in definition.datasets if name in chosen]


def _roots(data: str | Path | Sequence[str | Path]) -> list[Path]:
    roots = [Path(root).expanduser().absolute() for root in ([data] if isinstance(data, str | Path) else data)]
    for root in roots:
        require(root.exists(), f"{root} does not exist. Give --data the folder that holds your downloads.")
    return roots


def _assign_methods(
    planner: Planner, steps: Sequence[Step], own: Sequence[MethodSpec], others: dict[str, list[str]]
) -> list[str]:
    """Give each step the methods that suit it, and return why any of the user's own methods do not.

    A step that suits none of the user's methods gets none of the others either.
    """
    objections = []
    for step in steps:
        whys = [planner.objection(spec, step.builds[0]) for spec in own]
        objections += [f"On {step.name}: {why}" for why in whys if why]
        step.methods += [spec for spec, why in zip(own, whys, strict=True) if not why]
        if step.methods or not own:
            step.methods += [spec for spec in others[step.name] if not planner.objection(spec, step.builds[0])]
    return objections


def _tell(planner: Planner, problems: Sequence[str]) -> None:
    """Print the problems, or raise them as a UserError if they leave no task to run."""
    require(bool(planner.steps), "\n".join([*problems, notices.NOTHING_TO_RUN]))
    for problem in problems:
        print(problem, flush=True)


def _pin(path: Path, definition: Experiment, steps: Sequence[Step]) -> None:
    """The tasks that were not built this time keep their pins."""
    built = {step.name: step.builds[0].manifest for step in steps}
    pins = read_pins(path) | {name: Pin.of(manifest.fingerprint, manifest.sources) for name, manifest in built.items()}
    write_pins(path, {name: pins[name] for name in definition.datasets if name in pins})
    print(f"Pinned {', '.join(built)} in {pins_path(path)}.")


def _conclusion(standings: Standings) -> str:
    """Return the overall table, and the verdict on the user's own methods."""
    judged = [entrant for entrant in standings.entrants if entrant.is_highlighted]
    return main_table(standings).as_text() + f"\n\n{verdict(standings, judged)}" * bool(judged)
