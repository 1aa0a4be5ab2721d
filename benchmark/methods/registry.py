"""From a name, a file or a class to a method with its parameters."""

import inspect
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

lazy from torch import nn

from benchmark.methods.identity import Identity
from datasets_builders.common import plugins, specs
from datasets_builders.common.errors import require, unknown
from datasets_builders.common.files import normal
from leaderboard.records import Code, code_hash

GROUP = "poolbench.methods"
AUTO = "auto"

MethodSpec = str | Path | type | tuple[type, dict[str, Any]]


@dataclass(frozen=True)
class Method:
    name: str
    origin: str | type
    """A registered name, the absolute path of a file, or the class itself."""
    changed: frozendict[str, Any]
    defaults: frozendict[str, Any]
    identity: Identity
    citation: str
    description: str
    family: str
    is_encoder: bool
    search_space: dict[str, list[Any]]
    is_control: bool
    spatial: Method | None = None
    """Pools each frame's map before this one pools over time."""

    @property
    def label(self) -> str:
        return specs.label(self.name, self.changed) + (f" over {self.spatial.label}" if self.spatial else "")

    @property
    def code_hash(self) -> str:
        return code_hash(self.code)

    @property
    def code(self) -> list[Code]:
        return [part.identity.code for part in self.parts]

    @property
    def parts(self) -> list[Method]:
        return [self, self.spatial] if self.spatial else [self]

    @property
    def file(self) -> Path | None:
        """The file that the method was given as, if it was."""
        return Path(self.origin) if isinstance(self.origin, str) and self.origin.endswith(".py") else None

    @property
    def arguments(self) -> list[str]:
        """The options that name the method to `poolbench run`, in the folder of its file. A class has none."""
        if not isinstance(self.origin, str) or (self.spatial and not self.spatial.arguments):
            return []
        spatial = ["--spatial", self.spatial.arguments[1]] if self.spatial else []
        return ["--method", specs.label(normal(Path(self.origin).name), self.changed), *spatial]

    @property
    def auto_parameter(self) -> str | None:
        """The integer parameter that was given as `auto`, until `sizing.sized` puts a number in its place."""
        return next((key for key, value in self.changed.items() if _is_auto(value, self.defaults.get(key))), None)

    def using(self, parameters: dict[str, Any]) -> Method:
        return replace(self, changed=frozendict(sorted((self.changed | parameters).items())))

    def load(self) -> type:
        self.require_unchanged()
        return _load(self.origin)

    def require_unchanged(self) -> None:
        require(self.identity.is_unchanged, f"A file of {self.name} changed while the command ran. Run it again.")

    def create(self, in_dim: int) -> Any:
        """A size that is still `auto` takes its default, since only a dataset can settle it."""
        parameters = {key: value for key, value in self.changed.items() if key != self.auto_parameter}
        return self.load()(*[in_dim] * (not self.is_encoder), **parameters)


def resolve(spec: MethodSpec, pin: bool = False) -> list[Method]:
    """Make one method for each combination of the listed values. With `pin`, a spelled-out default stays set."""
    origin: str | type
    if isinstance(spec, str | Path):
        (origin, combinations), objects = specs.parse_sweep(str(spec)), {}
    else:
        origin, given = spec if isinstance(spec, tuple) else (spec, {})
        require(isinstance(origin, type), f"A method is a name, a file or a class, not {type(origin).__name__} object.")
        combinations = [{key: str(value) for key, value in given.items()}]
        objects = {key: value for key, value in given.items() if isinstance(value, tuple | list)}
    is_file = isinstance(origin, str) and origin.endswith(".py")
    cls = _load(origin)
    name = origin if isinstance(origin, str) and not is_file else _own_name(cls, origin)
    require(_is_method(cls), f"{name} is not a {_WANTED}.")
    is_encoder = _is_encoder(cls)
    known = specs.defaults(cls, supplied=[] if is_encoder else list(inspect.signature(cls).parameters)[:1])
    space = getattr(cls, "search_space", {})
    is_valid = isinstance(space, dict) and all(isinstance(v, Sequence) and len(v) > 0 for v in space.values())
    require(is_valid, f"The search_space of {name} must map parameters to lists of values.")
    own_space = vars(cls).get("search_space", {})  # A subclass may lack parameters that its parent's space lists.
    is_control = bool(vars(cls).get("is_control", False))
    method = Method(
        name=name,
        origin=str(Path(str(origin)).resolve()) if is_file else origin,
        changed=frozendict(),
        defaults=frozendict(known),
        identity=Identity.of(cls),
        citation=str(getattr(cls, "citation", "")),
        description=" ".join(re.split(r"\n\s*\n", (cls.__doc__ or "").strip())[0].split()),
        family="Controls" if is_control else str(getattr(cls, "family", "Encoders" * is_encoder)),
        is_encoder=is_encoder,
        search_space={key: list(values) for key, values in space.items() if key in known or key in own_space},
        is_control=is_control,
    )
    return [method.using(_bind(method, given, space if pin else ()) | objects) for given in combinations]


def resolve_all(
    wanted: MethodSpec | Sequence[MethodSpec], spatial: MethodSpec | None = None, pin: bool = False
) -> list[Method]:
    is_one = isinstance(wanted, str | Path | type) or (isinstance(wanted, tuple) and isinstance(wanted[-1], dict))
    listed: Any = [wanted] if is_one else wanted
    found = [method for spec in listed for method in resolve(spec, pin)]
    require(bool(found), "Give at least one --method. `poolbench list methods` shows them.")
    origins: dict[str, str | type] = {}
    for method in found:
        other = origins.setdefault(method.name, method.origin)
        require(other == method.origin, f"Two methods are named '{method.name}': {other} and {method.origin}.")
    if spatial is not None:
        below = resolve(spatial)
        encoders = [method.name for method in (*found, *below) if method.is_encoder]
        require(not encoders, f"--spatial stacks two poolers, and {', '.join(encoders)} is an encoder.")
        for inner in below:
            require(
                not inner.auto_parameter,
                f"--spatial {inner.label}: only the pooler over time can be sized by auto. Give a number.",
            )
        found = [replace(method, spatial=inner) for method in found for inner in below]
    return list({method.label: method for method in found}.values())


_WANTED = "method: a torch.nn.Module with `forward(x, mask)`, or a class with `fit(videos)` and `encode(video)`"


def _is_auto(value: Any, default: Any) -> bool:
    """To a parameter that is not an integer, "auto" is a word like any other."""
    return type(default) is int and isinstance(value, str) and value.lower() == AUTO


def _bind(method: Method, given: dict[str, str], keep: Collection[str]) -> dict[str, Any]:
    automatic = [key for key, text in given.items() if _is_auto(text, method.defaults.get(key))]
    named = " and ".join(automatic)
    require(
        not (automatic and method.is_encoder),
        f"{method.name} is an encoder, and auto sizes only poolers. Give {named} a number.",
    )
    require(len(automatic) <= 1, f"{method.name}: {named} are auto, and only one may be. Give the rest a number.")
    others = {key: text for key, text in given.items() if key not in automatic}
    return specs.bind(method.name, method.defaults, others, keep) | dict.fromkeys(automatic, AUTO)


def _own_name(cls: type, origin: str | type) -> str:
    registered = plugins.registered(GROUP)
    for name, points in registered.items():
        if points[0].value == f"{cls.__module__}:{cls.__qualname__}":
            return name
    name = normal(str(vars(cls).get("name") or (Path(origin).stem if isinstance(origin, str) else cls.__name__)))
    require(name not in registered, f"The name '{name}' belongs to a registered method. Rename yours.")
    return name


def _load(origin: str | type) -> type:
    if isinstance(origin, type):
        return origin
    if origin.endswith(".py"):
        return plugins.load_file(Path(origin), _is_method, _WANTED)
    if origin not in plugins.registered(GROUP):
        files = [path.name for path in Path().glob("*.py")] if Path(f"{origin}.py").is_file() else []
        raise unknown("method", origin, [*plugins.registered(GROUP), *files])
    return plugins.load_registered(GROUP, origin)


def _is_encoder(cls: type) -> bool:
    return hasattr(cls, "fit") and hasattr(cls, "encode")


def _is_method(cls: type) -> bool:
    return _is_encoder(cls) or (issubclass(cls, nn.Module) and len(inspect.signature(cls.forward).parameters) >= 3)
