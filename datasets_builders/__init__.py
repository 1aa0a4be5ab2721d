"""Read sources, extract features, split, join, audit, write and load datasets."""

from importlib import import_module
from typing import Any

# Imported on first use, so that a decoder process or `--help` pays for none of it.
_HOMES = {
    "UserError": "errors",
    "audit": "auditing",
    "build": "catalogue",
    "cache_usage": "housekeeping",
    "export": "exporting",
    "join": "joining",
    "load": "loading",
    "prune_cache": "housekeeping",
    "write_contact_sheet": "contact_sheet",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
