"""What a report needs to know of a suite. `bench` stores it beside the records, as NAME-HASH.suite.json."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path

import msgspec
from filelock import FileLock

from leaderboard.records import Damaged, read
from leaderboard.writing import write_atomically

FORMAT_VERSION = 1
SUITE_PATTERN = "*.suite.json"


class Task(msgspec.Struct, kw_only=True, omit_defaults=True):
    name: str
    description: str = ""
    needs: str = ""
    """What to download for it, and from where."""
    source: str
    """Tasks with the same source share their groups. In another source, a group of the same name is another group."""
    fingerprint: str = ""
    """Empty if no method has been started on the task."""
    features_hash: str = ""
    differences: list[str] = []
    """How the build differs from the one that the suite pins, with one line for each file."""
    extra_baselines: list[str] = []
    """The labels of baselines that are meant for this task alone, which the overall table leaves out."""


class Suite(msgspec.Struct, kw_only=True):
    format: str = "poolbench-suite"
    format_version: int = FORMAT_VERSION
    name: str
    version: int
    protocol: str
    file: str = ""
    """The name of the suite's file. It is empty for a built-in suite."""
    tasks: list[Task]

    @property
    def key(self) -> tuple[str, int, str]:
        return self.name, self.version, self.protocol

    def path(self, results: Path) -> Path:
        slug = re.sub(r"[^a-z0-9]+", "-", self.name.lower())[:40].strip("-") or "suite"
        return results / f"{slug}-{hashlib.sha256(msgspec.json.encode(self.key)).hexdigest()[:10]}.suite.json"


def save_suite(suite: Suite, results: Path) -> None:
    """Store the suite. A task that has no build this time keeps the one that an earlier command stored."""
    path, earlier = suite.path(results), dict[str, Task]()
    results.mkdir(parents=True, exist_ok=True)
    with FileLock(results / ".suites.lock"):
        with suppress(FileNotFoundError, Damaged):
            earlier = {task.name: task for task in read(path, Suite).tasks}
        tasks = [task if task.fingerprint else earlier.get(task.name, task) for task in suite.tasks]
        text = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(suite, tasks=tasks)), indent=1)
        write_atomically(path, text + b"\n")


def read_suites(folder: Path) -> list[Suite]:
    """Read every suite under `folder`. Results folders that were copied into one may each hold some of its tasks."""
    suites: dict[tuple[str, int, str], Suite] = {}
    for suite in (read(path, Suite) for path in sorted(folder.rglob(SUITE_PATTERN))):
        first = suites.setdefault(suite.key, suite)
        built = {task.name: task for task in suite.tasks if task.fingerprint}
        first.tasks = [task if task.fingerprint else built.get(task.name, task) for task in first.tasks]
    return list(suites.values())
