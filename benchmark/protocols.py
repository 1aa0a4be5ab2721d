"""How a method is trained. docs/protocols.md gives the reasons."""

from dataclasses import dataclass, replace
from typing import Any

from datasets_builders import specs
from datasets_builders.errors import require, unknown

MOST_TRIALS = 10_000
DESCRIPTIONS = {
    "standard": "poolbench's own: standardised features, one classifier for all, stops on validation groups",
    "paper": "The recipe of the ReBoF paper for poolers, and of the SST paper for encoders",
}


@dataclass(frozen=True)
class Recipe:
    lr: float
    batch_size: int
    epochs: int | None = None
    """Exactly this many, on the whole training split. None stops on validation."""
    until_fitted: bool = False
    """Stop before `epochs` once training accuracy reaches 99.9%."""
    standardise: bool = False
    label_smoothing: float = 0.0
    classifier: str = "shared"
    """The poolers' own, or for encoders under `paper` the 20-unit `network` or an `svm`."""
    map_dropout: float = 0.25
    """On the last map of the CNN for images."""
    tune: int = 0
    """How many trials each method gets."""
    version: int = 1
    """Raised whenever a change to training would change results, so that old records are not mixed in."""


@dataclass(frozen=True)
class Protocol:
    name: str
    changed: dict[str, Any]

    @property
    def label(self) -> str:
        return specs.label(self.name, self.changed)

    def recipe(self, method: str, is_encoder: bool, kind: str, builder: str, is_joined: bool) -> Recipe:
        if self.name == "paper" and is_encoder:
            unused = [key for key in self.changed if key not in ("classifier", "tune")]
            require(not unused, f"The paper protocol has no {', '.join(unused)} for {method}. Run encoders apart.")
            return replace(Recipe(lr=0, batch_size=0, classifier="network"), **self.changed)
        require("classifier" not in self.changed, f"{method} is a pooler, and has no choice of classifier.")
        if self.name == "standard":
            recipe = Recipe(lr=1e-3, batch_size=64, standardise=True, label_smoothing=0.1)
        elif kind == "images":
            recipe = Recipe(lr=1e-3, batch_size=128, epochs=100, map_dropout=0.0 if method == "mean" else 0.25)
        elif is_joined and method != "mean":
            recipe = Recipe(lr=1e-5, batch_size=32, epochs=200, until_fitted="epochs" not in self.changed)
        else:
            recipe = Recipe(lr=1e-5, batch_size=32, epochs=800 if builder == "utkinect" else 50)
        return replace(recipe, **self.changed)


def parse_protocol(spec: str, epochs: int | None = None, tune: int | None = None) -> Protocol:
    name, given = specs.parse(spec)
    if name not in DESCRIPTIONS:
        raise unknown("protocol", name, DESCRIPTIONS)
    given |= {key: str(value) for key, value in (("epochs", epochs), ("tune", tune or None)) if value is not None}
    known: dict[str, Any] = {"lr": 0.0, "batch_size": 0, "epochs": 0, "tune": 0}
    known |= {"classifier": "network"} if name == "paper" else {}
    changed = specs.bind(name, known, given)
    require(changed.get("classifier", "svm") == "svm", "classifier must be network or svm.")
    for key in given.keys() - {"classifier"}:
        require(changed.get(key, 0) > 0, f"{key} must be above zero, not {given[key]}.")
    require(changed.get("tune", 0) <= MOST_TRIALS, f"--tune is limited to {MOST_TRIALS:,} trials.")
    return Protocol(name, changed)
