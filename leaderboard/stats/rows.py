"""From records to one row for each dataset, protocol and method."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean, stdev
from typing import Any

from leaderboard.labels import Label
from leaderboard.records import Cost, Record
from leaderboard.stats.comparability import Comparability

# Every method needs the descriptors and the test, so `fit_seconds` leaves them out. Saliency is a method's own choice.
_NOT_FITTING = ("descriptors", "test")
CONTROL_MARK = " (control)"


@dataclass(eq=False)
class Row:
    """One method's runs on one board."""

    records: list[Record]
    """The runs with the newest code, precision and tuned settings."""
    superseded: list[Record] = field(default_factory=list)
    """The other runs, which no figure includes."""
    entry: str = ""
    """The submission that it comes from, if any."""
    status: str = ""
    """For a submitted row: verified or self-reported."""
    siblings: int = 0
    """For a submitted row: how many other versions of the method were tested, but not submitted."""
    qualifier: str = ""
    """Tells the row from another submitter's method of the same name."""
    shown_as: str = ""
    place: int = 0
    """The name that a report's `--methods` gives the row, and its position there."""
    is_highlighted: bool = False

    @property
    def method(self) -> str:
        return self.shown_as or self.first.method + self.qualifier

    @property
    def title(self) -> str:
        """The name that tables and figures show."""
        return self.method + CONTROL_MARK * self.first.is_control

    @property
    def own_code(self) -> str:
        """Identifies the method's own code, which stays the same when only poolbench's helpers change."""
        return "".join(part.own_hash for part in self.first.code) or self.first.code_hash

    @cached_property
    def label(self) -> Label:
        return Label.parse(self.first.method)

    @property
    def name(self) -> str:
        return self.label.name

    @property
    def is_from_file(self) -> bool:
        """Whether the method, or its spatial pooler, was given as a file or a class and is not a registered one."""
        return not self.first.arguments or any(".py" in argument for argument in self.first.arguments)

    @property
    def setup(self) -> str:
        return f"{self.values['machine']}, {self.first.precision}"

    @property
    def first(self) -> Record:
        return self.records[0]

    @cached_property
    def seeds(self) -> dict[int, list[Record]]:
        """The seeds whose every fold has succeeded."""
        by_seed = defaultdict(list)
        for record in self.records:
            if not record.error:
                by_seed[record.seed].append(record)
        return {seed: folds for seed, folds in sorted(by_seed.items()) if len(folds) == self.first.fold_count}

    @cached_property
    def counted(self) -> list[Record]:
        return [record for folds in self.seeds.values() for record in folds]

    @property
    def failed(self) -> set[int]:
        return {record.seed for record in self.records if record.error}

    @property
    def unfinished(self) -> set[int]:
        return {record.seed for record in self.records} - self.failed - self.seeds.keys()

    @property
    def unconverged_seeds(self) -> set[int]:
        return {record.seed for record in self.counted if record.unconverged}

    @cached_property
    def unconverged(self) -> str:
        """For example, "seeds 0, 2 near chance; seed 1 still improving". Empty if every counted run converged."""
        by_cause = defaultdict(set)
        for record in self.counted:
            if record.unconverged:
                by_cause[record.unconverged].add(record.seed)
        return "; ".join(f"{_name_seeds(seeds)} {cause}" for cause, seeds in sorted(by_cause.items()))

    def percentages(self, part: str = "correct", whole: str = "examples") -> list[float]:
        """One for each seed, with its folds pooled."""
        totals = [
            [sum(record.metrics.get(key, math.nan) for record in folds) for key in (part, whole)]
            for folds in self.seeds.values()
        ]
        return [100 * hits / total for hits, total in totals if total and not math.isnan(hits + total)]

    @cached_property
    def accuracy(self) -> float:
        return _mean(self.percentages())

    @cached_property
    def stress(self) -> dict[str, float]:
        """Accuracy under each change that every run was tested with."""
        tested = [record.stress for record in self.counted]
        changes = [key for key in (tested[0] if tested else ()) if all(key in counts for counts in tested)]
        totals = {key: sum(counts[key] for counts in tested) for key in changes}
        return {key: 100 * total / totals["examples"] for key, total in totals.items() if key != "examples"}

    @property
    def costs(self) -> dict[int, Cost]:
        return next(({cost.length: cost for cost in record.cost} for record in self.counted if record.cost), {})

    @property
    def notes(self) -> list[str]:
        """What a reader must know to interpret the mean."""
        notes = []
        if self.failed:
            error = next(record.error for record in self.records if record.error)
            notes.append(f"{_name_seeds(self.failed)} failed ({error.strip().splitlines()[-1]})")
        if self.unfinished:
            notes.append(f"{_name_seeds(self.unfinished)} did not finish every fold")
        if self.superseded:
            notes.append(f"{len(self.superseded)} run(s) with other code, features, precision or tuning are left out")
        if self.siblings:
            notes.append(f"its authors also saw the test results of {self.siblings} other version(s) of it")
        return notes

    def total_parameters(self, classes: int) -> float:
        return _mean(
            record.model["parameters"] + record.recipe.classifier_parameters(record.model["output_size"], classes)
            for record in self.counted
            if "parameters" in record.model
        )

    @cached_property
    def values(self) -> dict[str, Any]:
        first, runs, accuracies = self.first, self.counted, self.percentages()
        stages = {
            stage: _mean(record.seconds.get(stage, 0) for record in runs) for stage in (runs[0].seconds if runs else ())
        }
        return {
            "dataset": first.dataset,
            "protocol": first.protocol,
            "method": self.method,
            "is_control": first.is_control,
            "runs": len(runs),
            "seeds": len(self.seeds),
            "failed_seeds": len(self.failed),
            "unfinished_seeds": len(self.unfinished),
            "unconverged_seeds": len(self.unconverged_seeds),
            "unconverged": self.unconverged,
            "accuracy_mean": self.accuracy,
            "accuracy_std": stdev(accuracies) if len(accuracies) > 1 else math.nan,
            "pair_accuracy_mean": _mean(self.percentages("pair_correct")),
            "order_accuracy_mean": _mean(self.percentages("correct", "pair_correct")),
            "reversed_accuracy_mean": self.stress.get("reversed", math.nan),
            "shuffled_accuracy_mean": self.stress.get("shuffled", math.nan),
            "fit_seconds": sum(stages[key] for key in stages if key not in _NOT_FITTING) or math.nan,
            **{f"{stage}_seconds": seconds for stage, seconds in stages.items()},
            "epochs": _mean(record.curve[-1].epoch for record in runs if record.curve),
            "parameters": math.nan,  # It includes the classifier, whose size the board knows.
            "method_parameters": _mean(record.model["parameters"] for record in runs if "parameters" in record.model),
            "output_size": _mean(record.model["output_size"] for record in runs if "output_size" in record.model),
            "precision": first.precision,
            "machine": "; ".join(sorted({record.machine for record in runs})),
            "fingerprint": first.fingerprint,
            "code_hash": first.code_hash,
        }


def make_rows(records: Iterable[Record]) -> list[Row]:
    """Sort records into rows. Each row counts the runs that were made like its most recently requested one."""
    records = sorted(records, key=lambda record: record.requested_at)
    comparability, versions = Comparability(records), defaultdict(list)
    for record in records:
        versions[comparability.key(record), record.method].append(record)
    rows = []
    for _, runs in sorted(versions.items()):
        newest, chosen = runs[-1].conditions, {record.fold: record.chosen for record in runs}
        # Results folders that were copied together can hold one run twice.
        current, superseded = {}, []
        for record in runs:
            if record.conditions == newest and record.chosen == chosen[record.fold]:
                current[record.seed, record.fold] = record
            else:
                superseded.append(record)
        rows.append(Row([current[key] for key in sorted(current)], superseded))
    return rows


def _mean(values: Iterable[float]) -> float:
    return fmean(listed) if (listed := list(values)) else math.nan


def _name_seeds(seeds: set[int]) -> str:
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, sorted(seeds)))}"
