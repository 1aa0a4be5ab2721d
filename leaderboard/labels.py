"""A method's label: the text that names it in records and tables."""

import re
from pathlib import PurePath
from typing import Any, NamedTuple, Self

_EARLIER_DEFAULTS: dict[str, dict[str, Any]] = {
    "bovw": {"words": 16},
    "mingru": {"layers": 0, "units": 512},
    "netvlad": {"clusters": 8, "width": 0},
    "neural-bof": {"start": "sharp"},
    "nextvlad": {"clusters": 16, "width": 0},
    "transformer": {"positions": "sinusoidal"},
}


class Label(NamedTuple):
    """The parts of a label such as `rebof:codewords=64 over max`.

    Here `name` is "rebof", `settings` is {"codewords": "64"}, and `spatial` is the label of "max".
    """

    name: str
    settings: dict[str, str]
    spatial: Label | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        temporal, _, spatial = text.partition(" over ")
        name, _, settings = temporal.partition(":")
        return cls(name, dict(re.findall(r"(\w+)=([^,]*)", settings)), cls.parse(spatial) if spatial else None)

    @property
    def is_auto(self) -> bool:
        """Whether its size was matched to the suite's budget."""
        return self != self.without_auto()

    def without_auto(self) -> Self:
        return self._replace(settings={key: value for key, value in self.settings.items() if value != "auto"})

    def __str__(self) -> str:
        settings = ",".join(f"{key}={value}" for key, value in self.settings.items())
        return self.name + f":{settings}" * bool(settings) + f" over {self.spatial}" * bool(self.spatial)


def as_label(spec: str) -> str:
    """Return the label of a method that is given as it was to `run`.

    >>> as_label("some/folder/idea.py:gate=false"), as_label("gru")
    ('idea:gate=false', 'gru')
    """
    stem, is_file, rest = spec.rpartition(".py")
    return PurePath(stem).name + rest if is_file else spec


def protocol_option(protocol: str, version: int) -> str:
    """Return what `--protocol` needs to repeat a run. A record's label leaves out the version.

    >>> protocol_option("standard:epochs=5", 1), protocol_option("standard", 2)
    ('standard:epochs=5,version=1', 'standard')
    """
    label = Label.parse(protocol)
    is_superseded = (label.name, version) == ("standard", 1)
    return str(Label(label.name, label.settings | {"version": "1"})) if is_superseded else protocol


def format_1_parameters(name: str) -> dict[str, Any]:
    """Return the values that a baseline's defaults stood for in format 1. Stored parameters take precedence.

    >>> format_1_parameters("netvlad") | {"clusters": 4}
    {'clusters': 4, 'width': 0}
    >>> format_1_parameters("gru")
    {}
    """
    return dict(_EARLIER_DEFAULTS.get(name, {}))


def with_format_1_parameters(spec: str) -> str:
    """Spell out the defaults that a method had in format 1, so that today's code repeats it.

    >>> with_format_1_parameters("netvlad:clusters=4"), with_format_1_parameters("gru:units=8")
    ('netvlad:clusters=4,width=0', 'gru:units=8')
    """
    label = Label.parse(spec)
    earlier = {key: str(value) for key, value in format_1_parameters(label.name).items()}
    return str(label._replace(settings=earlier | label.settings)) if earlier else spec
