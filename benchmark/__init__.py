"""The method contract, the registry, protocols, training, scheduling and the command line."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `--help` and `report` do not wait for torch.
_HOMES = {
    "check": "checking",
    "demo": "demonstration",
    "new": "starter",
    "predict": "prediction",
    "reproduce": "reproduction",
    "run": "runner",
    "submit": "submitting",
    "verify": "verifying",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
