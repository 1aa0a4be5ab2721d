"""One JSON file for each run, and one table of test examples for each dataset."""

import hashlib
import json
import math
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import msgspec

from leaderboard.errors import ResultsError
from leaderboard.recipes import Recipe, without_defaults
from leaderboard.writing import write_atomically

FORMAT_VERSION = 2
EXAMPLES_FILE = "examples.json"
RECORD_PATTERN = "*.record.json"
LEARNING_RATE = "learning_rate"
"""The name of the rate among chosen settings. It is not `lr`, which a method may call a parameter of its own."""
SEARCH_TRIAL = -1
"""The `trial` of the record that the search for a learning rate leaves."""
NEAR_CHANCE, STILL_IMPROVING = "near chance", "still improving"


class Epoch(msgspec.Struct, omit_defaults=True):
    epoch: int
    train_loss: float
    train_accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None


class Probe(msgspec.Struct):
    """The validation results of one learning rate, at the end of one stage of the search."""

    learning_rate: float
    epochs: int
    accuracy: float | None
    loss: float | None
    """Both are None if training diverged."""


class Search(msgspec.Struct):
    learning_rate: float
    probes: list[Probe]
    seconds: float


class Cost(msgspec.Struct):
    """The latency and memory of the pooler alone, on one sequence."""

    length: int
    seconds: float
    mean_seconds: float
    """The latency of `mean`, measured at the same time."""
    bytes: int


class Sketch(msgspec.Struct):
    """A few random projections of a dataset's features. Two sketches are about as far apart as the features are."""

    values: list[float]
    tolerance: float
    """The largest distance that rounding can explain."""

    def agrees_with(self, other: Sketch) -> bool:
        limit = min(self.tolerance, other.tolerance)
        return len(self.values) == len(other.values) and math.dist(self.values, other.values) <= limit


class Code(msgspec.Struct, frozen=True, omit_defaults=True):
    """Everything outside installed packages that decides what a method does."""

    files: dict[str, str]
    """The hash of each file that it imports or reads, in the order of use. Its own file comes first."""
    helpers: str
    """The hash of the functions and classes of poolbench that it uses."""
    outline: str = ""
    """For a class that was typed into a notebook or script: the hash of its compiled code."""
    working_folder: str = ""
    """Where relative paths started, if it used any. Like the files, it is relative to their common folder."""

    @property
    def own_hash(self) -> str:
        """Leaves out poolbench's helpers, so it stays the same from one release to the next."""
        return _hash(self.outline, list(self.files.values()))


def code_hash(parts: Iterable[Code]) -> str:
    """Hash a method's code, followed by that of its spatial pooler if it has one."""
    return _hash([[part.own_hash, part.helpers] for part in parts])


class _Labels(msgspec.Struct):
    labels: list[Annotated[list[int], msgspec.Meta(min_length=1)]]


class Predictions(_Labels):
    """For each test example, in the table's order: its likeliest classes, best first, and their probabilities."""

    scores: list[list[float]]


class Record(msgspec.Struct, kw_only=True):
    format: str = "poolbench-record"
    format_version: int = FORMAT_VERSION
    dataset: str
    collection: str = ""
    """The clips' name without the extractor's, which datasets of different features have in common."""
    extractor: str = ""
    fingerprint: str
    features_hash: str
    features_sketch: Sketch | None = None
    method: str
    """The name, with the parameters that differ from their defaults."""
    parameters: dict[str, Any]
    code_hash: str
    code: list[Code] = []
    """What `code_hash` is the hash of. Format 1 lacks it."""
    protocol: str
    protocol_settings: dict[str, Any]
    fold: str
    fold_count: int
    seed: int
    precision: str
    requested_at: float = msgspec.field(default_factory=time.time)
    """When a command last asked for this run. It tells which version of a method is the current one."""
    error: str | None = None
    metrics: dict[str, float] = {}
    seconds: dict[str, float] = {}
    model: dict[str, Any] = {}
    peak_memory_mb: float | None = None
    device: str = ""
    machine: str = ""
    instructions: str = ""
    """Identifies the instruction sets in use, which decide how a processor rounds."""
    threads: int = 1
    versions: dict[str, str] = {}
    citation: str = ""
    description: str = ""
    """The first paragraph of the method's docstring."""
    family: str = ""
    """The heading under which a suite's main table lists the method."""
    is_control: bool = False
    """Whether the method is a deliberate shortcut, which is there to show what a task really tests."""
    arguments: list[str] = []
    """What names the method to `poolbench run`. Empty for a class from a notebook."""
    tuning: dict[str, Any] = {}
    """The `chosen` settings, and each trial's `validation_accuracy`."""
    search: Search | None = None
    """How the learning rate was chosen. None if it was fixed."""
    unconverged: str = ""
    """Why the run has not converged: `NEAR_CHANCE` or `STILL_IMPROVING`. Empty if it has."""
    trial: int | None = None
    """Set on a tuning trial, whose metrics are those of validation groups. Reports never read one."""
    stress: dict[str, int] = {}
    """How many `examples` were tested again, and how many were right under each change to the sequences."""
    cost: list[Cost] = []
    curve: list[Epoch] = []
    predictions: msgspec.Raw = msgspec.Raw(b"null")
    """Left unparsed, because most of a record's bytes are here and most reports need none of them."""

    @property
    def recipe(self) -> Recipe:
        return Recipe.of(self.protocol_settings)

    @property
    def chosen(self) -> dict[str, Any]:
        """The settings that the search for the learning rate chose, and those that tuning then chose."""
        return ({LEARNING_RATE: self.search.learning_rate} if self.search else {}) | self.tuning.get("chosen", {})

    @property
    def conditions(self) -> str:
        """A hash of the code, features, precision and settings. Runs are averaged only if they share it."""
        settings = self.protocol_settings if self.format_version == 1 else without_defaults(self.protocol_settings)
        return _short_hash(self.code_hash, self.features_hash, self.precision, settings)

    def path(self, results: Path) -> Path:
        slug = re.sub(r"[^a-z0-9]+", "-", self.method.lower())[:40].strip("-")
        row = f"{slug}-{_short_hash(self.method, self.protocol)}"
        names = {None: f"seed{self.seed}.record", SEARCH_TRIAL: "rate.search"}
        name = names.get(self.trial, f"trial{self.trial}.tuning")
        return results / self.fingerprint[:12] / row / self.conditions / f"{self.fold}-{name}.json"

    def beside(self, results: Path, suffix: str) -> Path:
        """Where another file of this run goes, such as its model."""
        return self.path(results).with_suffix("").with_suffix(suffix)

    def top_predictions(self) -> Predictions:
        return self._decode_predictions(Predictions)

    def top_classes(self) -> list[int]:
        return [labels[0] for labels in self._decode_predictions(_Labels).labels]

    def _decode_predictions[T](self, kind: type[T]) -> T:
        try:
            return msgspec.json.decode(self.predictions, type=kind)
        except msgspec.DecodeError as error:
            raise Damaged(f"{self.path(Path())} has damaged predictions ({error}). Delete it and run again.") from None


class FoldExamples(msgspec.Struct):
    id: list[str]
    label: list[int]
    clips: list[list[str]]
    groups: list[list[str]]


class Examples(msgspec.Struct, kw_only=True):
    format: str = "poolbench-examples"
    format_version: int = FORMAT_VERSION
    fingerprint: str
    origin: str
    """The hash of the dataset's recipe and sources."""
    classes: list[str]
    class_parts: list[list[str]] | None
    """On joined datasets, the actions of each class in their order."""
    credit: str = ""
    kind: str = ""
    builder: str = ""
    commands: list[list[str]] = []
    training_examples: int = 0
    """The number of training examples in the largest fold. Format 1 lacks it."""
    step_shape: list[int] = []
    folds: dict[str, FoldExamples]

    def true_fingerprint(self) -> str:
        """What the dataset's fingerprint is if these are its test examples. It must agree with `write_dataset`."""
        rows = {name: list(zip(*msgspec.structs.astuple(fold), strict=False)) for name, fold in self.folds.items()}
        return hashlib.sha256(json.dumps([self.origin, self.classes, rows], sort_keys=True).encode()).hexdigest()

    def path(self, results: Path) -> Path:
        return results / self.fingerprint[:12] / EXAMPLES_FILE


class _Header(msgspec.Struct):
    format_version: int


def _hash(*values: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(values, order="sorted")).hexdigest()


def _short_hash(*values: Any) -> str:
    return _hash(*values)[:10]


def code_folder(results: Path, own_hash: str) -> Path:
    """Return the folder that holds the files of a method that is not registered, as they were when it ran."""
    return results / "code" / own_hash[:12]


def save(item: Record | Examples, results: Path) -> None:
    write_atomically(item.path(results), msgspec.json.encode(item))


class Damaged(ResultsError):
    pass


def read[T](path: Path, kind: type[T]) -> T:
    return decode(path.read_bytes(), kind, path)


def decode[T](data: bytes, kind: type[T], path: Path) -> T:
    try:
        if (version := msgspec.json.decode(data, type=_Header).format_version) > FORMAT_VERSION:
            raise ResultsError(f"{path} has format {version}; this poolbench reads up to {FORMAT_VERSION}. Upgrade it.")
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(f"{path} is damaged ({error}). Repeat the command that made it, or delete it.") from None


def finished(planned: Record, results: Path) -> Record | None:
    """Return the stored record of this run, if it succeeded with the settings that tuning has now chosen."""
    try:
        stored = read(planned.path(results), Record)
    except FileNotFoundError, Damaged:
        return None
    is_current = planned.trial == SEARCH_TRIAL or stored.chosen == planned.chosen
    return stored if is_current and not stored.error else None
