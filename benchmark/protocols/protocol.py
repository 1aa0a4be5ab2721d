"""Read a protocol's TOML file, and choose its settings for a method and a dataset. See docs/protocols.md."""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from datasets_builders.common import specs
from datasets_builders.common.errors import require, unknown
from leaderboard.recipes import Recipe
from leaderboard.records import Record

MOST_TRIALS = 10_000
SMALL_SET = 1000
"""A dataset is small if each of its folds has fewer training examples than this."""
# The settings that a user may change, each with a value that gives its type and is never a valid change.
_OPTIONS = frozendict(lr=0.0, batch_size=0, epochs=0, tune=0, patience_epochs=0, patience_updates=0)


class Case(msgspec.Struct, forbid_unknown_fields=True):
    settings: dict[str, Any]
    when: dict[str, Any] = {}
    small_sets: dict[str, Any] = {}
    """These replace some settings on a small training set, unless the user gives the number of epochs."""
    options: list[str] = msgspec.field(default_factory=lambda: list(_OPTIONS))


class Definition(msgspec.Struct, forbid_unknown_fields=True):
    description: str
    cases: list[Case]


@cache
def definitions() -> frozendict[str, Definition]:
    paths = sorted(Path(__file__).parent.glob("*.toml"))
    return frozendict({path.stem: msgspec.toml.decode(path.read_bytes(), type=Definition) for path in paths})


@dataclass(frozen=True)
class Protocol:
    name: str
    changed: frozendict[str, Any]
    version: int | None = None
    """An earlier version that was asked for. Its rows keep the protocol's label, and differ in their settings."""

    @property
    def spec(self) -> str:
        """What `parse_protocol` takes to give this protocol."""
        return specs.label(self.name, self.changed | ({"version": self.version} if self.version else {}))

    @property
    def label(self) -> str:
        return specs.label(self.name, self.changed)

    def recipe(
        self, method: str, is_encoder: bool, kind: str, builder: str, is_joined: bool, examples: int = 0
    ) -> Recipe:
        """`examples` is the number of training examples in the largest fold, or 0 if that is not known."""
        facts = {"method": method, "is_encoder": is_encoder, "kind": kind, "builder": builder, "is_joined": is_joined}
        facts |= {"version": self.version}
        case = next(case for case in definitions()[self.name].cases if case.when.items() <= facts.items())
        unused = ", ".join(key for key in self.changed if key not in case.options)
        remedy = "Leave it out." if self.version else "Run poolers and encoders apart."
        require(not unused, f"The {self.name} protocol has no {unused} for {method}. {remedy}")
        implied: dict[str, Any] = {"until_fitted": False} if "epochs" in self.changed else {}
        implied |= {"probe_updates": 0} if self.changed.keys() & {"epochs", "lr"} else {}
        small = case.small_sets if 0 < examples < SMALL_SET and "epochs" not in self.changed else {}
        if small and self.changed.get("patience_updates", math.inf) < small["patience_updates"]:
            small = {"batch_size": small["batch_size"]}  # Long probes would defeat a wish for a short run.
        return Recipe(**case.settings | small | implied | self.changed)


def parse_protocol(spec: str, epochs: int | None = None, tune: int | None = None) -> Protocol:
    name, given = specs.parse(spec)
    if name not in definitions():
        raise unknown("protocol", name, definitions())
    given |= {key: str(value) for key, value in (("epochs", epochs), ("tune", tune or None)) if value is not None}
    version = _earlier_version(name, given.pop("version")) if "version" in given else None
    known = {key: (case.settings | _OPTIONS)[key] for case in definitions()[name].cases for key in case.options}
    changed = specs.bind(name, known, given)
    require(changed.get("classifier", "svm") == "svm", "classifier must be network or svm.")
    for key in given.keys() & _OPTIONS.keys():
        require(changed.get(key, 0) > 0, f"{key} must be above zero, not {given[key]}.")
    require(changed.get("tune", 0) <= MOST_TRIALS, f"--tune is limited to {MOST_TRIALS:,} trials.")
    return Protocol(name, frozendict(changed), version)


def stored_protocol(record: Record) -> Protocol:
    """Return the protocol that a record was made under, in the version of that time."""
    protocol = parse_protocol(record.protocol)
    return replace(protocol, version=_earlier_version(protocol.name, str(record.recipe.version)))


def _earlier_version(name: str, text: str) -> int | None:
    """Return None for the current version."""
    versions = {str(number := case.settings.get("version", 1)): number for case in definitions()[name].cases}
    if text.strip() not in versions:
        raise unknown(f"version of the {name} protocol", text, versions)
    return None if (number := versions[text.strip()]) == max(versions.values()) else number
