"""From a suite's tasks to their builds: choose each task's source, and compare it with the suite's pins."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from benchmark.workflows.builds import Build, Machine
from benchmark.workflows.experiment import Data, Experiment, Wanted
from benchmark.workflows.pins import Pin
from benchmark.workflows.search import Search
from datasets_builders.common.cache import cache_folder
from datasets_builders.common.errors import UserError
from leaderboard.suite_format import Task

_MOST_LINES = 8


@dataclass
class Located:
    """One task on this machine. It has either a build or the reason why it has none."""

    build: Build | None = None
    problem: str = ""
    differences: list[str] = field(default_factory=list)


class Tasks:
    """Plans the build of each task from what lies under `roots`, or else from a download if that is allowed.

    Tasks(core, read_pins(path), [Path("data")], False, Machine())["auslan"].build
    """

    def __init__(
        self, suite: Experiment, pins: Mapping[str, Pin], roots: Sequence[Path], download: bool, machine: Machine
    ) -> None:
        self.suite, self._pins, self._download, self._machine = suite, pins, download, machine
        wanted = [each for data in suite.datasets.values() for each in data.find.values()]
        # What an earlier command downloaded is found again without --download.
        self._search = Search([*roots, cache_folder("downloads")], wanted)
        self._located: dict[str, Located] = {}

    def __getitem__(self, name: str) -> Located:
        if name not in self._located:
            data = self.suite.datasets[name]
            self._located[name] = self._join(data) if data.of else self._choose(name, data)
        return self._located[name]

    def attempt(self, name: str, action: Callable[[Build], object]) -> Build | None:
        """Do something to a task's build, after doing it to the build that the task is joined from.

        If that raises a UserError, the task loses its build, so that the other tasks can go on without it.
        """
        if (base := self.suite.datasets[name].of) and not self.attempt(base, action):
            self._located[name] = Located(problem=self[base].problem)
        elif build := self[name].build:
            try:
                action(build)
            except UserError as error:
                self._located[name] = Located(problem=_shortened(str(error), {}))
        return self[name].build

    def describe(self, built: Collection[str]) -> list[Task]:
        """Return what reports need to know of each task, once those that are named in `built` have been built."""
        tasks = []
        for name, data in self.suite.datasets.items():
            needs, source = self.suite.datasets[self.suite.root(name)].needs, self.suite.source_of(name)
            tasks.append(task := Task(name=name, description=data.description, needs=needs, source=source))
            if name in built and (build := self[name].build):
                task.fingerprint, task.features_hash = build.manifest.fingerprint, str(build.manifest.features_hash)
                task.differences = self._differences(name)
        return tasks

    def _differences(self, name: str) -> list[str]:
        """Say how a finished build differs from the pinned one. Other split lists show only in the fingerprint."""
        located, data, pin = self[name], self.suite.datasets[name], self._pins.get(name)
        if located.differences or not (pin and located.build):
            return located.differences
        if (fingerprint := located.build.manifest.fingerprint) == pin.fingerprint:
            return []
        if data.of and self._differences(data.of):
            return [f"it is joined from {data.of}, which differs"]
        return [
            f"its files match, but its fingerprint is {fingerprint[:12]} and not {pin.fingerprint[:12]}, "
            "so its split lists, its options or its extractor differ"
        ]

    def _join(self, data: Data) -> Located:
        base = self[data.of]
        if not base.build:
            return Located(problem=base.problem)
        return Located(Build.shared("join", data.options, self._machine, base.build), differences=base.differences)

    def _choose(self, name: str, data: Data) -> Located:
        """Take the first source that matches the pins, or else the one that differs least."""
        tried, problems, usable = [], list[str](), list[Located]()
        for attempts in self._rounds(data):
            for found in (found for found in attempts if found not in tried):
                tried.append(found)
                extractor = {"extractor": self.suite.extractors[0]} if self.suite.extractors else {}
                build = Build.shared(data.builder, extractor | data.options | found, self._machine)
                try:
                    sources = build.sources
                except UserError as error:
                    if not problems or "download" in found:  # The other places were only less likely guesses.
                        problems.append(_shortened(str(error), found))
                    continue
                differences = self._pins[name].differences(sources) if name in self._pins else []
                if not differences:
                    return Located(build)
                usable.append(Located(build, differences=differences))
            if usable:
                return min(usable, key=lambda each: len(each.differences))
        problems += filter(None, map(self._search.problems.get, data.find.values()))
        absent = (wanted for wanted in data.find.values() if not self._places(wanted))
        patterns = " and no ".join((wanted.holds + wanted.named)[0] for wanted in absent)
        problems = problems or [f"There is no {patterns} under --data, unpacked or in an archive."]
        return Located(problem="\n".join(dict.fromkeys([problems[0], problems[-1]])))

    def _places(self, wanted: Wanted) -> list[Path]:
        return [*self._search.unpacked(wanted), *self._search.packed(wanted)]

    def _rounds(self, data: Data) -> Iterator[Iterator[dict[str, Any]]]:
        """Yield the sources to try, the cheapest kind first: what is unpacked, then archives, then a download."""
        search, options = self._search, data.find.items()
        yield _combinations({option: search.unpacked(wanted) or self._places(wanted) for option, wanted in options})
        yield _combinations(every := {option: self._places(wanted) for option, wanted in options})
        if self._download and data.downloadable:
            present = {option: places for option, places in every.items() if places}
            yield (found | {"download": True} for found in _combinations(present))
            yield iter([{"download": True}])


def _combinations(places: Mapping[str, Sequence[Path]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(places, choice, strict=True)) for choice in product(*places.values()))


def _shortened(error: str, found: Mapping[str, Any]) -> str:
    lines, places = error.splitlines(), " and ".join(str(place) for place in found.values() if place is not True)
    if len(lines) > _MOST_LINES + 1:
        lines = [*lines[:_MOST_LINES], "  ..."]
    return f"{places} could not be used. " * bool(places) + "\n".join(lines)
