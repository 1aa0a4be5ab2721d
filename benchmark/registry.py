"""From a name, a file or a class to a method with its parameters."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from datasets_builders import plugins, specs
from datasets_builders.errors import require, unknown

GROUP = "poolbench.methods"

MethodSpec = str | Path | type | tuple[type, dict[str, Any]]


@dataclass(frozen=True)
class Method:
    name: str
    origin: str | type
    """A registered name, the absolute path of a file, or the class itself."""
    changed: dict[str, Any]
    parameters: dict[str, Any]
    """Defaults included."""
    code_hash: str
    citation: str
    is_encoder: bool

    @property
    def label(self) -> str:
        return specs.label(self.name, self.changed)

    def load(self) -> type:
        """The class, for a worker."""
        cls = _load(self.origin)
        if isinstance(self.origin, str):
            unchanged = plugins.code_hash(cls) == self.code_hash
            require(unchanged, f"The code of {self.name} changed while the command ran. Run it again.")
        return cls


def resolve(spec: MethodSpec) -> list[Method]:
    """One method for each combination of the listed parameter values."""
    origin: str | type
    if isinstance(spec, str | Path):
        origin, combinations = specs.parse_sweep(str(spec))
    else:
        origin, given = spec if isinstance(spec, tuple) else (spec, {})
        require(isinstance(origin, type), f"A method is a name, a file or a class, not {type(origin).__name__} object.")
        combinations = [{key: str(value) for key, value in given.items()}]
    is_file = isinstance(origin, str) and origin.endswith(".py")
    cls = _load(origin)
    if isinstance(origin, str) and not is_file:
        name = origin
    else:
        name = str(vars(cls).get("name") or (Path(str(origin)).stem if is_file else cls.__name__))
        points = plugins.registered(GROUP).get(name, [])
        taken = any(point.value != f"{cls.__module__}:{cls.__qualname__}" for point in points)
        require(not taken, f"The name '{name}' belongs to a registered method. Rename yours, or set its `name`.")
        origin = str(Path(str(origin)).resolve()) if is_file else origin
    require(_is_method(cls), f"{name} is not a {_WANTED}.")
    encoder = _is_encoder(cls)
    arguments = list(inspect.signature(cls).parameters)
    known = specs.defaults(cls, supplied=[] if encoder else arguments[:1])
    code_hash = plugins.code_hash(cls)
    citation = str(getattr(cls, "citation", ""))
    changes = [specs.bind(name, known, combination) for combination in combinations]
    return [Method(name, origin, changed, known | changed, code_hash, citation, encoder) for changed in changes]


def resolve_all(wanted: list[MethodSpec]) -> list[Method]:
    methods: dict[str, Method] = {}
    origins: dict[str, str | type] = {}
    for method in (method for spec in wanted for method in resolve(spec)):
        other = origins.setdefault(method.name, method.origin)
        require(
            other == method.origin, f"Two methods are named '{method.name}': {other} and {method.origin}. Rename one."
        )
        methods.setdefault(method.label, method)
    require(bool(methods), "Give at least one --method. `poolbench list methods` shows them.")
    return list(methods.values())


_WANTED = "method: a torch.nn.Module with `forward(x, mask)`, or a class with `fit(videos)` and `encode(video)`"


def _load(origin: str | type) -> type:
    if isinstance(origin, type):
        return origin
    if origin.endswith(".py"):
        return plugins.load_file(Path(origin), _is_method, _WANTED)
    if origin not in plugins.registered(GROUP):
        raise unknown("method", origin, plugins.registered(GROUP))
    return plugins.load_registered(GROUP, origin)


def _is_encoder(cls: type) -> bool:
    return hasattr(cls, "fit") and hasattr(cls, "encode")


def _is_method(cls: type) -> bool:
    from torch import nn

    return _is_encoder(cls) or (issubclass(cls, nn.Module) and len(inspect.signature(cls.forward).parameters) >= 3)
